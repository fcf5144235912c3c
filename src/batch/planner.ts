import type { Core } from '../core/feature.js';
import { costOf, isWaiting } from '../core/job.js';
import { createWaitlist } from '../core/line.js';
import type { Call, Item, Job, Lane, Planner } from '../core/model.js';
import { responseOf } from '../core/results.js';
import { isSafeToRepeat } from '../core/safety.js';
import { BatchError } from '../errors.js';
import { HOOK_TIMEOUT, within } from '../features/call-hook.js';
import { isSlowedByServer } from '../features/limits/is-slowed.js';
import { orderingOf } from '../features/ordering/ordering.js';
import { largestCallFor, sendAloneNext } from './size-caps.js';
import { sendBulk } from './bulk-call.js';
import type { Endpoint } from './bulk.js';
import { fill } from './filling.js';
import { createPacer, SHALLOW_QUEUE } from './pacing.js';
import { encodeWhatFits, keepChained, toBulkItem } from './packing.js';
import { hasRoom } from './supply.js';
import type { Unpack } from './unpack.js';

/** How long writes that cannot be repeated wait to hear how an untried endpoint took the first call of them. */
const TRIAL_WAIT = 1000;

/** Decides, whenever a slot is free, whether a lane's jobs go now and how many go together. */
export function createPlanner(endpoint: Endpoint, unpack: Unpack, lane: Lane, core: Core): Planner {
  const { protocol, sizing, health } = endpoint;
  const { threshold, maxDelay, countAs, keepsOrder } = protocol;
  const { clock, jobs, line, sender } = core;
  const { queued } = lane;
  const ordering = keepsOrder ? orderingOf(core) : undefined;
  const pacer = createPacer(lane, countAs !== 'each');
  /** Where the lane waits for more jobs to join it. */
  const waitlist = createWaitlist();
  const hold = jobs.createHold('server');
  const chainsByCall = new WeakMap<Call, Map<Job, number>>();
  /** Whether the next call takes several jobs. `holdsBack` decides it for `gather`. */
  let isBulk = false;
  let lastPriority = 0;
  /** Waiting for others to join must not be what makes a job run out of `maxWait`. */
  let dueAt = Infinity;
  /** Set by the first call that puts jobs at risk. No other does until then, or until that one is over. */
  let trialEndsAt: number | undefined;

  const fullSize = (): number => (health.isResting(clock.now()) ? 1 : sizing.size);
  const callsFor = (count: number): number => Math.ceil(count / fullSize());
  const requestsIn = (items: number): number => (countAs === 'each' ? items : Math.min(items, 1));

  /** Whether the job cannot be repeated if its call fails, and the endpoint has not just passed one. */
  const isAtRisk = (job: Job): boolean => !health.isWorking() && !isSafeToRepeat(job);
  const sizeFor = (job: Job): number =>
    health.isDoubted() && isAtRisk(job) ? 1 : Math.min(fullSize(), largestCallFor(job));

  /**
   * The jobs that could go with this one, or a few more: not every held one is held for it. One that was set aside has
   * left its followers in another lane, and they are taken to fill a call.
   */
  const candidatesWith = (first: Job): number =>
    queued.size + (ordering?.followersOf(first).length ? (lane.scope ? fullSize() : lane.held.size) : 0);

  /** Whether every budget could take so many jobs now, each by itself. */
  const haveRoomFor = (count: number, job: Job, now: number): boolean =>
    lane.budgets.every(
      (budget) =>
        budget.calls.size + count <= budget.plan.concurrency &&
        hasRoom(budget, { requests: count, cost: lane.cost, priority: job.priority, job }, now),
    );

  /** Decides whether this job leads a bulk call, and says when it should go. */
  function planCall(first: Job, now: number): number {
    const count = candidatesWith(first);
    // Where the server counts each item, a call of a route that it has slowed would only bunch them.
    const most = countAs === 'each' && isSlowedByServer(first, now) ? 1 : sizeFor(first);
    // An urgent request is not held, unless such requests come one after another and would use up the slots.
    const pacedAt = count >= most || first.priority > Math.max(0, lastPriority) ? 0 : pacer.readyAt(first, now);
    const delayedTo = count < most && maxDelay && first.priority <= 0 ? first.createdAt + maxDelay : 0;
    const isScarce = pacedAt > 0 || (count > 1 && !haveRoomFor(count, first, now));
    isBulk = most > 1 && count >= (threshold ?? (isScarce || maxDelay !== undefined ? 2 : SHALLOW_QUEUE + 1));
    return Math.max(pacedAt, delayedTo, isBulk && isAtRisk(first) ? (trialEndsAt ?? 0) : 0);
  }

  function endTrial(): void {
    if (!trialEndsAt) return;
    trialEndsAt = 0;
    line.wake(waitlist);
  }

  /** Those left behind wait again, and are charged when they go. */
  function keepOnly(call: Call, items: Item[]): void {
    const kept = new Set(items.map(({ job }) => job));
    for (const job of call.jobs.splice(0, Infinity, ...kept)) if (!kept.has(job)) jobs.requeue(job);
    call.requests = requestsIn(kept.size);
    call.cost = call.jobs.reduce((sum, job) => sum + costOf(job), 0);
  }

  async function send(call: Call, prepared: Item[]): Promise<void> {
    const chains = chainsByCall.get(call);
    const byJob = new Map(prepared.map((item) => [item.job, item]));
    const drawn = call.jobs.map((job) => ({ job, chain: chains?.get(job) }));
    const candidates = keepChained(drawn, ({ job }) => byJob.has(job)).map(({ job, chain }) =>
      toBulkItem(byJob.get(job)!, chain),
    );
    const encoding = encodeWhatFits(protocol, candidates);
    const packed = await within(core, call.jobs[0]!, HOOK_TIMEOUT, 'encode', encoding).catch((error: unknown) => {
      // Nothing has been sent, so each can still go by itself.
      core.report(error);
      for (const { job } of candidates) sendAloneNext(job);
    });
    const items = packed?.items ?? candidates.slice(0, 1);
    // A caller can abort, or the user change, while a call is encoded. The others then make a new one.
    if (!items.length || !items.every(({ job }) => jobs.admit(job))) return sender.close(call);
    keepOnly(call, items);
    if (!packed) return sender.sendAlone(call, items[0]!);
    await sendBulk({ ...packed, endpoint, call, hold }, unpack, core);
  }

  return {
    callsFor,
    requestsFor: (count) => (countAs === 'each' ? count : callsFor(count)),
    holdsBack(now) {
      const time = Math.min(dueAt, planCall(queued.first()!, now));
      if (isBulk && now < endpoint.pausedUntil) {
        // They leave the queue, so that a request that comes by itself finds it shallow.
        while (queued.size) hold.add(queued.first()!, endpoint.pausedUntil);
        return true;
      }
      if (time > now) line.park(lane, waitlist, 'limit', time);
      return time > now;
    },
    gather(call, now) {
      // With batches given up, single calls count towards trying one again.
      if (sizing.size === 1) sizing.passed(1);
      else if (isBulk) chainsByCall.set(call, fill(call, protocol, sizeFor, core, now));
      if (call.jobs.length > 1 && call.jobs.some(isAtRisk)) trialEndsAt ??= now + TRIAL_WAIT;
      lastPriority = call.priority;
      pacer.depart(now);
    },
    send: (call, items) => void send(call, items).then(endTrial),
    onEnter(job) {
      const { maxWait } = job.options;
      if (!queued.size) dueAt = Infinity;
      if (typeof maxWait === 'number') dueAt = Math.min(dueAt, job.createdAt + maxWait / 2);
      pacer.arrive(job, clock.now());
    },
    onMove(job) {
      // This may be the job that fills the call.
      if (waitlist.blockedBy && isWaiting(job)) line.wake(waitlist);
    },
    onRetryNow() {
      endpoint.pausedUntil = 0;
      hold.releaseAll();
    },
    onVerdict({ result }, call) {
      // A streamed reply has shown what it is by its first item.
      if (call.jobs.length > 1) return endTrial();
      const fault = health.compare(responseOf(result));
      if (fault) core.report(new BatchError(fault));
    },
  };
}
