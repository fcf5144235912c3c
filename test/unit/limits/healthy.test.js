// @vitest-environment node
// One route's trouble stays its own.
import { createCore, retries } from 'sluice-fetch/core';
import { WaitTimeoutError } from 'sluice-fetch';
import { describe, expect, test } from 'vitest';
import { fixed } from './limiters.js';
import { advance, API, createServer, drain, finish, setUp, sleep, times, useSimulation } from './simulator.js';

useSimulation();

const TRIP = 100;
const refusal = (seconds) => ({ status: 429, headers: { 'retry-after': seconds } });
const quota = (remaining, reset, more) => ({
  headers: { 'x-ratelimit-remaining': remaining, 'x-ratelimit-reset': reset, ...more },
});

/** An API that answers in 100 ms, where each route under one of these prefixes gives that reply. */
function openApi(replies = {}, rule = {}) {
  const respond = (call) => {
    const reply = Object.entries(replies).find(([prefix]) => call.path.startsWith(prefix))?.[1];
    return typeof reply === 'function' ? reply(call) : reply;
  };
  const api = setUp(rule, { up: TRIP, respond });
  const post = (path, init) => api.throttler.fetch(API + path, { method: 'POST', ...init });
  return { ...api, post, callsTo: (prefix) => api.server.calls.filter(({ path }) => path.startsWith(prefix)) };
}

async function timed(call) {
  const startedAt = Date.now();
  const { status } = await call();
  return { status, took: Date.now() - startedAt };
}

async function expectHealthy(...calls) {
  const results = await finish(Promise.all(calls.map(timed)));
  expect(results).toEqual(calls.map(() => ({ status: 200, took: TRIP })));
}

const reads = ({ get }, count, prefix = '/api/items') => times(count, (index) => () => get(`${prefix}/${index}`));

describe('a quota governs only the routes whose replies carry it', () => {
  test('after a login that has spent its own', async () => {
    const api = openApi({ '/api/login': quota(0, 900, { 'x-ratelimit-limit': 5 }) });
    await finish(api.post('/api/login'));
    for (let round = 0; round < 3; round++) await expectHealthy(...reads(api, 5), () => api.post('/api/notes'));
  });

  test('while the spent route still waits', async () => {
    const api = openApi({ '/api/report': quota(0, 86_400) });
    await finish(api.get('/api/report'));
    await expectHealthy(...reads(api, 6));
    await expect(finish(api.get('/api/report'))).rejects.toBeInstanceOf(WaitTimeoutError);
    expect(api.callsTo('/api/report')).toHaveLength(1);
  });

  test("with GitHub's search quota spent and its core quota not", async () => {
    const api = openApi({
      '/search': quota(0, 50, { 'x-ratelimit-limit': 30, 'x-ratelimit-resource': 'search' }),
      '/repos': quota(4000, 3000, { 'x-ratelimit-limit': 5000, 'x-ratelimit-resource': 'core' }),
    });
    await finish(api.get('/search/code'));
    const search = timed(() => api.get('/search/code?q=next'));
    for (let round = 0; round < 3; round++) await expectHealthy(...reads(api, 6, `/repos/${round}`));
    expect((await finish(search)).took).toBeGreaterThan(49_000);
  });

  test("with one of Discord's buckets spent in one channel", async () => {
    const inBucket = (remaining) => quota(remaining, 0, { 'x-ratelimit-reset-after': 4, 'x-ratelimit-bucket': 'abcd' });
    const api = openApi({ '/channels/1/': inBucket(0), '/channels/2/': inBucket(4) });
    await finish(api.post('/channels/2/messages'));
    await finish(api.post('/channels/1/messages'));
    await expectHealthy(() => api.post('/channels/2/messages'));
    expect((await finish(timed(() => api.post('/channels/1/messages')))).took).toBeGreaterThan(3500);
  });

  test('and a route outside one that has come to cover its prefix is free after one reply', async () => {
    const api = openApi({ '/api/health': {}, '/api/': quota(0, 86_400) });
    await finish(Promise.all(['a', 'b', 'c', 'd'].map((name) => api.get(`/api/${name}`))));
    expect((await finish(timed(() => api.get('/api/health')))).took).toBeLessThan(1000);
    await expectHealthy(...times(5, () => () => api.get('/api/health')));
  });
});

