import type { Feature } from '../core/feature.js';
import type { Limit } from '../core/limit.js';
import type { Budget } from '../core/model.js';
import { countKey } from '../core/window.js';
import { obtain } from '../utils/maps.js';

/** Counts are kept by their limit's place in the rule, so one that has a new place takes its count along. */
function moveCounts({ states, plan }: Budget, before: readonly Limit[]): void {
  const counts = { ...states };
  plan.limits.forEach((limit, index) => {
    const from = before.findIndex(({ per, cost }) => per === limit.per && !cost === !limit.cost);
    if (from >= 0) states[countKey(limit, index)] = structuredClone(counts[countKey(limit, from)]);
  });
}

/**
 * What a server says is kept in two budgets: `server` for routes whose rules set a cap, `default` for the rest.
 * A route that gains or loses its cap moves to the other one, where the server's pauses and quotas must still hold.
 */
function inheritFromServer(budget: Budget, budgets: ReadonlyMap<string, Budget>, now: number): void {
  const other = budgets.get(budget.key.replace(/^\w+/, (kind) => (kind === 'server' ? 'default' : 'server')));
  for (const meter of budget.plan.meters) {
    const [own, state] = [budget.states[meter.key], !meter.isLocal && other?.states[meter.key]];
    if (state && (!own || meter.usage(state, now) > meter.usage(own, now))) {
      budget.states[meter.key] = structuredClone(state);
    }
  }
}

/** Lets the app replace the rules, also for requests that already wait. Budgets keep their counts. */
export const configure: Feature<{ members: { configure(this: void, rules: never): void } }> = {
  name: 'configure',
  setUp({ clock, router, lanes, jobs, dispatcher, rulesChanged }) {
    /** The limits that a budget was last counted under. It learns its new ones from its next job. */
    const limitsBefore = new WeakMap<Budget, readonly Limit[]>();
    /** The server budgets that have had a job since the rules changed. */
    let inherited: WeakSet<Budget> | undefined;

    return {
      gate({ lane }) {
        if (!inherited || !dispatcher.isInRound()) return;
        const server = lane.budgets[0]!;
        if (!inherited.has(server)) inheritFromServer(server, lanes.budgets, clock.now());
        inherited.add(server);
        for (const budget of lane.budgets) {
          const before = limitsBefore.get(budget);
          if (limitsBefore.delete(budget)) moveCounts(budget, before!);
        }
      },
      members: {
        configure(rules) {
          router.setRules(rules);
          lanes.reset();
          inherited = new WeakSet();
          for (const budget of lanes.budgets.values()) obtain(limitsBefore, budget, () => budget.plan.limits);
          for (const job of jobs.all) {
            try {
              jobs.place(job, router.routeFor(job.request, job.request.method));
            } catch (error) {
              jobs.reject(job, error);
            }
          }
          rulesChanged();
        },
      },
    };
  },
};
