import { headOf } from '../http/capture.js';
import { check, type Check } from '../utils/check.js';
import { obtain } from '../utils/maps.js';
import { SortedList } from '../utils/sorted-list.js';
import { createWaitlist } from './line.js';
import type { Budget, BudgetPlan, Call, Job, Lane, Meter, Waitlist } from './model.js';
import type { Hooks } from './seams.js';

/** Finds each job's lane and budgets, and makes those that do not exist yet. */
export interface Lanes {
  readonly budgets: ReadonlyMap<string, Budget>;
  all(): Lane[];
  /** Throws what the rule's own functions throw. A job that only moves to a `scope` keeps its partitions. */
  laneFor(job: Job, scope?: string): Lane;
  /** Drops what nothing uses any more. It does the work only now and then. */
  tidy(now: number): void;
  /** Forgets every lane, because the rules have changed. Budgets keep their counts. */
  reset(): void;
}

const aPartition: Check = ['a string', (value) => typeof value === 'string' || typeof value === 'number'];

const TIDY_EVERY = 10_000;
const MEMORY = 60_000;

export const stateOf = (budget: Budget, meter: Meter): unknown => (budget.states[meter.key] ??= meter.initial());

/** The share of a budget's fullest meter that is in use. */
export const usageOf = (budget: Budget, now: number): number =>
  Math.max(0, ...budget.plan.meters.map((meter) => meter.usage(stateOf(budget, meter), now)));

export const createLane = (budgets: Budget[], partitions?: string[], scope = ''): Lane => ({
  priority: 0,
  order: 0,
  budgets,
  partitions,
  scope,
  queued: new SortedList(),
  held: new SortedList(),
  waitlist: budgets[1] ?? budgets[0] ?? createWaitlist(),
  size: 0,
  cost: 0,
  planner: undefined,
});

function partitionOf(job: Job, { partition }: BudgetPlan): string {
  if (!partition) return '';
  const value = partition(headOf(job.request));
  check(value, aPartition, `rule "${job.route.sources.partition}"`, 'what partition returns');
  return String(value);
}

const partitionsOf = (job: Job): string[] | undefined =>
  job.route.sources.partition ? job.route.plans.map((plan) => partitionOf(job, plan)) : undefined;

export function createLanes(hooks: Hooks): Lanes {
  const budgets = new Map<string, Budget>();
  const lanesByRoute = new Map<string, Map<string, Lane>>();
  let tidiedAt = 0;

  function budgetFor(plan: BudgetPlan, origin: string, partition: string): Budget {
    const key = `${plan.name} ${origin} ${partition}`;
    const budget = obtain(budgets, key, () => ({
      ...createWaitlist(),
      origin,
      key,
      plan,
      states: {},
      calls: new Set<Call>(),
      aside: new Set<Waitlist>(),
      usedAt: 0,
      duration: 0,
    }));
    budget.plan = plan;
    return budget;
  }

  function laneFor(job: Job, scope?: string): Lane {
    const { plans, laneKey } = job.route;
    const origin = job.request.origin!;
    const partitions = scope === undefined ? partitionsOf(job) : job.lane.partitions;
    const group = hooks.group[0]?.(job);
    const key = partitions || group || scope ? JSON.stringify([origin, partitions, group?.key, scope]) : origin;
    const lanes = obtain(lanesByRoute, laneKey, () => new Map());
    return obtain(lanes, key, () => {
      const lane = createLane(
        plans.map((plan, index) => budgetFor(plan, origin, partitions?.[index] ?? '')),
        partitions,
        scope,
      );
      lane.planner = group?.plan(lane);
      return lane;
    });
  }

  function tidy(now: number): void {
    if (now < tidiedAt + TIDY_EVERY) return;
    tidiedAt = now;
    const inUse = new Set<Budget>();
    for (const lanes of lanesByRoute.values()) {
      for (const [key, lane] of lanes) {
        if (lane.size) for (const budget of lane.budgets) inUse.add(budget);
        else lanes.delete(key);
      }
    }
    for (const budget of budgets.values()) {
      const isIdle = !inUse.has(budget) && !budget.calls.size && now > budget.usedAt + MEMORY;
      if (isIdle && !usageOf(budget, now)) budgets.delete(budget.key);
    }
  }

  return {
    budgets,
    laneFor,
    tidy,
    all: () => [...lanesByRoute.values()].flatMap((lanes) => [...lanes.values()]),
    reset: () => lanesByRoute.clear(),
  };
}
