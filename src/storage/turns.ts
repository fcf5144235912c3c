import { fitsAt } from '../limits/slots.js';
import type { Budget } from '../queue/lanes.js';

/** A tab that waits for a slot, and what its first request needs. */
export interface Turn {
  tab: string;
  cost: number;
  priority: number;
  /** When another tab first left a slot to it. */
  offeredAt?: number;
}

/** How long a slot is left to the tab whose turn it is, which may have gone. */
const OFFER = 40;

/** Until when a request that fits must give way to the tab that has waited longest; 0 if it need not. */
export function givesWayUntil({ state, plan }: Budget, own: Turn, first: Turn, now: number): number {
  if (first.tab === own.tab) return 0;
  const theirsAt = fitsAt(state, plan.limits, { requests: 1, cost: first.cost }, first.priority);
  // Room is saved up for a costly request, but not at the expense of a more urgent one.
  if (theirsAt && theirsAt < Infinity) return own.priority > first.priority ? 0 : theirsAt;
  if (!(first.offeredAt! <= now)) first.offeredAt = now;
  return now < first.offeredAt! + OFFER ? first.offeredAt! + OFFER : 0;
}
