// @vitest-environment node
import { WaitTimeoutError } from 'sluice-fetch';
import { expect, onTestFinished, test, vi } from 'vitest';
import { SortedList } from '../../../src/utils/sorted-list.js';
import { advance, bodiesOf, origin, put, range, rig, useFakeClock, watch } from '../rig.js';

useFakeClock();

test('a write does not give up while the one before it moves up a long queue', async () => {
  const { enqueue, calls } = rig({}, { latency: 1000 });
  range(900, (index) => enqueue(`/${index}`));
  const writes = ['old', 'new', 'newest'].map((body) => enqueue('/doc', undefined, put(body)));
  await advance(200_000);
  expect(writes.map(({ state }) => state)).toEqual(['done', 'done', 'done']);
  expect(await bodiesOf(calls)).toEqual(['old', 'new', 'newest']);
});

test.each(['PUT', 'DELETE'])('a %s waits five seconds for the reply to an earlier write at its URL', async (method) => {
  const { enqueue, calls } = rig({}, { respond: () => new Promise(() => {}) });
  enqueue('/doc', undefined, put('old'));
  await advance(1500);
  range(2, () => enqueue('/doc', undefined, { method }));
  await advance(20_000);
  expect(calls.map(({ time }) => time)).toEqual([0, 5000, 10_000]);
});

test.each([
  ['/doc#top', '/doc'],
  ['/doc?name=a b', '/doc?name=a%20b'],
])('a write to %s has its reply before one to %s leaves', async (...paths) => {
  const { enqueue, calls } = rig({}, { latency: 100 });
  for (const path of paths) enqueue(path, undefined, put(''));
  await advance(300);
  expect(calls.map(({ time }) => time)).toEqual([0, 100]);
});

test('a write that has waited out one earlier write waits no longer for another', async () => {
  const { enqueue, calls } = rig({}, { respond: () => new Promise(() => {}) });
  enqueue('/doc', { delay: 1500 }, { method: 'POST' });
  enqueue('/doc', undefined, { method: 'POST' });
  enqueue('/doc', undefined, put('new'));
  await advance(20_000);
  expect(calls.map(({ time }) => time)).toEqual([0, 1500, 6500]);
});

test.each([500, 429])('a write that was overtaken gets its %i, and is not repeated', async (status) => {
  const slowFailure = () => new Promise((resolve) => setTimeout(resolve, 8000, new Response(null, { status })));
  const { enqueue, calls } = rig({}, { respond: () => (calls.length === 1 ? slowFailure() : undefined) });
  const replies = ['old', 'new'].map((body) => watch(enqueue('/doc', undefined, put(body)).result));
  await advance(60_000);
  expect(replies.map(({ value }) => value.status)).toEqual([status, 200]);
  expect(await bodiesOf(calls)).toEqual(['old', 'new']);
});

test('a short maxWait is enough behind a write that is answered in time', async () => {
  const { enqueue } = rig({}, { latency: 100 });
  const tickets = range(2, () => enqueue('/doc', { maxWait: 1000 }, put('')));
  await advance(200);
  expect(tickets.map(({ state }) => state)).toEqual(['done', 'done']);
});

test('a step behind one that hangs gives up after two minutes, whatever other writes do', async () => {
  const { enqueue } = rig({}, { respond: ({ path }) => (path === '/step' ? new Promise(() => {}) : undefined) });
  const [, behind] = range(2, () => watch(enqueue('/step', { sequence: 'import' }, { method: 'POST' }).result));
  for (let beat = 0; beat < 12; beat++) {
    expect(behind).toEqual({});
    enqueue('/heartbeat', undefined, { method: 'POST' });
    await advance(10_000);
  }
  expect(behind).toEqual({ error: expect.any(WaitTimeoutError) });
});

test('the steps of a slow sequence wait for as long as it moves', async () => {
  const { enqueue } = rig({}, { latency: 100_000 });
  const steps = range(4, () => enqueue('/step', { sequence: 'import' }, { method: 'POST' }));
  await advance(400_000);
  expect(steps.map(({ state }) => state)).toEqual(range(4, () => 'done'));
});

const slowly = (method) => (call) => (call.request.method === method ? new Promise(() => {}) : undefined);
const sent = (calls) => calls.map(({ request }) => `${request.method} ${request.url.replace(/^.*\.com/, '')}`);

test.each([
  ['PUT', (index) => `/upload?partNumber=${index}`],
  ['PATCH', (index) => `/todos?id=eq.${index}`],
])('%s to one path with different queries run side by side, and leave in call order', async (method, urlOf) => {
  const { enqueue, calls } = rig({ concurrency: 12 }, { latency: 60_000 });
  range(12, (index) => enqueue(urlOf(index), { priority: index % 3 }, { method }));
  await advance();
  expect(sent(calls)).toEqual(range(12, (index) => `${method} ${urlOf(index)}`));
});

