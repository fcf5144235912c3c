import { LONGEST_GAP } from './learning.js';
import { COARSEST_GRAIN } from './meters.js';
import { LONGEST_PAD } from './padding.js';
import { LONGEST_BELIEVED } from './quota-headers.js';
import { openSlot } from './slots.js';
import { newState, type BudgetState } from './state.js';

type Test = (value: unknown) => boolean;

const upTo =
  (most: number): Test =>
  (value) =>
    typeof value === 'number' && value >= 0 && value <= most;

const listOf =
  (test: Test): Test =>
  (value) =>
    Array.isArray(value) && Array.from(value).every(test);

const shaped =
  (tests: Test[] | Record<string, Test>): Test =>
  (value) =>
    Object.entries(tests).every(([name, test]) => test(Object(value)[name]));

/** A state from the disk, where each field that is missing, damaged or from the future starts afresh. */
export function restoreState(stored: Partial<BudgetState> | undefined, now: number, isFirstLook: boolean): BudgetState {
  const amount = upTo(Number.MAX_SAFE_INTEGER);
  const time = upTo(now + 2 * LONGEST_PAD);
  const deadline = upTo(now + LONGEST_BELIEVED);
  const mark = shaped([time, amount]);
  const tests: Partial<Record<keyof BudgetState, Test>> = {
    counts: listOf(shaped({ arrivals: listOf(shaped([upTo(now + 2 * COARSEST_GRAIN), amount])) })),
    overdue: listOf(time),
    trips: listOf(amount),
    strikes: amount,
    takenAt: time,
    warmAt: time,
    quota: shaped({ remaining: amount, resetAt: deadline, readAt: time, checkAt: deadline }),
    pausedUntil: deadline,
    pausedPaths: (paths) => paths?.constructor === Object && Object.values(paths).every(deadline),
    refusedPath: (path) => typeof path === 'string',
    isBlind: (value) => value === true,
    troubleSince: time,
    refusedAt: time,
    recoveredAt: time,
    accepted: amount,
    marks: listOf(mark),
    gap: upTo(LONGEST_GAP),
    period: amount,
    trial: mark,
    refusedGap: amount,
    misses: amount,
    step: amount,
  };
  const state = newState();
  for (const name of Object.keys(tests) as (keyof BudgetState)[]) {
    if (tests[name]!(stored?.[name])) state[name] = stored![name] as never;
  }
  // Sums are worked out again, so that they cannot disagree with their parts.
  for (const count of state.counts) count.used = count.arrivals.reduce((sum, [, units]) => sum + units, 0);
  const isSlot = shaped({ id: amount, requests: amount, cost: amount, arrivedBy: time });
  const slowestAt = Math.max(state.warmAt, now + Math.max(0, ...state.trips));
  for (const slot of stored?.open instanceof Map ? stored.open.values() : []) {
    if (!isSlot(slot)) continue;
    // What a new page finds open was most likely left by its reload, unless a live tab has renewed it since.
    const isLeft = isFirstLook && slot.arrivedBy <= state.takenAt + LONGEST_PAD;
    openSlot(state, isLeft ? { ...slot, arrivedBy: Math.min(slot.arrivedBy, slowestAt) } : slot);
  }
  return state;
}
