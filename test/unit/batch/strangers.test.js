// @vitest-environment node
// With `restBatch` and `batchHandler` at their defaults, no caller is worse off for another's request.
import { createThrottler, restBatch } from 'sluice-fetch';
import { batchHandler } from 'sluice-fetch/server';
import { describe, expect, test } from 'vitest';
import { slidingWindow } from '../../support/api/window.js';
import { seededRandom } from '../../support/random.js';
import { API, finish, pathsTo, range, resultsOf, sleep, useFakeClock } from './rig.js';

const LATENCY = 40;
const POST = { method: 'POST' };

const nameOf = ({ method, url }) => `${method} ${new URL(url).pathname}`;
const echo = ({ url }) => Response.json({ path: new URL(url).pathname });
const refusal = (seconds) => new Response(null, { status: 429, headers: { 'retry-after': seconds } });

/** `handle` may answer for the app, and `front(call, next)` stands before it. `calls` lists what each trip carried. */
function connect({ handle, front = (_call, next) => next(), adapter, rule, use } = {}) {
  useFakeClock();
  const calls = [];
  const app = async (request) => (await handle?.(request)) ?? echo(request);
  async function fetch(input, init) {
    const request = new Request(input, init);
    const isBulk = request.url === `${API}/batch`;
    const frames = isBulk ? (await request.clone().text()).matchAll(/"method":"(\w+)","url":"\.([^"]+)/g) : undefined;
    const items = frames ? [...frames].map(([, method, path]) => `${method} ${path}`) : [nameOf(request)];
    const call = { isBulk, items, time: Date.now(), headers: request.headers };
    calls.push(call);
    await sleep(LATENCY);
    return front(call, () => (isBulk ? batchHandler(app)(request) : app(request)));
  }
  const rules = { [API]: { batch: restBatch({ endpoint: `${API}/batch`, ...adapter }), ...rule } };
  const throttler = createThrottler({ user: () => null, rules, fetch, use });
  const send = (path, init) => throttler.fetch(API + path, init);
  return {
    throttler,
    calls,
    send,
    sizes: () => calls.map(({ items }) => items.length),
    sendAll: (paths, init) => paths.map((path) => send(path, init)),
  };
}

async function timed(reply) {
  const start = Date.now();
  return { status: (await reply).status, took: Date.now() - start };
}

const AT_ONCE = { status: 200, took: LATENCY };

describe('how many make a call', () => {
  test.each([
    [6, {}, Array(6).fill(1)],
    [7, {}, [7]],
    [500, {}, Array(5).fill(100)],
    [6, { rule: { limit: { requests: 6, per: 1000 } } }, Array(6).fill(1)],
    [6, { rule: { limit: { requests: 5, per: 1000 } }, adapter: { countAs: 'one' } }, [6]],
    [3, { rule: { concurrency: 3 } }, [1, 1, 1]],
    [3, { rule: { concurrency: 2 } }, [3]],
    [2, { adapter: { threshold: 2 } }, [2]],
    [2, { adapter: { maxDelay: 10 } }, [2]],
  ])('%i reads with %j go as %j', async (count, options, expected) => {
    const { sendAll, sizes } = connect(options);
    expect(await resultsOf(sendAll(pathsTo(count)))).toEqual(pathsTo(count));
    expect(sizes()).toEqual(expected);
  });
});

