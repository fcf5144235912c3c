import * as current from 'sluice-fetch';
import * as old from '../fixtures/release-0.2.0.min.js';
import { tagOf } from './writes.js';

let throttler;
let api;
let release;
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
  // Release 0.2.0 probes by itself, and the server must be able to tell whose request that is.
  if (method === 'HEAD' && release === old)
    return fetch(`${api}/old-probe`, { method, mode, signal, cache: 'no-store' });
  const headers = [...request.headers, ['x-call', crypto.randomUUID()], ['x-sent-at', Date.now()]];
  const freezesBefore = freezes;
  const body = /GET|HEAD/.test(method) ? undefined : (init?.body ?? (await request.arrayBuffer()));
  // The real fetch would have sent it before the freeze. To send it now would be this page's reordering.
  if (freezes > freezesBefore) throw new TypeError('The call was lost.');
  return fetch(url, { method, signal, headers, body, cache: 'no-store' });
}

async function checkReply(id, response) {
  // A dropped connection can cut a body off.
  const reply = response.ok && (await response.json().catch(() => undefined));
  if (reply && reply.id !== id) reportError(new Error(`Write ${id} got the reply to ${reply.id}.`));
}

async function reconcile(_request, { meta, fetch }) {
  const response = await fetch(`/arrivals/${meta}`);
  if (!response.ok) throw new Error(`The lookup gave ${response.status}.`);
  return (await response.json()).hasArrived ? Response.json({ id: meta }) : null;
}

export function start({ origin, limit, hasHandler, isOld }) {
  release = isOld ? old : current;
  const { createThrottler, indexedDbStorage, odataBatch } = release;
  api = origin;
  throttler = createThrottler({
    storage: indexedDbStorage({ name: 'chaos' }),
    user: () => 'ada',
    fetch: callApi,
    rules: {
      [location.origin]: {
        persist: true,
        ...(!isOld && { probe: '/health' }),
        retry: { minDelay: 10, maxDelay: 100 },
        ...(limit && { limit, batch: odataBatch({ endpoint: '/$batch', keepsOrder: true }) }),
      },
      'POST /lists': { idempotencyKey: true },
      'PUT /lists': { idempotencyKey: true },
      '/likes': { idempotencyKey: true, prepare: (_request, { meta }) => ({ headers: { 'x-write': tagOf(meta) } }) },
      '/imports': isOld ? {} : { probe: false, reconcile },
      '/orders': { idempotencyKey: true },
      '/payments': { idempotencyKey: true },
    },
  });
  if (hasHandler) throttler.onResult(({ meta, response }) => checkReply(meta, response));
}

/** Kept where it outlives the page. */
const noteAbort = (id) => localStorage.setItem(`abort ${id}`, JSON.stringify({ id, toldAt: Date.now() }));

/** Makes the writes in one tick, and resolves to whether each was stored. */
export function write(writes) {
  const stored = writes.map(({ id, method, path, body, isBlob, sequence, priority, abortAfter }) => {
    const signal = abortAfter === undefined ? undefined : AbortSignal.timeout(abortAfter);
    const ticket = throttler.enqueue(path, {
      method,
      headers: { 'content-type': 'application/json' },
      body: isBlob ? new Blob([body]) : body,
      signal,
      throttle: { meta: id, sequence, priority },
    });
    ticket.result.then(
      (response) => checkReply(id, response),
      (error) => error === signal?.reason && noteAbort(id),
    );
    return ticket.persisted.then(
      () => true,
      () => false,
    );
  });
  return Promise.all(stored);
}

export const signIn = () => throttler.retryNow();

export const status = () => throttler.status();

export async function outbox() {
  const [stored, failed] = await Promise.all([throttler.stored(), throttler.failed()]);
  return {
    stored: stored.map(({ meta }) => meta),
    failed: failed.map(({ meta, reason }) => [meta, reason]),
    aborts: Object.keys(localStorage)
      .filter((key) => key.startsWith('abort '))
      .map((key) => JSON.parse(localStorage[key])),
  };
}
