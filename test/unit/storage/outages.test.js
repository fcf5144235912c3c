// @vitest-environment node
import { causeOf, restBatch } from 'sluice-fetch';
import { batchHandler } from 'sluice-fetch/server';
import { describe, expect, test, vi } from 'vitest';
import {
  advance,
  API,
  fateOf,
  finish,
  MINUTE,
  never,
  NO_KEYS,
  openTab,
  range,
  reasonsOf,
  server,
  sleep,
  useWorld,
} from './world.js';

useWorld();

describe('offline', () => {
  test('a write uses no attempts, and goes within a second of the online event', async () => {
    const tab = openTab({ retry: { attempts: 2 } });
    server.isDown = true;
    const ticket = tab.queue('POST /notes', 'a');
    await advance(30 * 60_000);
    expect(ticket.blockedBy).toBe('offline');
    dispatchEvent(new Event('online'));
    // The first trial can come before the network is ready.
    await advance(100);
    server.isDown = false;
    await advance(900);
    expect(server.bodies).toEqual(['a']);
  });

  test('the return of the server is noticed with no event, and at once with retryNow', async () => {
    const tab = openTab();
    for (const [outage, notice] of [
      [10_000, () => advance(1000)],
      [600_000, () => (tab.retryNow(), advance(100))],
    ]) {
      server.isDown = true;
      const ticket = tab.queue('POST /notes', 'a');
      await advance(outage);
      server.isDown = false;
      await notice();
      expect(ticket.state).toBe('done');
    }
  });

  test('a browser that wrongly says it is offline holds nothing up', async () => {
    navigator.onLine = false;
    expect(await finish(fateOf(openTab().send('POST /notes', 'a')), 1000)).toBe(200);
  });

  test('an attempt that begins and fails while the browser rightly says so raises no doubt', async () => {
    navigator.onLine = false;
    server.isDown = true;
    const reconcile = vi.fn();
    const fate = fateOf(openTab({ idempotencyKey: false, reconcile }).send('POST /notes', 'a'));
    await advance(15_000);
    server.isDown = false;
    expect(await finish(fate)).toBe(200);
    expect(reconcile).not.toHaveBeenCalled();
  });

  test('one write makes every trial, so that one key’s lifetime begins, until its origin answers something', async () => {
    server.respond = ({ method }) => (method === 'GET' ? 200 : Promise.reject(new TypeError('Failed to fetch')));
    const tab = openTab({ concurrency: 1 });
    for (const n of range(3)) tab.queue(`POST /notes/${n}`, `${n}`);
    await advance(MINUTE);
    expect(new Set(server.bodies)).toEqual(new Set('0'));
    await finish(tab.send('GET /tags'));
    await advance(5000);
    expect(server.bodies).toContain('1');
  });
});

