// @vitest-environment node
import { ReplacedError, WaitTimeoutError } from 'sluice-fetch';
import { expect, test, vi } from 'vitest';
import { advance, origin, rig, useFakeClock, watch } from '../rig.js';

useFakeClock();

async function type(throttler, word, throttle) {
  const replies = [];
  for (let length = 1; length <= word.length; length++) {
    replies.push(watch(throttler.fetch(`${origin}/${word.slice(0, length)}`, { throttle })));
    await advance(50);
  }
  await advance(1000);
  return { earlier: replies.slice(0, -1), last: replies.at(-1) };
}

test('ten quick letters with replace and delay send one request', async () => {
  const { throttler, paths } = rig();
  const { earlier, last } = await type(throttler, 'strawberry', { replace: 'search', delay: 200 });
  expect(paths()).toEqual(['/strawberry']);
  for (const { error } of earlier) expect(error).toBeInstanceOf(ReplacedError);
  expect(await last.value.text()).toBe('/strawberry');
});

test('a burst with replace and delay sets one platform timer', async () => {
  const { enqueue, paths } = rig({ replace: 'search', delay: 200 });
  const timers = vi.spyOn(globalThis, 'setTimeout');
  for (let index = 0; index < 100; index++) enqueue(`/${index}`);
  const count = timers.mock.calls.length;
  timers.mockRestore();
  await advance(1000);
  expect([count, paths()]).toEqual([1, ['/99']]);
});

test('without delay the earlier reads are cut on the wire, and only the last resolves', async () => {
  const { throttler, calls } = rig({}, { latency: 500 });
  const { earlier, last } = await type(throttler, 'strawberry', { replace: 'search' });
  expect(calls.map(({ signal }) => signal.aborted)).toEqual([...Array(9).fill(true), false]);
  for (const { error } of earlier) expect(error).toBeInstanceOf(ReplacedError);
  expect(await last.value.text()).toBe('/strawberry');
});

test('a read whose body is still arriving is cut too', async () => {
  const respond = ({ signal }) =>
    new Response(new ReadableStream({ start: (out) => (signal.onabort = () => out.error(signal.reason)) }));
  const { throttler } = rig({ replace: 'search' }, { respond });
  const stale = watch(throttler.fetch(`${origin}/a`).then((response) => response.text()));
  await advance(100);
  void throttler.fetch(`${origin}/ab`);
  await advance(10);
  expect(stale.error).toBeInstanceOf(ReplacedError);
});

test('a read with another key, or of another user, is left alone', async () => {
  let user = 'ann';
  const { enqueue, calls } = rig({}, { user: () => user });
  enqueue('/a', { replace: 'left' });
  await advance(5);
  enqueue('/b', { replace: 'right' });
  await advance(20);
  user = 'bob';
  enqueue('/c', { replace: 'left' });
  await advance(20);
  expect(calls.filter(({ signal }) => signal.aborted)).toEqual([]);
});

test('a write or a task that is running is left to finish', async () => {
  const { throttler, enqueue } = rig();
  const task = () => new Promise((resolve) => setTimeout(resolve, 10));
  const start = () => [
    enqueue('/draft', { replace: 'draft' }, { method: 'PUT' }),
    throttler.run(origin, task, { replace: 'task' }),
  ];
  const older = start();
  await advance(5);
  start();
  await advance(50);
  expect(older.map(({ state }) => state)).toEqual(['done', 'done']);
});

test('replacing a shared read spares those that joined it', async () => {
  const { enqueue } = rig({ dedupe: true });
  enqueue('/a', { replace: 'search' });
  const joined = enqueue('/a');
  await advance(5);
  enqueue('/ab', { replace: 'search' });
  await advance(20);
  expect(await (await joined.result).text()).toBe('/a');
});

test('a delayed request says why it waits and for how long, and holds nothing up', async () => {
  const { enqueue, calls } = rig({ concurrency: 1 });
  const delayed = enqueue('/late', { delay: 300 });
  enqueue('/now');
  await advance(100);
  expect(delayed.blockedBy).toBe('delay');
  expect(delayed.eta()).toBe(200);
  await advance(300);
  expect(calls).toMatchObject([
    { path: '/now', time: 0 },
    { path: '/late', time: 300 },
  ]);
});

test('a request can lift its rule’s delay, and maxWait counts the delay', async () => {
  const { enqueue, paths } = rig({ delay: 300 });
  enqueue('/now', { delay: 0 });
  const impatient = watch(enqueue('/never', { maxWait: 100 }).result);
  await advance(100);
  expect(paths()).toEqual(['/now']);
  expect(impatient.error).toBeInstanceOf(WaitTimeoutError);
});

test.for([-1, '200', Infinity, NaN])('a delay of %s is refused', async (delay) => {
  await expect(rig().enqueue('/a', { delay }).result).rejects.toThrow('delay must be');
});
