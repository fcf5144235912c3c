// @vitest-environment node
import { WaitTimeoutError } from 'sluice-fetch';
import { describe, expect, test, vi } from 'vitest';
import { fixed, leaky, sliding } from './limiters.js';
import { advance, API, drain, finish, idealTime, setUp, sleep, START, times, useSimulation } from './simulator.js';

useSimulation();

const DAY = 86_400_000;
const refusal = (wait, status = 429) => ({ status, headers: { 'retry-after': wait } });
const first = (reply) => ({ respond: ({ sentAt }) => (sentAt ? undefined : reply) });

describe('a throttled reply', () => {
  test('holds all that wait for its path, and they then go at full speed', async () => {
    const api = setUp({ limit: { requests: 10, per: 1000, burst: 1 } }, first(refusal(3)));
    const { failed, lastSentAt } = await drain(api, 51, { path: (index) => `/items?page=${index}` });
    expect(failed).toBe(0);
    expect(api.server.sendTimes()[1]).toBe(3010);
    expect(lastSentAt).toBeLessThan(3010 + 50 * 115);
  });

  test.each([1, 60])('keeps its wait of %i s when a bare refusal follows it', async (seconds) => {
    const replies = [refusal(seconds), { status: 429 }];
    const { server, get } = setUp({}, { respond: () => replies.shift() });
    await finish(Promise.all([get('/a'), get('/a')]));
    expect(server.sendTimes()[2]).toBe(seconds * 1000 + 10);
  });

  test('still lets only one go at a time after the first to go has been aborted', async () => {
    const { server, throttler, get } = setUp(
      {},
      { respond: ({ sentAt, init }) => (sentAt ? sleep(100).then(() => init.signal?.throwIfAborted()) : refusal(2)) },
    );
    const caller = new AbortController();
    throttler.fetch(`${API}/a`, { signal: caller.signal }).catch(() => {});
    await advance(100);
    const waiting = Promise.all(times(20, () => get('/a')));
    await advance(1950);
    caller.abort();
    await finish(waiting);
    expect(server.sendTimes().slice(0, 4)).toEqual([0, 2010, 2120, 2230]);
  });

  test('in the middle of a run does not slow the rest', async () => {
    const respond = ({ path, sentAt }) => (path === '/items/10' && sentAt < 1500 ? refusal(1) : undefined);
    const { lastSentAt } = await drain(setUp({ limit: { requests: 10, per: 1000 } }, { respond }), 50);
    expect(lastSentAt).toBeLessThan(5200);
  });

  test.each([300_000, -300_000])(
    'ends just after a date or epoch with the device clock %i ms off',
    async (clockAhead) => {
      const now = START + clockAhead;
      const date = new Date(now).toUTCString();
      for (const headers of [
        { date, 'retry-after': new Date(now + 4700).toUTCString() },
        { date, 'x-ratelimit-remaining': 0, 'x-ratelimit-reset': (now + 4700) / 1000 },
      ]) {
        vi.setSystemTime(START);
        const { lastSentAt } = await drain(setUp({}, first({ status: 429, headers })), 1);
        expect(lastSentAt).toBeGreaterThanOrEqual(4700);
        expect(lastSentAt).toBeLessThan(5800);
      }
    },
  );

  test('with a wait of 30 days sends nothing early and does not spin', async () => {
    const { server, get } = setUp({ maxWait: 31 * DAY }, first(refusal(30 * 86_400)));
    const timers = vi.spyOn(globalThis, 'setTimeout');
    expect((await finish(get('/a'))).ok).toBe(true);
    expect(server.sendTimes()).toEqual([0, 30 * DAY + 10]);
    expect(timers.mock.calls.length).toBeLessThan(20);
  });

  test('from one route with a long wait leaves the rest of the origin working', async () => {
    const api = setUp({}, { respond: ({ path }) => (path === '/export' ? refusal(3600) : undefined) });
    expect((await finish(api.get('/export'))).status).toBe(429);
    const { failed, elapsed } = await drain(api, 60);
    expect(failed).toBe(0);
    expect(elapsed).toBeLessThan(5200);
    await expect(finish(api.get('/export'))).rejects.toBeInstanceOf(WaitTimeoutError);
    expect(api.server.calls).toHaveLength(61);
  });

  test.each([
    ['no wait given', { status: 429 }],
    ['a short wait each time', refusal(1)],
    ['a wait of some seconds each time', refusal(5)],
  ])('from one route with %s leaves the rest working too', async (_name, reply) => {
    const api = setUp({}, { respond: ({ path }) => (path === '/export' ? reply : undefined) });
    const stuck = api.get('/export');
    await advance(20);
    const { failed, elapsed } = await drain(api, 300);
    expect(failed).toBe(0);
    expect(elapsed).toBeLessThan(20_000);
    expect((await finish(stuck)).status).toBe(429);
  });

  test('from four routes makes the prefix that they share wait, but for a try at doubling gaps', async () => {
    const { server, get } = setUp(
      { concurrency: 1 },
      { respond: ({ sentAt }) => (sentAt < 60_000 ? refusal(60) : undefined) },
    );
    await finish(Promise.all(times(20, (index) => get(`/items/${index}`))));
    expect(server.sendTimes().slice(0, 8)).toEqual([0, 10, 20, 30, 290, 800, 1810, 3820]);
  });

  test('that names a tiny wait again and again is not hammered', async () => {
    const { server, get } = setUp({}, { respond: () => ({ status: 429, headers: { 'retry-after-ms': 1 } }) });
    expect((await finish(get('/a'))).status).toBe(429);
    expect(server.calls.length).toBeLessThan(130);
  });

  test('is whatever isThrottled says, which may read the body', async () => {
    const isThrottled = async (response) => (await response.text()) === 'RATELIMITED';
    const respond = ({ sentAt }) => (sentAt ? { body: 'done' } : { status: 400, body: 'RATELIMITED' });
    const { get } = setUp({ isThrottled }, { respond });
    expect(await (await finish(get('/a'))).text()).toBe('done');
  });
});