describe('a gateway that fails', () => {
  const writes = range(8).map((n) => [`PUT /notes/${n % 2}`, `${n}`]);

  test.each([502, 503, 504, 511, 521, 522, 524])('with %i for a minute loses no write', async (status) => {
    server.gateway = status;
    const tab = openTab();
    const tickets = writes.map((write) => tab.queue(...write));
    await advance(MINUTE);
    expect(tickets.map(({ blockedBy }) => blockedBy)).toContain('offline');
    server.gateway = undefined;
    await finish(tab.idle(), 30_000);
    expect(server.applied.filter((body) => body % 2)).toEqual(['1', '3', '5', '7']);
    expect(server.applied).toHaveLength(writes.length);
    expect(new Set(server.calls.map(({ key }) => key)).size).toBe(writes.length);
  });

  test('without CORS headers loses no write', async () => {
    server.respond = () => Promise.reject(new TypeError('Failed to fetch'));
    const tab = openTab({ retry: { attempts: 2 } });
    for (const write of writes) tab.queue(...write);
    await advance(20 * MINUTE);
    server.respond = () => {};
    await finish(tab.idle(), 30_000);
    expect(server.applied).toHaveLength(writes.length);
  });

  test('is asked by one write at a time, which take turns', async () => {
    let running = 0;
    let most = 0;
    server.respond = async () => {
      most = Math.max(most, ++running);
      await sleep(2000);
      running--;
      return 502;
    };
    const tab = openTab();
    for (const n of range(20)) tab.queue(`PUT /notes/${n}`, `${n}`);
    await advance(5000);
    most = 0;
    await advance(2 * MINUTE);
    expect(most).toBe(1);
    expect(new Set(server.bodies).size).toBe(20);
  });

  test('at one collection holds up no write to another under the same rule', async () => {
    server.respond = ({ path }) => (path.startsWith('/api/photos') ? 502 : 200);
    const tab = openTab();
    const [photo] = [1, 2].map((n) => tab.queue(`POST /api/photos/${n}`, 'a'));
    await advance(MINUTE);
    expect(await finish(fateOf(tab.send('POST /api/notes', 'b')), 100)).toBe(200);
    while (photo.state !== 'waiting') await advance(5);
    expect(causeOf(photo)).toEqual({ kind: 'breaker', collection: `${API}/photos` });
  });

  test('does not strand a write whose verdict comes after another write has closed the breaker', async () => {
    server.respond = () => (server.calls.length === 1 ? 502 : 200);
    const judge = (_job, verdict) => (verdict.kind === 'retry' ? sleep(3000).then(() => verdict) : verdict);
    const tab = openTab({}, { use: [{ name: 'slowJudge', setUp: () => ({ judge }) }] });
    tab.queue('PUT /notes/1', 'a');
    await advance(100);
    tab.queue('PUT /notes/2', 'b');
    await finish(tab.idle(), 10_000);
    expect(server.applied).toEqual(['b', 'a']);
  });

  test('gets no request that the app did not call', async () => {
    server.gateway = 502;
    const tab = openTab();
    tab.queue('POST /notes', 'a');
    await advance(MINUTE);
    expect(new Set(server.calls.map(({ method, path }) => `${method} ${path}`))).toEqual(new Set(['POST /notes']));
  });

  test('costs a write with no key its outcome, and those behind it wait', async () => {
    const tab = openTab(NO_KEYS);
    await finish(tab.send('POST /notes', 'before'));
    server.gateway = 502;
    const tickets = ['a', 'b', 'c'].map((body) => tab.queue('POST /notes', body));
    await advance(3 * MINUTE);
    expect(tickets[1].blockedBy).toBe('offline');
    server.gateway = undefined;
    await finish(tab.idle(), 30_000);
    expect(server.bodies).toEqual(['before', 'a', 'b', 'c']);
    expect(await reasonsOf(tab)).toEqual(['unknown-outcome']);
  });
});

describe('a write that keeps failing while its collection accepts others', () => {
  test('holds only its successors, and fails after 15 minutes', async () => {
    server.respond = ({ body }) => (body === 'bad' ? 502 : 200);
    const tab = openTab();
    tab.queue('PUT /notes/1', 'bad');
    tab.queue('PATCH /notes/1', 'behind');
    for (const minute of range(18)) {
      await advance(MINUTE);
      if (minute < 15) expect(server.bodies).not.toContain('behind');
      expect(await finish(fateOf(tab.send('PUT /notes/2', 'beside')), 1000), `minute ${minute}`).toBe(200);
    }
    expect(await reasonsOf(tab)).toEqual(['out-of-attempts']);
    expect(server.applied).toContain('behind');
  });

  test('is not given up on once the whole API is down', async () => {
    server.respond = ({ body }) => (body === 'a' ? 502 : 200);
    const tab = openTab();
    tab.queue('PUT /notes/1', 'a');
    await advance();
    await finish(tab.send('PUT /notes/2', 'b'));
    await advance(5000);
    server.isDown = true;
    await advance(60 * MINUTE);
    server.isDown = false;
    server.respond = () => {};
    await finish(tab.idle(), 30_000);
    expect(server.applied).toEqual(['b', 'a']);
  });
});

