import type { Host } from './host.js';
import type { Job } from './job.js';
import type { Budget } from './lanes.js';

const STARVING_AFTER = 30_000;
const ONE_SLOT_IN = 10;

/** Called as `taken` gets a slot. Now and then it lifts a job that has long been overtaken to the same priority. */
export function spareStarving(host: Host, budget: Budget, taken: Job, now: number): void {
  if (++budget.taken % ONE_SLOT_IN) return;
  // Lanes and priorities take turns, so that the middle ones are not passed over for the lowest.
  const { lanes, spared } = budget;
  const lane = (budget.spared =
    (spared && lanes.from({ priority: spared.priority, order: spared.order + 1 })) ?? lanes.first());
  const firstBelow = (priority: number): Job | undefined => lane?.jobs.from({ priority, order: Infinity });
  const job = firstBelow(Math.min(lane?.spared ?? Infinity, taken.priority)) ?? firstBelow(taken.priority);
  if (!job) return;
  job.lane.spared = job.priority;
  if (job.route.order === 'lifo' || now < job.createdAt + STARVING_AFTER) return;
  host.setPriority(job, taken.priority);
}