describe('quota headers', () => {
  const up = [10, 50];

  test.each([
    ['standard', 10, 1000, fixed, 1.05],
    ['standard', 100, 10_000, fixed, 1.02],
    ['standard', 20, 2000, sliding, 1.1],
    ['legacy', 20, 2000, fixed, 1.03],
    ['legacy', 100, 60_000, fixed, 1.02],
    ['legacy', 20, 2000, (size, per) => fixed(size, per, { aligned: true }), 1.03],
  ])('%s headers of %i per %i ms are enough to be refused nothing', async (dialect, requests, per, limiter, most) => {
    const count = requests * 7.5;
    const { refused, lastSentAt } = await drain(setUp({}, { limiter: limiter(requests, per), dialect, up }), count);
    expect(refused).toBe(0);
    expect(lastSentAt / idealTime({ requests, per }, count)).toBeLessThan(most);
  });

  test('of a bucket keep its rate', async () => {
    const { refused, lastSentAt } = await drain(
      setUp({}, { limiter: leaky(10, 1000, 10), dialect: 'standard', up }),
      210,
    );
    expect(refused).toBe(0);
    expect(lastSentAt).toBeLessThan(21_500);
  });

  test('never hold back the last unit from a caller that needs it', async () => {
    const { lastSentAt } = await drain(setUp({}, { limiter: fixed(20, 10_000), dialect: 'legacy' }), 20);
    expect(lastSentAt).toBeLessThan(200);
  });

  test('slow the queue before any refusal when something else spends the quota', async () => {
    const limiter = fixed(100, 60_000);
    times(80, () => limiter(Date.now()));
    const api = setUp({ limit: { requests: 10, per: 1000 } }, { limiter, dialect: 'standard', up });
    expect(await drain(api, 60)).toMatchObject({ refused: 0, failed: 0 });
    expect(api.server.sendTimes().filter((time) => time < 59_000)).toHaveLength(20);
  });

  test('count the requests whose slow replies are still out', async () => {
    const api = setUp(
      { limit: { requests: 10, per: 1000 } },
      { limiter: fixed(60, 60_000), dialect: 'standard', up, work: 3000 },
    );
    expect(await drain(api, 100)).toMatchObject({ refused: 0, failed: 0 });
  });

  test.each([
    [10, 1000],
    [100, 10_000],
  ])('on slow replies leave a correct limit of %i per %i ms in use', async (requests, per) => {
    const limit = { requests, per };
    const api = setUp({ limit }, { limiter: fixed(requests, per), dialect: 'standard', up, work: 3000 });
    const { refused, lastSentAt } = await drain(api, 400);
    expect(refused).toBe(0);
    expect(idealTime(limit, 400) / lastSentAt).toBeGreaterThan(0.9);
  });

  test('never raise a configured limit', async () => {
    const api = setUp({ limit: { requests: 2, per: 1000 } }, { limiter: fixed(5000, 1000), dialect: 'standard' });
    expect((await drain(api, 10)).lastSentAt).toBeGreaterThan(4000);
  });

  test.each([
    ['its Age', { age: 30 }, 200, false],
    ['its old Date', { 'cache-control': 'max-age=600', date: new Date(START - 30_000).toUTCString() }, 200, false],
    ['its speed', { 'cache-control': 'max-age=600' }, 2, false],
    ['nothing', { 'cache-control': 'max-age=600' }, 200, true],
  ])('on a reply that %s shows to be cached', async (_sign, headers, delay, isBelieved) => {
    const api = setUp({}, { up: delay, ...first({ headers: { ratelimit: '"a";r=0;t=50', ...headers } }) });
    expect((await drain(api, 2, { callers: 1, path: () => '/a' })).lastSentAt).toBe(delay + (isBelieved ? 50_000 : 0));
  });
});

