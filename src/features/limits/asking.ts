// A server that named an hour may be back in a minute. So while its wait is too long for callers, a new call is now and
// then sent to ask again, and does not fail unsent.
import type { Load } from '../../core/model.js';

export interface Asking {
  /** A call that is made from then on may ask. */
  askAt?: number;
  askGap?: number;
}

const FIRST_GAP = 1000;
const LONGEST_GAP = 30_000;

export const isTurnToAsk = ({ askAt = 0 }: Asking, load?: Load): boolean => (load?.calledAt ?? -1) >= askAt;

/** Notes a refusal. The gap doubles if the call went early to ask, that is before the wait's end at `until`. */
export function putOffAsking(asking: Asking, sentAt: number, until: number, now: number): void {
  const { askAt = 0, askGap = 0 } = asking;
  asking.askGap = Math.min(sentAt >= askAt && sentAt < until ? 2 * askGap : askGap, LONGEST_GAP) || FIRST_GAP;
  asking.askAt = now + asking.askGap;
}
