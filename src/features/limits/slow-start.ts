import type { Feature } from '../../core/feature.js';
import type { Budget, Job, Meter, Verdict } from '../../core/model.js';
import { responseOf } from '../../core/results.js';
import { isWrite } from '../../core/safety.js';
import { refusals } from './refusals.js';
import { SEVERAL } from './scope.js';

interface Start {
  /** How many calls may be in flight, once rounded down. */
  size: number;
  inFlight: number;
  /** When it last started over. Calls from before then do not count. */
  startedAt: number;
  /** When a call last took the last slot. */
  fullAt: number;
  refusalsInARow: number;
  /** So many more successes before it grows again. */
  holdOff: number;
}

type Starts = Record<'reads' | 'writes', Start>;

const FIRST_SIZE = 6;
/** A reply this slow adds the most slots. One slot for every reply would triple the refusals of a quick server. */
const SLOW_REPLY = 200;
const MOST_FOR_A_REPLY = 3;
/** While no reply comes, the calls are slow ones, or the first reply is waiting for a handshake and may bring a quota. */
const SILENT_DOUBLING = 300;
const HOLD_OFF = 50;

function startAt(startedAt: number, holdOff: number): Start {
  return { size: FIRST_SIZE, inFlight: 0, startedAt, fullAt: 0, refusalsInARow: 0, holdOff };
}

const startFor = (starts: Starts, job: Job | undefined): Start => (job && isWrite(job) ? starts.writes : starts.reads);

// The first refusals of a run keep their slots, or more would go before their scope has widened.
const isFull = ({ size, inFlight, refusalsInARow }: Start): boolean =>
  inFlight + Math.min(refusalsInARow, SEVERAL - 1) + 1 > size;

/** Browsers speak only HTTP/1.1 over plain http. More calls would wait in their queue, where no refusal can stop them. */
const isOnSixConnections = (verdict: Verdict | undefined): boolean =>
  !!globalThis.document && !!responseOf(verdict?.result)?.url?.startsWith('http:');

const startMeter: Meter<Starts> = {
  key: 'start',
  blockedBy: 'concurrency',
  isLocal: true,
  partsReadsFromWrites: true,
  initial: () => ({ reads: startAt(0, 0), writes: startAt(0, 0) }),
  readyAt(starts, { job, requests, isForecast }) {
    const start = startFor(starts, job);
    const doublings = isForecast ? Math.ceil(Math.log2((start.inFlight + requests) / start.size)) : 1;
    return isFull(start) ? start.fullAt + Math.max(1, doublings) * SILENT_DOUBLING : 0;
  },
  take(starts, { job }, now) {
    const start = startFor(starts, job);
    if (isFull(start)) start.size *= 2;
    start.inFlight++;
    if (isFull(start)) start.fullAt = now;
  },
  observe(starts, { job, takenAt, refused, verdict }, now) {
    const start = startFor(starts, job);
    if (takenAt < start.startedAt) return;
    start.inFlight--;
    start.refusalsInARow = refused[0] ? start.refusalsInARow + 1 : 0;
    // A call that had slots to spare, such as a poll or a probe, says nothing of how many may go at once.
    if (takenAt > start.fullAt) return;
    if (start.refusalsInARow >= SEVERAL) Object.assign(start, startAt(now, HOLD_OFF));
    else if (!refused[0] && --start.holdOff < 0 && !isOnSixConnections(verdict)) {
      start.size += MOST_FOR_A_REPLY * Math.min((now - takenAt) / SLOW_REPLY, 1) ** 2;
    }
  },
  usage: () => 0,
};

/** How many reads may be in flight, if this is the budget of an origin that no rule caps. */
export const startSizeOf = ({ states }: Budget): number | undefined =>
  (states[startMeter.key] as Starts | undefined)?.reads.size;

/**
 * Where no rule caps an origin, six reads and six writes go at first, so that a quota can be heard before a burst is out.
 * Each number grows for as long as it holds requests back, and starts over when a burst meets a run of refusals.
 */
export const slowStart: Feature = {
  name: 'slowStart',
  includes: [refusals],
  setUp: () => ({ serverMeters: (isCapped) => (isCapped ? [] : [startMeter]) }),
};
