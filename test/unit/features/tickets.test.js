// @vitest-environment node
import { causeOf, AttemptTimeoutError, StorageError } from 'sluice-fetch';
import { describe, expect, test, vi } from 'vitest';
import { advance, origin, range, rig, useFakeClock, watch } from '../rig.js';

useFakeClock();

test('a ticket tells its state, position and what blocks it', async () => {
  const { enqueue } = rig({ concurrency: 1 });
  const tickets = range(3, (index) => enqueue(`/${index}`, { meta: index }));
  const view = () => tickets.map((ticket) => [ticket.state, ticket.position(), ticket.blockedBy]);
  await advance();
  expect(view()).toEqual([
    ['running', null, null],
    ['waiting', 0, 'concurrency'],
    ['waiting', 1, 'concurrency'],
  ]);
  await advance(10);
  expect(view()).toEqual([
    ['done', null, null],
    ['running', null, null],
    ['waiting', 0, 'concurrency'],
  ]);
  expect(tickets[2]).toMatchObject({
    meta: 2,
    priority: 0,
    isStored: false,
    request: { url: `${origin}/2`, method: 'GET' },
  });
  expect(new Set(tickets.map(({ id }) => id)).size).toBe(3);
});

test.each([
  ['limit', { limit: { requests: 1, per: 1000 } }, undefined, undefined],
  ['server', {}, () => new Response(null, { status: 429, headers: { 'retry-after': '3' } }), undefined],
  ['backoff', {}, () => new Response(null, { status: 500 }), undefined],
  ['sequence', {}, () => new Promise(() => {}), 'PUT'],
  ['auth', { reauthenticate: () => new Promise(() => {}) }, () => new Response(null, { status: 401 }), undefined],
])('blockedBy is %s', async (reason, rule, respond, method) => {
  const { enqueue } = rig(rule, { respond });
  const tickets = range(2, () => enqueue('/a', undefined, { method }));
  await advance(20);
  expect(tickets[1].blockedBy).toBe(reason);
});

test('position counts the requests of every route that waits for the same budget', async () => {
  const rules = { [`${origin}/b`]: { concurrency: 5 } };
  const { enqueue } = rig({ limit: { requests: 1, per: 1000 } }, { rules });
  const tickets = ['/a', '/b', '/a', '/b', '/a'].map((path) => enqueue(path));
  await advance(20);
  expect(tickets.map((ticket) => ticket.position())).toEqual([null, 0, 1, 2, 3]);
});

test('abort cuts off a running request, and frees its place', async () => {
  const { enqueue, calls } = rig({ concurrency: 1 }, { latency: 1000 });
  const ticket = enqueue('/a');
  enqueue('/b');
  await advance(1);
  ticket.abort();
  await advance();
  await expect(ticket.result).rejects.toMatchObject({ name: 'AbortError' });
  expect([ticket.state, calls[0].signal.aborted, calls.length]).toEqual(['failed', true, 2]);
});

test('resolve and reject end a request from outside, and only the first counts', async () => {
  const { throttler, enqueue, calls } = rig();
  const [resolved, rejected] = [enqueue('/a'), enqueue('/b')];
  const cached = new Response('cached');
  resolved.resolve(cached);
  resolved.abort();
  rejected.reject('no');
  await expect(resolved.result).resolves.toBe(cached);
  await expect(rejected.result).rejects.toBe('no');
  await throttler.idle();
  expect(calls).toEqual([]);
});

test('persisted rejects for a request that is not stored', async () => {
  await expect(rig().enqueue('/a').persisted).rejects.toThrow(StorageError);
});

test('a wrong priority is refused, and the request keeps its place', async () => {
  const { enqueue } = rig();
  const ticket = enqueue('/a');
  expect(() => ticket.setPriority(NaN)).toThrow('priority must be a finite number, but was NaN');
  await advance(10);
  expect(ticket.state).toBe('done');
});

test('tickets lists the calls of fetch too, and steers them', async () => {
  const { throttler, enqueue } = rig({ concurrency: 1 });
  const own = enqueue('/a');
  const reply = watch(throttler.fetch(`${origin}/b`));
  const tickets = throttler.tickets();
  expect(tickets[0]).toBe(own);
  tickets[1].abort('stop');
  await advance(10);
  expect(reply).toEqual({ error: 'stop' });
  await expect(tickets[1].result).rejects.toBe('stop');
  expect(throttler.tickets()).toEqual([]);
});

