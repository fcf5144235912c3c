import { welcomeAt } from '../limits/feedback.js';
import { intervalOf, type Limit, type Load } from '../limits/limit.js';
import { drainsAt, fitsAt } from '../limits/slots.js';
import type { Budget } from '../queue/lanes.js';

// How scarce a budget's slots are. Limits on cost are left out, since a batch costs what its items do.

/** Whether a budget would take this load now. */
export const hasRoom = ({ state, plan }: Budget, load: Load, priority: number, now: number): boolean =>
  welcomeAt(state, load.requests, now) <= now && !fitsAt(state, plan.limits, load, priority);

/** The time between calls that a budget can keep up. */
export function intervalFor({ plan, state, duration }: Budget): number {
  const { quota } = state;
  const byQuota = quota ? (quota.resetAt - quota.readAt) / (quota.remaining + 1) : 0;
  const byLimit = (limit: Limit): number => (limit.requests ? intervalOf(limit) : 0);
  return Math.max(1, duration / plan.concurrency, byQuota, ...plan.limits.map(byLimit));
}

/** The shortest even spacing of calls that finds a slot for each over the next `span` milliseconds. */
export function spacingFor(
  { plan, state, calls, duration }: Budget,
  span: number,
  savesRequests: boolean,
  now: number,
): number {
  const { quota } = state;

  /** How long until the last of so many more calls has a slot. */
  function waitFor(count: number): number {
    const byConcurrency = ((calls.size + count) / plan.concurrency - 1) * duration;
    // Where the server counts every item, a batch saves connections and nothing else.
    if (!savesRequests) return byConcurrency;
    const byQuota = quota && calls.size + count > quota.remaining ? quota.resetAt - now : 0;
    return Math.max(byConcurrency, byQuota, drainsAt(state, plan.limits, { requests: count, cost: 0 }, 0, now) - now);
  }

  let spacing = 0;
  // The next few slots may be further apart than the average, so look along all that the span will need.
  for (let count = 2; span / count > Math.max(1, spacing); count = Math.ceil(count * 1.2)) {
    spacing = Math.max(spacing, Math.min(span, waitFor(count)) / count);
  }
  return spacing;
}
