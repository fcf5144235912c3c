import { learnFromRefusal, learnFromSuccess, type Learning } from './learning.js';
import type { Quota } from './quota-headers.js';
import type { Slots } from './slots.js';

/** What the server has told a budget. */
export interface Feedback extends Learning {
  quota?: { remaining: number; resetAt: number; readAt: number };
  pausedUntil: number;
  refusedAt: number;
  /** The end of the pause of each refused method and path. */
  pausedPaths: Record<string, number>;
}

/** What one reply means for its budget. */
export interface Observation {
  sentAt: number;
  repliedAt: number;
  /** The method and path that was refused, if the reply was a refusal or looked like one. */
  refused?: string;
  retryAfter?: number;
  quota?: Quota;
}

// One route's long pause must not hold its whole origin, so after this the others try again.
const WHOLE_PAUSE = 5000;

function observeQuota(state: Feedback, { sentAt, repliedAt, quota }: Observation): void {
  const known = state.quota && state.quota.resetAt > repliedAt ? state.quota : undefined;
  // A reply that took longer than the wait that it names tells of a window that is over.
  if (!quota || quota.resetIn < repliedAt - sentAt) {
    state.quota = known?.remaining ? { ...known, remaining: known.remaining - 1 } : known;
    return;
  }
  let { remaining } = quota;
  let resetAt = repliedAt + quota.resetIn;
  if (known) {
    // Replies overtake each other, so only a request sent after the last reading can show that there is more.
    if (sentAt < known.readAt) remaining = Math.min(remaining, known.remaining);
    // Resets are rounded up to seconds, so within one window the earliest is the closest.
    if (remaining <= known.remaining && resetAt < known.resetAt + 1000) resetAt = Math.min(resetAt, known.resetAt);
  }
  state.quota = { remaining, resetAt, readAt: repliedAt };
}

function observeRefusal(state: Feedback & Slots, path: string, observation: Observation): void {
  const { sentAt, repliedAt, retryAfter, quota } = observation;
  const isSpent = quota?.remaining === 0;
  const told = retryAfter ?? (isSpent ? quota.resetIn : 0);
  // Requests that were already on their way say nothing new.
  const isNews = sentAt >= state.refusedAt;
  const isSecondRoute = isNews && state.troubleSince && !(path in state.pausedPaths);
  let until = repliedAt + (isSpent ? told : Math.min(told, WHOLE_PAUSE));
  if (told > WHOLE_PAUSE) state.pausedPaths[path] = repliedAt + told;
  if (isSecondRoute) until = Math.max(until, ...Object.values(state.pausedPaths));
  if (isNews) {
    if (!state.troubleSince) state.strikes++;
    const guess = learnFromRefusal(state, repliedAt);
    if (!told) until = Math.max(until, repliedAt + guess);
    state.refusedAt = repliedAt;
  }
  if (isSpent && state.quota) state.quota.resetAt = until;
  state.pausedUntil = Math.max(state.pausedUntil, until);
}

export function observe(state: Feedback & Slots, observation: Observation): void {
  const { sentAt, refused } = observation;
  observeQuota(state, observation);
  if (refused) return observeRefusal(state, refused, observation);
  const hasRecovered = state.troubleSince > 0 && sentAt >= state.refusedAt;
  if (hasRecovered) {
    state.pausedPaths = Object.fromEntries(Object.entries(state.pausedPaths).filter(([, until]) => until > sentAt));
  }
  // A rate is worth guessing only when nothing else explains the refusals.
  learnFromSuccess(state, sentAt, hasRecovered, hasRecovered && !state.quota && !Object.keys(state.pausedPaths).length);
}

/** When to look again whether the server would take so many more requests; no later than `now` if it would. */
export function welcomeAt(state: Feedback & Slots, requests: number, now: number): number {
  const { quota, pausedUntil, troubleSince } = state;
  const spentUntil = quota?.remaining === 0 ? quota.resetAt : 0;
  const time = Math.max(pausedUntil, spentUntil, state.takenAt + state.gap * requests);
  // Half of what is left stays free for whatever else spends the quota. After a refusal or a reset, one goes first.
  const mostInFlight = troubleSince ? 1 : quota ? Math.ceil(quota.remaining / 2) || 1 : Infinity;
  if (time > now || state.requests + requests <= mostInFlight) return time;
  return state.dueAt;
}
