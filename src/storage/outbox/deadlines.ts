import type { Core } from '../../core/feature.js';
import { cutOff, errorFor } from '../../core/job.js';
import type { Job } from '../../core/model.js';
import { AttemptTimeoutError } from '../../errors.js';
import type { TimeoutOptions } from '../../features/timeouts.js';
import type { Write } from './writes.js';

const FIRST_TIMEOUT = 60_000;
/** A poor mobile connection, in bytes a millisecond. */
const SLOWEST_UPLOAD = 10;

/** Cuts off the stored writes of one call if they get no reply, since all the writes behind them wait for that. */
export function startDeadlines({ clock }: Core, writes: Write[]): void {
  const bytes = writes.reduce((sum, { entry }) => sum + (entry?.size ?? 0), 0);
  for (const write of writes) {
    const job: Job<object, TimeoutOptions> = write.job;
    if (job.options.attemptTimeout !== undefined) continue;
    const timeout = Math.round(FIRST_TIMEOUT + bytes / SLOWEST_UPLOAD) * 2 ** write.timeouts;
    write.deadline = clock.after(timeout, () => {
      write.timeouts++;
      cutOff(job, errorFor(job, AttemptTimeoutError, `there was no reply within ${timeout} ms`));
    });
  }
}
