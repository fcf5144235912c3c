// How scarce a budget's slots are. Costs are left out, since a batch costs what its items do.
import { stateOf } from '../core/lanes.js';
import type { Budget, Job, Load, Meter } from '../core/model.js';

/** A quota's wait is asked for at each of these numbers of calls. With only one, streams wait up to half as long again. */
const SAMPLES = [1, 2, 4, 8, 16, 32, 64, 128, 256];

/** Whether a budget would take this load now. */
export const hasRoom = (budget: Budget, load: Load, now: number): boolean =>
  budget.plan.meters.every((meter) => meter.readyAt(stateOf(budget, meter), load, now) <= now);

/** How long until the last of so many more calls has passed these meters. */
function waitAt(meters: readonly Meter[], budget: Budget, job: Job, requests: number, now: number): number {
  const load: Load = { requests, cost: 0, priority: 0, job, isForecast: true };
  return Math.max(0, ...meters.map((meter) => meter.readyAt(stateOf(budget, meter), load, now) - now));
}

/** The time between calls that a budget can keep up. */
export function intervalFor(budget: Budget, job: Job, now: number): number {
  const { limits, concurrency, meters } = budget.plan;
  const learned = meters.filter(({ blockedBy }) => blockedBy !== 'limit');
  return Math.max(
    1,
    budget.duration / concurrency,
    ...limits.map(({ requests, per }) => (requests ? per / requests : 0)),
    ...SAMPLES.map((count) => waitAt(learned, budget, job, count, now) / count),
  );
}

/** The shortest even spacing of calls that finds a slot for each over the next `span` milliseconds. */
export function spacingFor(budget: Budget, job: Job, span: number, savesRequests: boolean, now: number): number {
  const { plan, calls, duration } = budget;
  // Where the server counts every item, a batch saves connections and nothing else.
  const meters = plan.meters.filter(({ blockedBy }) => savesRequests || blockedBy === 'concurrency');
  const waitFor = (count: number): number =>
    Math.max(((calls.size + count) / plan.concurrency - 1) * duration, waitAt(meters, budget, job, count, now));

  let spacing = 0;
  // The next few slots may be further apart than the average, so look along all that the span will need.
  for (let count = 2; span / count > Math.max(1, spacing); count = Math.ceil(count * 1.2)) {
    spacing = Math.max(spacing, Math.min(span, waitFor(count)) / count);
  }
  return spacing;
}
