import type { Budget } from '../../core/model.js';
import { aBoolean, aCount, anObject, either, isObject, oneOf, orUnset, type Check } from '../../utils/check.js';

export interface StreamLimit {
  /** The most requests that await their reply or are still receiving its body. */
  max: number;
  until: 'body';
  /** Counts all the tabs of the site. A page on plain http has no Web Locks, and counts alone. Default `false`. */
  shared?: boolean;
}

export interface StreamSettings {
  /** A number counts requests until their reply's headers, and an object until its body ends. */
  concurrency?: number | StreamLimit | false;
}

/** The largest shared `max`. Each slot is a Web Lock, and a tab that waits for a slot requests them all. */
const MAX_SHARED = 1000;

function isStreamLimit(value: unknown): boolean {
  if (!anObject[1](value)) return false;
  const { max = 0, until, shared } = value as Partial<StreamLimit>;
  return max > 0 && until !== undefined && !(shared && max > MAX_SHARED);
}

export const aConcurrency: Check = orUnset(
  either(aCount, [
    `{ max, until: 'body', shared } (with a max of at most ${MAX_SHARED} if shared)`,
    isStreamLimit,
    { max: aCount, until: oneOf('body'), shared: aBoolean },
  ]),
);

export function streamLimitOf({ plan }: Pick<Budget, 'plan'>): StreamLimit | undefined {
  const { concurrency }: StreamSettings = plan.rule ?? {};
  return isObject(concurrency) ? concurrency : undefined;
}