test.each([
  ['has a digit in its name', '/api/i18n', {}],
  ['is answered by a cache', '/api/tiles', { headers: { 'cache-control': 'max-age=600', age: 5 } }],
  ['finds nothing', '/api/avatars', { status: 404 }],
])('beside a spent quota that covers its prefix, one reply frees a part that %s', async (_name, prefix, reply) => {
  const api = openApi({ [prefix]: reply, '/api/': quota(0, 3600) });
  await finish(Promise.all(['a', 'b', 'c'].map((name) => api.get(`/api/${name}`))));
  await advance(5000);
  const results = await finish(Promise.all(reads(api, 6, prefix).map(timed)));
  expect(Math.max(...results.map(({ took }) => took))).toBe(2 * TRIP);
});

describe('the other routes stay as quick as with plain fetch', () => {
  test.each([{ status: 503 }, { status: 429 }, refusal(1)])('beside a widget that polls and gets %j', async (reply) => {
    const api = openApi({ '/api/widget': reply });
    for (let poll = 0; poll < 40; poll++) {
      api.get('/api/widget').catch(() => {});
      await advance(900);
      await expectHealthy(...reads(api, 4));
      await advance(1000);
    }
  });

  test.each([
    ['503', { status: 503 }],
    ['502', { status: 502 }],
    ['network errors', () => Promise.reject(new TypeError('Failed to fetch'))],
  ])('after six calls to a service that gives %s', async (_name, reply) => {
    const api = openApi({ '/api/dead': reply });
    const dead = Promise.allSettled(reads(api, 6, '/api/dead').map((call) => call()));
    await advance(TRIP + 10);
    await expectHealthy(() => api.get('/api/ok'));
    await finish(dead);
    await expectHealthy(() => api.get('/api/ok'));
  });

  test.each([
    [['/export/1', '/export/2']],
    [['/export/1', '/export/2', '/reports/9']],
    [['/api/export/1', '/api/export/2', '/reports/9']],
    [times(30, (index) => `/export/${index}`)],
  ])('after a wait of an hour for %j', async (paths) => {
    const api = openApi({ '/export': refusal(3600), '/api/export': refusal(3600), '/reports': refusal(3600) });
    await finish(Promise.allSettled(paths.map((path) => api.get(path))));
    await expectHealthy(
      () => api.get('/ok'),
      () => api.get('/api/ok'),
      () => api.post('/save'),
    );
    await expect(finish(api.get(paths[0], { maxWait: 60_000 }))).rejects.toBeInstanceOf(WaitTimeoutError);
  });

  test.each([503, 429])('beside one id of their own collection that gets %i two times in three', async (status) => {
    let asked = 0;
    const api = openApi({ '/hosts/9': () => (asked++ % 3 < 2 ? { status } : {}) });
    const polls = [];
    for (let poll = 0; poll < 15; poll++) {
      api.get('/hosts/9').catch(() => {});
      polls.push(Promise.all(reads(api, 5, '/hosts').map(timed)));
      await advance(2000);
    }
    const took = (await finish(Promise.all(polls))).flat().map((result) => result.took);
    expect(Math.max(...took)).toBeLessThanOrEqual(TRIP + 1000);
    expect(took.slice(15), 'once that id has been refused again').toEqual(times(60, () => TRIP));
  });

  test.each([
    [502, {}],
    // With no cap, a run of refusals also keeps three of the first six slots.
    [429, { concurrency: 20 }],
  ])('beside one query of their own path that gets %i', async (status, rule) => {
    const api = openApi({ '/proxy': ({ init }) => (init.cache ? { status } : {}) }, rule);
    for (let poll = 0; poll < 10; poll++) {
      void api.throttler.fetch(`${API}/proxy?to=dead`, { cache: 'no-store' });
      await expectHealthy(...times(4, (index) => () => api.get(`/proxy?to=${index}`)));
      await advance(2000);
    }
  });

  test('behind a backlog that is paced by a limit of its own', async () => {
    const limiter = fixed(5, 1000);
    const api = openApi({ '/api/search': () => (limiter(Date.now()).isAccepted ? {} : { status: 429 }) });
    times(200, (index) => api.get(`/api/search?q=${index}`));
    await advance(10_000);
    for (let round = 0; round < 5; round++) await expectHealthy(...reads(api, 4));
  });

  test('behind thousands that a scope holds', async () => {
    const api = openApi({ '/export': refusal(100) });
    times(5000, (index) => api.get(`/export/${index}`));
    await advance(200);
    await expectHealthy(...reads(api, 4));
    expect(api.callsTo('/export')).toHaveLength(6);
  });

  test('also with only the core', async () => {
    const server = createServer({ up: TRIP, respond: ({ path }) => (path === '/export' ? refusal(60) : undefined) });
    const { fetch } = createCore({ use: [retries], fetch: server.fetch });
    void fetch(`${API}/export`);
    await advance(200);
    await expectHealthy(() => fetch(`${API}/ok`));
    await advance(50_000);
    expect(server.paths()).toEqual(['/export', '/ok']);
  });
});

