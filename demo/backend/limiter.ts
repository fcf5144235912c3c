import { WINDOW, type Figures } from './contract.js';

/** A strict sliding window, which counts what it sees. */
export interface Limiter {
  /** Counts a call, and returns whether the limit has room for it. */
  admit(): boolean;
  figures(): Figures;
}

export type Clock = Pick<Performance, 'now'>;

const MAX_ARRIVALS = 1000;

export function createLimiter(limit: number, clock: Clock): Limiter {
  const arrivals: number[] = [];
  const totals = { calls: 0, refused: 0, peak: 0 };
  let admitted: number[] = [];

  return {
    admit() {
      const now = clock.now();
      const isRecent = (time: number): boolean => now - time < WINDOW;
      if (arrivals.push(now) > MAX_ARRIVALS) arrivals.shift();
      totals.calls++;
      totals.peak = Math.max(totals.peak, arrivals.filter(isRecent).length);
      admitted = admitted.filter(isRecent);
      const hasRoom = admitted.length < limit;
      if (hasRoom) admitted.push(now);
      else totals.refused++;
      return hasRoom;
    },
    figures() {
      const now = clock.now();
      return { ...totals, ages: arrivals.map((time) => now - time) };
    },
  };
}
