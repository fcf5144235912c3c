import type { Core } from '../../core/feature.js';
import { costOf, cutOff, errorFor, isWaiting, makeCancellable } from '../../core/job.js';
import type { BlockedBy, Job, Result as JobResult } from '../../core/model.js';
import type { Meta } from '../../core/options.js';
import { checkCost } from '../../core/request-options.js';
import { cancelled, errorOf, unwrap } from '../../core/results.js';
import { SluiceError, StorageError } from '../../errors.js';
import { headOf, type RequestSummary } from '../../http/capture.js';
import { aNumber, check } from '../../utils/check.js';
import { obtain } from '../../utils/maps.js';
import { randomId } from '../../utils/random-id.js';
import { unwatched } from '../../utils/unwatched.js';
import { blockedByOf } from '../blocked-by.js';
import { isAbandoned, leaderOf } from '../dedupe.js';
import { etaOf, positionOf } from '../forecast.js';
import { storedWriteOf } from '../stored.js';
import { progressOf, type Progress } from '../upload-progress/progress.js';

export type TicketState = 'waiting' | 'running' | 'done' | 'failed';

/** A handle on one request or task. */
export interface Ticket<Result = Response> {
  /** A stored request keeps its id through reloads. */
  readonly id: string;
  readonly request: RequestSummary;
  readonly meta: Meta | undefined;
  /** Its own, or the higher one that it was lifted to. */
  readonly priority: number;
  /** `'failed'` means that `result` rejects. An HTTP error is `'done'`. */
  readonly state: TicketState;
  readonly blockedBy: BlockedBy | null;
  /** How often it has been sent, by earlier pages too. Refusals and outages count, unlike in `retry.attempts`. */
  readonly attempts: number;
  /** Under `until: 'body'`: its caller has the reply, and the body is still arriving. */
  readonly isStreaming: boolean;
  /** The app ended it with an error, through its signal, `abort()`, `reject()` or `discard()`. */
  readonly isAborted: boolean;
  readonly isStored: boolean;
  /** It was stored by an earlier page or another tab. */
  readonly isRestored: boolean;
  /** It rides on the call of an identical read. */
  readonly isShared: boolean;
  /** How much of an upload has been sent. It is `null` without the option `progress`, and until the upload starts. */
  readonly progress: Progress | null;
  readonly result: Promise<Result>;
  /** Resolves once the request is on disk, and rejects if it cannot be. Never an unhandled rejection. */
  readonly persisted: Promise<void>;
  /** How many waiting requests go before it; `null` unless it is waiting. */
  position(): number | null;
  /** Milliseconds until it is sent; `Infinity` while that is not known, as when it is paused or offline. */
  eta(): number;
  setPriority(priority: number): void;
  /** Rejects `result` with the reason, by default an `AbortError`, and deletes the request if it is stored. */
  abort(reason?: unknown): void;
  /** Ends it from outside with this result, and deletes the request if it is stored. */
  resolve(value: Result): void;
  /** Ends it from outside with this error, and deletes the request if it is stored. */
  reject(error: unknown): void;
}

interface Pending {
  promise: Promise<unknown>;
  resolve(value: unknown): void;
  /** The app has asked for the promise, so it would notice an HTTP error. */
  isAsked: boolean;
}

const tickets = new WeakMap<Job, JobTicket>();
const results = new WeakMap<Job, Pending>();

/** The promise of a job's result, made when it is first needed. */
export function resultOf(job: Job): Pending {
  return obtain(results, job, () => {
    let resolve!: Pending['resolve'];
    const promise = new Promise((settle) => (resolve = settle));
    if (job.answer) resolve(unwrap(job.answer));
    return { promise, resolve, isAsked: false };
  });
}

export const tellTicket = (job: Job, result: JobResult): void => results.get(job)?.resolve(unwrap(result));

/** Whether anybody waits for a job's result, through `fetch` or a ticket. */
export const isAwaited = (job: Job): boolean => !job.answer && (!!job.caller || !!results.get(job)?.isAsked);

/** Vue puts no proxy around what is frozen. Through one, its private fields would throw. */
export const frozenHeadOf = (job: Job): RequestSummary => Object.freeze(headOf(job.request));

