import { setTimeout as sleep } from 'node:timers/promises';
import { DEFAULT_CONDITIONS, WINDOW, type Conditions, type Report } from './contract.js';
import { problem, type Reply } from './http.js';
import { run, type Note, type Operation } from './resources.js';

/** One rate-limited API. Each scene has its own, so that they do not spend each other's limit. */
export interface Service {
  configure(conditions: Conditions): void;
  call(operation: Operation): Promise<Reply>;
  report(): Report;
}

const MAX_ARRIVALS = 1000;

/** A silent service refuses without saying when to come back. */
export function createService(isSilent: boolean): Service {
  const arrivals: number[] = [];
  const notes: Note[] = [];
  const totals = { calls: 0, refused: 0, peak: 0 };
  let conditions = DEFAULT_CONDITIONS;
  let admitted: number[] = [];

  /** Counts a call, and returns whether the limit has room for it. */
  function admit(now: number): boolean {
    const isRecent = (time: number): boolean => now - time < WINDOW;
    if (arrivals.push(now) > MAX_ARRIVALS) arrivals.shift();
    totals.calls++;
    totals.peak = Math.max(totals.peak, arrivals.filter(isRecent).length);
    admitted = admitted.filter(isRecent);
    const hasRoom = admitted.length < conditions.limit;
    if (hasRoom) admitted.push(now);
    else totals.refused++;
    return hasRoom;
  }

  return {
    configure: ({ limit, latency, failureRate }) => void (conditions = { limit, latency, failureRate }),
    async call(operation) {
      if (!admit(performance.now())) {
        return {
          ...problem(429, 'Too many requests.'),
          headers: isSilent ? {} : { 'retry-after': `${WINDOW / 1000}` },
        };
      }
      await sleep(conditions.latency);
      return Math.random() * 100 < conditions.failureRate ? problem(500, 'A simulated fault.') : run(notes, operation);
    },
    report() {
      const now = performance.now();
      return { ...totals, ages: arrivals.map((time) => now - time), notes: notes.map(({ text }) => text) };
    },
  };
}
