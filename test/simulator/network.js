// The network and the servers behind it. It logs each attempt, with what the server did and what the browser saw.
import { createDice } from './pages.js';

export const sleep = (time) => new Promise((resolve) => setTimeout(resolve, time));

export const bulkUrl = (origin, page) => `${origin}${page.prefix}/batch`;
export const probeUrl = (origin, page) => `${origin}${page.prefix}/health`;
/** Tells whether a write has run, for `reconcile`. */
export const receiptUrl = (origin, page) => `${origin}${page.prefix}/receipts`;

const networkError = () => new TypeError('Failed to fetch');
const cutBody = () => new ReadableStream({ pull: (controller) => controller.error(networkError()) });

/** Making a `Request` would be most of the simulator's work, so a plain call is read as it is. */
async function readRequest(input, init = {}) {
  if (input instanceof Request || (init.body && typeof init.body !== 'string')) {
    const request = init.body || init.headers ? new Request(input, { ...init, signal: null }) : input;
    const { method, url, headers } = request;
    const bytes = Buffer.from(await request.arrayBuffer());
    return { method, url, headers: Object.fromEntries(headers), body: bytes.toString() || undefined, bytes };
  }
  const headers = Object.fromEntries(new Headers(init.headers));
  return { method: init.method ?? 'GET', url: String(input), headers, body: init.body ?? undefined };
}

/**
 * An attempt has its `call` (if the page made one), the `request` as it arrived, `sentAt`, `endedAt`, and `ran` if it
 * took effect. The browser saw a `status` with `headers`, or an `error`, or nothing if it had hung up or a bulk call
 * left the request out.
 */
export function createNetwork({ page, trouble, now, batchHandler }) {
  const attempts = [];
  const attemptCounts = new Map();
  const app = trouble.createApp?.();
  const statusByKey = new Map();
  const deleted = new Set();

  /** An attempt's luck depends only on its call and its number, so plain fetch and the product meet the same. */
  function begin(id, request) {
    const number = attemptCounts.get(id) ?? 0;
    attemptCounts.set(id, number + 1);
    const dice = createDice(page.seed * 1_000_003 + Number(id ?? -1) * 1009 + number);
    const attempt = { serial: attempts.length, call: page.calls[id], request, sentAt: now(), dice };
    attempts.push(attempt);
    return attempt;
  }

  function run(attempt) {
    const { method, url, headers } = attempt.request;
    const key = headers['idempotency-key'];
    if (method === 'GET') return 200;
    if (statusByKey.has(key)) return statusByKey.get(key);
    if (attempt.call?.isInvalid) return 422;
    if (method === 'DELETE' && deleted.has(url)) return 404;
    if (method === 'DELETE') deleted.add(url);
    const status = method === 'POST' ? 201 : 200;
    if (key) statusByKey.set(key, status);
    attempt.ran = true;
    return status;
  }

  function answerOwn({ request }) {
    const [, id] = request.url.split('/receipts/');
    return { status: !id || attempts.some(({ call, ran }) => ran && call?.id === Number(id)) ? 200 : 404 };
  }

  async function answer(attempt) {
    const { call, dice } = attempt;
    if (!call) return answerOwn(attempt);
    const fault = (trouble.reaches(call.collection.origin) && app?.(call.collection, now(), dice)) || {};
    const isRun = fault.runs || !(fault.status || fault.error);
    const status = isRun ? run(attempt) : undefined;
    if (isRun) await sleep(call.collection.work + call.extraTime + (fault.extraTime ?? 0));
    return { status, ...fault };
  }

  /** Only replies to writes have bodies, which are slow to make. `reply-to` says which attempt each answers. */
  function toResponse({ status, headers, isCut }, { serial, request }) {
    const body = isCut ? cutBody() : request?.body && '{}';
    return new Response(body, { status, headers: { ...headers, 'reply-to': serial } });
  }

  const see = (attempt, reply) => attempt.endedAt ?? Object.assign(attempt, reply, { endedAt: now() });

  async function answerBulk({ url, method, headers, bytes }, carried, fault) {
    async function handle(item) {
      const attempt = carried.find(({ call }) => call.id === Number(item.headers.get('call-id')));
      attempt.request = await readRequest(item);
      const { error, ...reply } = await answer(attempt);
      // Inside a bulk call, a route with no upstream gets a proxy's reply.
      attempt.itemReply = error ? { status: 502 } : reply;
      if (attempt.isStreaming) see(attempt, attempt.itemReply);
      return toResponse(attempt.itemReply, attempt);
    }
    const response = await batchHandler(handle)(new Request(url, { method, headers, body: bytes }));
    if (fault) await response.arrayBuffer();
    return { response };
  }

  async function exchange(request, carried, isBulk) {
    const { origin } = new URL(request.url);
    const [first] = carried;
    const faultNow = () => trouble.reaches(origin) && trouble.gateway?.(now(), first.dice);
    await sleep(first.dice.between(10, 20));
    const fault = faultNow();
    const isRun = !fault || fault.runs || fault.isCut;
    const reply = isRun && (await (isBulk ? answerBulk(request, carried, fault) : answer(first)));
    await sleep(first.dice.between(10, 20));
    const lastFault = fault || (trouble.dropsReplies && faultNow());
    if (!lastFault) return reply;
    return lastFault.isCut ? { status: 200, ...reply, response: undefined, isCut: true } : lastFault;
  }

  async function fetch(input, init) {
    const signal = init?.signal ?? input.signal;
    signal?.throwIfAborted();
    const request = await readRequest(input, init);
    const isBulk = request.url === bulkUrl(new URL(request.url).origin, page);
    const carried = isBulk
      ? [...request.body.matchAll(/"call-id":"(\d+)"/g)].map(([, id]) => Object.assign(begin(id), { isBulk }))
      : [begin(request.headers['call-id'], request)];
    const { response, ...reply } = await new Promise((resolve, reject) => {
      signal?.addEventListener('abort', () => resolve({ isAborted: true }));
      exchange(request, carried, isBulk).then(resolve, reject);
    });
    for (const attempt of carried) {
      attempt.isStreaming = !!response;
      if (!response || attempt.itemReply) see(attempt, response ? attempt.itemReply : reply);
    }
    if (reply.isAborted) throw signal.reason;
    if (reply.error) throw networkError();
    return response ?? toResponse(reply, carried[0]);
  }

  return { fetch, attempts };
}
