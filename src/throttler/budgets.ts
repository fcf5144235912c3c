import type { Host } from '../queue/host.js';
import { usage, type Budget } from '../queue/lanes.js';
import { parseKey } from './router.js';
import type { Throttler } from './types.js';

export function watchBudgets(host: Host): Pick<Throttler, 'usage' | 'budgets'> {
  const all = (): Budget[] => [...host.lanes.budgets.values()];
  return {
    usage(url) {
      const [method, address] = parseKey(url);
      const names = address && host.routeFor(address, method || 'GET').plans.map(({ name }) => name);
      return all()
        .filter(({ plan, origin }) => !names || (origin === address.origin && names.includes(plan.name)))
        .reduce((most, budget) => Math.max(most, usage(budget, host.clock.now())), 0);
    },
    budgets: () =>
      all().map((budget) => ({
        name: budget.plan.name.replace('*', budget.origin),
        usage: usage(budget, host.clock.now()),
        running: budget.calls.size,
        concurrency: budget.plan.concurrency,
      })),
  };
}
