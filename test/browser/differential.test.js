// The same call through the platform's fetch and through a throttler: the same request, and the same result.
import { createHash } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { corsHeaders, isPreflight, preflightHeaders } from '../support/api/cors.js';
import { inEachBrowser, serve } from '../support/index.js';

const page = new URL('pages/differential.js', import.meta.url);
const queued = ['at once', 'waited'];

/** A request as the server saw it, without what is new for each call. */
function describeRequest({ method, url, headers }, bytes) {
  const boundary = /boundary=(.+)/.exec(headers['content-type'] ?? '')?.[1];
  const steady = (text) => (boundary ? text.replaceAll(boundary, 'BOUNDARY') : text);
  const body = steady(bytes.toString('latin1'));
  return {
    method,
    url,
    headers: {
      ...JSON.parse(steady(JSON.stringify(headers))),
      // Firefox's boundaries differ in length.
      ...(boundary && { 'content-length': Number(headers['content-length']) === bytes.length }),
    },
    body: body.length > 1000 ? createHash('sha256').update(body).digest('hex') : body,
  };
}

/** Logs what comes to `/echo/RUN/CALL`. In the run named `retried` it refuses each call's first request. */
function createEcho() {
  const log = new Map();
  const requestsOf = (run, call) => log.get(`${run}/${call}`) ?? [];

  async function listener(incoming, outgoing) {
    if (isPreflight(incoming)) return outgoing.writeHead(204, preflightHeaders(incoming)).end();
    const { pathname, searchParams } = new URL(incoming.url, 'http://127.0.0.1');
    const [, , run, call] = pathname.split('/');
    const request = describeRequest(incoming, await buffer(incoming));
    const earlier = requestsOf(run, call);
    log.set(`${run}/${call}`, [...earlier, request]);
    const cors = searchParams.has('private') ? {} : corsHeaders(incoming, ['retry-after', 'x-reply']);
    const headers = { ...cors, 'cache-control': 'no-store' };
    if (run === 'retried' && !earlier.length) return outgoing.writeHead(429, { ...headers, 'retry-after': 0 }).end();
    outgoing.writeHead(Number(searchParams.get('status') ?? 200), {
      ...headers,
      'x-reply': 'yes',
      location: `${pathname}/moved`,
    });
    outgoing.end(searchParams.has('empty') ? '' : 'Reply');
  }

  return { listener, requestsOf };
}

const withoutRun = (value) => JSON.parse(JSON.stringify(value).replaceAll(/\/echo\/\w+\//g, '/echo/'));

const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value)]));

