// The arithmetic of one quota: what its last reply said is left, less the calls that are in flight.
import { LONGEST_PAD } from '../../core/limit.js';
import type { Call, Load } from '../../core/model.js';
import type { Scopes } from './scope.js';
import { isTurnToAsk, putOffAsking, type Asking } from './asking.js';
import type { Reading } from './quota-headers.js';

export interface Quota extends Asking {
  /** The routes whose replies carry it. */
  scopes: Scopes;
  remaining: number;
  resetAt: number;
  readAt: number;
  /** `resetAt` is rounded up, and the window may end as early as this. One request is saved to look then, unrefused. */
  checkAt: number;
  /** The requests in flight, by when they left. */
  inFlight: Map<number, number>;
  /** When it was last read while other calls were in flight. */
  burstAt?: number;
  hasRefused?: boolean;
}

/** In a longer window, a second that is lost to rounding hardly counts. In one of two seconds it costs a third. */
const SHORT_WINDOW = 15_000;
/** Times of leaving are rounded to this, so that they are few however many calls are in flight. */
const GRAIN = 100;
/** A reply that takes longer is a long poll's, or went to a tab that has gone. */
const LONGEST_REPLY = 10_000;

export function newQuota(): Quota {
  return { scopes: new Map(), inFlight: new Map(), remaining: 0, resetAt: 0, readAt: 0, checkAt: 0 };
}

/** Adds a call's requests to those in flight, or takes them off if they are negative. */
export function countInFlight({ inFlight }: Quota, { takenAt }: Call, requests: number): void {
  const time = Math.ceil(takenAt / GRAIN) * GRAIN;
  const count = (inFlight.get(time) ?? 0) + requests;
  if (count > 0) inFlight.set(time, count);
  else inFlight.delete(time);
}

/** Takes in what the reply to a call says. `waiting` is how many more requests there are. */
export function update(quota: Quota, reading: Reading, { sentAt, repliedAt }: Call, waiting: number): void {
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
  if (remaining) quota.askGap = 0;
  else putOffAsking(quota, sentAt, quota.remaining ? 0 : quota.resetAt, repliedAt);
  Object.assign(quota, { remaining, resetAt, readAt: repliedAt, checkAt: waiting > remaining ? checkAt : 0 });
}

/** When to look again whether it has room for so many more requests; 0 if it has. */
export function allowsAt(quota: Quota, load: Load, now: number): number {
  const { remaining, resetAt, checkAt, inFlight } = quota;
  const isReset = resetAt <= now || isTurnToAsk(quota, load);
  const isKeepingOne = checkAt > now;
  // After a reset there is at least what there was, and at least one goes to ask.
  let left = isReset ? Math.max(1, remaining) : remaining - Number(isKeepingOne);
  if (!isReset && left < load.requests) return isKeepingOne ? checkAt : resetAt;
  let unanswered = load.isForecast ? 1 : load.requests;
  let lookAt = Math.min(now + LONGEST_PAD, isReset ? Infinity : resetAt);
  for (const [leftAt, count] of inFlight) {
    if (leftAt + LONGEST_REPLY <= now) inFlight.delete(leftAt);
    // It has arrived by now, and a reset has paid for it.
    else if (leftAt + LONGEST_PAD <= now) left -= isReset ? 0 : count;
    else {
      unanswered += count;
      lookAt = Math.min(lookAt, leftAt + LONGEST_PAD);
    }
  }
  // Half of what is left stays free for whatever else spends the quota, such as the user's other device.
  return unanswered > Math.ceil(left / 2) ? lookAt : 0;
}