describe('one limit that covers the origin', () => {
  const layouts = {
    'one collection': (index) => `/items/${index}`,
    'three collections in turn': (index) => `/${'abc'[index % 3]}/${index}`,
    'three collections one after another': (index) => `/${'abc'[Math.floor(index / 100)]}/${index}`,
    'paths with no digits': (index) =>
      `/users/${index.toString(10).replace(/\d/g, (digit) => 'abcdefghij'[digit])}/repos`,
  };

  describe.each(Object.entries(layouts))('over %s', (_name, path) => {
    test.each([20, 100])(
      'costs at most 15 refusals after the first in a wait of 60 s, at %i a minute',
      async (size) => {
        const api = setUp({}, { limiter: fixed(size, 60_000), dialect: 'retryAfter', up: [10, 50] });
        const { failed } = await drain(api, 300, { path });
        const refused = api.server.calls.filter(({ isRefused, sentAt }) => isRefused && sentAt < 59_000);
        const heardAt = Math.min(...refused.map(({ arrivedAt }) => arrivedAt));
        expect(refused.filter(({ sentAt }) => sentAt >= heardAt).length).toBeLessThanOrEqual(15);
        expect(failed).toBe(0);
      },
    );
  });

  // A part of the API that has never been asked may have a quota of its own, so it gets one try.
  test.each([
    ['one collection', 10, 0],
    ['one collection', 100, 0],
    ['three collections in turn', 10, 0],
    ['three collections in turn', 100, 0],
    ['three collections one after another', 100, 1],
    ['paths with no digits', 100, 0],
  ])('over %s, with readable headers and %i a minute, costs at most %i refusals', async (layout, size, most) => {
    const api = setUp({}, { limiter: fixed(size, 60_000), dialect: 'standard', up: [10, 50] });
    const { refused, failed } = await drain(api, 300, { path: layouts[layout] });
    expect(refused).toBeLessThanOrEqual(most);
    expect(failed).toBe(0);
  });

  test('lets one try on retryNow()', async () => {
    const api = openApi({ '/': refusal(100) });
    times(50, (index) => api.get(`/items/${index}`));
    await advance(40_000);
    const before = api.server.calls.length;
    api.throttler.retryNow();
    await advance(5000);
    expect(api.server.calls.length - before).toBe(1);
  });
});

