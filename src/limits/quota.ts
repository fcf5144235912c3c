import { LONGEST_PAD } from './padding.js';
import type { Quota } from './quota-headers.js';
import type { Slots } from './slots.js';

/** What the replies so far say is left of the server's quota. */
export interface KnownQuota {
  remaining: number;
  resetAt: number;
  readAt: number;
  /** The window may end as early as this. The last unit is kept to find out, which cannot be refused. */
  checkAt: number;
}

/** One reply, and what it says of the quota. */
export interface Reading {
  sentAt: number;
  repliedAt: number;
  /** How many requests the server counted for it. */
  requests: number;
  quota?: Quota;
  /** How many more requests wait. */
  backlog: number;
}

// In a longer window, a second that is lost to rounding hardly counts.
const SHORT_WINDOW = 15_000;

export function observeQuota(state: Slots & { quota?: KnownQuota }, reading: Reading): void {
  const { sentAt, repliedAt, requests, quota, backlog } = reading;
  const known = state.quota && state.quota.resetAt > repliedAt ? state.quota : undefined;
  // Limiters mostly answer as a request arrives, however long the reply then takes. A refusal ends that belief.
  const toldAt = state.strikes ? repliedAt : Math.min(repliedAt, sentAt + LONGEST_PAD);
  // A reply that took longer than the wait that it names tells of a window that is over.
  if (!quota || quota.resetIn < repliedAt - sentAt) {
    state.quota = known && { ...known, remaining: Math.max(0, known.remaining - requests) };
    return;
  }
  const { resetIn } = quota;
  let { remaining } = quota;
  let resetAt = toldAt + resetIn;
  // A reset time is rounded up to a second, while a window lasts whole seconds from its first request.
  const isWorthChecking = resetIn % 1000 && resetIn > 1000 && resetIn < SHORT_WINDOW && remaining > resetIn / 1000;
  let checkAt = isWorthChecking ? resetAt - (resetIn % 1000) : 0;
  if (known) {
    const isSameWindow = Math.abs(resetAt - known.resetAt) < 1000;
    // Replies overtake each other, so only a request sent after the last reading can show that there is more.
    const mayBeOlder = sentAt < known.readAt;
    if (mayBeOlder) remaining = Math.min(remaining, known.remaining);
    if (isSameWindow && (mayBeOlder || remaining < known.remaining)) {
      // Resets are rounded up, so the earliest is the closest.
      resetAt = Math.min(resetAt, known.resetAt);
      checkAt = known.checkAt;
    }
  }
  state.quota = { remaining, resetAt, readAt: repliedAt, checkAt: backlog > remaining ? checkAt : 0 };
}

/** When to look again whether the quota has room for so many more requests; 0 if it has. */
export function quotaAllowsAt(
  state: Slots,
  { remaining, resetAt, checkAt }: KnownQuota,
  requests: number,
  now: number,
): number {
  // A configured limit is trusted until it has led to a refusal.
  if ((checkAt || resetAt) <= now && state.counts.length && !state.strikes) return 0;
  const isKeepingOne = checkAt > now;
  const left = resetAt > now ? remaining - state.overdue.length - Number(isKeepingOne) : 1;
  if (left < 1) return isKeepingOne ? checkAt : resetAt;
  // Half of what is left stays free for whatever else spends the quota. After a reset, one goes first.
  return state.requests + requests > Math.ceil(left / 2) ? state.dueAt : 0;
}
