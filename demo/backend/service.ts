import { setTimeout as sleep } from 'node:timers/promises';
import { DEFAULT_CONDITIONS, WINDOW, type Conditions, type Report } from './contract.js';
import { problem, type Reply } from './http.js';
import { createLimiter, type Clock } from './limiter.js';
import { run, type Note, type Operation } from './resources.js';

/** One rate-limited API. Each scene has its own, so that they do not spend each other's limit. */
export interface Service {
  configure(conditions: Conditions): void;
  call(operation: Operation): Promise<Reply>;
  report(): Report;
}

/** A silent service refuses without saying when to come back. */
export function createService(isSilent: boolean, clock: Clock): Service {
  const notes: Note[] = [];
  let conditions = DEFAULT_CONDITIONS;
  let limiter = createLimiter(conditions.limit, clock);

  return {
    configure({ limit, latency, failureRate }) {
      // What was counted under one limit says nothing about another.
      if (limit !== conditions.limit) limiter = createLimiter(limit, clock);
      conditions = { limit, latency, failureRate };
    },
    async call(operation) {
      if (!limiter.admit()) {
        return {
          ...problem(429, 'Too many requests.'),
          headers: isSilent ? {} : { 'retry-after': `${WINDOW / 1000}` },
        };
      }
      await sleep(conditions.latency);
      return Math.random() * 100 < conditions.failureRate ? problem(500, 'A simulated fault.') : run(notes, operation);
    },
    report: () => ({ ...limiter.figures(), conditions, notes: notes.map(({ text }) => text) }),
  };
}
