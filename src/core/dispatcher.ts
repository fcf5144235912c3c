import { guarded } from '../utils/guarded.js';
import { precedes } from '../utils/sorted-list.js';
import { createCall } from './call.js';
import type { Clock } from './clock.js';
import { loadOf } from './job.js';
import { stateOf, type Lanes } from './lanes.js';
import type { Lifecycle } from './lifecycle.js';
import type { Line } from './line.js';
import type { Budget, Call, Job } from './model.js';
import type { Hooks } from './seams.js';

/** Picks the jobs that can go, and charges their budgets. */
export interface Dispatcher {
  /** Asks for a round. Requests made in one tick are weighed together. */
  schedule(): void;
  /** Sends a job whatever its holds and budgets say, and counts it. */
  force(job: Job): void;
  /** Frees a call's slot, and lets its meters learn from it. */
  complete(call: Call): void;
  /** Runs a change to meters' states at the start of the next round. */
  inRound(change: (now: number) => void): void;
  /** Whether meters' states may be changed now. Gates are also asked outside a round. */
  isInRound(): boolean;
  /** Has the lanes that wait for a budget looked at again. */
  wake(budget: Budget): void;
  retryNow(): void;
}

// These keep a backlog that may all go at once from blocking the page.
export const MAX_JOBS_PER_ROUND = 250;
const LONGEST_RUN = 15;
/** The weight of each new call in a budget's usual duration. */
const SMOOTHING = 1 / 8;

export function createDispatcher(
  hooks: Hooks,
  clock: Clock,
  lanes: Lanes,
  line: Line,
  jobs: Lifecycle,
  start: (call: Call) => void,
  report: (error: unknown) => void,
): Dispatcher {
  // Meters change only within a round, since only a round has their shared state to itself.
  const changes: ((now: number) => void)[] = [];
  let state: 'idle' | 'scheduled' | 'picking' = 'idle';
  /** When the current run of full rounds began. */
  let busySince = 0;
  // Calls of all tabs can meet in one meter, so each tab numbers its own from somewhere else.
  let lastCallId = Math.floor(Math.random() * 2 ** 29);

  // A meter may be the app's own, and must not stop the round for every other request.
  const tidy = guarded(lanes.tidy, report);
  const apply = guarded((change: (now: number) => void, now: number) => change(now), report);

  function tellMeters(budget: Budget, news: 'take' | 'observe', call: Call, now: number): void {
    for (const meter of budget.plan.meters) {
      try {
        meter[news](stateOf(budget, meter), call, now);
      } catch (error) {
        report(error);
      }
    }
  }

  function schedule(): void {
    if (state !== 'idle') return;
    state = 'scheduled';
    void Promise.resolve().then(dispatch);
  }

  /** A round runs in the async context of whoever asked for it, and each call goes back to its own. */
  const resume = (call: Call): void => (call.job.resume ?? start)(call);

  function dispatch(): void {
    const [transact] = hooks.transact;
    if (transact) void transact(round, changes.length > 0).then((calls) => calls.forEach(resume));
    else round().forEach(resume);
  }

  function inRound(change: (now: number) => void): void {
    changes.push(change);
    schedule();
  }

  function wake(budget: Budget): void {
    if (budget.blockedBy) line.wake(budget);
    if (budget.aside.size) hooks.aside[0]!.wake(budget);
  }

  /** Whether this budget can take the job now. If not, its lane has been parked or the job has left it. */
  function hasRoom(budget: Budget, job: Job, now: number): boolean {
    const { lane } = job;
    const { plan, blockedBy } = budget;
    // What is ahead in line goes first, even if this job would fit: a costly request must get its turn.
    if (blockedBy && precedes(budget.lanes.first()!, lane)) {
      line.park(lane, budget, blockedBy, Infinity);
      return false;
    }
    if (budget.calls.size >= plan.concurrency) {
      line.park(lane, budget, 'concurrency', Infinity);
      return false;
    }
    const load = loadOf(job);
    for (const meter of plan.meters) {
      const readyAt = meter.readyAt(stateOf(budget, meter), load, now);
      if (readyAt <= now) continue;
      const aside = (meter.scopeOf || meter.partsReadsFromWrites) && hooks.aside[0];
      if (!aside) line.park(lane, budget, meter.blockedBy, readyAt);
      else if (!aside.holds(job, budget, meter, readyAt, now)) continue;
      return false;
    }
    return true;
  }

  function openCall(job: Job, now: number): Call {
    const call = createCall(++lastCallId, job, now);
    for (const budget of job.lane.budgets) budget.calls.add(call);
    jobs.run(job);
    return call;
  }

  function charge(call: Call, now: number): void {
    for (const budget of call.lane.budgets) {
      budget.usedAt = now;
      tellMeters(budget, 'take', call, now);
    }
  }

  function free(call: Call, now: number): void {
    // An aborted request is still on its way.
    const hasReply = call.repliedAt > 0 && call.verdict?.result.kind !== 'error';
    if (hasReply) call.arrivedBy = call.repliedAt;
    if (!call.sentAt) call.requests = call.cost = 0;
    for (const budget of call.lane.budgets) {
      budget.calls.delete(call);
      if (hasReply)
        budget.duration += (call.repliedAt - call.takenAt - budget.duration) * (budget.duration ? SMOOTHING : 1);
      tellMeters(budget, 'observe', call, now);
      wake(budget);
    }
  }

  /** The next call for this job's lane, if it can go now. */
  function pick(job: Job, now: number): Call | undefined {
    const { lane } = job;
    if (!jobs.admit(job) || line.first() !== job) return undefined;
    try {
      for (const budget of lane.budgets) if (!hasRoom(budget, job, now)) return undefined;
    } catch (error) {
      return void jobs.reject(job, error);
    }
    if (lane.planner?.holdsBack(now)) return undefined;
    const call = openCall(job, now);
    lane.planner?.gather(call, now);
    charge(call, now);
    return call;
  }

  function continueSoon(now: number): void {
    busySince ||= now;
    // One microtask later, so that the next round counts the time that this round's calls take to start.
    if (now < busySince + LONGEST_RUN) return void Promise.resolve().then(schedule);
    busySince = 0;
    clock.at(now, schedule);
  }

  function round(): Call[] {
    const now = clock.now();
    const calls: Call[] = [];
    let picked = 0;
    state = 'picking';
    for (const change of changes.splice(0)) apply(change, now);
    for (let job = line.first(); job && picked < MAX_JOBS_PER_ROUND; job = line.first()) {
      const call = pick(job, now);
      if (call) calls.push(call);
      picked += call?.jobs.length ?? 1;
    }
    state = 'idle';
    if (picked >= MAX_JOBS_PER_ROUND) continueSoon(now);
    else busySince = 0;
    if (changes.length) schedule();
    tidy(now);
    for (const hook of hooks.onChange) hook();
    return calls;
  }

  return {
    schedule,
    force(job) {
      const call = openCall(job, clock.now());
      inRound((now) => charge(call, now));
      start(call);
    },
    complete: (call) => inRound((now) => free(call, now)),
    inRound,
    isInRound: () => state === 'picking',
    wake,
    retryNow: () =>
      inRound((now) => {
        for (const budget of lanes.budgets.values()) {
          for (const meter of budget.plan.meters) meter.retryNow?.(stateOf(budget, meter), now);
          wake(budget);
        }
      }),
  };
}
