// Adds up what is queued ahead of a job, over all the lanes that wait for the same budget.
import { costOf } from '../core/job.js';
import type { Job, Lane } from '../core/model.js';

/** So many jobs, and what they will take from their budgets. */
export type Totals = Record<'jobs' | 'requests' | 'cost' | 'calls', number>;

const NOTHING: Totals = { jobs: 0, requests: 0, cost: 0, calls: 0 };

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

/** A waiting job and all that goes before it. One that is free to go passes those that are held, as by a `delay`. */
export function totalsThrough(job: Job): Totals {
  const { lane, phase } = job;
  const held = phase === 'held' ? lane.held.countBefore(job) : 0;
  const lanes = lane.waitlist.lanes.toArray();
  const queued = lanes.reduce((totals, each) => plus(totals, each, 0, each.queued.countBefore(job)), NOTHING);
  return plus(queued, lane, lane.queued.countBefore(job), held + 1, costOf(job));
}
