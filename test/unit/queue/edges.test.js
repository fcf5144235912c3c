// @vitest-environment node
// Where two features meet.
import { createThrottler, QueueFullError, ReplacedError, WaitTimeoutError } from 'sluice-fetch';
import { expect, test, vi } from 'vitest';
import { advance, origin, range, rig, useFakeClock, watch } from './rig.js';

useFakeClock();

const put = (body, init) => ({ method: 'PUT', body, ...init });
const bodiesOf = (calls) =>
  Promise.all(calls.filter(({ request }) => request.body).map(({ request }) => request.text()));

test('a write does not give up while the one before it moves up a long queue', async () => {
  const { enqueue, calls } = rig({}, { latency: 1000 });
  range(900, (index) => enqueue(`/${index}`));
  const writes = ['old', 'new', 'newest'].map((body) => enqueue('/doc', undefined, put(body)));
  await advance(200_000);
  expect(writes.map(({ state }) => state)).toEqual(['done', 'done', 'done']);
  expect(await bodiesOf(calls)).toEqual(['old', 'new', 'newest']);
});

test('writes behind one that never returns all give up after two minutes', async () => {
  const { enqueue } = rig({}, { respond: () => new Promise(() => {}) });
  const [, ...behind] = range(4, () => watch(enqueue('/doc', undefined, put('')).result));
  await advance(120_000);
  expect(behind).toEqual(range(3, () => ({ error: expect.any(WaitTimeoutError) })));
});

test('a keepalive PUT replaces the unsent ones that it would overtake', async () => {
  const { throttler, enqueue, calls } = rig();
  throttler.pause();
  const old = watch(enqueue('/doc', undefined, put('old')).result);
  enqueue('/doc', undefined, put('new', { keepalive: true }));
  expect(calls).toHaveLength(1);
  throttler.resume();
  await advance(100);
  expect([await bodiesOf(calls), old]).toEqual([['new'], { error: expect.any(ReplacedError) }]);
});

test('any other keepalive write waits for the unsent ones before it', async () => {
  const { enqueue, calls } = rig();
  enqueue('/doc', undefined, { method: 'PATCH', body: 'old' });
  enqueue('/doc', undefined, { method: 'PATCH', body: 'new', keepalive: true });
  await advance(100);
  expect(await bodiesOf(calls)).toEqual(['old', 'new']);
});

test('a running request that no longer fits its limit rejects, and blocks nothing', async () => {
  const respond = ({ path }) => (path === '/heavy' ? new Response(null, { status: 500 }) : undefined);
  const { throttler, enqueue } = rig({ limit: { cost: 10, per: 1000 } }, { respond });
  const heavy = watch(enqueue('/heavy', { cost: 8 }).result);
  await advance();
  throttler.configure({ [origin]: { limit: { cost: 5, per: 1000 } } });
  await advance(2000);
  const light = enqueue('/light');
  await advance(10);
  expect([heavy.error.message, light.state]).toEqual([expect.stringContaining('at most 5'), 'done']);
});

test('a waiting request for which the new rules throw rejects, and the others go', async () => {
  const { throttler, enqueue, paths } = rig();
  throttler.pause();
  const [odd] = ['/odd', '/even'].map((path) => watch(enqueue(path).result));
  function partition({ url }) {
    if (url.endsWith('/odd')) throw new Error('no tenant');
    return 'tenant';
  }
  throttler.configure({ [origin]: { concurrency: 1, partition } });
  throttler.resume();
  await advance(100);
  expect([odd.error.message, paths()]).toEqual(['no tenant', ['/even']]);
});

test('without storage nothing is listed, and a result handler hears nothing', async () => {
  const { throttler, enqueue, paths } = rig();
  const handler = vi.fn();
  const remove = throttler.onResult(handler);
  enqueue('/doc', undefined, put('a'));
  expect([await throttler.stored(), await throttler.failed()]).toEqual([[], []]);
  await advance(100);
  remove();
  expect([paths(), handler.mock.calls]).toEqual([['/doc'], []]);
});

test('a limit keeps its count when another is put before it', async () => {
  const minute = { requests: 5, per: 60_000 };
  const { throttler, enqueue, calls } = rig({ limit: minute });
  range(10, (index) => enqueue(`/${index}`));
  await advance(100);
  throttler.configure({ [origin]: { limit: [{ requests: 50, per: 1000 }, minute] } });
  await advance(59_000);
  expect(calls).toHaveLength(5);
  await advance(2000);
  expect(calls).toHaveLength(10);
});

