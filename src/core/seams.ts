import type { Captured } from '../http/capture.js';
import { refuse } from '../utils/check.js';
import { guarded } from '../utils/guarded.js';
import type { Findings } from './classify.js';
import type {
  Budget,
  BudgetPlan,
  Call,
  Job,
  Lane,
  Meter,
  Outcome,
  Phase,
  Planner,
  Reply,
  Result,
  Verdict,
  Wait,
} from './model.js';

/** What a caller passed, before it was copied and merged with the rules. */
export interface Given {
  body: BodyInit | null | undefined;
  options: object | undefined;
}

/**
 * Returns the request to send. To stop the attempt, it holds or ends the job. A feature whose step can take over a
 * second `includes` the feature `padding`, which keeps the slot from ageing meanwhile.
 */
export type Step = (job: Job, request: Captured) => Captured | Promise<Captured>;

export type Send = (job: Job, request: Captured) => Promise<Response>;

/** The jobs with one key share a lane, and a planner puts them into calls. */
export interface Group {
  key: string;
  plan(lane: Lane): Planner;
}

export interface Aside {
  /** Whether the job waits or has ended. If not, it goes although the meter has no room until `readyAt`. */
  holds(job: Job, budget: Budget, meter: Meter, readyAt: number, now: number): boolean;
  wake(budget: Budget): void;
}

/** The two `fetch` functions through which a throttler reaches the network. */
export interface Network {
  /** Sends a request that has had its turn, or needs none. */
  send: typeof fetch;
  /** Hands on a request that this throttler does not take. */
  pass: typeof fetch;
}

/**
 * Where a feature can take part, in the order of a request's life. Each seam asks the features one after another, but
 * only one feature can have `aside`, `group`, `transact` or `network`. What a feature throws before the send rejects
 * that request. What it throws as a judge, in `settle` or in a listener goes to `onError`, and stops nothing.
 */
export interface Seams {
  /** Changes the caps of a rule that has a limit or a concurrency. */
  plan(plan: BudgetPlan): BudgetPlan;
  /** The meters to add to the budget that hears an origin's server. `isCapped` if a rule sets a limit or concurrency. */
  serverMeters(isCapped: boolean): Meter[];
  /** Takes over the waits for meters that hold only some of a budget's jobs. */
  aside: Aside;
  /** A call has become a job. It may return a changed request, or throw to reject the call. */
  accept(job: Job, given: Given): Captured | void;
  /** Puts the job with those that it could share a call with. */
  group(job: Job): Group | undefined;
  /** Whether the job outlives its caller. Then it waits for as long as it takes, and is not dropped to make room. */
  isDurable(job: Job): boolean;
  /** Whether others wait for this running job's reply. Cancelling it then only answers its caller, and it goes on. */
  isNeeded(job: Job): boolean;
  /** Asked before the job takes a slot, and again after any step that had to be waited for. The first objection counts. */
  gate(job: Job): Wait | Outcome | void;
  /**
   * Runs each round of the dispatcher, for a feature that has to do so inside a transaction. It never rejects.
   * `hasNews` if the round will change a meter even though no job goes.
   */
  transact(round: () => Call[], hasNews: boolean): Promise<Call[]>;
  /** The pipeline's first step: makes sure that the job is this throttler's to send, and whole. */
  claim: Step;
  /** The second: changes what the request says. */
  rewrite: Step;
  /** The third: adds what only this attempt needs, such as credentials or a signature. */
  prepare: Step;
  /** The last: wraps `fetch`, or takes its place. */
  send(job: Job, request: Captured, next: Send): Promise<Response>;
  /** Takes the place of the wrapped `fetch`. */
  network: Network;
  /** Adds to what is known of a reply, before `classify` names it. */
  inspect(job: Job, reply: Reply, found: Findings): Findings | undefined | Promise<Findings | undefined>;
  /** Returns the policy's verdict, or overrules it. */
  judge(job: Job, verdict: Verdict, call: Call): Verdict | Promise<Verdict>;
  /** The job has its outcome. Its caller and those behind it wait for the promise. */
  settle(job: Job, outcome: Outcome): Promise<unknown> | undefined;

  /** It is about to wait for the first time, and may be held or ended. */
  onEnter(job: Job): void;
  onMove(job: Job, from: Phase): void;
  onPriority(job: Job): void;
  /** These jobs of the call are being sent. */
  onSend(jobs: Job[], call: Call): void;
  /** An attempt has been judged, and the job is about to end or to wait again. */
  onVerdict(job: Job, verdict: Verdict, call: Call): void;
  onAnswer(job: Job, result: Result): void;
  /** It is over. It may never have entered. */
  onLeave(job: Job, outcome: Outcome): void;
  /** A call has gone straight to `fetch`, and never becomes a job. */
  onPass(input: RequestInfo | URL, init: RequestInit | undefined, reply: Promise<Response>): void;
  /** Something that the app can see may have changed, other than a job's phase. */
  onChange(): void;
  /** Something failed where no caller would hear of it. */
  onError(error: unknown, job: Job | undefined): void;
  /** Every job has been moved under new rules. */
  onRules(): void;
  onRetryNow(): void;
  /** `drained` resolves once no job is left. `close()` waits for it, and for what this returns. */
  onClose(drained: Promise<void>): unknown;
}

/** What all the features have put on each seam. */
export type Hooks = { readonly [Name in keyof Seams]: Seams[Name][] };

export const createHooks = (): Hooks => ({
  plan: [],
  serverMeters: [],
  aside: [],
  accept: [],
  group: [],
  isDurable: [],
  isNeeded: [],
  gate: [],
  transact: [],
  claim: [],
  rewrite: [],
  prepare: [],
  send: [],
  network: [],
  inspect: [],
  judge: [],
  settle: [],
  onEnter: [],
  onMove: [],
  onPriority: [],
  onSend: [],
  onVerdict: [],
  onAnswer: [],
  onLeave: [],
  onPass: [],
  onChange: [],
  onError: [],
  onRules: [],
  onRetryNow: [],
  onClose: [],
});

// `onEnter` comes before the send, and `onError` is where the others' errors go.
const ONLY_HEARS = /^(settle|on(?!Enter|Error).+)$/;

/** Puts a feature's functions on their seams. A misspelt one would never run, so it is refused. */
export function attach(hooks: Hooks, seams: Partial<Seams>, where: string, report: (error: unknown) => void): void {
  for (const [name, hook] of Object.entries(seams)) {
    const list: unknown[] | undefined = hooks[name as keyof Seams];
    if (!list) refuse(where, 'a seam', `one of ${Object.keys(hooks).join(', ')}`, name);
    if (hook) list.push(ONLY_HEARS.test(name) ? guarded(hook as () => unknown, report) : hook);
  }
}
