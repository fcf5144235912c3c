// The data that the core works on. These types refer to each other, so they stand together.
import type { Captured } from '../http/capture.js';
import type { Ranked, SortedList } from '../utils/sorted-list.js';
import type { Timer } from './clock.js';
import type { SizedLimit } from './limit.js';
import type { CoreRequestOptions, CoreSettings } from './options.js';

/**
 * ```
 * new -> held <-> queued -> running -> settling -> ended
 * ```
 * A running job goes back to wait for another attempt, and any job can be ended from outside.
 */
export type Phase = 'new' | 'held' | 'queued' | 'running' | 'settling' | 'ended';

/** Why a request is not being sent. */
export type BlockedBy =
  | 'limit'
  | 'concurrency'
  | 'server'
  | 'backoff'
  | 'sequence'
  | 'offline'
  | 'auth'
  | 'paused'
  | 'delay';

/** Why a request was given up on. */
export type FailureReason =
  | 'rejected'
  | 'aborted'
  | 'out-of-attempts'
  | 'unknown-outcome'
  | 'expired'
  | 'dependency-failed'
  | 'superseded'
  | 'unreadable';

/** What a caller can get. A `value` is no reply of the server's, and is passed on unread. */
export type Result = Reply | { kind: 'value'; value: unknown } | { kind: 'error'; error: unknown };

export interface Reply {
  kind: 'reply';
  response: Response;
  /** Set where the status misleads: for a 200 that `isRejected`, and for a repeated DELETE's 404. */
  isOk?: boolean;
}

/** How a job ends. */
export type Outcome =
  /** An attempt came to this. */
  | { kind: 'final'; result: Result }
  /** It was ended from outside, so an attempt that is under way is cut off. */
  | { kind: 'cancelled'; result: Result }
  | { kind: 'gave-up'; result: Result; reason: FailureReason };

/** What an attempt means for its job. */
export type Verdict = (
  | Outcome
  /** The server did not run it. It goes again when its budgets allow, and uses no attempt. */
  | { kind: 'refused'; result: Result }
  | { kind: 'retry'; result: Result; usesAttempt: boolean; wait?: Wait }
) & {
  /** Set if it was throttled, whatever becomes of the job: the wait that the server has named, or 0. */
  retryAfter?: number;
};

/** One reason to keep jobs out of the queue. A job competes for a slot only while no hold has it. */
export interface Hold {
  /** What the app is told; `null` for the library's own work, such as writing to disk. */
  readonly blockedBy: BlockedBy | null;
  /** Whether its jobs will need a slot, and so count in the position of those behind them. */
  readonly needsSlot: boolean;
  /** Each with the timer that releases it. */
  readonly jobs: ReadonlyMap<Job, Timer | undefined>;
  add(job: Job, until?: number): void;
  release(job: Job): void;
  releaseAll(): void;
}

/** Holds a job until a time, or else until it is released. A caller that cannot wait that long is answered at once. */
export interface Wait {
  kind: 'wait';
  hold: Hold;
  until?: number;
}

/** One request. A feature names its own settings and options as the type arguments, to read them. */
export interface Job<Settings extends object = object, Options extends object = object> extends Ranked {
  /** Its place in call order. `order` is the same, or counts down under `'lifo'`. */
  readonly serial: number;
  readonly createdAt: number;
  /** Its own options over its rules' defaults. */
  readonly options: CoreRequestOptions & Options;
  /** Runs in place of `fetch`, and only once. */
  readonly task: ((signal: AbortSignal) => unknown) | undefined;
  request: Captured;
  route: Route<Settings>;
  lane: Lane;
  /** Set once it has entered. */
  peers: Peers | undefined;
  phase: Phase;
  holds: readonly Hold[];
  /** The attempts that it has used. The one under way is not among them yet. */
  attempts: number;
  /** How often it has been sent. A refusal or an outage counts here, though it may use no attempt. */
  timesSent: number;
  /** An earlier attempt may have had its effect, although it failed. */
  mayHaveRun: boolean;
  /** Cuts off its attempt. It has one only once `makeCancellable` has asked for it. */
  controller: AbortController | undefined;
  /** Settles the promise of the `fetch` call that made it, until that has been answered. */
  caller: ((result: Result) => void) | undefined;
  /** Starts its next call in its caller's async context. */
  resume: ((call: Call) => void) | undefined;
  /** What its caller was told. A job can go on after that. */
  answer: Result | undefined;
  /** What its last attempt came to, for the caller if there is never another. */
  lastResult: Result | undefined;
  outcome: Outcome | undefined;
}

/** The unfinished jobs with one method and collection. */
export interface Peers {
  key: string;
  size: number;
  /** Those whose `serial` is at most this count as a backlog, whose refusals are waited out: see `backlog.ts`. */
  lastSerial: number;
  progressAt?: number;
}

/** All that follows from one combination of rules. */
export interface Route<Settings extends object = object> {
  /** Whether any rule matches at all. */
  readonly isMatched: boolean;
  /** Each from the most specific rule that sets it. */
  readonly settings: CoreSettings & Settings;
  /** For each setting, the key of that rule. */
  readonly sources: Readonly<Record<string, string | undefined>>;
  /** For request options: a value, or a function of the request. */
  readonly defaults: readonly [name: string, value: unknown][];
  /** The server's, and then the rules' from broad to narrow. */
  readonly plans: readonly BudgetPlan[];
  /** The limits of all its plans, in one list. */
  readonly limits: readonly SizedLimit[];
  /** Routes with the same key can share lanes. */
  readonly laneKey: string;
}

