import type { Feature } from '../core/feature.js';
import { cutOff, makeCancellable } from '../core/job.js';
import type { Job } from '../core/model.js';
import { aPositive, orUnset } from '../utils/check.js';
import { within } from './call-hook.js';

export interface TimeoutOptions {
  /** The longest wait for one attempt's headers, in milliseconds. Default: none. */
  attemptTimeout?: number | false;
}

/** Cuts off an attempt that takes too long. */
export const timeouts: Feature<{ requestOptions: TimeoutOptions }> = {
  name: 'timeouts',
  checks: { requestOptions: { attemptTimeout: orUnset(aPositive) } },
  setUp(core) {
    /** Tasks with no `attemptTimeout` of their own. A rule's is sized for a reply's headers, so it skips them. */
    const untimed = new WeakSet<Job>();
    return {
      accept(job, { options }: { options: TimeoutOptions | undefined }) {
        if (job.task && !options?.attemptTimeout) untimed.add(job);
      },
      send(job: Job<object, TimeoutOptions>, request, next) {
        const { attemptTimeout } = job.options;
        if (!attemptTimeout || untimed.has(job)) return next(job, request);
        makeCancellable(job);
        return within(core, job, attemptTimeout, 'the attempt', next(job, request)).catch((error: unknown) => {
          cutOff(job, error);
          throw error;
        });
      },
    };
  },
};