describe('a write that is never answered', () => {
  test('is repeated after a minute, and then with twice the patience', async () => {
    const sentAt = [];
    server.respond = () => (sentAt.push(Date.now()) < 3 ? never() : 200);
    expect(await finish(fateOf(openTab().send('POST /notes', 'a')))).toBe(200);
    const minutes = [sentAt[1] - sentAt[0], sentAt[2] - sentAt[1]].map((gap) => Math.round(gap / MINUTE));
    expect(minutes).toEqual([1, 2]);
  });

  test('has the time that its upload needs', async () => {
    server.respond = () => sleep(3 * MINUTE);
    await finish(openTab().send('POST /photos', 'x'.repeat(5_000_000)));
    expect(server.calls).toHaveLength(1);
  });

  test('has an unknown outcome at the deadline if it is not safe to repeat, and the next one goes', async () => {
    server.respond = ({ body }) => (body === 'a' ? never() : 200);
    const tab = openTab(NO_KEYS);
    for (const body of 'ab') tab.queue('POST /notes', body);
    await finish(tab.idle(), 65_000);
    expect(await finish(tab.failed())).toMatchObject([{ reason: 'unknown-outcome', mayHaveRun: true }]);
    expect(server.bodies).toEqual(['a', 'b']);
  });

  test('within its attemptTimeout uses no attempt', async () => {
    server.respond = () => (server.calls.length < 5 ? never() : 200);
    const tab = openTab({ attemptTimeout: 1000, retry: { attempts: 2 } });
    expect(await finish(fateOf(tab.send('POST /notes', 'a')))).toBe(200);
  });
});

test.each([
  [401, 502],
  [502, 401],
])('a bulk call whose items get %i and %i strands neither', async (...statuses) => {
  server.respond = ({ body }) => statuses[body];
  const handler = batchHandler(server.answer);
  const route = (request) => (request.url.endsWith('/batch') ? handler(request) : server.answer(request));
  const fetch = (input, init) => route(new Request(input, init));
  const tab = openTab({ sequence: false, batch: restBatch({ endpoint: `${API}/batch`, threshold: 2 }) }, { fetch });
  for (const n of range(8)) tab.queue('POST /notes', `${n}`);
  await advance(200);
  server.respond = () => {};
  tab.retryNow();
  await finish(tab.idle(), 5000);
  expect(server.applied.toSorted()).toEqual(range(8).map(String));
});

test('a reply whose body is cut is repeated under its key, and no hook hears the cut one', async () => {
  const cut = () => new Response(new ReadableStream({ start: (body) => body.error(new TypeError()) }), { status: 201 });
  server.respond = () => (server.calls.length === 1 ? cut() : 201);
  const isRejected = vi.fn();
  const tab = openTab({ isRejected, retry: false });
  const heard = [];
  tab.onResult(async ({ response }) => heard.push(await response.json()));
  tab.queue('POST /notes', 'a');
  await finish(tab.idle());
  expect([heard, server.applied, tab.errors]).toEqual([[{ echo: 'a' }], ['a'], []]);
  expect(isRejected).toHaveBeenCalledOnce();
});

test.each([
  [507, 10],
  [501, 1],
  [505, 1],
])('a keyed write that always gets %i is sent %i times', async (status, times) => {
  server.respond = () => status;
  await finish(openTab().send('POST /notes', 'a'));
  expect(server.calls).toHaveLength(times);
});

test('isTransient overrules the status both ways, and leaves the rest alone', async () => {
  const statuses = { '/locked': [423, 200], '/broken': [502, 200], '/flaky': [500, 200] };
  server.respond = ({ path }) => statuses[path].shift();
  const tab = openTab({ isTransient: ({ status }) => ({ 423: true, 502: false })[status] });
  const fateAt = (path) => finish(fateOf(tab.send(`PUT ${path}`, 'a')));
  expect(await fateAt('/locked')).toBe(200);
  expect(await fateAt('/broken')).toBe(502);
  expect(await fateAt('/flaky')).toBe(200);
});