/** The caps that one rule sets, or those that an origin's server turns out to have. */
export interface BudgetPlan {
  /** The rule's key. One that ends in `*` stands for a budget for each origin. */
  readonly name: string;
  /** The rule itself. A server's budget has none. */
  readonly rule?: CoreSettings;
  readonly limits: readonly SizedLimit[];
  readonly concurrency: number;
  readonly partition: CoreSettings['partition'];
  readonly meters: readonly Meter[];
}

/** What one call takes from a budget. */
export interface Load {
  requests: number;
  cost: number;
  priority: number;
  /** The first of its jobs. Without one, a meter that goes by the route has no objection. */
  job?: Job | undefined;
  /** It is many calls that go one after another, and not one call. */
  isForecast?: true;
  /** When the job was called. Set only if the meter's wait would make the job fail, so the meter may let it try now. */
  calledAt?: number;
}

export interface Endpoint {
  method: string;
  path: string;
  url?: string;
}

/** Decides when a budget has room. Its state is plain data and it is told the time, so tabs can share the state. */
export interface Meter<State = unknown> {
  /** Names its state in the budget. A meter with the same key takes that state over when the rules change. */
  readonly key: string;
  readonly blockedBy: BlockedBy;
  /** Whether its state is about this throttler alone, and so is not shared among tabs. */
  readonly isLocal?: boolean;
  /** It counts reads and writes apart, so those that it holds must not be in the way of the others. */
  readonly partsReadsFromWrites?: boolean;
  initial(): State;
  /** When the last of `load` can go, which may be many windows' worth; no later than `now` if all of it can go now. */
  readyAt(state: State, load: Load, now: number): number;
  /** A call has been given its slot. */
  take(state: State, call: Call, now: number): void;
  /** More is known of when the call reaches the server. */
  renew?(state: State, call: Call, now: number): void;
  /** The call is over. One that was never sent has no verdict, and no load. */
  observe(state: State, call: Call, now: number): void;
  /** The share that is in use, from 0 to 1. */
  usage(state: State, now: number): number;
  /** For a meter that holds only some routes: the one's scope, and since when the server has been refusing there. */
  scopeOf?(state: State, endpoint: Endpoint): { prefix: string; since?: number; isSlowed?: boolean } | undefined;
  /** Lets one request through now, to find out whether the server's pause or quota still applies. */
  retryNow?(state: State, now: number): void;
}

/** Lanes that wait for the same thing. It is ranked as its first lane is. */
export interface Waitlist extends Ranked {
  readonly lanes: SortedList<Lane>;
  /** Set while it sleeps, out of the dispatcher's sight. */
  blockedBy: BlockedBy | undefined;
  timer: Timer | undefined;
}

/** One rule's meters, for one origin or partition. */
export interface Budget extends Waitlist {
  readonly origin: string;
  /** It may hold a partition's value, which can be a secret. */
  readonly key: string;
  plan: BudgetPlan;
  /** Each meter's state, by its key. */
  states: Record<string, unknown>;
  /** This throttler's calls that count against `concurrency`, oldest first. */
  readonly calls: Set<Call>;
  /** A waitlist for each lane that the server holds back by route, so that such a lane blocks no other route. */
  readonly aside: Set<Waitlist>;
  usedAt: number;
  /** The usual length of a call, in milliseconds; 0 until one has been answered. */
  duration: number;
}

/** The jobs that need the same budgets and could share a call. It is ranked as its first queued job is. */
export interface Lane extends Ranked {
  readonly budgets: readonly Budget[];
  /** What `partition` said for each budget, if any rule has one. */
  readonly partitions: string[] | undefined;
  /** The scopes that its jobs were in when the server's meters turned them away. `''` for all other jobs. */
  readonly scope: string;
  readonly queued: SortedList<Job>;
  /** Its held jobs that will need a slot. */
  readonly held: SortedList<Job>;
  /** Where it waits: usually the budget that last had no room for it. */
  waitlist: Waitlist;
  /** How many unfinished jobs it has, in any phase. */
  size: number;
  /** The cost of its queued jobs. */
  cost: number;
  planner: Planner | undefined;
}

/** One trip to the server, and the slot that it takes. */
export interface Call extends Load {
  readonly id: number;
  readonly lane: Lane;
  readonly job: Job;
  readonly jobs: Job[];
  /** Those that the server has throttled. */
  readonly refused: Job[];
  readonly takenAt: number;
  /** 0 until it is sent. */
  sentAt: number;
  repliedAt: number;
  /** The latest that it reaches the server, as far as is known. Limits count it from then. */
  arrivedBy: number;
  /** The run of refusals that its route was in when its reply came. `isOwn` if that very route had been refused. */
  refusals?: { since: number; heardAt: number; isOwn: boolean } | undefined;
  /** What the call as a whole came to, for its meters. */
  verdict: Verdict | undefined;
}

/** A job, and its request as it will be sent. */
export interface Item {
  readonly job: Job;
  readonly request: Captured;
}

/** Decides when one lane's jobs go together, and makes one call of them. */
export interface Planner {
  /** Parks the lane if its next call should wait for more jobs to join it, and says whether it did. */
  holdsBack(now: number): boolean;
  /** Adds jobs to a call that has the first of the lane, and runs them. */
  gather(call: Call, now: number): void;
  /** Takes the items that are left of a call of several through the sender's steps, and closes the call. */
  send(call: Call, items: Item[]): void;
  /** How many requests the server will count for so many jobs. */
  requestsFor(jobs: number): number;
  /** How many calls so many jobs will make. */
  callsFor(jobs: number): number;
  // The feature `batching` passes on these seams, for the lane's own jobs.
  onEnter(job: Job): void;
  onMove(job: Job): void;
  onVerdict(verdict: Verdict, call: Call): void;
  onRetryNow(): void;
}
