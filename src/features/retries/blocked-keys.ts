import type { Core } from '../../core/feature.js';
import { errorFor } from '../../core/job.js';
import type { Job, Result } from '../../core/model.js';
import { errorOf } from '../../core/results.js';
import { keyHeaderOf } from '../../core/safety.js';
import { SluiceError } from '../../errors.js';
import { isCrossOrigin } from '../../http/address.js';
import { unwatched } from '../../utils/unwatched.js';

/**
 * A browser fails a request whose header the preflight does not allow, in the same words as when it is offline. Returns
 * what hears each result of a request that we gave a key, and tells the app once if an origin is up but takes none.
 */
export function watchForBlockedKeys(core: Core): (job: Job, result: Result) => void {
  const origins = new Map<string | undefined, 'failing' | 'up' | 'settled'>();

  return (job, result) => {
    const { origin, url } = job.request;
    const state = origins.get(origin);
    const error = errorOf(result);
    if (result.kind === 'reply') origins.set(origin, 'settled');
    if (state === 'settled' || !(error instanceof TypeError) || !isCrossOrigin(job.request)) return;
    if (state === 'up') {
      origins.set(origin, 'settled');
      const advice = `the server is up, so its Access-Control-Allow-Headers may lack ${keyHeaderOf(job)}`;
      core.report(errorFor(job, SluiceError, `every request with an idempotency key fails: ${advice}`, error), job);
    } else if (state) {
      const answer = core.network.send(url, {
        method: 'HEAD',
        mode: 'no-cors',
        cache: 'no-store',
        credentials: 'omit',
      });
      unwatched(answer.then(() => origins.get(origin) === 'failing' && origins.set(origin, 'up')));
    } else origins.set(origin, 'failing');
  };
}
