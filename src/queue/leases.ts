import { LONGEST_PAD, longestHold } from '../limits/padding.js';
import { openSlot } from '../limits/slots.js';
import type { Timer } from './clock.js';
import type { Host } from './host.js';
import type { Budget, Call } from './lanes.js';

const RENEW_EVERY = 250;

/**
 * Keeps the slots of calls that the browser may be holding back from ageing. They are renewed a second at a time, so
 * those of a tab that has gone free themselves. Returns what to call when a slot opens.
 */
export function createLeases(host: Host, report: (change: () => void) => void): () => void {
  const { clock } = host;
  let timer: Timer | undefined;

  function renew(budget: Budget, now: number): void {
    const { state, plan, answeredAt } = budget;
    const calls = budget.calls.toArray();
    // A reply to a much later call shows that the way was clear.
    const isSilent = ({ sentAt }: Call): boolean => sentAt > Math.max(0, answeredAt - RENEW_EVERY);
    const silent = calls.filter(isSilent).length;
    for (const call of calls) {
      const { id, requests, cost, sentAt } = call;
      if (!state.open.has(id)) continue;
      watch();
      if (!sentAt || now < sentAt + RENEW_EVERY) continue;
      // The first replies after a hold look like those of a slow server, and must not end the hold of the others.
      call.hold = Math.max(call.hold ?? 0, longestHold(state, plan.limits, sentAt, silent));
      if (!call.hold) continue;
      const isHeld = isSilent(call) && now < sentAt + call.hold;
      openSlot(state, { id, requests, cost, arrivedBy: (isHeld ? now : sentAt) + LONGEST_PAD });
      host.ledger?.touch(budget);
      host.line.wake(budget);
    }
  }

  function renewAll(): void {
    timer = undefined;
    for (const budget of host.lanes.budgets.values()) if (budget.plan.limits.length) renew(budget, clock.now());
  }

  function watch(): void {
    timer ??= clock.at(clock.now() + RENEW_EVERY, () => report(renewAll));
  }

  return watch;
}