describe('who shares a call', () => {
  const slow = (name, time) => (request) => (nameOf(request).startsWith(name) ? sleep(time) : undefined);
  const proxy = (_call, next) => Promise.race([next(), sleep(30_000).then(() => new Response(null, { status: 504 }))]);

  test.each([1, 10])('%i payments do not time out with exports, behind a 30 s proxy', async (count) => {
    const { sendAll } = connect({ handle: slow('POST /exports', 45_000), front: proxy });
    const replies = range(count).flatMap((id) => sendAll([`/exports/${id}`, `/payments/${id}`], POST).map(timed));
    const payments = (await finish(Promise.all(replies))).filter((_, index) => index % 2);
    expect(payments).toEqual(Array(count).fill(AT_ONCE));
  });

  test.each([1, 10])('%i reads do not wait for as many slow writes', async (count) => {
    const { sendAll } = connect({ handle: slow('PUT', 4000) });
    const writes = sendAll(pathsTo(count, '/items/new'), { method: 'PUT' });
    const [reads] = await finish(Promise.all([Promise.all(sendAll(pathsTo(count)).map(timed)), ...writes]));
    expect(reads).toEqual(Array(count).fill(AT_ONCE));
  });

  test.each([
    ['a read-only POST and a GET', true, { ...POST, throttle: { readOnly: true } }, {}],
    ['a read-only POST and a POST', false, { ...POST, throttle: { readOnly: true } }, POST],
    ['a keyed POST and a PUT', true, { ...POST, headers: { 'idempotency-key': 'a' } }, { method: 'PUT' }],
    ['a POST and a PUT', false, POST, { method: 'PUT' }],
    ['a POST and a PATCH', false, POST, { method: 'PATCH' }],
    ['reads with different trace ids', true, { headers: { traceparent: 'a' } }, { headers: { traceparent: 'b' } }],
    ['two steps of a sequence', true, { ...POST, throttle: { sequence: 'a' } }, { throttle: { sequence: 'a' } }],
    [
      'like steps of two sequences',
      true,
      { ...POST, throttle: { sequence: 'a' } },
      { ...POST, throttle: { sequence: 'b' } },
    ],
    ['unlike steps of two sequences', false, { ...POST, throttle: { sequence: 'a' } }, { throttle: { sequence: 'b' } }],
  ])('%s: %s', async (_, shares, first, second) => {
    const { send, sizes } = connect({ adapter: { threshold: 2 } });
    await resultsOf([send('/items/1', first), send('/items/2', second)]);
    expect(sizes()).toEqual(shares ? [2] : [1, 1]);
  });

  test.each([
    ['one other read', 1, {}],
    ['many, if it is marked as not safe to repeat', 20, { throttle: { idempotent: false } }],
  ])('a link that works once and sets a cookie runs once beside %s', async (_, others, init) => {
    const replies = [new Response(null, { status: 410 }), new Response(null, { headers: { 'set-cookie': 'id=1' } })];
    const { send, sendAll } = connect({
      handle: ({ url }) => (url.endsWith('/link') ? sleep(50).then(() => replies.pop()) : undefined),
    });
    const [link] = await finish(Promise.all([send('/link', init), ...sendAll(pathsTo(others))]));
    expect([link.status, replies.length]).toEqual([200, 1]);
  });
});

test.each([
  ['each', 1],
  ['each', 20],
  ['one', 1],
  ['one', 20],
])("with countAs '%s', %i reads go at once while 100 others meet their route's limiter", async (countAs, count) => {
  const takeSlot = slidingWindow({ requests: 2, per: 1000 });
  const { sendAll, calls } = connect({
    adapter: { countAs },
    handle: ({ url }) => (url.includes('/search/') && takeSlot(Date.now()) > 0 ? refusal(1) : undefined),
  });
  const searches = sendAll(pathsTo(100, '/search/'));
  const later = [100, 1500, 5300, 20_000].map((time) =>
    sleep(time).then(() => Promise.all(sendAll(pathsTo(count)).map(timed))),
  );
  expect((await finish(Promise.all(later))).flat()).toEqual(Array(4 * count).fill(AT_ONCE));
  expect(await resultsOf(searches)).toEqual(pathsTo(100, '/search/'));
  const isMixed = ({ items }) => new Set(items.map((item) => item.split('/')[1])).size > 1;
  expect(calls.filter(isMixed)).toEqual([]);
});

