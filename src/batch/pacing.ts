import { intervalOf } from '../limits/limit.js';
import { usage, type Lane } from '../queue/lanes.js';

/**
 * How long after a lane's last call the next should go, if it is not full. Slots are spent freely while there are
 * plenty, and ever more evenly as they run out, so that a burst does not use the last of them on single requests.
 */
export function spacingFor({ budgets }: Lane, now: number): number {
  let spacing = 0;
  for (const budget of budgets) {
    const interval = Math.max(0, ...budget.plan.limits.map(intervalOf));
    const used = usage(budget, now);
    if (used > 0.2) spacing = Math.max(spacing, interval * (0.5 + used));
  }
  return spacing;
}
