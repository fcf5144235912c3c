// @vitest-environment node
import fc from 'fast-check';
import { createThrottler } from 'sluice-fetch';
import { describe, expect, test } from 'vitest';
import { buckets } from '../../../src/features/limits/buckets.js';
import { leaky, sliding } from './limiters.js';
import {
  advance,
  API,
  createServer,
  drain,
  finish,
  idealTime,
  setUp,
  sleep,
  times,
  useSimulation,
} from './simulator.js';

useSimulation();

const tenPerSecond = { requests: 10, per: 1000 };
const limiterFor = ({ requests, cost, per, burst }) =>
  burst ? leaky(requests ?? cost, per, burst) : sliding(requests ?? cost, per);

describe('a strict server refuses nothing', () => {
  const jitter = { up: [10, 50] };

  test.each([
    ['jitter', tenPerSecond, jitter, 0.965],
    ['a low rate', { requests: 2, per: 1000 }, jitter, 0.95],
    ['a high rate', { requests: 50, per: 1000 }, jitter, 0.95],
    ['a long window', { requests: 30, per: 10_000 }, { ...jitter, work: 3000 }, 0.97],
    ['a distant server', tenPerSecond, { up: [80, 120], down: [80, 120] }, 0.92],
    ['a slow handshake', tenPerSecond, { ...jitter, handshake: 400 }, 0.93],
    ['rare late arrivals', tenPerSecond, { up: (chance) => (chance > 0.98 ? 250 : 10 + chance * 40) }, 0.92],
    ['replies that take 3 s', tenPerSecond, { ...jitter, work: 3000 }, 0.9],
    ['replies of any length', tenPerSecond, { ...jitter, work: [50, 800] }, 0.9],
    ['a bucket', { ...tenPerSecond, burst: 5 }, jitter, 0.99],
    ['a bucket with slow replies', { ...tenPerSecond, burst: 5 }, { ...jitter, work: 3000 }, 0.95],
  ])('%s', async (_name, limit, network, share) => {
    const { refused, lastSentAt } = await drain(setUp({ limit }, { limiter: limiterFor(limit), ...network }), 400);
    expect(refused).toBe(0);
    expect(idealTime(limit, 400) / lastSentAt).toBeGreaterThan(share);
  });

  test('whatever the limit, the costs and the pauses between calls', async () => {
    const limits = fc.record(
      {
        cost: fc.integer({ min: 5, max: 30 }),
        per: fc.integer({ min: 1000, max: 20_000 }),
        burst: fc.integer({ min: 5, max: 20 }),
      },
      { requiredKeys: ['cost', 'per'] },
    );
    const call = fc.record({
      cost: fc.integer({ min: 1, max: 5 }),
      priority: fc.nat(2),
      pause: fc.constantFrom(0, 0, 0, 30, 900),
    });
    const property = fc.asyncProperty(
      limits,
      fc.array(call, { minLength: 40, maxLength: 60 }),
      fc.nat(),
      async (limit, calls, seed) => {
        const { server, get } = setUp({ limit }, { limiter: limiterFor(limit), up: [5, 40], down: [0, 20], seed });
        const replies = [];
        for (const { pause, ...throttle } of calls) {
          replies.push(get(`/a?cost=${throttle.cost}`, throttle));
          await advance(pause);
        }
        await finish(Promise.all(replies));
        expect(server.calls).toHaveLength(calls.length);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 60 });
  });
});

test('a short run uses 95% of the limit too', async () => {
  for (let seed = 1; seed <= 20; seed++) {
    const api = setUp({ limit: tenPerSecond }, { limiter: sliding(10, 1000), up: [10, 50], seed });
    const { refused, lastSentAt } = await drain(api, 120);
    expect(refused).toBe(0);
    expect(idealTime(tenPerSecond, 120) / lastSentAt).toBeGreaterThan(0.95);
  }
});

test('refusals widen the padding until jitter of 200 ms is covered', async () => {
  const api = setUp({ limit: tenPerSecond }, { limiter: sliding(10, 1000), up: [10, 200] });
  expect((await drain(api, 300)).refusedShare).toBeLessThan(0.02);
  expect((await drain(api, 300)).refused).toBe(0);
});

