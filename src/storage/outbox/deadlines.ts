import type { Timer } from '../../core/clock.js';
import type { Core } from '../../core/feature.js';
import { cutOff, errorFor } from '../../core/job.js';
import type { Job } from '../../core/model.js';
import { AttemptTimeoutError } from '../../errors.js';
import type { TimeoutOptions } from '../../features/timeouts.js';
import type { Write } from './writes.js';

/** Cuts off a stored write that gets no reply, since all the writes behind it wait for it. */
export interface Deadlines {
  /** These writes leave in one call. */
  start(writes: Write[]): void;
  stop(job: Job): void;
}

const PATIENCE = 60_000;
/** A poor mobile connection, in bytes a millisecond. */
const SLOWEST_UPLOAD = 10;

export function createDeadlines({ clock }: Core): Deadlines {
  const timers = new WeakMap<Job, Timer>();
  const misses = new WeakMap<Job, number>();

  function watch(job: Job<object, TimeoutOptions>, bytes: number): void {
    if (job.options.attemptTimeout !== undefined) return;
    const count = misses.get(job) ?? 0;
    const patience = Math.round(PATIENCE + bytes / SLOWEST_UPLOAD) * 2 ** count;
    const timer = clock.after(patience, () => {
      misses.set(job, count + 1);
      cutOff(job, errorFor(job, AttemptTimeoutError, `there was no reply within ${patience} ms`));
    });
    timers.set(job, timer);
  }

  return {
    start(writes) {
      const bytes = writes.reduce((sum, { entry }) => sum + (entry?.size ?? 0), 0);
      for (const { job } of writes) watch(job, bytes);
    },
    stop: (job) => clock.cancel(timers.get(job)),
  };
}
