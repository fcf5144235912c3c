import type { BlockedBy, FailureReason, Task } from '../queue/job.js';
import type { Rules } from '../queue/rule.js';
import type { RequestHead, RequestOptions } from '../request/options.js';
import type { ResultHandler, StoredRequest, FailedRequest, ThrottlerStorage } from '../storage/types.js';

export interface ThrottlerOptions {
  /** Default `{ '*': {} }`: six at a time for each origin, at whatever rate its server turns out to allow. */
  rules?: Rules;
  /** Shares the limits among tabs and reloads, and holds stored requests. Default: nothing touches the disk. */
  storage?: ThrottlerStorage;
  /** Who is signed in; `null` for nobody. Read at each call and before each send. Storing needs it. */
  user?: () => string | null;
  /** The function to wrap. Default: the platform's. */
  fetch?: typeof fetch;
}

export interface Status {
  readonly waiting: number;
  readonly running: number;
  /** The current user's stored requests that have no outcome yet, in all tabs. */
  readonly stored: number;
  /** The length of `failed()`. */
  readonly failed: number;
  /** What holds up the request that has waited longest. */
  readonly blockedBy: BlockedBy | null;
}

export interface BudgetStatus {
  /** The rule's key, with the origin filled in for `'*'`. A rule's partitions all have its name. */
  readonly name: string;
  /** The share of the tightest limit in use, from 0 to 1. */
  readonly usage: number;
  readonly running: number;
  /** `Infinity` where there is no cap. */
  readonly concurrency: number;
}

export type TicketState = 'waiting' | 'running' | 'done' | 'failed';

/** A handle on one request or task. */
export interface Ticket<Result = Response> {
  /** A stored request keeps its id through reloads. */
  readonly id: string;
  readonly request: RequestHead;
  readonly meta: unknown;
  /** Its own, or the higher one that it was lifted to. */
  readonly priority: number;
  /** `'failed'` means that `result` rejects. An HTTP error is `'done'`. */
  readonly state: TicketState;
  readonly blockedBy: BlockedBy | null;
  readonly isStored: boolean;
  /** It was stored by an earlier page or another tab. */
  readonly isRestored: boolean;
  readonly result: Promise<Result>;
  /** Resolves once the request is on disk, and rejects if it cannot be. Never an unhandled rejection. */
  readonly persisted: Promise<void>;
  /** How many waiting requests go before it; `null` unless it is waiting. */
  position(): number | null;
  /** Milliseconds until it is sent; `Infinity` while it is paused, offline or waiting for a sign-in. */
  eta(): number;
  setPriority(priority: number): void;
  /** Rejects `result` with the reason, by default an `AbortError`, and deletes the request if it is stored. */
  abort(reason?: unknown): void;
  /** Ends it from outside with this result, and deletes the request if it is stored. */
  resolve(value: Result): void;
  /** Ends it from outside with this error, and deletes the request if it is stored. */
  reject(error: unknown): void;
}

interface TicketEvent {
  ticket: Ticket<unknown>;
  /** Its time in the queue so far, in milliseconds. */
  waited: number;
  /** Its time on the network so far, in milliseconds. */
  ran: number;
}

interface Reply {
  /** Read its status and headers only: the body is the caller's. */
  response?: Response;
  error?: unknown;
}

export interface ThrottlerEvents {
  queued: TicketEvent;
  /** An attempt has been sent. Requests that share a bulk call have the same `batch`. */
  started: TicketEvent & { batch?: number };
  /** An attempt failed or was throttled, and the request waits for another. */
  retrying: TicketEvent & Reply;
  finished: TicketEvent & Reply & { reason?: FailureReason };
  /** Storage or a hook failed where no caller would hear of it. */
  error: { error: unknown; ticket?: Ticket<unknown> };
}

export interface RunOptions extends Pick<
  RequestOptions,
  'priority' | 'cost' | 'sequence' | 'replace' | 'attemptTimeout' | 'maxWait' | 'meta'
> {
  signal?: AbortSignal;
}

/** Every member works unbound. A `url` that narrows a member to some requests is a prefix of whole path segments. */
export interface Throttler {
  fetch: typeof fetch;
  /** Like `fetch`, but returns a ticket. */
  enqueue(this: void, input: RequestInfo | URL, init?: RequestInit): Ticket;
  /** Runs any task under the budget of `url`. It is never repeated. */
  run<Result>(this: void, url: string | URL, task: Task<Result>, options?: RunOptions): Ticket<Result>;
  /** Replaces the global `fetch`, and returns the function that undoes that. */
  install(this: void): () => void;
  /** Who is signed in, as the `user` option tells it; `null` without that option. */
  user(this: void): string | null;
  /** The same object until something in it changes. */
  status(this: void, url?: string | URL): Status;
  /** Calls the listener, at most once a tick, when a status may have changed. Returns the function that stops it. */
  subscribe(this: void, listener: (status: Status) => void): () => void;
  /** The share of the tightest limit in use, from 0 to 1. A method may come first, as in a rule's key. */
  usage(this: void, url: string | URL): number;
  /** Every budget in recent use. */
  budgets(this: void): BudgetStatus[];
  /** Milliseconds until nothing waits. */
  eta(this: void, url?: string | URL): number;
  /** This tab's unfinished tickets, oldest first. */
  tickets(this: void): Ticket<unknown>[];
  /** Resolves when nothing waits or runs, stored requests from earlier pages included. */
  idle(this: void, url?: string | URL): Promise<void>;
  pause(this: void, url?: string | URL): void;
  /** Undoes the `pause` of this URL, or every pause. */
  resume(this: void, url?: string | URL): void;
  /** Tries now what is backing off, offline or waiting for a sign-in. */
  retryNow(this: void): void;
  /** Replaces the rules, also for requests that already wait. */
  configure(this: void, rules: Rules): void;
  /** Returns the function that stops listening. */
  on<Type extends keyof ThrottlerEvents>(
    this: void,
    type: Type,
    listener: (event: ThrottlerEvents[Type]) => void,
  ): () => void;
  /** Hears every stored request's final reply, with or without a caller. Returns the function that stops it. */
  onResult(this: void, handler: ResultHandler): () => void;
  /** The current user's stored requests that have no outcome yet, in all tabs, oldest first. */
  stored(this: void): Promise<StoredRequest[]>;
  /** The current user's stored requests that were given up on. */
  failed(this: void): Promise<FailedRequest[]>;
  /** Deletes all that is stored for a user. */
  clear(this: void, options: { user: string | null }): Promise<void>;
  /** Rejects what waits, lets what runs finish, and leaves stored requests to other tabs or the next load. */
  close(this: void): Promise<void>;
}
