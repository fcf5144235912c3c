// @vitest-environment node
import { getEventListeners } from 'node:events';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { ClosedError, createThrottler, QueueFullError, UserChangedError } from 'sluice-fetch';
import { createCore, refusals } from 'sluice-fetch/core';
import { expect, test, vi } from 'vitest';
import { advance, origin, range, rig, useFakeClock, watch } from '../rig.js';

useFakeClock();

const onePerSecond = { limit: { requests: 1, per: 1000 } };

test('higher priorities go first, and equal ones in call order', async () => {
  const { enqueue, paths } = rig({ concurrency: 1 });
  enqueue('/low', undefined, { priority: 'low' });
  enqueue('/a');
  enqueue('/five', { priority: 5 });
  enqueue('/b');
  enqueue('/high', undefined, { priority: 'high' });
  await advance(100);
  expect(paths()).toEqual(['/high', '/five', '/a', '/b', '/low']);
});

test('a request on an idle queue goes within the tick, and sets no timer', async () => {
  const fetch = vi.fn(async () => new Response());
  const { fetch: throttled } = createThrottler({ fetch, rules: { '*': onePerSecond } });
  const setTimer = vi.spyOn(globalThis, 'setTimeout');
  await throttled(origin);
  await advance();
  expect(fetch).toHaveBeenCalledOnce();
  expect(setTimer).not.toHaveBeenCalled();
});

test('a reply does not have every paused route looked at again', async () => {
  async function looksWhileRefusing(routes) {
    let looks = 0;
    let calls = 0;
    const counter = { name: 'counter', setUp: () => ({ gate: () => void looks++ }) };
    const refusal = () => new Response(null, { status: 429, headers: { 'retry-after': '5' } });
    const fetch = () => new Promise((resolve) => setTimeout(() => resolve(refusal()), ++calls));
    const core = createCore({ fetch, use: [refusals, counter] });
    range(routes, (index) => watch(core.fetch(`${origin}/items/${index}`)));
    await advance(routes);
    await core.close();
    return looks;
  }
  expect((await looksWhileRefusing(1000)) / (await looksWhileRefusing(100))).toBeLessThan(15);
});

test('a limit holds on a test’s clock that starts at 0', async () => {
  vi.setSystemTime(0);
  const { enqueue, calls } = rig({ limit: { requests: 2, per: 1000 } });
  range(4, (index) => enqueue(`/${index}`));
  await advance(999);
  expect(calls).toHaveLength(2);
});

test('a backlog runs on one timer', async () => {
  const { enqueue } = rig(onePerSecond);
  range(1000, (index) => enqueue(`/${index}`, { maxWait: 1e9 + index }));
  await advance(100);
  expect(vi.getTimerCount()).toBe(1);
});

test('aborted requests reject at once with their reason, and do not delay the next', async () => {
  const { enqueue, calls } = rig(onePerSecond);
  const controller = new AbortController();
  enqueue('/first');
  const aborted = range(100, (index) => watch(enqueue(`/${index}`, undefined, { signal: controller.signal }).result));
  enqueue('/last');
  await advance(100);
  controller.abort('bored');
  await advance();
  expect(aborted).toEqual(range(100, () => ({ error: 'bored' })));
  await advance(1000);
  expect(calls.map(({ path }) => path)).toEqual(['/first', '/last']);
});

test('a long-lived signal has one listener while requests use it, and none afterwards', async () => {
  const throttler = createThrottler({ fetch: async () => new Response() });
  const { signal } = new AbortController();
  const replies = range(10_000, (index) => throttler.fetch(`${origin}/${index}`, { signal }));
  expect(getEventListeners(signal, 'abort')).toHaveLength(1);
  await Promise.all(replies);
  expect(getEventListeners(signal, 'abort')).toHaveLength(0);
});

test('a promoted request goes sooner, and once', async () => {
  const { enqueue, paths } = rig({ concurrency: 1 });
  const tickets = range(4, (index) => enqueue(`/${index}`));
  await advance();
  tickets[3].setPriority(1);
  tickets[1].setPriority(-1);
  await advance(100);
  expect(paths()).toEqual(['/0', '/3', '/2', '/1']);
});

