import type { Job, Lane } from '../core/model.js';
import { intervalFor, spacingFor } from './supply.js';

// A burst that spends its slots on the first few requests leaves the rest to wait out the window. Waits are shortest
// when calls are evenly spaced, so the pacer spreads the slots over the time that the traffic may go on: the longer
// it has been busy, the longer that is. Times here are in intervals, the time between calls that the lane can keep up.
// The constants come from simulation: test/unit/batch/pacing.test.js holds them to account.

/** A browser runs so many requests at once even over HTTP/1.1, so a call of them would save no time. */
export const SHALLOW_QUEUE = 6;
/** Traffic fades from memory over so many intervals. */
const MEMORY = 5;
/** Slots are spread over so many intervals, and over this many times the busy time in memory. */
const SHORTEST_SPAN = 3;
const CAUTION = 4;
/** The lane is idle after a silence of so many intervals, or of so many usual gaps with nothing unanswered. */
const IDLE_INTERVALS = 2;
const IDLE_GAPS = 10;
/** Fewer arrivals than this may all have come close together by chance. */
const FEW_ARRIVALS = 6;
/** With a memory of one arrival, a light load under a tight limit waits half as long again. */
const MOST_OVERLAP = 3;
const LONGEST_HOLD = 5000;

export interface Pacer {
  /** A request is about to join the lane. */
  arrive(job: Job, now: number): void;
  /** A call has left. */
  depart(now: number): void;
  /** When the next call should go, if it is not full. It is 0 while the slots will last. */
  readyAt(first: Job, now: number): number;
}

export function createPacer(lane: Lane, savesRequests: boolean): Pacer {
  const { budgets, queued } = lane;
  let arrivedAt = -Infinity;
  let departedAt = -Infinity;
  /** The sum and the number of the gaps between arrivals that did not find the lane idle. Both fade. */
  let busyTime = 0;
  let gaps = 0;
  /** The arrivals since the last call. Requests that come together are one. */
  let arrivals = 0;
  /** Rises with each arrival that finds others unanswered, and falls with each that does not. */
  let overlap = 0;
  /** The requests since the last silence of `IDLE_INTERVALS`. */
  let run = 0;

  const usualGap = (): number => Math.max(1, busyTime / gaps);
  const interval = (job: Job, now: number): number =>
    Math.max(...budgets.map((budget) => intervalFor(budget, job, now)));

  return {
    arrive(job, now) {
      if (now === arrivedAt && queued.size) return void run++;
      const silence = now - arrivedAt;
      const intervals = silence / interval(job, now);
      const findsOthers = lane.size > lane.held.size;
      const fading = Math.exp(-intervals / MEMORY);
      run = intervals > IDLE_INTERVALS ? 1 : run + 1;
      busyTime *= fading;
      gaps *= fading;
      if (intervals > IDLE_INTERVALS || (!findsOthers && silence > IDLE_GAPS * usualGap())) overlap = 0;
      else {
        busyTime += silence;
        gaps++;
        // A caller that awaits each reply before its next request has nobody to wait for, however fast it goes.
        overlap = findsOthers ? Math.min(overlap + 1, MOST_OVERLAP) : Math.max(0, overlap - 1);
      }
      arrivals++;
      arrivedAt = now;
    },
    depart(now) {
      departedAt = now;
      arrivals = 0;
    },
    readyAt(first, now) {
      // A slot that another lane waits for would be gone by the time that we wanted it.
      const isContested = budgets.some((budget) => budget.lanes.size > (budget === lane.waitlist ? 1 : 0));
      if (!arrivals || (!overlap && run <= SHALLOW_QUEUE) || isContested) return 0;
      const span = SHORTEST_SPAN * interval(first, now) + CAUTION * busyTime;
      const spacing = Math.max(...budgets.map((budget) => spacingFor(budget, first, span, savesRequests, now)));
      if (!spacing) return 0;
      if (!overlap) return now;
      // The odds that the traffic goes on fall by a factor of e with each usual gap of silence. The wait for more ends
      // when they no longer pay for the slot that it would save, which is worth `spacing`.
      const gap = usualGap();
      const lull = gap * Math.log1p(spacing / gap) * (1 + FEW_ARRIVALS / arrivals);
      return Math.min(departedAt + Math.min(spacing, LONGEST_HOLD), arrivedAt + lull);
    },
  };
}
