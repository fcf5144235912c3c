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
  trips: [],
  strikes: 0,
  takenAt: 0,
  warmAt: 0,
  pausedUntil: 0,
  refusedAt: 0,
  troubleSince: 0,
  pausedPaths: {},
  runSince: 0,
  accepted: 0,
  gap: 0,
  period: 0,
  cleanRuns: 0,
});
