import { WaitTimeoutError } from '../errors.js';
import type { Backlog } from './backlog.js';
import { errorFor } from './job.js';
import type { Job, Outcome } from './model.js';
import { failure, gaveUp } from './results.js';
import { isWrite } from './safety.js';

/** How long a caller waits, without progress, for anything but the limits that the app has set. */
export const PATIENCE = 120_000;

/** When a job is given up on, if nothing has moved in its favour since `progressAt`. */
export function deadlineOf(job: Job, isDurable: boolean, progressAt: number, patience = PATIENCE): number {
  const { maxWait } = job.options;
  if (typeof maxWait === 'number') return job.createdAt + maxWait;
  return isDurable ? Infinity : Math.max(job.createdAt, progressAt) + patience;
}

/** How long a person waits for a login or a one-time code to be taken. */
const LONE_WRITE_PATIENCE = 10_000;

/** `deadlineOf` for a wait that the server has caused. A write outside a backlog is given less time. */
export const serverDeadlineOf = (job: Job, isDurable: boolean, progressAt: number, backlog: Backlog): number =>
  deadlineOf(job, isDurable, progressAt, isWrite(job) && !backlog.has(job) ? LONE_WRITE_PATIENCE : PATIENCE);

export const expired = (job: Job): Outcome =>
  gaveUp(job.lastResult ?? failure(errorFor(job, WaitTimeoutError, 'the wait in the queue is too long')), 'expired');
