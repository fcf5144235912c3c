import { addTo, deleteFrom } from '../utils/maps.js';
import type { Lifecycle } from './lifecycle.js';
import type { Job } from './model.js';
import { cancelled } from './results.js';
import type { Seams } from './seams.js';

/**
 * Ends jobs when their signals abort. A signal gets one listener however many jobs share it, and only until their
 * callers have been answered.
 */
export function followSignals(jobs: Lifecycle): Partial<Seams> {
  const followers = new Map<AbortSignal, Set<Job>>();

  function onAbort(this: AbortSignal): void {
    for (const job of followers.get(this) ?? []) jobs.end(job, cancelled(this.reason));
  }

  return {
    onEnter(job) {
      const signal = job.request.init?.signal;
      if (!signal) return;
      // A rule's own function may have aborted it.
      if (signal.aborted) return jobs.end(job, cancelled(signal.reason));
      if (!followers.has(signal)) signal.addEventListener('abort', onAbort);
      addTo(followers, signal, job);
    },
    onAnswer(job) {
      const signal = job.request.init?.signal;
      if (!signal) return;
      deleteFrom(followers, signal, job);
      if (!followers.has(signal)) signal.removeEventListener('abort', onAbort);
    },
  };
}