test.each([{}, { isThrottled: () => false }])(
  'a test double in place of a response reaches its caller',
  async (rule) => {
    const double = { ok: true, status: 200 };
    const throttler = createThrottler({ fetch: async () => double, rules: { '*': { ...rule, concurrency: 1 } } });
    expect(await Promise.all(range(2, () => throttler.fetch(origin)))).toEqual([double, double]);
  },
);

test('a task’s own fetch uses the task’s slot', async () => {
  const { throttler, paths } = rig({ concurrency: 1 });
  range(2, (index) => throttler.run(origin, ({ fetch }) => fetch(`${origin}/${index}`)));
  await advance(20);
  expect(paths()).toEqual(['/0', '/1']);
});

test('reads in a sequence are not shared across the write between them', async () => {
  const { enqueue, calls } = rig({ dedupe: true, sequence: 's' });
  for (const method of ['GET', 'PUT', 'GET']) enqueue('/doc', undefined, { method });
  await advance(30);
  expect(calls.map(({ request }) => request.method)).toEqual(['GET', 'PUT', 'GET']);
});

test('thousands of callers can share a read', async () => {
  const { enqueue } = rig({ dedupe: true });
  const tickets = range(4000, () => enqueue('/a'));
  await advance(10);
  expect(new Set(await Promise.all(tickets.map(async ({ result }) => (await result).text())))).toEqual(new Set(['/a']));
});

test('a shared read that is under way is not given up for maxWait', async () => {
  const { enqueue } = rig({ dedupe: true, maxWait: 100 }, { latency: 500 });
  const tickets = range(2, () => enqueue('/a'));
  await advance(500);
  expect(tickets.map(({ state }) => state)).toEqual(['done', 'done']);
});

test('a refused request outlasts a long pause', async () => {
  const statuses = [429, 429, 200];
  const respond = () => new Response(null, { status: statuses.shift(), headers: { 'retry-after': '1' } });
  const { throttler, enqueue } = rig({}, { respond });
  const reply = watch(enqueue('/a').result);
  await advance(1500);
  throttler.pause(origin);
  await advance(600_000);
  throttler.resume();
  await advance(100);
  expect(reply.value.status).toBe(200);
});

test('close resolves although user() has begun to throw', async () => {
  let session = { id: 'a' };
  const { throttler } = rig({}, { user: () => session.id });
  session = null;
  await expect(throttler.close()).resolves.toBeUndefined();
});

test('a write made with fetch is cut off by a ticket that is asked for later', async () => {
  const { throttler, calls } = rig();
  watch(throttler.fetch(`${origin}/doc`, put('')));
  await advance();
  throttler.tickets()[0].abort();
  expect(calls[0].signal.aborted).toBe(true);
});

test('a full queue still takes a request that replaces one', async () => {
  const { enqueue, calls } = rig({ maxQueued: 1 });
  for (const body of ['old', 'new']) enqueue('/doc', { replace: 'doc' }, put(body));
  await advance(10);
  expect(await bodiesOf(calls)).toEqual(['new']);
});

test('under lifo the oldest of any partition gives way', async () => {
  const { enqueue } = rig({ order: 'lifo', maxQueued: 2, concurrency: 1, partition: ({ url }) => url });
  const replies = ['/a', '/b', '/c'].map((path) => watch(enqueue(path).result));
  await advance(10);
  expect(replies.map(({ error }) => error)).toEqual([expect.any(QueueFullError), undefined, undefined]);
});

test('a backlog that may all go at once lets the page breathe', async () => {
  let sent = 0;
  function slowToCall() {
    if (++sent % 10 === 0) vi.setSystemTime(Date.now() + 1);
    return new Promise(() => {});
  }
  const throttler = createThrottler({ fetch: slowToCall, rules: { '*': { concurrency: Infinity } } });
  range(5000, () => throttler.fetch(origin));
  await range(100, String).reduce((tick) => tick.then(), Promise.resolve());
  expect(sent).toBe(500);
  await advance(1000);
  expect(sent).toBe(5000);
});