describe('a call that is refused as a whole', () => {
  const refusingUntil = (time, seconds) => {
    const start = {};
    return (call, next) => (call.isBulk && call.time < (start.at ??= call.time) + time ? refusal(seconds) : next());
  };

  test('pauses the requests that would share a call, and no route', async () => {
    const { send, sendAll, calls } = connect({ front: refusingUntil(5000, 5), rule: { retry: false } });
    const start = Date.now();
    const first = sendAll(pathsTo(20));
    const second = sleep(1000).then(() => Promise.all(sendAll(pathsTo(20, '/more/'))));
    const lone = sleep(2000).then(() => timed(send('/items/1')));
    expect(await resultsOf(first)).toEqual(pathsTo(20));
    expect(await finish(second.then(() => lone))).toEqual(AT_ONCE);
    expect(calls.map(({ time, items }) => [time - start, items.length])).toEqual([
      [0, 20],
      [2000, 1],
      [5000 + LATENCY, 40],
    ]);
  });

  test('for its size costs no attempt, even outside a backlog', async () => {
    const front = (call, next) => (call.items.length > 2 ? new Response(null, { status: 429 }) : next());
    const { sendAll } = connect({ front, rule: { retry: false } });
    const paths = range(8).map((id) => `/collection${id}`);
    expect(await resultsOf(sendAll(paths, { method: 'PUT' }))).toEqual(paths);
  });

  test('goes again at `retryNow`', async () => {
    const { throttler, sendAll } = connect({ front: refusingUntil(500, 60) });
    void sleep(1000).then(throttler.retryNow);
    expect(await finish(timed(sendAll(pathsTo(20))[0]))).toEqual({ status: 200, took: 1000 + LATENCY });
  });

  test('for an hour answers its callers, and later ones ask again', async () => {
    const { sendAll } = connect({ front: refusingUntil(500, 3600) });
    expect(await resultsOf(sendAll(pathsTo(20)))).toEqual(Array(20).fill(429));
    await finish(sleep(1000));
    expect(await resultsOf(sendAll(pathsTo(20)))).toEqual(pathsTo(20));
  });

  test('again and again keeps no caller for over two minutes', async () => {
    const server = { isUp: true };
    const { sendAll } = connect({ front: (_call, next) => (server.isUp ? next() : refusal(10)) });
    await resultsOf(sendAll(pathsTo(20)));
    server.isUp = false;
    const outcomes = await finish(Promise.all(sendAll(pathsTo(20)).map(timed)));
    expect(outcomes.filter(({ status, took }) => status !== 429 || took > 120_000 + LATENCY)).toEqual([]);
  });

  test('under a hidden limit on calls still leaves a backlog near its ideal time', async () => {
    const takeSlot = slidingWindow({ requests: 5, per: 1000 });
    const front = (_call, next) => (takeSlot(Date.now()) > 0 ? refusal(1) : next());
    const { sendAll, calls } = connect({ front, adapter: { countAs: 'one', maxSize: 10 } });
    const start = Date.now();
    expect(await resultsOf(sendAll(pathsTo(300)))).toEqual(pathsTo(300));
    expect(Date.now() - start).toBeLessThan(1.25 * 5000);
    expect(calls.length).toBeLessThanOrEqual(2 * 30);
  });
});

test.each(range(4).flatMap((seed) => ['GET', 'POST'].map((method) => [method, seed + 1])))(
  '%ss are batched again within seconds after a quarter of all calls have failed (seed %i)',
  async (method, seed) => {
    const random = seededRandom(seed);
    const server = { failing: 0.25 };
    const front = (_call, next) => (random() < server.failing ? new Response(null, { status: 500 }) : next());
    const { sendAll, sizes } = connect({ front });
    const burst = () => resultsOf(sendAll(pathsTo(10), { method }));
    for (let round = 0; round < 25; round++) await burst();
    server.failing = 0;
    await finish(sleep(2000));
    await burst();
    expect(sizes().at(-1)).toBe(10);
  },
);

test.each(['GET', 'PUT'])('large replies to %s all arrive, though few are made ahead of the reader', async (method) => {
  const ran = [];
  const handle = (request) => (ran.push(nameOf(request)), new Response(new Uint8Array(300_000)));
  const { sendAll } = connect({ handle });
  const sizeOf = async (reply) => (await (await reply).arrayBuffer()).byteLength;
  expect(await finish(Promise.all(sendAll(pathsTo(40), { method }).map(sizeOf)))).toEqual(Array(40).fill(300_000));
  expect(ran).toHaveLength(40);
});

describe("an app's feature", () => {
  test('on the seam `send` sees a bulk call, and can change it', async () => {
    const seen = [];
    function send(job, request, next) {
      seen.push(nameOf(request));
      const headers = new Headers([...request.init.headers, ['x-signed', 'yes']]);
      return next(job, { ...request, init: { ...request.init, headers } });
    }
    const { sendAll, calls } = connect({ use: [{ name: 'signing', setUp: () => ({ send }) }] });
    expect(await resultsOf(sendAll(pathsTo(7)))).toEqual(pathsTo(7));
    expect([seen, calls[0].headers.get('x-signed')]).toEqual([['POST /batch'], 'yes']);
  });
});
