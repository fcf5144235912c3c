// @vitest-environment node
import { describe, expect, test } from 'vitest';
import { fixed, leaky, sliding } from './limiters.js';
import { advance, drain, finish, idealTime, setUp, sleep, useSimulation } from './simulator.js';

useSimulation();

const up = [10, 50];
const lost = () => Promise.reject(new TypeError('Failed to fetch'));

describe.each([
  ['a fixed window', fixed, { requests: 10, per: 1000 }],
  ['a fixed window', fixed, { requests: 20, per: 2000 }],
  ['a fixed window', fixed, { requests: 50, per: 5000 }],
  ['a fixed window', fixed, { requests: 60, per: 60_000 }],
  ['a sliding window', sliding, { requests: 10, per: 1000 }],
  ['a sliding window', sliding, { requests: 40, per: 5000 }],
  ['a bucket', leaky, { requests: 10, per: 1000, burst: 10 }],
])('with nothing configured, against %s (%$)', (_kind, limiter, limit) => {
  const count = Math.max(300, limit.requests * 12);
  const open = (options) => setUp({}, { limiter: limiter(limit.requests, limit.per, limit.burst), up, ...options });

  async function expectRateFound(api, mostRefused, options) {
    const { failed, refusedShare, lastSentAt } = await drain(api, count, options);
    expect(failed).toBe(0);
    expect(refusedShare).toBeLessThan(mostRefused);
    expect(lastSentAt / idealTime(limit, count)).toBeLessThan(1.3);
  }

  test('bare refusals teach the rate', () => expectRateFound(open(), 0.07));
  test('also to a caller that waits for each reply', () => expectRateFound(open(), 0.05, { callers: 1 }));
  test('Retry-After alone teaches it', () => expectRateFound(open({ dialect: 'retryAfter' }), 0.07));

  test('earlier light traffic is not taken for the rate', async () => {
    const api = open();
    for (let calls = 0; calls < 100; calls++) {
      await finish(api.get('/light'));
      await advance(2300);
    }
    await expectRateFound(api, 0.1);
  });
});

const signs = { 'bare 429s': {}, 'Retry-After': { dialect: 'retryAfter' } };

// With no burst, the jitter of 40 ms adds to each gap: 10 a second cannot be kept up in less than 1.4 times the ideal.
test.each([
  [{ requests: 1, per: 1000 }, 'bare 429s', 0.05, 1.25],
  [{ requests: 1, per: 3000 }, 'Retry-After', 0.065, 1.25],
  [{ requests: 3, per: 5000 }, 'bare 429s', 0.055, 1.2],
  [{ requests: 10, per: 60_000 }, 'bare 429s', 0.08, 1.25],
  [{ requests: 5, per: 1000, burst: 1 }, 'Retry-After', 0.055, 1.7],
  [{ requests: 10, per: 1000, burst: 1 }, 'bare 429s', 0.04, 1.6],
  [{ requests: 10, per: 1000, burst: 1 }, 'Retry-After', 0.055, 2.1],
  [{ requests: 10, per: 1000, burst: 2 }, 'Retry-After', 0.055, 1.6],
])('a tight limit of %o is found from %s', async (limit, sign, mostRefused, mostTime) => {
  for (const seed of [1, 2, 3]) {
    const limiter = (limit.burst ? leaky : sliding)(limit.requests, limit.per, limit.burst);
    const { failed, refusedShare, lastSentAt } = await drain(setUp({}, { limiter, up, seed, ...signs[sign] }), 300);
    expect(failed).toBe(0);
    expect(refusedShare).toBeLessThan(mostRefused);
    expect(lastSentAt / idealTime(limit, 300)).toBeLessThan(mostTime);
  }
});

test("one route's long pause neither holds the rest when they meet a limit, nor keeps them from learning it", async () => {
  const respond = ({ path }) => (path === '/export' ? { status: 429, headers: { 'retry-after': 3600 } } : undefined);
  const api = setUp({}, { limiter: fixed(20, 2000), up, respond });
  await finish(api.get('/export'));
  await finish(api.get('/other'));
  const { failed, refusedShare, elapsed } = await drain(api, 300);
  expect(failed).toBe(0);
  expect(refusedShare).toBeLessThan(0.07);
  expect(elapsed).toBeLessThan(1.3 * 30_000);
});