describe('with nothing configured, six at a time is only a start', () => {
  test('100 reads take at most three times as long as with plain fetch, and then no longer', async () => {
    const api = setUp({}, { up: 200 });
    expect((await drain(api, 100)).elapsed).toBeLessThanOrEqual(600);
    expect(api.server.sendTimes().filter((time) => time < 200)).toHaveLength(6);
    expect((await drain(api, 100)).elapsed).toBeLessThanOrEqual(240);
  });

  const besideSlow = () => openApi({ '/slow': () => sleep(60_000) });

  test('a read does not wait behind 30 slow uploads, nor a write behind 30 slow reads', async () => {
    const [uploading, reading] = [besideSlow(), besideSlow()];
    times(30, (index) => uploading.post(`/slow/${index}`));
    times(30, (index) => reading.get(`/slow/${index}`));
    await expectHealthy(
      () => uploading.get('/ok'),
      () => uploading.post('/search', { throttle: { readOnly: true } }),
      () => reading.post('/ok'),
    );
    expect(uploading.callsTo('/slow')).toHaveLength(6);
  });

  test('a read waits less than a second behind six long polls', async () => {
    const api = besideSlow();
    times(6, (index) => api.get(`/slow/${index}`));
    expect((await finish(timed(() => api.get('/ok')))).took).toBeLessThanOrEqual(TRIP + 1000);
  });
});

describe('a 403', () => {
  const flask = { ...quota(40, 30, { 'retry-after': 30, 'x-ratelimit-limit': 50 }), status: 403 };

  test.each([
    ['Retry-After: 0', { status: 403, headers: { 'retry-after': 0 } }],
    ["Flask-Limiter's headers", flask],
  ])('with %s arrives at once, also in a backlog', async (_name, reply) => {
    const api = openApi({ '/items/3': reply });
    const results = await finish(Promise.all(reads(api, 6, '/items').map(timed)));
    expect(results[3]).toEqual({ status: 403, took: TRIP });
  });

  test('that names a wait arrives at once if it is on its own', async () => {
    const api = openApi({ '/': { status: 403, headers: { 'retry-after': 60 } } });
    expect(await finish(timed(() => api.get('/a')))).toEqual({ status: 403, took: TRIP });
  });

  test("that is GitHub's secondary limit pauses a backlog", async () => {
    const core = { 'x-ratelimit-limit': 5000, 'x-ratelimit-resource': 'core' };
    const secondary = { ...quota(4900, 3000, { ...core, 'retry-after': 60 }), status: 403 };
    const api = openApi({
      '/': ({ sentAt }) => (sentAt > 50 && sentAt < 60_000 ? secondary : quota(4900, 3000, core)),
    });
    expect((await drain(api, 100)).failed).toBe(0);
    expect(api.server.calls.length).toBeLessThan(125);
  });
});

test.each([
  ['503s', () => ({ status: 503 })],
  ['network errors', () => Promise.reject(new TypeError('Failed to fetch'))],
])('after six successes, %s reach their callers within two seconds and hold nothing later', async (_name, fail) => {
  const api = openApi({ '/feed': ({ sentAt }) => (sentAt >= TRIP && sentAt < 2000 ? fail() : {}) });
  await expectHealthy(...reads(api, 6, '/feed'));
  const { failed, elapsed } = await drain(api, 6, { path: (index) => `/feed/${index}` });
  expect(failed).toBe(6);
  expect(elapsed).toBeLessThan(2000);
  await advance(2000 - elapsed);
  await expectHealthy(...reads(api, 6, '/feed'));
});

