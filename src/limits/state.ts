import type { Feedback } from './feedback.js';
import type { Slots } from './slots.js';

/** All that a budget remembers. It is plain data, and every function on it is told the time. */
export interface BudgetState extends Slots, Feedback {}

export const newState = (): BudgetState => ({
  counts: [],
  open: new Map(),
  requests: 0,
  cost: 0,
  dueAt: Infinity,
  overdue: [],
  trips: [],
  strikes: 0,
  takenAt: 0,
  warmAt: 0,
  pausedUntil: 0,
  refusedAt: 0,
  troubleSince: 0,
  pausedPaths: {},
  isBlind: false,
  recoveredAt: 0,
  accepted: 0,
  marks: [],
  gap: 0,
  period: 0,
  trial: [0, 0],
  refusedGap: 0,
  misses: 0,
  step: 0,
});
