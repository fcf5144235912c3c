import { intervalOf, type Limit } from '../limits/limit.js';
import { drainsAt } from '../limits/slots.js';
import { usage, type Budget } from '../queue/lanes.js';

// How scarce a budget's slots are. Limits on cost are left out, since a batch costs what its items do.

const requestLimits = ({ plan }: Budget): Limit[] => plan.limits.filter((limit) => limit.requests);

const turnOf = ({ plan, duration }: Budget): number => duration / plan.concurrency;

/** The time between calls that a budget can keep up. */
export function intervalFor(budget: Budget): number {
  const { quota } = budget.state;
  const byQuota = quota ? (quota.resetAt - quota.readAt) / (quota.remaining + 1) : 0;
  return Math.max(turnOf(budget), byQuota, ...requestLimits(budget).map(intervalOf));
}

/**
 * The shortest even spacing of calls that finds a slot for each over the next `span` milliseconds.
 * Where the server counts every item, a batch saves connections and nothing else.
 */
export function spacingFor(budget: Budget, span: number, savesRequests: boolean, now: number): number {
  const { plan, state, calls } = budget;
  const byConcurrency = span && span / (plan.concurrency - calls.size + span / turnOf(budget));
  if (!savesRequests) return byConcurrency;
  const { quota } = state;
  const byQuota = quota ? Math.min(span, quota.resetAt - now) / Math.max(1, quota.remaining - calls.size) : 0;
  const interval = Math.max(0, ...requestLimits(budget).map(intervalOf));
  // Short bursts can drain a long window between them, so slots also get dearer as they run out.
  const byUsage = (interval * usage(budget, now)) / 3;
  // A wait that is small beside the round trip costs little, and saves the slots that a burst's start would take.
  const byLatency = Math.min(budget.duration / 2, intervalFor(budget) / 4);
  let spacing = Math.max(byConcurrency, byQuota, byUsage, byLatency);
  // The next few slots may be further apart than the average, so look along all that the span will need.
  for (let requests = 2, wait = 0; interval && wait < span; requests = Math.ceil(requests * 1.2)) {
    wait = drainsAt(state, plan.limits, { requests, cost: 0 }, 0, now) - now;
    spacing = Math.max(spacing, Math.min(wait, span) / requests);
  }
  return spacing;
}
