import type { Core } from '../../../core/feature.js';
import type { Job } from '../../../core/model.js';
import { isGatewayError } from '../../../http/gateway.js';
import { randomId } from '../../../utils/random-id.js';
import { unwatched } from '../../../utils/unwatched.js';
import { takeSlot } from './probe-slot.js';

export type ProbeResult = 'answer' | 'gateway' | 'silence';

const PROBE_TIMEOUT = 5000;

function ask({ network }: Core, url: string, init: RequestInit): Promise<Response | undefined> {
  // A service worker's cache pays no heed to `no-store`.
  const target = `${url.split(/[?#]/)[0]}?sluice-probe=${randomId()}`;
  const signal = AbortSignal.timeout(PROBE_TIMEOUT);
  const send = async (): Promise<Response> =>
    network.send(target, { method: 'HEAD', cache: 'no-store', credentials: 'omit', signal, ...init });
  return unwatched(send());
}

function resultOf(response: Response | undefined, trustsOpaque: boolean): ProbeResult {
  if (!response) return 'silence';
  if (response.type === 'opaque' || response.type === 'opaqueredirect') return trustsOpaque ? 'answer' : 'gateway';
  return isGatewayError(response.status) ? 'gateway' : 'answer';
}

/**
 * Finds out, with no effect on the server, whether a write could get through now. An opaque answer has no status to be
 * read, so it may be a gateway's error, or a redirect to a sign-in page.
 */
export async function probe(core: Core, job: Job, trustsOpaque: () => boolean): Promise<ProbeResult> {
  const { url } = job.request;
  const closeSlot = takeSlot(core, job, 2 * PROBE_TIMEOUT);
  const first = await ask(core, url, { redirect: 'manual' });
  // Many servers give no CORS headers for a method that they do not route.
  const result = resultOf(first ?? (await ask(core, url, { mode: 'no-cors' })), trustsOpaque());
  // An outage must not use up the limit that its backlog will need.
  if (result === 'answer') closeSlot(first ? 1 : 2);
  else closeSlot(0);
  return result;
}
