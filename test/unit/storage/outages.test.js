// @vitest-environment node
import { describe, expect, test } from 'vitest';
import {
  advance,
  bodiesOf,
  API,
  fateOf,
  finish,
  MINUTE,
  never,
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
    // The first probe can come before the network is ready.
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

  test('a write with no key is not risked while the browser rightly says so', async () => {
    navigator.onLine = false;
    server.isDown = true;
    const fate = fateOf(openTab({ idempotencyKey: false }).send('POST /notes', 'a'));
    await advance(5000);
    server.isDown = false;
    expect(await finish(fate)).toBe(200);
  });
});

describe('a gateway that fails', () => {
  const writes = range(8).map((n) => [`PUT /notes/${n % 2}`, `${n}`]);

  test.each([502, 503, 504, 511, 521, 522, 524])('with %i for three minutes loses no write', async (status) => {
    server.gateway = status;
    const tab = openTab();
    const tickets = writes.map((write) => tab.queue(...write));
    await advance(3 * MINUTE);
    expect(tickets.map(({ blockedBy }) => blockedBy)).toContain('offline');
    server.gateway = undefined;
    await finish(tab.idle(), 30_000);
    expect(server.applied.filter((body) => body % 2)).toEqual(['1', '3', '5', '7']);
    expect(server.applied).toHaveLength(writes.length);
    expect(new Set(server.calls.map(({ key }) => key)).size).toBe(writes.length);
  });

  test('without CORS headers, so that only probes are answered, loses no write', async () => {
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

  test('uses the attempts that the app has set', async () => {
    server.gateway = 502;
    const tab = openTab({ retry: { attempts: 3 } });
    expect(await finish(fateOf(tab.send('POST /notes', 'a')))).toBe(502);
    expect(server.calls).toHaveLength(3);
    expect(await reasonsOf(tab)).toEqual(['out-of-attempts']);
  });

  test('and answers no probe is still found to be back', async () => {
    const fetch = (input, init) =>
      init.method === 'HEAD' ? Promise.reject(new TypeError()) : server.fetch(input, init);
    const tab = openTab({}, { fetch });
    server.gateway = 502;
    tab.queue('POST /notes', 'a');
    await advance(10 * MINUTE);
    server.gateway = undefined;
    await finish(tab.idle(), 30_000);
    expect(server.applied).toEqual(['a']);
  });

  test('holds up no write under another rule', async () => {
    server.respond = ({ path }) => (path === '/notes' ? 502 : 200);
    const tab = openTab({}, { rules: { [`${API}/notes`]: { persist: true }, [`${API}/tags`]: { persist: true } } });
    tab.queue('PUT /notes', 'a');
    await advance(MINUTE);
    expect(await finish(fateOf(tab.send('PUT /tags', 'b')), 100)).toBe(200);
  });

  test('costs a write with no key its outcome, and those behind it wait', async () => {
    const tab = openTab({ idempotencyKey: false });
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

describe('a write that keeps failing while its rule succeeds', () => {
  test('holds only its successors, and fails after 15 minutes', async () => {
    server.respond = ({ body }) => (body === 'bad' ? 502 : 200);
    const tab = openTab();
    tab.queue('PUT /notes/1', 'bad');
    tab.queue('PATCH /notes/1', 'behind');
    for (const minute of range(14)) {
      await advance(MINUTE);
      expect(await finish(fateOf(tab.send('PUT /notes/2', 'beside')), 1000), `minute ${minute}`).toBe(200);
    }
    expect(server.bodies).not.toContain('behind');
    await advance(3 * MINUTE);
    expect(await reasonsOf(tab)).toEqual(['out-of-attempts']);
    expect(server.applied.at(-1)).toBe('behind');
  });

  test('is not given up on once the whole API is down', async () => {
    server.respond = ({ body }) => (body === 'a' ? 502 : 200);
    const tab = openTab();
    tab.queue('PUT /notes/1', 'a');
    await advance();
    await finish(tab.send('GET /notes'));
    await advance(5000);
    server.isDown = true;
    await advance(60 * MINUTE);
    server.isDown = false;
    server.respond = () => {};
    await finish(tab.idle(), 30_000);
    expect(server.applied).toEqual(['a']);
  });
});

describe('a write that is not safe to repeat', () => {
  const rule = { idempotencyKey: false };

  test('waits for an unreachable server although the browser says that it is online', async () => {
    server.isDown = true;
    const tab = openTab(rule);
    for (const n of range(8)) tab.queue('POST /notes', `${n}`, { sequence: false });
    await advance(MINUTE);
    expect(tab.status().blockedBy).toBe('offline');
    server.isDown = false;
    await finish(tab.idle(), 30_000);
    expect(server.bodies.toSorted()).toEqual(range(8).map(String));
    expect(await reasonsOf(tab)).toEqual([]);
  });

  test('is preceded by one probe under its rule, past any cache and without credentials', async () => {
    const tab = openTab(rule);
    await finish(Promise.all(range(20).map(() => tab.send('POST /notes?draft=1', 'a'))));
    expect(server.probes).toMatchObject([{ cache: 'no-store', credentials: 'omit' }]);
    expect(server.probes[0].url).toMatch(/^https:\/\/api\.example\.com\/notes\?/);
    expect(server.probes[0].url).not.toContain('draft');
  });

  test('goes once a read is answered, if its API answers no probe', async () => {
    const fetch = (input, init) =>
      init?.method === 'HEAD' ? Promise.reject(new TypeError()) : server.fetch(input, init);
    const tab = openTab(rule, { fetch });
    for (const body of 'ab') tab.queue('POST /notes', body);
    await advance(10 * MINUTE);
    await finish(tab.send('GET /notes'));
    await finish(tab.idle(), 1000);
    expect(server.applied).toEqual(['a', 'b']);
  });

  test('needs another probe after a quiet spell', async () => {
    const tab = openTab(rule);
    await finish(tab.send('POST /notes', 'a'));
    await advance(10_000);
    server.gateway = 504;
    const ticket = tab.queue('POST /notes', 'b');
    await advance(10_000);
    expect(server.bodies).toEqual(['a']);
    expect(ticket.blockedBy).toBe('offline');
  });

  test('is not spent on the word of a probe that a failing gateway may have answered', async () => {
    let isBroken = true;
    function fetch(input, init) {
      if (init.mode === 'no-cors') return Object.defineProperty(Response.error(), 'type', { value: 'opaque' });
      return isBroken ? Promise.reject(new TypeError('No CORS headers')) : server.fetch(input, init);
    }
    const tab = openTab(rule, { fetch });
    for (const body of 'abc') tab.queue('POST /notes', body);
    await advance(3 * MINUTE);
    isBroken = false;
    await finish(tab.idle(), 30_000);
    expect(await bodiesOf(tab.failed())).toEqual(['a']);
    expect(server.bodies).toEqual(['b', 'c']);
  });

  test('is not spent on the word of a redirect, once one has followed that to another site’s sign-in page', async () => {
    let isSignedOut = true;
    function fetch(input, init) {
      if (init?.method === 'HEAD') return Object.defineProperty(Response.error(), 'type', { value: 'opaqueredirect' });
      return isSignedOut ? Promise.reject(new TypeError('No CORS headers')) : server.fetch(input, init);
    }
    const tab = openTab(rule, { fetch });
    for (const body of 'abc') tab.queue('POST /notes', body);
    await advance(3 * MINUTE);
    isSignedOut = false;
    await finish(tab.send('GET /notes'));
    await finish(tab.idle(), 30_000);
    expect(server.applied).toEqual(['b', 'c']);
  });

  test('takes no read for an answer where a service worker may have made it up', async () => {
    navigator.serviceWorker = { controller: {} };
    const fetch = (input, init) =>
      (init?.method ?? 'GET') === 'GET' ? new Response('cached') : server.fetch(input, init);
    const tab = openTab(rule, { fetch });
    await finish(tab.send('POST /notes', 'a'));
    await advance(10_000);
    server.isDown = true;
    await finish(tab.send('GET /notes'));
    const ticket = tab.queue('POST /notes', 'b');
    await advance();
    expect(ticket.blockedBy).toBe('offline');
  });

  test.each([
    ['the browser has gone offline', () => ((navigator.onLine = false), dispatchEvent(new Event('offline')))],
    ['it has been paused', (tab) => (tab.pause(), setTimeout(tab.resume, MINUTE))],
  ])('that waited for a slot needs another answer once %s', async (_what, interrupt) => {
    // The probe and the first write fill it.
    const tab = openTab({ ...rule, limit: { requests: 2, per: 10_000 } });
    for (const body of 'ab') tab.queue('POST /notes', body, { sequence: false });
    await advance();
    server.isDown = true;
    interrupt(tab);
    await advance(2 * MINUTE);
    expect(tab.status()).toMatchObject({ stored: 1, failed: 0, blockedBy: 'offline' });
  });

  test('goes under a limit that is slower than an answer stays fresh', async () => {
    const tab = openTab({ ...rule, limit: { requests: 1, per: 20_000 } });
    await finish(Promise.all(range(4).map((n) => tab.send('POST /notes', `${n}`, { sequence: false }))), 90_000);
    expect(server.probes).toHaveLength(1);
  });
});

describe('a probe', () => {
  const rule = { idempotencyKey: false, limit: { requests: 3, per: 1000 } };
  const post = (tab, count) => range(count).map((n) => tab.send('POST /notes', `${n}`, { sequence: false }));
  const opaque = () => Object.defineProperty(Response.error(), 'type', { value: 'opaque' });

  test.each([true, false])('counts against the limit (CORS headers on HEAD: %s)', async (hasCors) => {
    const times = [];
    async function fetch(input, init) {
      times.push(Date.now());
      if (hasCors || init.method !== 'HEAD') return server.fetch(input, init);
      return init.mode === 'no-cors' ? opaque() : Promise.reject(new TypeError('No CORS headers'));
    }
    await finish(Promise.all(post(openTab(rule, { fetch }), 6)));
    expect(times).toHaveLength(hasCors ? 7 : 8);
    expect(Math.min(...times.slice(3).map((time, index) => time - times[index]))).toBeGreaterThanOrEqual(1000);
  });

  test('does not cost its write its place among the requests that are called later', async () => {
    const tab = openTab({ ...rule, limit: { requests: 1, per: 1000 } });
    void tab.send('GET /tags');
    await advance(1);
    post(tab, 1);
    await advance(5);
    for (const n of range(8)) void tab.send(`GET /tags/${n}`);
    await advance(3500);
    expect(server.bodies).toContain('0');
    await finish(tab.idle());
  });

  test('does not hold its write for a limit that has been lifted', async () => {
    const tab = openTab({ ...rule, limit: { requests: 1, per: 60 * MINUTE } });
    await finish(tab.send('GET /tags'));
    await advance(10_000);
    const [reply] = post(tab, 1);
    await advance(1000);
    tab.configure({ [API]: { ...rule, persist: true } });
    expect((await finish(reply, 1000)).status).toBe(200);
  });

  test.each([
    ['no network', { isDown: true }],
    ['a failing gateway', { gateway: 502 }],
  ])('that meets %s uses up no limit', async (_what, trouble) => {
    Object.assign(server, trouble);
    const replies = post(openTab({ ...rule, limit: { requests: 3, per: 60 * MINUTE } }), 2);
    await advance(5 * MINUTE);
    Object.assign(server, { isDown: false, gateway: undefined });
    await finish(Promise.all(replies), 20_000);
    expect(server.applied).toHaveLength(2);
  });

  test('is not needed for a write with a key, once a read has just been answered', async () => {
    const tab = openTab();
    server.gateway = 502;
    const ticket = tab.queue('POST /notes', 'a');
    await advance(100);
    server.gateway = undefined;
    await finish(tab.send('GET /tags'));
    await advance(1000);
    expect(ticket.state).toBe('done');
    expect(server.probes).toEqual([]);
  });

  test('that meets a gateway without CORS headers uses up no limit', async () => {
    let isFailing = false;
    async function fetch(input, init) {
      if (!isFailing) return server.fetch(input, init);
      return init.mode === 'no-cors' ? opaque() : Promise.reject(new TypeError('No CORS headers'));
    }
    const tab = openTab({ ...rule, limit: { requests: 10, per: 60 * MINUTE } }, { fetch });
    await finish(tab.send('POST /notes', 'answered'));
    isFailing = true;
    await finish(fateOf(tab.send('POST /notes', 'lost')));
    const [reply] = post(tab, 1);
    await advance(2 * MINUTE);
    isFailing = false;
    expect((await finish(reply, 20_000)).status).toBe(200);
  });

  test('takes nothing from a limit on POST alone', async () => {
    const rules = { [`POST ${API}`]: { persist: true, limit: { requests: 1, per: MINUTE } } };
    expect((await finish(post(openTab({}, { rules }), 1)[0], 1000)).status).toBe(200);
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

  test('is left to run if it is not safe to repeat', async () => {
    server.respond = () => sleep(4 * MINUTE);
    expect(await finish(fateOf(openTab({ idempotencyKey: false }).send('POST /notes', 'a')))).toBe(200);
  });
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
