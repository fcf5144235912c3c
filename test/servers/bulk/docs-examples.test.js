// Runs each example of the two pages on batching, with its host replaced by a server on loopback.
import { readFile } from 'node:fs/promises';
import * as sluice from 'sluice-fetch';
import { batchHandler } from 'sluice-fetch/server';
import { toNodeHandler } from 'srvx/node';
import { transformWithOxc } from 'vite';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { startApi } from '../../support/api/server.js';
import { serve } from '../../support/serve.js';
import { multipartReply } from '../../unit/adapters/exchange.js';
import { startFeMockserver } from './fe-mockserver.js';
import { startJayson } from './json-rpc.js';
import { startJsonServer } from './json-server.js';
import { startPouchDb } from './pouchdb.js';

const readPage = (name) => readFile(new URL(`../../../docs/${name}.md`, import.meta.url), 'utf8');
const markdown = (await readPage('batching')) + (await readPage('enterprise-batching'));
const examples = markdown
  .split(/^#+ /m)
  .flatMap((section) => [...section.matchAll(/```ts\n(.*?)```/gs)].map(([, code]) => [section.split('\n')[0], code]));

const IDS = [1, 2, 3, 4, 5, 6, 7];
const post = (value) => ({
  method: 'POST',
  headers: { 'content-type': 'application/json', accept: 'application/json' },
  body: JSON.stringify(value),
});

async function startFilledPouchDb() {
  const server = await startPouchDb();
  await fetch(`${server.origin}/notes/_bulk_docs`, post({ docs: IDS.map((id) => ({ _id: `${id}` })) }));
  return server;
}

function startRestApi() {
  const route = (request) => Response.json({ path: new URL(request.url).pathname });
  const batch = batchHandler(route);
  return serve(toNodeHandler((request) => (request.url.endsWith('/batch') ? batch(request) : route(request))));
}

/** For each example: its server, a request that its throttler should batch, and what the reply should hold. */
const settings = {
  Batching: [startRestApi, (id) => [`/api/items/${id}`], (id) => ({ path: `/items/${id}` })],
  odataBatch: [startApi, (id) => [`/odata/Notes(${id})`], (id) => ({ path: `/odata/Notes(${id})` })],
  graphBatch: [startApi, (id) => [`https://graph.microsoft.com/v1.0/${id}`], (id) => ({ path: `/v1.0/${id}` })],
  multipartBatch: [
    () => startFeMockserver(2),
    (id) => [`/sap/opu/odata/sap/NOTES/Notes(${1 + (id % 3)})`],
    (id) => ({ d: { ID: 1 + (id % 3) } }),
  ],
  jsonRpcBatch: [
    startJayson,
    (id) => ['/rpc', post({ jsonrpc: '2.0', id: 1, method: 'add', params: [id, 10] })],
    (id) => ({ result: id + 10 }),
  ],
  idsBatch: [
    () => startJsonServer({ items: IDS.map((id) => ({ id })) }),
    (id) => [`/api/items/${id}`],
    (id) => ({ id }),
  ],
  arrayBatch: [startPouchDb, (id) => ['/notes', post({ _id: `${id}` })], (id) => ({ ok: true, id: `${id}` })],
  defineBatch: [startFilledPouchDb, (id) => [`https://couch.example.com/notes/${id}`], (id) => ({ _id: `${id}` })],
};

function stubFetch(answer) {
  const stub = vi.fn(async (input, init) => answer(new Request(input.url ? input : new URL(input, location), init)));
  vi.stubGlobal('fetch', stub).stubGlobal('location', new URL('https://app.test/'));
  onTestFinished(() => vi.unstubAllGlobals());
  return stub;
}

function redirectFetchTo(origin) {
  const send = fetch;
  return stubFetch(async (request) => {
    const { pathname, search } = new URL(request.url);
    const path = pathname.replace('/sap/opu/odata/sap/NOTES', '/odata').replace(/^\/api/, '');
    const { method, headers } = request;
    return send(origin + path + search, { method, headers, body: request.body && (await request.arrayBuffer()) });
  });
}

async function throttlerOf(example) {
  const { code } = await transformWithOxc(example, 'example.ts');
  const body = code.replace(/^import (.+) from .+$/m, 'const $1 = sluice;');
  const AsyncFunction = throttlerOf.constructor;
  const run = new AsyncFunction('sluice', 'accessToken', 'console', `${body}\nreturn throttler;`);
  return run(sluice, () => 'token', { log() {} });
}

test('each section that should have an example has one', () => {
  expect(examples.map(([title]) => title).toSorted()).toEqual(Object.keys(settings).toSorted());
});

test.each(examples)(
  'the example of %s runs, and its throttler makes one call of seven requests',
  async (title, code) => {
    const [start, requestFor, replyFor] = settings[title];
    const server = await start();
    onTestFinished(() => server.close());
    const network = redirectFetchTo(server.origin);
    const throttler = await throttlerOf(code);

    network.mockClear();
    const replies = await Promise.all(IDS.map(async (id) => (await throttler.fetch(...requestFor(id))).json()));
    expect(replies).toMatchObject(IDS.map(replyFor));
    // A HEAD fetches SAP's token.
    expect(network.mock.calls.filter(([, init]) => init?.method !== 'HEAD')).toHaveLength(1);
  },
);

describe('the example of multipartBatch', () => {
  const [, code] = examples.find(([title]) => title === 'multipartBatch');
  const replyWith = (message) => multipartReply(IDS.map(() => [undefined, message]));
  const statusesOf = (throttler, base) => Promise.all(IDS.map(async (id) => (await throttler.fetch(base + id)).status));

  test("sends SAP's CSRF token with each call, and fetches a new one when it has expired", async () => {
    const gateway = { token: 'first', passed: [] };
    stubFetch(({ method, headers }) => {
      if (method !== 'POST') return new Response(null, { headers: { 'x-csrf-token': gateway.token } });
      if (headers.get('x-csrf-token') !== gateway.token) {
        return new Response(null, { status: 403, headers: { 'x-csrf-token': 'Required' } });
      }
      gateway.passed.push(gateway.token);
      return replyWith('HTTP/1.1 200 OK\r\n\r\n{}');
    });
    const throttler = await throttlerOf(code);
    expect(await statusesOf(throttler, '/sap/opu/odata/sap/NOTES/Notes')).toEqual(IDS.map(() => 200));
    gateway.token = 'second';
    expect(await statusesOf(throttler, '/sap/opu/odata/sap/NOTES/Notes')).toEqual(IDS.map(() => 200));
    expect(gateway.passed).toEqual(['first', 'second']);
  });

  test("waits out Drive's 403 for a rate limit", async () => {
    const error = { code: 403, errors: [{ domain: 'usageLimits', reason: 'rateLimitExceeded' }] };
    const refusals = [replyWith(`HTTP/1.1 403 Forbidden\r\n\r\n${JSON.stringify({ error })}`)];
    stubFetch(({ method }) =>
      method === 'POST' ? (refusals.pop() ?? replyWith('HTTP/1.1 200 OK\r\n\r\n{}')) : new Response(),
    );
    const throttler = await throttlerOf(code);
    expect(await statusesOf(throttler, 'https://www.googleapis.com/drive/v3/files/')).toEqual(IDS.map(() => 200));
    expect(refusals).toEqual([]);
  });
});