test('a bucket is never emptier than the true one, in whatever order arrivals are reported', () => {
  const limit = { ...tenPerSecond, burst: 5 };
  const arrivals = fc.array(fc.record({ time: fc.nat(1000), lateBy: fc.nat(400) }), { minLength: 1, size: 'medium' });
  const property = fc.property(arrivals, (all) => {
    const [meter] = buckets.setUp().plan({ limits: [{ ...limit, capacity: 5 }], meters: [undefined] }).meters;
    const count = meter.initial();
    const reported = [];
    for (const { time, lateBy } of all.toSorted((a, b) => a.time + a.lateBy - b.time - b.lateBy)) {
      const now = time + lateBy;
      meter.take(count, { id: reported.length, requests: 1, arrivedBy: time }, now);
      const used = (meter.readyAt(count, { requests: limit.burst, priority: 0 }, now) - now) / 100;
      reported.push(time);
      const emptyAt = reported.toSorted((a, b) => a - b).reduce((at, arrival) => Math.max(at, arrival) + 100, 0);
      expect(used).toBeGreaterThanOrEqual((emptyAt - now) / 100 - 1e-6);
      expect(used).toBeLessThanOrEqual(reported.length);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test.each(['hidden', 'retryAfter'])('stalls of a busy device teach no lower rate (%s)', async (dialect) => {
  const up = (chance) => (chance > 0.85 ? (chance - 0.85) * 3000 : 10 + chance * 50);
  const api = setUp({ limit: tenPerSecond }, { limiter: sliding(10, 1000), dialect, up });
  const { refusedShare, lastSentAt } = await drain(api, 600);
  expect(refusedShare).toBeLessThan(0.005);
  expect(idealTime(tenPerSecond, 600) / lastSentAt).toBeGreaterThan(0.88);
});

test('a path that is slow for seconds at a time is not taken to stay so', async () => {
  for (const seed of [1, 2, 3]) {
    const startedAt = Date.now();
    const up = (chance) => (Math.floor((Date.now() - startedAt) / 5000) % 2 ? 60 : 10) + chance * 20;
    expect((await drain(setUp({ limit: tenPerSecond }, { limiter: sliding(10, 1000), up, seed }), 300)).refused).toBe(
      0,
    );
  }
});

test('requests that bunched once teach no lower rate', async () => {
  const api = setUp({ limit: tenPerSecond }, { limiter: sliding(10, 1000), up: [10, 50], handshake: 3500 });
  expect((await drain(api, 300)).lastSentAt).toBeLessThan(35_000);
});

test('a limit that is set too high is corrected by the refusals', async () => {
  const api = setUp({ limit: { requests: 20, per: 1000 } }, { limiter: sliding(10, 1000), up: [10, 50] });
  const { failed, refusedShare, lastSentAt } = await drain(api, 400);
  expect(failed).toBe(0);
  expect(refusedShare).toBeLessThan(0.08);
  expect(lastSentAt).toBeLessThan(1.3 * idealTime(tenPerSecond, 400));
});

test('an aborted request is counted for when it arrives, not for when it was given up', async () => {
  const server = createServer({ limiter: sliding(2, 1000), up: [10, 50] });
  const fetch = (url, init) =>
    url.endsWith('/aborted')
      ? Promise.race([server.fetch(url), Promise.reject(new DOMException('', 'AbortError'))])
      : server.fetch(url, init);
  const throttler = createThrottler({ fetch, rules: { [API]: { limit: { requests: 2, per: 1000 }, retry: false } } });
  await finish(Promise.allSettled(times(100, (index) => throttler.fetch(`${API}/${index % 3 ? 'a' : 'aborted'}`))));
  expect(server.calls.filter(({ isRefused }) => isRefused)).toEqual([]);
  expect(server.calls.at(-1).sentAt).toBeLessThan(53_000);
});

describe('requests that the browser holds back', () => {
  /** What is sent between `from` and `until` sets out from `until` on, one after another. */
  function heldBetween(from, until, limit) {
    const startedAt = Date.now();
    let held = 0;
    const up = (chance) => {
      const time = Date.now() - startedAt;
      return (time >= from && time < until ? until - time + 20 * held++ : 0) + 10 + chance * 40;
    };
    return setUp({ limit }, { limiter: limiterFor(limit), up });
  }

  describe.each([tenPerSecond, { requests: 2, per: 1000 }, { ...tenPerSecond, burst: 5 }])('under %o', (limit) => {
    test.each([
      [0, 1700],
      [4000, 5700],
      [4000, 8000],
      [4000, 8100],
      [4000, 13_000],
    ])('from %i to %i ms do not bunch with later ones', async (from, until) => {
      const { refused, lastSentAt } = await drain(heldBetween(from, until, limit), 100);
      expect(refused).toBe(0);
      expect(lastSentAt).toBeLessThan(1.05 * idealTime(limit, 100) + until - from + 200);
    });
  });

  test('are not mistaken for a long poll, which stops no other request for long', async () => {
    const respond = ({ path }) => (path === '/items/40' ? sleep(60_000) : undefined);
    for (const limit of [tenPerSecond, { ...tenPerSecond, burst: 1 }]) {
      const api = setUp({ limit }, { respond });
      await drain(api, 100);
      const gaps = api.server.sendTimes().map((time, index, all) => time - (all[index - 1] ?? 0));
      expect(Math.max(...gaps)).toBeLessThan(limit.burst ? 2300 : 1050);
    }
  });
});
