// A refusal in a backlog comes from our own pace, so it is waited out. A lone one may be a locked account or a wrong
// code, where asking again and again does harm.
import { collectionOf } from '../http/address.js';
import type { Clock } from './clock.js';
import type { Job } from './model.js';
import { isWrite } from './safety.js';

export interface Backlog {
  noteSuccess(job: Job): void;
  /** Whether enough others with its method and collection wait, run or have just succeeded. Once in, it stays in. */
  has(job: Job): boolean;
}

const OTHER_WRITES = 4;
const RECENT = 5000;
const SUCCESSES_KEPT = 64;

export function createBacklog(clock: Clock, unfinished: ReadonlySet<Job>): Backlog {
  const members = new WeakSet<Job>();
  const successes: { request: Pick<Job['request'], 'origin' | 'method' | 'path'>; time: number }[] = [];
  let noted = 0;

  function hasCompany(job: Job): boolean {
    const { method, path } = job.request;
    const collection = collectionOf(job.request);
    const isAlike = (other: (typeof successes)[number]['request']): boolean =>
      other.method === method && collectionOf(other) === collection;
    let missing = isWrite(job) ? OTHER_WRITES : 1;
    for (const { request, time } of successes) {
      // POST /auth/refresh has no bearing on POST /auth/login.
      if (time > clock.now() - RECENT && isAlike(request) && (method !== 'POST' || request.path === path)) missing--;
    }
    for (const other of unfinished) {
      if (missing <= 0) break;
      if (other !== job && isAlike(other.request)) missing--;
    }
    return missing <= 0;
  }

  return {
    noteSuccess({ request: { origin, method, path } }) {
      successes[noted++ % SUCCESSES_KEPT] = { request: { origin, method, path }, time: clock.now() };
    },
    has: (job) => members.has(job) || (hasCompany(job) && !!members.add(job)),
  };
}
