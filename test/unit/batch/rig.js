// A throttler in front of an in-memory OData server, on a fake clock.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { createThrottler, odataBatch } from 'sluice-fetch';
import { onTestFinished, vi } from 'vitest';
import { answerBatch } from '../../support/api/odata.js';
import { completeReply, createService, echo } from '../../support/api/service.js';
import { slidingWindow } from '../../support/api/window.js';

export const API = 'https://api.test';

export const range = (length) => Array.from({ length }, (_, index) => index);
export const sleep = (time) => new Promise((resolve) => setTimeout(resolve, time));
/** Two requests make a call here, so that a test needs few. `threshold: undefined` gives the default. */
export const odata = (options) => odataBatch({ endpoint: `${API}/$batch`, keepsOrder: true, threshold: 2, ...options });

export function useFakeClock() {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'Date'], now: new Date('2030-01-01') });
  onTestFinished(() => vi.useRealTimers());
}

/** Bodies are read over real turns of the event loop, which must take no fake time. */
export async function flush() {
  for (let turn = 0; turn < 3; turn++) await nextTurn();
}

/** Runs the fake clock until `work` settles, and fails if it never would. */
export async function finish(work) {
  const progress = { isSettled: false };
  const result = Promise.resolve(work).finally(() => (progress.isSettled = true));
  result.catch(() => {});
  const deadline = Date.now() + 3_600_000;
  for (let idleTurns = 0; ;) {
    await flush();
    if (progress.isSettled) return result;
    idleTurns = vi.getTimerCount() ? 0 : idleTurns + 1;
    if (idleTurns > 100 || Date.now() > deadline) throw new Error('A caller hangs');
    vi.advanceTimersToNextTimer();
  }
}

/**
 * `respond(item)` answers single requests and the items of batches. `intercept(call)` may answer a whole call
 * in its place, and `rewrite(reply, call)` may spoil the reply to a batch.
 */
export function fakeServer({ latency = 20, limit, maxSize = Infinity, respond = echo, intercept, rewrite } = {}) {
  const service = createService(respond);
  const takeSlot = limit ? slidingWindow(limit) : () => 0;
  const server = { calls: [], ran: [], refused: [], effects: service.effects, script: service.script };

  function run(item) {
    server.ran.push(item);
    return service.answer(item, service.run);
  }

  async function answer(call) {
    if (takeSlot(call.time) > 0) {
      server.refused.push(call);
      return { status: 429 };
    }
    const own = await intercept?.(call);
    if (own || !call.isBatch) return own ?? run(call);
    const reply = await answerBatch(call, maxSize, run);
    return (await rewrite?.(reply, call)) ?? reply;
  }

  server.fetch = async (input, init) => {
    const request = new Request(input, init);
    const { method, url } = request;
    const call = { method, path: url.slice(API.length), time: Date.now(), request, signal: init?.signal };
    server.calls.push(call);
    call.headers = Object.fromEntries(request.headers);
    call.body = await request.text();
    call.isBatch = call.path === '/$batch';
    call.paths = call.isBatch ? JSON.parse(call.body).requests.map((item) => `/${item.url}`) : [call.path];
    const reply = await answer(call);
    await sleep(latency);
    call.signal?.throwIfAborted();
    if (reply instanceof Response) return reply;
    const { body, ...rest } = await completeReply(reply);
    return new Response(body, rest);
  };
  server.sizes = () => server.calls.map(({ paths }) => paths.length);
  return server;
}

export function setUp({ rule, adapter, server: serverOptions, ...options } = {}) {
  useFakeClock();
  const server = fakeServer(serverOptions);
  const rules = { [API]: { batch: odata(adapter), ...rule } };
  const throttler = createThrottler({ user: () => null, rules, fetch: server.fetch, ...options });
  const get = (path, init) => throttler.fetch(API + path, init);
  const write = (method, path, value, init) =>
    get(path, { method, body: JSON.stringify(value), ...init, headers: { 'content-type': 'application/json' } });
  return { server, throttler, get, write };
}

export const pathsTo = (count, prefix = '/items/') => range(count).map((id) => prefix + id);

/** For each caller: the path that its reply echoes, the status of a failure, or the name of an error. */
export function resultsOf(replies) {
  const gist = async (response) => (response.ok ? (await response.json()).path : response.status);
  return finish(Promise.all(replies.map((reply) => reply.then(gist, ({ name }) => name))));
}