test('a write waits for the outcome of an earlier one to the same URL, whatever its fragment', async () => {
  const { enqueue } = rig({}, { respond: slowly('PUT') });
  enqueue('/doc?v=1#a', undefined, put('old'));
  const second = enqueue('/doc/?v=1#b', undefined, put('new'));
  await advance(4000);
  expect(second.blockedBy).toBe('sequence');
});

test.each([
  ['/jobs', 'DELETE', '/jobs/7'],
  ['/', 'PUT', '/anything'],
])('during a slow POST %s, %s %s goes at once', async (slowPath, method, path) => {
  const { enqueue } = rig({}, { respond: slowly('POST') });
  enqueue(slowPath, undefined, { method: 'POST' });
  await advance(100);
  const later = enqueue(path, undefined, { method });
  await advance(10);
  expect(later.state).toBe('done');
});

test('a write does not overtake a related one that has come back for another attempt', async () => {
  const statuses = [500];
  const { enqueue, calls } = rig({}, { respond: () => new Response(null, { status: statuses.shift() ?? 200 }) });
  enqueue('/todos/7', undefined, put('a'));
  await advance(20);
  enqueue('/todos/7/tags', undefined, { method: 'DELETE' });
  await advance(1000);
  expect(sent(calls)).toEqual(['PUT /todos/7', 'PUT /todos/7', 'DELETE /todos/7/tags']);
});

test.each(['GET', 'QUERY'])(
  'a %s leaves after an earlier write to its path, and not after its reply',
  async (method) => {
    const prepare = ({ method: own }) =>
      own === 'PUT' ? new Promise((resolve) => setTimeout(resolve, 50)) : undefined;
    const { enqueue, calls } = rig({ prepare }, { respond: slowly('PUT') });
    enqueue('/doc', undefined, put('new'));
    const read = enqueue('/doc?fields=title', { priority: 5 }, { method });
    await advance(60);
    expect(sent(calls)).toEqual(['PUT /doc', `${method} /doc?fields=title`]);
    expect(read.state).toBe('done');
  },
);

test('a read does not wait for a write that is backing off', async () => {
  const respond = ({ request }) => new Response(null, { status: request.method === 'PUT' ? 500 : 200 });
  const { enqueue } = rig({ retry: { minDelay: 10_000 } }, { respond });
  enqueue('/doc', undefined, put('new'));
  await advance(20);
  const read = enqueue('/doc');
  await advance(10);
  expect(read.state).toBe('done');
});

test('a QUERY holds no write back', async () => {
  const { enqueue } = rig({}, { respond: slowly('QUERY') });
  enqueue('/doc', undefined, { method: 'QUERY', body: 'title' });
  const write = enqueue('/doc', undefined, put('new'));
  await advance(10);
  expect(write.state).toBe('done');
});

test.each([
  [['PATCH /todos?id=1', 'PATCH /todos?id=2', 'PATCH /todos?id=3', 'GET /todos']],
  [['POST /todos', 'PATCH /todos/7', 'GET /todos/7']],
])('a read leaves after writes that only take their turns to leave: %j', async (page) => {
  const { enqueue, calls } = rig();
  for (const [method, path] of page.map((call) => call.split(' '))) enqueue(path, undefined, { method });
  await advance();
  expect(sent(calls)).toEqual(page);
});

test('a read does not wait for a write that waits for a reply', async () => {
  const { enqueue } = rig({}, { respond: slowly('PUT') });
  for (const body of ['old', 'new']) enqueue('/doc', undefined, put(body));
  const read = enqueue('/doc');
  await advance(10);
  expect(read.state).toBe('done');
});

test('the work for each request does not grow with the writes in flight to its path', async () => {
  const lookUps = vi.spyOn(SortedList.prototype, 'before');
  onTestFinished(() => lookUps.mockRestore());
  const { enqueue, calls } = rig({ concurrency: 1000 }, { latency: 60_000 });
  range(200, (index) => ['PATCH', 'GET'].map((method) => enqueue(`/todos?id=${index}`, undefined, { method })));
  await advance(100);
  expect(calls).toHaveLength(400);
  expect(lookUps.mock.calls.length / calls.length).toBeLessThan(10);
});

test('lifo sends the newest first across partitions, after the fifo requests that share their budget', async () => {
  const rules = { [`${origin}/tiles`]: { order: 'lifo', concurrency: 9, partition: ({ url }) => url.at(-1) } };
  const { enqueue, paths } = rig({ concurrency: 1 }, { rules });
  for (const path of ['/tiles/1a', '/tiles/2b', '/user', '/tiles/3a', '/tiles/4c']) enqueue(path);
  await advance(100);
  expect(paths()).toEqual(['/user', '/tiles/4c', '/tiles/3a', '/tiles/2b', '/tiles/1a']);
});
