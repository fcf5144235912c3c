import type { Feature } from '../core/feature.js';
import type { Limit } from '../core/limit.js';
import type { Budget } from '../core/model.js';
import { pausesOf } from '../core/pause.js';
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

/** A route that gains or loses its first limit changes server budget, and the server's pause still holds there. */
function keepPause(from: Budget, to: Budget): void {
  if (pausesOf(from)?.size && !pausesOf(to)?.size) to.states.pause = structuredClone(pausesOf(from));
}

/** Lets the app replace the rules, also for requests that already wait. Budgets keep their counts. */
export const configure: Feature<{ members: { configure(this: void, rules: never): void } }> = {
  name: 'configure',
  setUp({ router, lanes, jobs, dispatcher, rulesChanged }) {
    /** The limits that a budget was last counted under. It learns its new ones from its next job. */
    let limitsBefore: WeakMap<Budget, readonly Limit[]> | undefined;

    return {
      gate({ lane }) {
        if (!limitsBefore || !dispatcher.isInRound()) return;
        for (const budget of lane.budgets) {
          const before = limitsBefore.get(budget);
          if (limitsBefore.delete(budget)) moveCounts(budget, before!);
        }
      },
      members: {
        configure(rules) {
          router.setRules(rules);
          lanes.reset();
          limitsBefore ??= new WeakMap();
          for (const budget of lanes.budgets.values()) obtain(limitsBefore, budget, () => budget.plan.limits);
          for (const job of jobs.all) {
            const { budgets } = job.lane;
            try {
              jobs.place(job, router.routeFor(job.request, job.request.method));
              keepPause(budgets[0]!, job.lane.budgets[0]!);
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
