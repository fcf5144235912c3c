import type { SluiceError } from '../errors.js';
import { headOf, isStream } from '../http/capture.js';
import type { Job, Load } from './model.js';

export const isWaiting = ({ phase }: Pick<Job, 'phase'>): boolean => phase === 'queued' || phase === 'held';

export const costOf = (job: Job): number => job.options.cost ?? 1;

/** What one job would take from a budget by itself. */
export const loadOf = (job: Job): Load => ({ requests: 1, cost: costOf(job), priority: job.priority, job });

export const isResendable = (job: Job): boolean => !job.task && !isStream(job.request.init?.body);

/** One of the library's own errors, about this job. */
export const errorFor = (job: Job, kind: typeof SluiceError, message: string, cause?: unknown): SluiceError =>
  new kind(message, headOf(job.request), cause);

/**
 * Lets the job's coming attempts be cut off by more than their caller's signal, and returns the signal that does it.
 * Jobs start without, since a controller costs about as much as all the scheduling.
 */
export const makeCancellable = (job: Job): AbortSignal => (job.controller ??= new AbortController()).signal;

/** Cuts off the attempt that is under way, if it is cancellable. */
export function cutOff(job: Job, reason: unknown): void {
  const { controller } = job;
  if (!controller) return;
  job.controller = new AbortController();
  controller.abort(reason);
}
