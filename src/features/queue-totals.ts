// Adds up what is queued ahead of a job, over all the lanes that wait for the same budget.
import type { Core } from '../core/feature.js';
import { costOf } from '../core/job.js';
import type { Job, Lane, Waitlist } from '../core/model.js';
import { SortedList, type Ranked } from '../utils/sorted-list.js';

/** So many jobs, and what they will take from their budgets. */
export type Totals = Record<'jobs' | 'requests' | 'cost' | 'calls', number>;

interface Memo {
  /** That of the line when it was made. */
  version: number;
  lanesWalked: number;
  /** For the rank of each queued job, the totals up to it and with it. */
  runningTotals?: SortedList<Ranked & Totals>;
}

const NOTHING: Totals = { jobs: 0, requests: 0, cost: 0, calls: 0 };

const memos = new WeakMap<Waitlist, Memo>();

/** Adds more jobs of a lane, of which so many are `counted` already. Those may have left room in a batch. */
function plus(totals: Totals, { planner, cost, queued }: Lane, counted: number, jobs: number, each = 0): Totals {
  const more = (measure: 'requestsFor' | 'callsFor'): number =>
    planner ? planner[measure](counted + jobs) - planner[measure](counted) : jobs;
  return {
    jobs: totals.jobs + jobs,
    requests: totals.requests + more('requestsFor'),
    cost: totals.cost + jobs * (queued.size ? cost / queued.size : each),
    calls: totals.calls + more('callsFor'),
  };
}

function runningTotalsOf(lanes: Lane[]): SortedList<Ranked & Totals> {
  const queued = lanes.flatMap((lane) => lane.queued.toArray());
  const running = new SortedList<Ranked & Totals>();
  let totals = NOTHING;
  for (const job of queued.sort((a, b) => b.priority - a.priority || a.order - b.order)) {
    totals = plus(totals, job.lane, job.lane.queued.countBefore(job), 1);
    running.add({ priority: job.priority, order: job.order, ...totals });
  }
  return running;
}

/**
 * One question walks the lanes, which is cheap even for 100,000 jobs in a few. But a list of 1,000 partitions asks about
 * each, so once the walks have cost as much as a pass over all the jobs, that pass answers the rest.
 */
function queuedBefore({ line: { version }, jobs }: Core, job: Job): Totals {
  const { waitlist } = job.lane;
  let memo = memos.get(waitlist);
  if (memo?.version !== version) memos.set(waitlist, (memo = { version, lanesWalked: 0 }));
  if (memo.runningTotals) return memo.runningTotals.before(job) ?? NOTHING;
  const lanes = waitlist.lanes.toArray();
  memo.lanesWalked += lanes.length;
  if (memo.lanesWalked > jobs.all.size) memo.runningTotals = runningTotalsOf(lanes);
  return lanes.reduce((totals, lane) => plus(totals, lane, 0, lane.queued.countBefore(job)), NOTHING);
}

/** A waiting job and all that goes before it. One that is free to go passes those that are held, as by a `delay`. */
export function totalsThrough(core: Core, job: Job): Totals {
  const { lane, phase } = job;
  const held = phase === 'held' ? lane.held.countBefore(job) : 0;
  return plus(queuedBefore(core, job), lane, lane.queued.countBefore(job), held + 1, costOf(job));
}
