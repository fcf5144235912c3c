import type { Core } from '../core/feature.js';
import type { Job } from '../core/model.js';
import { responseOf } from '../core/results.js';
import { isSafeToRepeat } from '../core/safety.js';
import type { AuthSettings } from '../features/auth.js';
import { askAbout } from '../features/call-hook.js';
import type { RefusalSettings } from '../features/limits/refusals.js';
import { limitCallsOf, sendAloneNext } from './size-caps.js';
import type { Bulk } from './bulk.js';
import type { BatchOutcome } from './protocol.js';
import type { Explanation } from './settlement.js';

const TOO_LARGE = [413, 414, 431];
/** These are about the bulk endpoint, and come before any item runs. A caller would take them to be about its own URL. */
const TURNED_AWAY = [401, 403, 404, 405, 406, 410, 411, 415, 501];

/** What a reply that holds no item's result means for each item, and for later calls. */
export async function explainFailure(
  { endpoint: { sizing, health }, request, items }: Bulk,
  response: Response,
  body: ArrayBuffer,
  decoded: BatchOutcome,
  core: Core,
): Promise<Explanation[]> {
  const { ok, status, headers } = response;
  const jobs = items.map(({ job }) => job);
  const first: Job<RefusalSettings & AuthSettings> = jobs[0]!;
  const { isThrottled, isSignedOut, reauthenticate } = first.route.settings;
  // A blob is slower to read, but its copies share their bytes.
  const content = body.byteLength ? new Blob([body]) : null;
  const copy = (): Response => new Response(content, response);
  const throttled = isThrottled ? await askAbout(core, first, 'isThrottled', isThrottled, copy()) : undefined;
  const signedOut = isSignedOut ? await askAbout(core, first, 'isSignedOut', isSignedOut, copy()) : undefined;
  const isRepeat = responseOf(first.lastResult)?.status === status;
  const now = core.clock.now();

  if ((throttled ?? status === 429) !== false) {
    // A server that counts items refuses a batch that is over its limit, however long we wait.
    if (isRepeat || !headers.has('retry-after')) sizing.refused(jobs.length);
    // The server may weigh items, so a size that has passed before is no proof that this call can.
    if (isRepeat && !headers.has('retry-after')) limitCallsOf(first, Math.ceil(sizing.size / 2));
    return jobs.map(copy);
  }
  if (reauthenticate && (signedOut ?? status === 401) && !isRepeat) return jobs.map(copy);
  if (decoded === 'refused' || status === 400 || TOO_LARGE.includes(status)) {
    sizing.refused(jobs.length, TOO_LARGE.includes(status));
    // The halves go apart, until the item at fault is alone or the size is one that passes.
    for (const job of jobs) limitCallsOf(job, Math.ceil(jobs.length / 2));
    return jobs.map(() => 'requeue');
  }
  if (TURNED_AWAY.includes(status)) {
    health.rejected(request.url, response, now);
    return jobs.map(() => 'requeue');
  }
  if (ok) {
    if (!decoded.some(Boolean)) health.failed(request.url, response, now);
    return decoded;
  }
  // A gateway's error befalls single requests as well. Any other may be about one item, or about being batched.
  if (status > 500 || status === 408) return jobs.map(copy);
  if (status === 500) health.failed(request.url, response, now);
  for (const job of jobs) sendAloneNext(job);
  return jobs.map((job) => (status < 500 && isSafeToRepeat(job) ? 'alone' : copy()));
}