describe('nothing hangs', () => {
  test.each([
    ['refuses without a word', () => ({ status: 429 })],
    ['always asks for one more second', () => refusal(1)],
    ['always asks for 100 more seconds', () => refusal(100)],
    ['answers 503', () => ({ status: 503 })],
    ['is gone', () => Promise.reject(new TypeError('Failed to fetch'))],
  ])('when the server %s', async (_name, respond) => {
    const api = setUp({}, { respond: (call) => (call.sentAt ? respond() : undefined) });
    const { failed, elapsed } = await drain(api, 50);
    expect(failed).toBe(44);
    expect(elapsed).toBeLessThan(122_000);
    expect(api.server.calls.length).toBeLessThan(150);
  });

  test('a wait that is known to be too long ends at once, with the reply where there is one', async () => {
    const headers = { ratelimit: '"day";r=0;t=3600' };
    const { get } = setUp({ concurrency: 1 }, { respond: () => ({ status: 429, headers }) });
    const [refused, behind] = await finish(Promise.allSettled([get('/a'), get('/a')]));
    expect(refused.value.status).toBe(429);
    expect(behind.reason).toBeInstanceOf(WaitTimeoutError);
    expect(Date.now() - START).toBe(10);
  });

  test('a backlog outlasts the two minutes while it moves, even what was refused once', async () => {
    const api = setUp({ limit: { requests: 200, per: 60_000 } }, { limiter: fixed(40, 60_000) });
    expect((await drain(api, 240)).failed).toBe(0);
  });

  test('time spent paused does not count against a request that is then refused', async () => {
    let calls = 0;
    const { throttler, get } = setUp({}, { respond: () => (calls++ ? undefined : refusal(1)) });
    throttler.pause();
    const reply = get('/a');
    await advance(600_000);
    throttler.resume();
    expect((await finish(reply)).status).toBe(200);
  });
});
