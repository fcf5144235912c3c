import type { Lane } from '../queue/lanes.js';
import { intervalFor, spacingFor } from './supply.js';

// A burst that spends its slots on the first few requests leaves the rest to wait out the window. Waits are shortest
// when calls are evenly spaced, so the pacer guesses how long the burst will last and spreads the slots over that.
// The constants come from simulation: test/unit/batch/pacing.test.js holds them to account.

/** A silence of so many usual gaps between arrivals means that nobody is worth waiting for. */
const LULL = 6;
/** One of so many ends the burst, as does one in which the limit would have allowed two calls. */
const BREAK = 20;
/** Fewer arrivals say little about what is to come. */
const FEWEST_ARRIVALS = 4;
/** With no history, a burst is taken to last for so many of the limit's intervals. */
const FIRST_GUESS = 5;
const LONGEST_HOLD = 5000;

/** It outlives a lane, which is dropped when idle. */
export interface History {
  /** How long bursts have lasted, in milliseconds. */
  burst?: number;
}

export interface Pacer {
  /** A request is about to join the lane. */
  arrive(now: number): void;
  /** A call of so many requests has left. */
  depart(size: number, now: number): void;
  /** When the next call should go, if it is not full. */
  readyAt(now: number): number;
}

export function createPacer(lane: Lane, history: History, savesRequests: boolean): Pacer {
  const { budgets, jobs } = lane;
  let usualLength = history.burst;
  let startedAt = -Infinity;
  let arrivedAt = -Infinity;
  let departedAt = -Infinity;
  /** The gaps in this burst. Requests that come together are one arrival. */
  let gaps = 0;
  let lastSize = 0;
  let shouldHold = false;

  const usualGap = (): number => Math.max(1, (arrivedAt - startedAt) / (gaps || 1) || 0);
  const interval = (now: number): number => Math.max(...budgets.map((budget) => intervalFor(budget, now)));

  return {
    arrive(now) {
      if (now === arrivedAt && jobs.size) return;
      const silence = now - arrivedAt;
      const isSparse = silence > 2 * interval(now);
      // A caller that awaits each reply before its next request has nobody to wait for, however fast it goes.
      const isIdle = lane.members === lane.held && (lastSize < 2 || silence > LULL * usualGap());
      shouldHold = !isSparse && !isIdle;
      if (isSparse || (gaps >= FEWEST_ARRIVALS && silence > BREAK * usualGap())) {
        usualLength = history.burst;
        startedAt = now;
        gaps = 0;
      } else if (++gaps >= FEWEST_ARRIVALS) {
        history.burst = Math.sqrt((now - startedAt) * (usualLength || now - startedAt));
      }
      arrivedAt = now;
    },
    depart(size, now) {
      lastSize = size;
      departedAt = now;
      shouldHold = false;
    },
    readyAt(now) {
      // A slot that another lane waits for would be gone by the time that we wanted it.
      if (!shouldHold || budgets.some((budget) => budget.lanes.size > (budget === lane.stop ? 1 : 0))) return 0;
      const length = arrivedAt - startedAt;
      const expected = usualLength ?? FIRST_GUESS * interval(now);
      const span = Math.max(2 * expected - length, 2 * length) * Math.min(1, gaps / FEWEST_ARRIVALS) ** 2;
      const spacing = Math.max(...budgets.map((budget) => spacingFor(budget, span, savesRequests, now)));
      // After a hold the next arrival is still some way off, which spaces the calls as well.
      const hold = Math.sqrt(Math.max(0, spacing ** 2 - (usualGap() - 1) ** 2));
      return Math.min(departedAt + Math.min(hold, LONGEST_HOLD), arrivedAt + LULL * usualGap());
    },
  };
}