test('a runaway producer gets QueueFullError at 100,000 waiting', async () => {
  const { throttler } = rig();
  throttler.pause();
  for (let index = 0; index < 100_000; index++) void throttler.fetch(origin);
  await expect(throttler.fetch(`${origin}/more`)).rejects.toThrow(QueueFullError);
  expect(throttler.status().waiting).toBe(100_000);
});

test('the heap is back at its baseline after 100,000 requests', async () => {
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  const heap = () => (collect(), process.memoryUsage().heapUsed);
  const reply = new Response();
  const throttler = createThrottler({ fetch: async () => reply });
  const drain = async (count) => {
    await Promise.all(range(count, (index) => throttler.fetch(`${origin}/${index}`, { method: 'PUT' })));
    await advance();
  };
  await drain(5000);
  const before = heap();
  await drain(100_000);
  // Five bytes a request is less than a pointer to each.
  expect(heap() - before).toBeLessThan(500_000);
  expect(throttler.status().waiting).toBe(0);
});

test('a blocked prefix does not hold up the rest of its origin', async () => {
  const rules = { [`${origin}/slow`]: onePerSecond };
  const { enqueue, paths } = rig({ concurrency: 1 }, { rules });
  range(3, (index) => enqueue(`/slow/${index}`, { priority: 1 }));
  enqueue('/fast');
  await advance(100);
  expect(paths()).toEqual(['/slow/0', '/fast']);
});

test('pausing a prefix holds only whole segments below it, until it is resumed', async () => {
  const { throttler, enqueue, paths } = rig();
  throttler.pause(`${origin}/notes/`);
  const held = enqueue('/notes/1');
  enqueue('/notes-archive');
  await advance(600_000);
  expect([paths(), held.blockedBy]).toEqual([['/notes-archive'], 'paused']);
  throttler.resume(`${origin}/notes`);
  await advance(10);
  expect(held.state).toBe('done');
});

test('a request is not sent as another user, but a signed-out one goes for anybody', async () => {
  let user = null;
  const { throttler, enqueue, paths } = rig({}, { user: () => user });
  throttler.pause();
  enqueue('/public');
  user = 'a';
  const private_ = watch(enqueue('/private').result);
  user = 'b';
  expect(throttler.tickets().map(({ request }) => request.url)).toEqual([`${origin}/public`]);
  throttler.resume();
  await advance(10);
  expect(paths()).toEqual(['/public']);
  expect(private_.error).toBeInstanceOf(UserChangedError);
});

test('close rejects what waits, lets what runs finish, and leaves no timer', async () => {
  const { throttler, enqueue } = rig(onePerSecond);
  const [running, waiting] = range(2, (index) => watch(enqueue(`/${index}`).result));
  await advance();
  const closed = watch(throttler.close());
  await advance();
  expect(waiting.error).toBeInstanceOf(ClosedError);
  expect(closed).toEqual({});
  await advance(10);
  expect(running.value.ok).toBe(true);
  expect(closed).toHaveProperty('value');
  expect(vi.getTimerCount()).toBe(0);
  await expect(throttler.fetch(origin)).rejects.toThrow(ClosedError);
});

test('a request that fails after close is not tried again, and its caller gets the failure', async () => {
  const { throttler, enqueue, calls } = rig({}, { respond: () => new Response(null, { status: 500 }) });
  const reply = watch(enqueue('/a').result);
  await advance();
  void throttler.close();
  await advance(5000);
  expect([calls.length, reply.value?.status]).toEqual([1, 500]);
});

test.each([{}, { isThrottled: () => false }])(
  'a test double in place of a response reaches its caller',
  async (rule) => {
    const double = { ok: true, status: 200 };
    const throttler = createThrottler({ fetch: async () => double, rules: { '*': { ...rule, concurrency: 1 } } });
    expect(await Promise.all(range(2, () => throttler.fetch(origin)))).toEqual([double, double]);
  },
);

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

test('limits and retries work where a test has pinned Date.now', async () => {
  const statuses = [500];
  const { enqueue } = rig(onePerSecond, { respond: () => new Response(null, { status: statuses.shift() ?? 200 }) });
  vi.spyOn(Date, 'now').mockReturnValue(Date.now());
  const replies = range(3, (index) => watch(enqueue(`/${index}`).result));
  await advance(6000);
  expect(replies.map(({ value }) => value?.status)).toEqual([200, 200, 200]);
});
