import { createThrottler, indexedDbStorage, odataBatch } from 'sluice-fetch';

let throttler;
let api;
let freezes = 0;
document.addEventListener('freeze', () => freezes++);

/**
 * Numbers each call, so that the server can tell the browser's own repeats from the library's. To the library the API
 * is on the page's origin: across origins it could take a dropped connection for a rate limit, and send very little.
 */
async function callApi(input, init) {
  const request = new Request(input, init);
  const { method, mode, signal } = request;
  const url = request.url.replace(location.origin, api);
  if (method === 'HEAD') return fetch(url, { method, mode, signal, cache: 'no-store' });
  const headers = [...request.headers, ['x-call', crypto.randomUUID()]];
  const freezesBefore = freezes;
  const body = init?.body ?? (await request.arrayBuffer());
  // The real fetch would have sent it before the freeze. To send it now would be this page's reordering.
  if (freezes > freezesBefore) throw new TypeError('The call was lost.');
  return fetch(url, { method, signal, headers, body });
}

async function checkReply(id, response) {
  // A dropped connection can cut a body off.
  const reply = response.ok && (await response.json().catch(() => undefined));
  if (reply && reply.id !== id) reportError(new Error(`Write ${id} got the reply to ${reply.id}.`));
}

export function start({ origin, limit, hasHandler }) {
  api = origin;
  throttler = createThrottler({
    storage: indexedDbStorage({ name: 'chaos' }),
    user: () => 'ada',
    fetch: callApi,
    rules: {
      [location.origin]: {
        persist: true,
        retry: { attempts: 100, minDelay: 10, maxDelay: 100 },
        ...(limit && { limit, batch: odataBatch({ endpoint: '/$batch' }) }),
      },
      'POST /lists': { idempotencyKey: true },
      'PUT /lists': { idempotencyKey: true },
      '/orders': { idempotencyKey: true },
      '/payments': { idempotencyKey: true },
    },
  });
  if (hasHandler) throttler.onResult(({ meta, response }) => checkReply(meta, response));
}

/** Makes the writes in one tick, and resolves to whether each was stored. */
export function write(writes) {
  const stored = writes.map(({ id, method, path, body, isBlob, sequence, priority }) => {
    const ticket = throttler.enqueue(path, {
      method,
      headers: { 'content-type': 'application/json' },
      body: isBlob ? new Blob([body]) : body,
      throttle: { meta: id, sequence, priority },
    });
    ticket.result.then(
      (response) => checkReply(id, response),
      () => {},
    );
    return ticket.persisted.then(
      () => true,
      () => false,
    );
  });
  return Promise.all(stored);
}

export const status = () => throttler.status();

export async function outbox() {
  const [stored, failed] = await Promise.all([throttler.stored(), throttler.failed()]);
  return { stored: stored.map(({ meta }) => meta), failed: failed.map(({ meta, reason }) => [meta, reason]) };
}
