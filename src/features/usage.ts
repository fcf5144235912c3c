import type { Feature } from '../core/feature.js';
import { stateOf, usageOf } from '../core/lanes.js';
import type { Budget, Endpoint } from '../core/model.js';
import { parseKey } from '../core/rule-key.js';
import { startSizeOf } from './limits/slow-start.js';

export interface BudgetStatus {
  /** The rule's key, with the origin filled in for `'*'`. A rule's partitions all have its name. */
  readonly name: string;
  /** The share of the tightest limit in use, from 0 to 1. */
  readonly usage: number;
  readonly running: number;
  /** `Infinity` where there is no cap. */
  readonly concurrency: number;
}

export interface UsageMembers {
  /** The share of the tightest limit in use, from 0 to 1. A method may come first, as in a rule's key. */
  usage(this: void, url: string | URL): number;
  /** Every budget in recent use. */
  budgets(this: void): BudgetStatus[];
}

/** Leaves out what the server has said of other routes. */
function usageAt(budget: Budget, endpoint: Endpoint, now: number): number {
  const shares = budget.plan.meters.map((meter) => {
    const state = stateOf(budget, meter);
    return meter.scopeOf && !meter.scopeOf(state, endpoint) ? 0 : meter.usage(state, now);
  });
  return Math.max(0, ...shares);
}

function statusOf(budget: Budget, now: number): BudgetStatus[] {
  const { plan, origin, calls } = budget;
  const share = usageOf(budget, now);
  // Beside a rule's own budget, the server's is only worth showing while it holds something.
  if (plan.name.startsWith('server ') && !share) return [];
  const name = plan.name.replace('*', origin);
  return [
    { name, usage: share, running: calls.size, concurrency: Math.floor(startSizeOf(budget) ?? plan.concurrency) },
  ];
}

/** Tells the app how much of its limits is in use. */
export const usage: Feature<{ members: UsageMembers }> = {
  name: 'usage',
  setUp: ({ clock, lanes, router }) => ({
    members: {
      usage(url) {
        const [written, address] = parseKey(url);
        const method = written || 'GET';
        const names = address && router.routeFor(address, method).plans.map(({ name }) => name);
        const now = clock.now();
        return [...lanes.budgets.values()]
          .filter(({ plan, origin }) => !names || (origin === address.origin && names.includes(plan.name)))
          .map((budget) =>
            address?.path ? usageAt(budget, { method, path: address.path }, now) : usageOf(budget, now),
          )
          .reduce((most, share) => Math.max(most, share), 0);
      },
      budgets: () => [...lanes.budgets.values()].flatMap((budget) => statusOf(budget, clock.now())),
    },
  }),
};