describe('a route that answers 502', () => {
  test.each([
    ['one path', () => '/dead'],
    ['many ids', (index) => `/dead/${index}`],
  ])('gives every caller its answer within its attempts, at %s', async (_name, path) => {
    const api = setUp({}, { respond: () => ({ status: 502 }) });
    const { failed, elapsed } = await drain(api, 100, { path });
    expect(failed).toBe(100);
    expect(api.server.calls.length).toBe(300);
    expect(elapsed).toBeLessThan(2000);
  });

  test("leaves another route's retry as quick as ever", async () => {
    const api = openApi({ '/dead': { status: 502 }, '/flaky': ({ sentAt }) => (sentAt < 2050 ? { status: 502 } : {}) });
    times(100, (index) => api.get(`/dead/${index}`));
    await advance(2000);
    const { status, took } = await finish(timed(() => api.get('/flaky')));
    expect(status).toBe(200);
    expect(took).toBeLessThanOrEqual(2 * TRIP + 300);
  });
});

test.each([
  ["Dataverse's seconds of work", { 'x-ms-ratelimit-time-remaining-xrm-requests': '1,199.96' }],
  ["Atlassian's informational field", { 'beta-ratelimit': '"global-app-quota";r=0;t=3000' }],
  ["Atlassian's informational headers", { 'x-beta-ratelimit-remaining': 0, 'x-beta-ratelimit-reset': 3000 }],
])('%s is not taken for a quota', async (_name, headers) => {
  const api = openApi({ '/': { headers } });
  for (let round = 0; round < 3; round++) await expectHealthy(...reads(api, 6));
});

test("NestJS's named throttlers refuse nothing", async () => {
  const throttlers = { short: [8, fixed(8, 1000)], long: [20, fixed(20, 10_000)] };
  let refused = 0;
  function respond() {
    const headers = {};
    for (const [name, [size, limiter]] of Object.entries(throttlers)) {
      const { isAccepted, remaining, resetIn } = limiter(Date.now());
      const seconds = Math.ceil(resetIn / 1000);
      if (!isAccepted) return (refused++, { status: 429, headers: { ...headers, [`retry-after-${name}`]: seconds } });
      headers[`x-ratelimit-limit-${name}`] = size;
      headers[`x-ratelimit-remaining-${name}`] = remaining;
      headers[`x-ratelimit-reset-${name}`] = seconds;
    }
    return { headers };
  }
  expect((await drain(setUp({}, { up: [10, 50], respond }), 30)).failed).toBe(0);
  expect(refused).toBe(0);
});

describe('an idempotency key that CORS does not allow', () => {
  async function errorsWith(respond) {
    const { throttler } = setUp({ idempotencyKey: true }, { respond });
    const errors = [];
    throttler.on('error', ({ error }) => errors.push(error.message));
    for (const path of ['/a', '/b']) await finish(throttler.fetch(API + path, { method: 'POST' }).catch(() => {}));
    return errors;
  }
  const lost = () => Promise.reject(new TypeError('Failed to fetch'));

  test('is named in one error event', async () => {
    const errors = await errorsWith(({ init }) => (new Headers(init.headers).has('idempotency-key') ? lost() : {}));
    expect(errors).toEqual([expect.stringMatching(/Access-Control-Allow-Headers may lack idempotency-key/)]);
  });

  test('is not blamed once the server has taken one', async () => {
    let calls = 0;
    expect(await errorsWith(() => (calls++ ? lost() : {}))).toEqual([]);
  });
});

test('each of 120 refused routes waits for as long as it was asked to', async () => {
  const api = openApi({ '/api': ({ path }) => (path.endsWith('/refused') ? refusal(100) : undefined) });
  const leaving = new AbortController();
  for (let part = 0; part < 120; part++) {
    api.throttler.fetch(`${API}/api/part${part}/refused`, { signal: leaving.signal }).catch(() => {});
    await advance(2 * TRIP);
    await finish(api.get(`/api/part${part}/healthy`));
  }
  leaving.abort();
  expect(api.callsTo('/api').filter(({ path }) => path.endsWith('/refused'))).toHaveLength(120);
});