function compareIn(browser) {
  async function setUp({ http2 } = {}) {
    const { listener, requestsOf } = createEcho();
    const far = await serve(listener, { http2 });
    const tab = await browser.openTab({ modules: { page }, listener });
    await tab.evaluate(() => void (document.cookie = 'flavour=oat'));

    /** Each call's name, with its result and the requests that it made. */
    async function observe(group, way) {
      const run = way.replaceAll(' ', '_');
      const calls = await tab.evaluate((...args) => modules.page.callAll(...args), group, way, run, far.origin);
      const entries = calls.map(({ name, ...seen }, index) => [name, { ...seen, requests: requestsOf(run, index) }]);
      return withoutRun(Object.fromEntries(entries));
    }

    async function compare(group, ways) {
      const expected = await observe(group, 'platform');
      for (const way of ways) expect.soft(await observe(group, way), way).toEqual(expected);
      expect(await tab.evaluate(() => modules.page.unhandled)).toEqual([]);
      return expected;
    }

    return { tab, far, requestsOf, observe, compare };
  }

  const namesWhere = (calls, predicate) => Object.keys(calls).filter((name) => predicate(calls[name]));

  test('every kind of input, body, header list and option, sent at once, after a wait, prepared or stored', async () => {
    const { compare } = await setUp();
    const calls = await compare('sent', [...queued, 'prepared', 'prepared as a Request', 'stored']);
    expect(namesWhere(calls, ({ requests, result }) => !requests.length || result.error)).toEqual([]);
  });

  test('a retry repeats the request exactly', async () => {
    const { observe } = await setUp();
    const expected = await observe('sent', 'platform');
    expect(await observe('sent', 'retried')).toEqual(
      mapValues(expected, (call) => ({ ...call, requests: [call.requests[0], ...call.requests] })),
    );
  });

  test.for(['sent', 'opaque'])('%s calls are the same when the next page sends them from disk', async (group) => {
    const { tab, far, observe, requestsOf } = await setUp();
    const expected = await observe(group, 'platform');
    const names = await tab.evaluate((...args) => modules.page.storeAll(...args), group, 'reloaded', far.origin);
    const requests = () => Object.fromEntries(names.map((name, index) => [name, requestsOf('reloaded', index)]));
    expect(Object.values(requests()).flat()).toEqual([]);

    await tab.reload();
    await tab.evaluate(() => modules.page.storing().idle());
    expect(withoutRun(requests())).toEqual(mapValues(expected, (call) => call.requests));
  });

  test('a Request keeps its own priority, which Firefox shows to the server', async () => {
    const { compare } = await setUp();
    await compare('unreadable', queued);
  });

  test('no-cors gives the same opaque reply', async () => {
    const { compare } = await setUp();
    const calls = await compare('opaque', [...queued, 'prepared', 'stored']);
    expect(namesWhere(calls, ({ result }) => result.type !== 'opaque')).toEqual([]);
  });

  test('a network error is the platform’s own', async () => {
    const { compare } = await setUp();
    const calls = await compare('broken', [...queued, 'prepared', 'stored']);
    expect(namesWhere(calls, ({ result }) => result.error !== 'TypeError')).toEqual(['the method patch']);
  });

  test('data: and blob: URLs are read, and bad arguments reject with the platform’s error', async () => {
    const { compare } = await setUp();
    const calls = await compare('local', [...queued, 'stored']);
    expect(namesWhere(calls, ({ requests, result }) => requests.length || !result.error)).toEqual([
      'a data: URL',
      'a blob: URL that is revoked at once',
    ]);
  });

  test('a streamed body goes as the platform sends it, and only a Request’s is sent again', async () => {
    const { compare, observe } = await setUp({ http2: true });
    const expected = await compare('streams', queued);
    const retried = await observe('streams', 'retried');
    const [request] = expected['a stream in a Request'].requests;
    expect(request.body).toBe(browser.name === 'chromium' ? 'flowing' : '[object ReadableStream]');
    expect(retried['a stream in a Request'].requests).toEqual([request, request]);
    expect(retried['a stream']).toMatchObject({ result: { status: 429 }, requests: expected['a stream'].requests });
  });

  describe.for([
    ['in init', false],
    ['on a Request', true],
  ])('a signal %s', ([, asRequest]) => {
    /** A server that never finishes a reply, and counts the clients that are still connected. */
    async function serveForever({ withHeaders }) {
      const server = await serve((incoming, outgoing) => {
        server.open++;
        outgoing.on('close', () => server.open--);
        if (!withHeaders) return;
        outgoing.writeHead(200, { ...corsHeaders(incoming, []), 'content-type': 'text/event-stream' }).write('first');
      });
      return Object.assign(server, { open: 0 });
    }

    test('cuts off a streamed reply after its headers', async () => {
      const server = await serveForever({ withHeaders: true });
      const tab = await browser.openTab({ modules: { page } });
      const read = (way) =>
        tab.evaluate((...args) => modules.page.abortWhileReading(...args), way, server.origin, asRequest);
      const expected = await read('platform');
      expect(expected).toMatchObject({ first: 'first', next: { error: expect.any(String) } });
      for (const way of [...queued, 'prepared']) expect(await read(way), way).toEqual(expected);
      await expect.poll(() => server.open).toBe(0);
    });

    test('ends a request on the wire with its own reason', async () => {
      const server = await serveForever({ withHeaders: false });
      const tab = await browser.openTab({ modules: { page } });
      for (const way of ['platform', ...queued, 'prepared']) {
        await tab.evaluate((...args) => modules.page.abortLater(...args), way, server.origin, asRequest);
        await expect.poll(() => server.open).toBe(1);
        expect(await tab.evaluate(() => abort()), way).toBe(true);
        await expect.poll(() => server.open).toBe(0);
      }
    });
  });
}

// Reporting each of some thousand requests to the driver would take most of the time.
inEachBrowser(compareIn);