test.each([{}, { 'retry-after': 1 }])(
  'a route that always refuses with %o does not stop a paced backlog',
  async (headers) => {
    const limiter = fixed(20, 2000);
    const api = setUp(
      {},
      { limiter, up, respond: ({ path }) => (path === '/export' ? { status: 429, headers } : undefined) },
    );
    await drain(api, 100);
    void api.get('/export');
    const { failed, elapsed } = await drain(api, 1000);
    expect(failed).toBe(0);
    expect(elapsed).toBeLessThan(160_000);
  },
);

test('bare 503s teach the rate once isThrottled says that they are refusals', async () => {
  const isThrottled = ({ status }) => status === 503;
  const api = setUp({ isThrottled }, { limiter: fixed(10, 1000), up, refusal: 503 });
  const { failed, refusedShare } = await drain(api, 300);
  expect(failed).toBe(0);
  expect(refusedShare).toBeLessThan(0.07);
});

test('a limit that is lifted is unlearned', async () => {
  let limiter = fixed(10, 1000);
  const api = setUp({}, { limiter: (now) => limiter(now), up });
  await drain(api, 100);
  limiter = fixed(Infinity, 1000);
  await drain(api, 300);
  expect((await drain(api, 300)).elapsed).toBeLessThan(2000);
});

test('a limit that is lowered is learned again', async () => {
  let limiter = fixed(50, 2000);
  const api = setUp({}, { limiter: (now) => limiter(now), up });
  await drain(api, 300);
  limiter = fixed(10, 2000);
  await drain(api, 100);
  const { failed, refusedShare } = await drain(api, 300);
  expect(failed).toBe(0);
  expect(refusedShare).toBeLessThan(0.08);
});

test.each([
  ['503', () => ({ status: 503 })],
  ['network errors', lost],
  ['503 that names its end', () => ({ status: 503, headers: { 'retry-after': 20 } })],
])('an outage of %s teaches no rate', async (_kind, reply) => {
  const api = setUp({}, { up, respond: ({ sentAt }) => (sentAt > 100 && sentAt < 20_000 ? reply() : undefined) });
  await drain(api, 100);
  await advance(20_000);
  const { failed, elapsed } = await drain(api, 300);
  expect(failed).toBe(0);
  expect(elapsed).toBeLessThan(2000);
});

test('a connection that drops now and then teaches no rate', async () => {
  const api = setUp({}, { up, respond: ({ arrivedAt }) => (arrivedAt % 2000 > 1970 ? lost() : undefined) });
  expect((await drain(api, 2000)).elapsed).toBeLessThan(13_000);
});

test('refusals at random do not bring the queue to a halt', async () => {
  const api = setUp({}, { up, respond: () => (Math.random() < 0.15 ? { status: 429 } : undefined) });
  const { failed, elapsed } = await drain(api, 1000);
  expect(failed).toBe(0);
  expect(elapsed).toBeLessThan(200_000);
});

test('one URL that always fails runs out of attempts and hardly slows the rest', async () => {
  const api = setUp({}, { up, respond: ({ path }) => (path === '/items/20' ? lost() : undefined) });
  const { failed, elapsed } = await drain(api, 300);
  expect(failed).toBe(1);
  expect(elapsed).toBeLessThan(3000);
});

test('a backlog for a server that never answered fails within seconds', async () => {
  const { failed, elapsed } = await drain(setUp({}, { respond: lost }), 30);
  expect(failed).toBe(30);
  expect(elapsed).toBeLessThan(10_000);
});

test.each([1, 2])('a long pause after a refusal teaches no rate (%i refusals)', async (refusals) => {
  let left = 0;
  const api = setUp({}, { respond: () => (left-- > 0 ? { status: 429 } : undefined) });
  await drain(api, 10);
  left = refusals;
  const refused = api.get('/a');
  await advance(50);
  api.throttler.pause();
  await advance(600_000);
  api.throttler.resume();
  await finish(refused);
  expect((await drain(api, 60)).elapsed).toBeLessThan(500);
});

test("an hour's wait that one route is told of in the middle of a backlog's pause fails no other caller", async () => {
  const respond = ({ path }) =>
    path === '/items/export' ? { status: 429, headers: { 'retry-after': 3600 } } : undefined;
  const api = setUp({}, { limiter: fixed(10, 5000), dialect: 'retryAfter', up, respond });
  void sleep(200).then(() => api.get('/items/export', { priority: 1 }));
  expect((await drain(api, 30)).failed).toBe(0);
});