export const isStreaming = (core: Core, job: Job): boolean =>
  job.phase === 'settling' && job.answer?.kind === 'reply' && !core.jobs.isDurable(job);

export class JobTicket implements Ticket<unknown> {
  readonly #core: Core;
  readonly #job: Job;
  #id: string | undefined;

  constructor(core: Core, job: Job) {
    this.#core = core;
    this.#job = job;
    if (job.phase !== 'running') makeCancellable(job);
  }

  static open(ticket: Ticket<unknown>): [Core, Job] {
    return [(ticket as JobTicket).#core, (ticket as JobTicket).#job];
  }

  /** Vue wraps what calls itself a plain object in a proxy, through which private fields throw. */
  get [Symbol.toStringTag](): string {
    return 'Ticket';
  }

  get id(): string {
    return (this.#id ??= storedWriteOf(this.#core, this.#job)?.id ?? randomId());
  }

  get request(): RequestSummary {
    return frozenHeadOf(this.#job);
  }

  get meta(): Meta | undefined {
    return this.#job.options.meta;
  }

  get priority(): number {
    return this.#job.priority;
  }

  get state(): TicketState {
    const job = this.#job;
    if (job.answer?.kind === 'error') return 'failed';
    if (isAbandoned(job)) return 'done';
    if (job.phase === 'ended') return job.outcome!.result.kind === 'error' ? 'failed' : 'done';
    return isWaiting(job) ? 'waiting' : 'running';
  }

  get blockedBy(): BlockedBy | null {
    return blockedByOf(this.#core, this.#job);
  }

  get attempts(): number {
    return this.#job.timesSent;
  }

  get isStreaming(): boolean {
    return isStreaming(this.#core, this.#job);
  }

  get isAborted(): boolean {
    const { outcome } = this.#job;
    if (outcome?.kind === 'gave-up') return outcome.reason === 'aborted';
    if (outcome?.kind !== 'cancelled' || outcome.result.kind !== 'error') return false;
    const { error } = outcome.result;
    return !(error instanceof SluiceError) || (error.cause as Error | undefined)?.name === 'AbortError';
  }

  get isStored(): boolean {
    return this.#core.jobs.isDurable(this.#job);
  }

  get isRestored(): boolean {
    return !!storedWriteOf(this.#core, this.#job)?.isRestored;
  }

  get isShared(): boolean {
    return leaderOf(this.#job) !== this.#job;
  }

  get progress(): Progress | null {
    return progressOf(this.#core, this.#job);
  }

  get result(): Promise<unknown> {
    const result = resultOf(this.#job);
    result.isAsked = true;
    return result.promise;
  }

  get persisted(): Promise<void> {
    const job = this.#job;
    const persisted =
      storedWriteOf(this.#core, job)?.persisted ??
      Promise.reject(errorOf(job.outcome?.result) ?? errorFor(job, StorageError, 'it is not stored'));
    void unwatched(persisted);
    return persisted;
  }

  position(): number | null {
    return isWaiting(this.#job) ? positionOf(this.#core, this.#job) : null;
  }

  eta(): number {
    return etaOf(this.#core, this.#job);
  }

  setPriority(priority: number): void {
    const job = this.#job;
    check(priority, aNumber, 'setPriority', 'priority');
    if (job.outcome || job.phase === 'new') return;
    checkCost(job.route, costOf(job), priority);
    this.#core.jobs.setPriority(job, priority);
  }

  abort(reason?: unknown): void {
    this.reject(AbortSignal.abort(reason).reason);
  }

  resolve(value: unknown): void {
    this.#core.jobs.end(this.#job, { kind: 'cancelled', result: { kind: 'value', value } });
  }

  reject(error: unknown): void {
    // The app has caused this rejection, so it must not be reported as unhandled.
    void unwatched(resultOf(this.#job).promise);
    // Its caller has the reply already, and the body is still arriving.
    if (this.#job.answer && this.#job.phase === 'settling') cutOff(this.#job, error);
    this.#core.jobs.end(this.#job, cancelled(error));
  }
}

export const ticketOf = <Result = unknown>(core: Core, job: Job): Ticket<Result> =>
  obtain(tickets, job, () => new JobTicket(core, job)) as Ticket<Result>;
