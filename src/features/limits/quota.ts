// The arithmetic of one quota, as its replies tell of it.
import { LONGEST_PAD } from '../../core/limit.js';
import type { Call, Load } from '../../core/model.js';
import type { Scopes } from '../../core/scope.js';
import type { Reading } from './quota-headers.js';

export interface Quota {
  /** The routes whose replies carry it. */
  scopes: Scopes;
  /** The same routes, with their ids left out. */
  shapes: Scopes;
  remaining: number;
  resetAt: number;
  readAt: number;
  /** The window may end as early as this. The last unit is kept to find out, which cannot be refused. */
  checkAt: number;
  /** The calls that no reading has told of yet, in groups, each with the time after which it is no longer waited for. */
  open: Map<number, [takenAt: number, requests: number, until: number]>;
  /** When it was last read while other calls were out. */
  rushedAt: number;
  hasRefused: boolean;
}

// In a longer window, a second that is lost to rounding hardly counts.
const SHORT_WINDOW = 15_000;
/** Calls that are taken this close together make one group, so that the groups are few however many are out. */
const GRAIN = 100;

export const newQuota = (): Quota => ({
  scopes: new Map(),
  shapes: new Map(),
  remaining: 0,
  resetAt: 0,
  readAt: 0,
  checkAt: 0,
  open: new Map(),
  rushedAt: 0,
  hasRefused: false,
});

/** Counts a call as out until then, and returns the key of its group. */
export function addOpen({ open }: Quota, { takenAt, requests }: Call, until: number): number {
  const key = Math.floor(until / GRAIN);
  open.set(key, [takenAt, requests + (open.get(key)?.[1] ?? 0), until]);
  return key;
}

export function removeOpen({ open }: Quota, key: number, requests: number): void {
  const group = open.get(key);
  if (group && (group[1] -= requests) <= 0) open.delete(key);
}

/** Takes in what the reply to a call says. `backlog` is how many more requests wait. */
export function update(quota: Quota, reading: Reading, { sentAt, repliedAt }: Call, backlog: number): void {
  let { remaining } = reading;
  const { resetIn } = reading;
  // Limiters mostly answer as a request arrives, however long the reply then takes. A refusal ends that belief.
  let resetAt = (quota.hasRefused ? repliedAt : Math.min(repliedAt, sentAt + LONGEST_PAD)) + resetIn;
  // A reset time is rounded up to a second, while a window lasts whole seconds from its first request.
  const isWorthChecking = resetIn % 1000 > 0 && resetIn > 1000 && resetIn < SHORT_WINDOW && remaining > resetIn / 1000;
  let checkAt = isWorthChecking ? resetAt - (resetIn % 1000) : 0;
  if (quota.resetAt > repliedAt) {
    // Replies overtake each other, so only a request sent after the last reading can show that there is more.
    const mayBeOlder = sentAt < quota.readAt;
    if (mayBeOlder) remaining = Math.min(remaining, quota.remaining);
    if (Math.abs(resetAt - quota.resetAt) < 1000 && (mayBeOlder || remaining < quota.remaining)) {
      // Resets are rounded up, so the earliest is the closest.
      resetAt = Math.min(resetAt, quota.resetAt);
      ({ checkAt } = quota);
    }
  }
  Object.assign(quota, { remaining, resetAt, readAt: repliedAt, checkAt: backlog > remaining ? checkAt : 0 });
}

/** When to look again whether it has room for so many more requests; 0 if it has. */
export function allowsAt({ remaining, resetAt, checkAt, open }: Quota, load: Load, now: number): number {
  const { requests, isForecast } = load;
  const isKeepingOne = checkAt > now;
  // After a reset there is at least what there was, and at least one goes to ask.
  let left = resetAt > now ? remaining - Number(isKeepingOne) : Math.max(1, remaining);
  if (resetAt > now && left < requests) return isKeepingOne ? checkAt : resetAt;
  let unanswered = isForecast ? 1 : requests;
  let lookAt = now + LONGEST_PAD;
  for (const [key, [takenAt, count, until]] of open) {
    if (until <= now) open.delete(key);
    else if (takenAt + LONGEST_PAD <= now) left -= resetAt > now ? count : 0;
    else {
      unanswered += count;
      lookAt = Math.min(lookAt, takenAt + LONGEST_PAD);
    }
  }
  // Half of what is left stays free for whatever else spends the quota.
  return unanswered > Math.ceil(left / 2) ? Math.min(lookAt, resetAt > now ? resetAt : Infinity) : 0;
}