describe('run', () => {
  test('is a concurrency pool', async () => {
    const { throttler } = rig({ concurrency: 2 });
    let [running, most] = [0, 0];
    const task = (value) => async () => {
      most = Math.max(most, ++running);
      await new Promise((resolve) => setTimeout(resolve, 10));
      running--;
      return value;
    };
    const results = watch(Promise.all(range(5, (index) => throttler.run(origin, task(index)).result)));
    await advance(30);
    expect([results.value, most]).toEqual([[0, 1, 2, 3, 4], 2]);
  });

  test('shares the budget and the priorities of requests', async () => {
    const { throttler, enqueue, calls } = rig({ limit: { requests: 1, per: 1000 } });
    enqueue('/a');
    const ticket = throttler.run(`${origin}/b`, () => 'ran', { priority: 1 });
    await advance(999);
    expect([await ticket.result, calls.length]).toEqual(['ran', 0]);
    await advance(100);
    expect(calls).toHaveLength(1);
  });

  test('never repeats a task, and leaves what it returns alone', async () => {
    const { throttler } = rig();
    const failing = vi.fn(() => {
      throw new TypeError('broken');
    });
    const refusal = new Response(null, { status: 429 });
    const results = [failing, () => refusal].map((task) => watch(throttler.run(origin, task).result));
    await advance(10_000);
    expect([results[0].error.message, results[1].value, failing.mock.calls.length]).toEqual(['broken', refusal, 1]);
  });

  test('aborts the task’s signal on abort and on a timeout', async () => {
    const { throttler } = rig();
    const signals = [];
    const task = ({ signal }) => new Promise(() => signals.push(signal));
    const controller = new AbortController();
    const results = [{ signal: controller.signal }, { attemptTimeout: 50 }].map((options) =>
      watch(throttler.run(origin, task, options).result),
    );
    await advance();
    controller.abort('stop');
    await advance(50);
    expect(results).toEqual([{ error: 'stop' }, { error: expect.any(AttemptTimeoutError) }]);
    expect(signals.map(({ aborted }) => aborted)).toEqual([true, true]);
  });
});

test('a task’s own fetch uses the task’s slot', async () => {
  const { throttler, paths } = rig({ concurrency: 1 });
  range(2, (index) => throttler.run(origin, ({ fetch }) => fetch(`${origin}/${index}`)));
  await advance(20);
  expect(paths()).toEqual(['/0', '/1']);
});

test('a write made with fetch is cut off by a ticket that is asked for later', async () => {
  const { throttler, calls } = rig();
  watch(throttler.fetch(`${origin}/doc`, { method: 'PUT', body: '' }));
  await advance();
  throttler.tickets()[0].abort();
  expect(calls[0].signal.aborted).toBe(true);
});

test("a ticket's attempts count every call that the server saw, refused ones included", async () => {
  const statuses = [429, 500, 200];
  const { enqueue, calls } = rig({}, { respond: () => new Response('', { status: statuses.shift() }) });
  const ticket = enqueue('/flaky');
  expect(ticket.attempts).toBe(0);
  await advance(60_000);
  expect([ticket.attempts, calls.length]).toEqual([3, 3]);
});

test('causeOf names the limit that holds a request for longest, the full rule, or the earlier write', async () => {
  const hourly = { requests: 1, per: 3_600_000 };
  const rules = {
    [`${origin}/search`]: { limit: [{ requests: 1, per: 1000 }, hourly] },
    [`${origin}/files`]: { concurrency: 1 },
  };
  const { enqueue } = rig({ limit: { requests: 100, per: 1000 } }, { rules });
  const secondOf = (path, init) => range(2, () => enqueue(path, {}, init))[1];
  const tickets = [secondOf('/search'), secondOf('/files'), secondOf('/note', { method: 'PUT' })];
  await advance();
  expect(tickets.map(causeOf)).toMatchObject([
    { kind: 'limit', rule: `${origin}/search`, limit: hourly },
    { kind: 'concurrency', rule: `${origin}/files`, max: 1, streams: 0 },
    { kind: 'write', request: { method: 'PUT', url: `${origin}/note` } },
  ]);
});

test('the function that pause returns undoes that pause and no other', async () => {
  const { throttler, enqueue, paths } = rig();
  const [first, second] = [throttler.pause(), throttler.pause()];
  throttler.pause(`${origin}/held`);
  enqueue('/free');
  enqueue('/held');
  first();
  first();
  await advance(100);
  expect(paths()).toEqual([]);
  second();
  await advance(100);
  expect(paths()).toEqual(['/free']);
});
