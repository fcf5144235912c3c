// @vitest-environment node
import { expect, test } from 'vitest';
import { advance, range, rig, useFakeClock, watch } from './rig.js';

useFakeClock();

const textsOf = (tickets) => Promise.all(tickets.map(async ({ result }) => (await result).text()));

test('identical waiting reads share one call, and each can read its own reply', async () => {
  const { enqueue, calls } = rig({ dedupe: true });
  const tickets = range(3, () => enqueue('/a'));
  await advance(10);
  expect([await textsOf(tickets), calls.length]).toEqual([['/a', '/a', '/a'], 1]);
});

test('reads differ by query, headers, options and user, and writes are never shared', async () => {
  let user = 'a';
  const { throttler, enqueue, calls } = rig({ dedupe: true, concurrency: 20 }, { user: () => user });
  enqueue('/a');
  enqueue('/a?page=2');
  enqueue('/a', undefined, { headers: { accept: 'text/csv' } });
  enqueue('/a', undefined, { credentials: 'omit' });
  enqueue('/a', { dedupe: false });
  range(2, () => enqueue('/a', undefined, { method: 'POST' }));
  user = null;
  enqueue('/a');
  user = 'a';
  await advance(10);
  await throttler.idle();
  expect(calls).toHaveLength(8);
});

test('a read does not join one that has already gone, whose reply may be stale', async () => {
  const { enqueue, calls } = rig({ dedupe: true });
  enqueue('/a');
  await advance(1);
  enqueue('/a');
  await advance(20);
  expect(calls).toHaveLength(2);
});

test.each([
  ['waits', 0],
  ['runs', 5],
])('aborting the first while it %s spares the others', async (_, time) => {
  const { enqueue } = rig({ dedupe: true });
  const controller = new AbortController();
  const first = watch(enqueue('/a', undefined, { signal: controller.signal }).result);
  const others = range(2, () => enqueue('/a'));
  if (time) await advance(time);
  controller.abort('stop');
  await advance(20);
  expect([first, await textsOf(others)]).toEqual([{ error: 'stop' }, ['/a', '/a']]);
});

test('an urgent read lifts the one that it shares, at the call or later', async () => {
  const { enqueue, paths } = rig({ dedupe: true, concurrency: 1 });
  for (const path of ['/a', '/b', '/c']) enqueue(path);
  enqueue('/b', { priority: 1 });
  enqueue('/c').setPriority(2);
  await advance(30);
  expect(paths()).toEqual(['/c', '/b', '/a']);
});

test('a shared read has the position, wait and state of its call', async () => {
  const { enqueue } = rig({ dedupe: true, limit: { requests: 1, per: 1000 } });
  const [, first, , twin] = ['/a', '/b', '/c', '/b'].map((path) => enqueue(path));
  await advance(20);
  expect([twin.position(), twin.eta(), twin.blockedBy]).toEqual([0, first.eta(), 'limit']);
});
