import type { Core } from '../../../core/feature.js';
import type { Job } from '../../../core/model.js';
import { isGatewayError } from '../../../http/gateway.js';
import { randomId } from '../../../utils/random-id.js';
import { takeSlot } from './probe-slot.js';

/** An `'opaque'` answer has no status to be read, so it may be a gateway's error, or a redirect to a sign-in page. */
export type ProbeResult = 'answer' | 'opaque' | 'gateway' | 'silence';

const PROBE_TIMEOUT = 5000;

async function ask({ network }: Core, url: string, init?: RequestInit): Promise<ProbeResult> {
  // A service worker's cache pays no heed to `no-store`.
  const target = `${url.split(/[?#]/)[0]}?sluice-probe=${randomId()}`;
  const signal = AbortSignal.timeout(PROBE_TIMEOUT);
  try {
    const { status, type } = await network.send(target, {
      method: 'HEAD',
      cache: 'no-store',
      credentials: 'omit',
      signal,
      ...init,
    });
    if (type === 'opaque' || type === 'opaqueredirect') return 'opaque';
    return isGatewayError(status) ? 'gateway' : 'answer';
  } catch {
    return 'silence';
  }
}

/** Finds out, with no effect on the server, whether a write could get through now. */
export async function probe(core: Core, job: Job): Promise<ProbeResult> {
  const { url } = job.request;
  const closeSlot = await takeSlot(core, job, 2 * PROBE_TIMEOUT);
  const first = await ask(core, url, { redirect: 'manual' });
  // Many servers give no CORS headers for a method that they do not route.
  const result = first === 'silence' ? await ask(core, url, { mode: 'no-cors' }) : first;
  // An outage must not use up the limit that its backlog will need.
  if (result === 'silence' || result === 'gateway') closeSlot(0);
  else closeSlot(first === 'silence' ? 2 : 1);
  return result;
}

/** Whether the page's own site answers, which shows that there is a network. */
export async function isSiteUp(core: Core): Promise<boolean> {
  const result = globalThis.location && (await ask(core, `${location.origin}/`, { redirect: 'manual' }));
  return result === 'answer' || result === 'opaque';
}
