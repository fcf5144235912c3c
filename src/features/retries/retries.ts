import type { Feature } from '../../core/feature.js';
import { BACK_OFF } from '../../core/policy.js';
import { gaveUp } from '../../core/results.js';
import { aCount, anAmount, anObject, orUnset } from '../../utils/check.js';
import { attemptsAllowed, backoffAfter, type BackoffSettings } from './backoff.js';

/** Repeats a request that has failed, if that is safe. */
export const retries: Feature<{ settings: BackoffSettings }> = {
  name: 'retries',
  checks: {
    settings: {
      retry: orUnset([anObject[0], anObject[1], { attempts: aCount, minDelay: anAmount, maxDelay: anAmount }]),
    },
  },
  setUp({ clock, jobs, provide }) {
    const hold = jobs.createHold('backoff');
    provide(BACK_OFF, (job, result) => {
      const failures = job.attempts + 1;
      if (failures >= attemptsAllowed(job, jobs.isDurable(job))) return gaveUp(result, 'out-of-attempts');
      const until = clock.now() + backoffAfter(job, failures);
      return { kind: 'retry', result, usesAttempt: true, wait: { kind: 'wait', hold, until } };
    });
    return { onRetryNow: hold.releaseAll };
  },
};
