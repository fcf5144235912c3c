import type { Lane } from '../queue/lanes.js';
import { intervalFor, spacingFor } from './supply.js';

// A burst that spends its slots on the first few requests leaves the rest to wait out the window. Waits are shortest
// when calls are evenly spaced, so the pacer guesses how long the burst will last and spreads the slots over that.
// The constants come from simulation: test/unit/batch/pacing.test.js holds them to account.

/** A silence of so many usual gaps between arrivals means that nobody is worth waiting for. */
const LULL = 6;
/** One of so many ends the burst. */
const BREAK = 30;
/** So does one of this many of the limit's intervals: such traffic needs no batches. */
const SPARSE = 1.6;
/** Slots are spread over this many times a burst's likely length, since running out costs more than saving up. */
const CAUTION = 2.3;
/** Fewer arrivals say little about what is to come. */
const FEWEST_ARRIVALS = 6;
/** With no history, a burst is taken to last for so many of the limit's intervals. */
const FIRST_GUESS = 9;
const MOST_CROWDING = 3;
const LONGEST_HOLD = 5000;

/** It outlives a lane, which is dropped when idle. */
export interface History {
  /** How long bursts have lasted, in milliseconds. */
  burst?: number;
}

export interface Pacer {
  /** A request is about to join the lane. */
  arrive(now: number): void;
  /** A call has left. */
  depart(now: number): void;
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
  /** Rises with each arrival that finds others unanswered, and falls with each that does not. */
  let crowding = 0;
  let shouldHold = false;

  const usualGap = (): number => Math.max(1, (arrivedAt - startedAt) / (gaps || 1) || 0);
  const interval = (): number => Math.max(...budgets.map(intervalFor));

  return {
    arrive(now) {
      if (now === arrivedAt && jobs.size) return;
      const silence = now - arrivedAt;
      const isSparse = silence > SPARSE * interval();
      // A caller that awaits each reply before its next request has nobody to wait for, however fast it goes.
      if (isSparse) crowding = 0;
      else if (lane.members > lane.held.size) crowding = Math.min(crowding + 1, MOST_CROWDING);
      else crowding = silence > LULL * usualGap() ? 0 : Math.max(0, crowding - 1);
      shouldHold = crowding > 0;
      if (isSparse || (gaps >= FEWEST_ARRIVALS && silence > BREAK * usualGap())) {
        usualLength = history.burst;
        startedAt = now;
        gaps = 0;
      } else if (++gaps >= FEWEST_ARRIVALS) {
        history.burst = Math.sqrt((now - startedAt) * (usualLength || now - startedAt));
      }
      arrivedAt = now;
    },
    depart(now) {
      departedAt = now;
      shouldHold = false;
    },
    readyAt(now) {
      // A slot that another lane waits for would be gone by the time that we wanted it.
      if (!shouldHold || budgets.some((budget) => budget.lanes.size > (budget === lane.stop ? 1 : 0))) return 0;
      const length = arrivedAt - startedAt;
      const expected = usualLength ?? FIRST_GUESS * interval();
      const confidence = Math.min(1, gaps / FEWEST_ARRIVALS) ** 2;
      const span = confidence * Math.max(CAUTION * expected - length, CAUTION * length);
      const spacing = Math.max(...budgets.map((budget) => spacingFor(budget, span, savesRequests, now)));
      // After a hold the next arrival is still some way off, which spaces the calls as well.
      const hold = Math.sqrt(Math.max(0, spacing ** 2 - (usualGap() - 1) ** 2));
      // A gap that rests on few arrivals may be far too short.
      const lull = LULL * usualGap() * (1 + FEWEST_ARRIVALS / (gaps + 1));
      return Math.min(departedAt + Math.min(hold, LONGEST_HOLD), arrivedAt + lull);
    },
  };
}
