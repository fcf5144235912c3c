import type { Core } from '../../core/feature.js';
import { errorFor } from '../../core/job.js';
import type { Job, Result } from '../../core/model.js';
import { errorOf } from '../../core/results.js';
import { keyHeaderOf } from '../../core/safety.js';
import { SluiceError } from '../../errors.js';
import { isCrossOrigin } from '../../http/address.js';

const FAILURES = 3;

/**
 * A browser fails a request whose header the preflight does not allow, in the same words as when it is offline. Returns
 * what hears each result of a request that we gave a key, and tells the app once if an origin has taken none of them.
 */
export function watchForBlockedKeys(core: Core): (job: Job, result: Result) => void {
  const failures = new Map<string | undefined, number>();

  return (job, result) => {
    const { origin } = job.request;
    const error = errorOf(result);
    if (result.kind === 'reply') failures.set(origin, Infinity);
    if (!(error instanceof TypeError) || !isCrossOrigin(job.request) || globalThis.navigator?.onLine === false) return;
    const count = (failures.get(origin) ?? 0) + 1;
    failures.set(origin, count);
    if (count !== FAILURES) return;
    const advice = `if the server is up, its Access-Control-Allow-Headers may lack ${keyHeaderOf(job)}`;
    core.report(errorFor(job, SluiceError, `every request with an idempotency key fails: ${advice}`, error), job);
  };
}
