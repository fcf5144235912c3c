// @vitest-environment node
import { expect, test, vi } from 'vitest';
import { advance, origin, range, rig, useFakeClock, watch } from '../rig.js';

useFakeClock();

test('status is the same object until it changes, for the whole queue and for a prefix', async () => {
  const { throttler, enqueue } = rig({ concurrency: 1 });
  const { status } = throttler;
  expect(status()).toEqual({ waiting: 0, running: 0, stored: 0, failed: 0, blockedBy: null });
  for (const path of ['/a/1', '/a/2', '/ab', '/b']) enqueue(path);
  await advance();
  const [all, a, b] = [status(), status(`${origin}/a`), status(`${origin}/b`)];
  expect(all).toMatchObject({ waiting: 3, running: 1, blockedBy: 'concurrency' });
  expect(a).toMatchObject({ waiting: 1, running: 1 });
  expect(status()).toBe(all);
  await advance(10);
  expect(status(`${origin}/a/`)).toMatchObject({ waiting: 0, running: 1, blockedBy: null });
  expect(status(`${origin}/b`)).toBe(b);
  throttler.configure({ [origin]: { concurrency: 1 } });
  await advance();
  expect(status(`${origin}/b`)).toBe(b);
});

test('subscribers hear of a burst in a few calls, end on the last state, and can leave', async () => {
  const { throttler, enqueue } = rig({ concurrency: 100 });
  const listener = vi.fn();
  const stop = throttler.subscribe(listener);
  range(100, (index) => enqueue(`/${index}`));
  await advance();
  expect(listener.mock.calls.length).toBeLessThan(4);
  expect(listener).toHaveBeenLastCalledWith(expect.objectContaining({ running: 100 }));
  stop();
  listener.mockClear();
  await advance(10);
  expect(listener).not.toHaveBeenCalled();
});

test('subscribers hear of a pause', async () => {
  const { throttler, enqueue } = rig({ concurrency: 1 });
  range(2, () => enqueue('/a'));
  await advance();
  const listener = vi.fn();
  throttler.subscribe(listener);
  throttler.pause();
  await advance();
  expect(listener).toHaveBeenLastCalledWith(expect.objectContaining({ blockedBy: 'paused' }));
});

test('idle waits for its own prefix only', async () => {
  const { throttler, enqueue } = rig({ concurrency: 1 });
  enqueue('/a');
  enqueue('/b');
  const [a, all] = [watch(throttler.idle(`${origin}/a`)), watch(throttler.idle())];
  await advance(10);
  expect(['value' in a, 'value' in all]).toEqual([true, false]);
  await advance(10);
  expect(all).toHaveProperty('value');
});

test('usage and budgets give the share of the tightest limit', async () => {
  const limit = [
    { requests: 10, per: 1000 },
    { requests: 8, per: 60_000 },
  ];
  const rules = { [`POST ${origin}/a`]: { limit: { requests: 1, per: 1000 } } };
  const { throttler, enqueue } = rig({ limit }, { rules });
  expect(throttler.usage(origin)).toBe(0);
  enqueue('/a');
  enqueue('/a', undefined, { method: 'POST' });
  await advance();
  expect([throttler.usage(`${origin}/a`), throttler.usage(`post ${origin}/a`), throttler.usage('*')]).toEqual([
    0.25, 1, 1,
  ]);
  expect(throttler.budgets()).toEqual([
    { name: origin, usage: 0.25, running: 2, concurrency: Infinity },
    { name: `POST ${origin}/a`, usage: 1, running: 1, concurrency: Infinity },
  ]);
  await advance(61_000);
  expect(throttler.usage(origin)).toBe(0);
});

test('events tell a request’s whole life, with its wait and run times', async () => {
  const statuses = [429, 200];
  const respond = () => new Response(null, { status: statuses.shift(), headers: { 'retry-after': '1' } });
  const { throttler, enqueue } = rig({}, { respond });
  const seen = [];
  for (const type of ['queued', 'started', 'retrying', 'finished']) {
    throttler.on(type, ({ ticket, waited, ran, response }) =>
      seen.push([type, ticket.id, waited, ran, response?.status]),
    );
  }
  const { id } = enqueue('/a');
  await advance(2000);
  expect(seen).toEqual([
    ['queued', id, 0, 0, undefined],
    ['started', id, 0, 0, undefined],
    ['retrying', id, 0, 10, 429],
    ['started', id, 1000, 10, undefined],
    ['finished', id, 1000, 20, 200],
  ]);
});

test('a listener that throws is reported, and harms neither requests nor other listeners', async () => {
  const logged = vi.spyOn(console, 'error').mockImplementation(() => {});
  const { throttler, enqueue } = rig();
  const error = new Error('broken');
  const broken = () => {
    throw error;
  };
  const other = vi.fn();
  throttler.subscribe(broken);
  throttler.on('started', broken);
  throttler.on('started', other);
  const ticket = enqueue('/a');
  await advance(10);
  expect([ticket.state, other.mock.calls.length]).toEqual(['done', 1]);
  expect(logged).toHaveBeenCalledWith(error);
  logged.mockRestore();
});

test('a listener can leave, and a misspelt event is refused', async () => {
  const { throttler, enqueue } = rig();
  const listener = vi.fn();
  throttler.on('finished', listener)();
  enqueue('/a');
  await advance(10);
  expect(listener).not.toHaveBeenCalled();
  expect(() => throttler.on('finish', listener)).toThrow('but was "finish"');
});

test('each of thousands of URLs keeps its status object until that changes', async () => {
  const { throttler, enqueue } = rig();
  const statuses = () => range(3000, (id) => throttler.status(`${origin}/rows/${id}`));
  const before = statuses();
  const { result } = enqueue('/rows/7');
  const changed = statuses().filter((status, id) => status !== before[id]);
  expect(changed).toMatchObject([{ waiting: 1 }]);
  await advance(100);
  await result;
  expect(throttler.status(`${origin}/rows/7`)).toEqual(before[7]);
});
