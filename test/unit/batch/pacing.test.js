// @vitest-environment node
import { createThrottler, defineBatch } from 'sluice-fetch';
import { describe, expect, test } from 'vitest';
import { percentile } from '../../bench/measure.js';
import { bursts, mean, merge, stream, waitsOf } from '../../support/arrivals.js';
import { seededRandom } from '../../support/random.js';
import { API, finish, range, resultsOf, setUp, sleep, useFakeClock } from './rig.js';

const WINDOWS = [10, 100, 250, 600];

const random = seededRandom(7);
const loads = {
  light: stream(random, 9, 0, 15_000),
  heavy: stream(random, 35, 0, 10_000),
  clumped: stream(random, 12, 0, 8000).flatMap((time) => Array(3).fill(time)),
  bursty: bursts(random, 100, 2500, [300, 80, 700, 150, 450, 900, 200]),
  mixed: merge(stream(random, 2, 0, 14_000), stream(random, 50, 3000, 4000), bursts(random, 250, 5000, [120, 60, 400])),
};

/** A fixed window of 1,000 ms that tells its quota, and refuses past it. */
function quotaOf(allowed) {
  const counts = new Map();
  return (now) => {
    const second = Math.floor(now / 1000);
    const left = allowed - counts.set(second, (counts.get(second) ?? 0) + 1).get(second);
    return { status: left < 0 ? 429 : 200, headers: { ratelimit: `"all";r=${Math.max(0, left)};t=1` } };
  };
}

const servers = {
  '2 a second': { latency: 50, rule: { limit: { requests: 2, per: 1000 } } },
  '5 a second': { latency: 80, rule: { limit: { requests: 5, per: 1000 } } },
  '25 a second': { latency: 40, rule: { limit: { requests: 25, per: 1000 } } },
  '30 in 10 s': { latency: 60, rule: { limit: { requests: 30, per: 10_000 } } },
  'a bucket': { latency: 40, rule: { limit: { requests: 6, per: 1000, burst: 4 } } },
  '3 at a time': { latency: 400, rule: { concurrency: 3 } },
  'a quota in headers': { latency: 40, rule: {}, quota: 8 },
};

function throttlerFor({ latency, rule, quota }, batch) {
  const count = quota && quotaOf(quota);
  const fetch = () => {
    const reply = new Response(null, count?.(Date.now()));
    return sleep(latency).then(() => reply);
  };
  return createThrottler({ user: () => null, rules: { [API]: { ...rule, batch } }, fetch });
}

function planned(server) {
  const decode = (_reply, requests) => requests.map(() => new Response());
  const throttler = throttlerFor(server, defineBatch({ match: () => true, encode: () => new Request(API), decode }));
  return () => throttler.fetch(API);
}

/** Collects requests for a fixed time, and sends each collection under the same limits. */
function windowed(server, window) {
  const throttler = throttlerFor(server, false);
  let open;
  return () =>
    (open ??= sleep(window).then(() => {
      open = undefined;
      return throttler.fetch(API, { throttle: { maxWait: 3_000_000 } });
    }));
}

const meanWaits = (times, contenders) =>
  finish(Promise.all(contenders.map(async (load) => mean(await waitsOf(times, load, Date.now)))));

describe('the mean wait is at most 1.3 times that of the best window in hindsight, and no one window is safer', () => {
  test.each(Object.entries(servers))('under %s', async (_, server) => {
    useFakeClock();
    const rows = [];
    for (const times of Object.values(loads)) {
      const windows = WINDOWS.map((window) => windowed(server, window));
      const waits = await meanWaits(times, [planned(server), ...windows]);
      rows.push(waits.map((wait) => wait / Math.min(...waits.slice(1))));
    }
    const [ours, ...theirs] = range(WINDOWS.length + 1).map((column) => rows.map((row) => row[column]));
    for (const [row, load] of Object.keys(loads).entries()) expect(ours[row], load).toBeLessThanOrEqual(1.3);
    // One window may happen to suit every load, and then there is nothing to gain on it.
    for (const ratios of theirs) expect(Math.max(...ours)).toBeLessThan(Math.max(1.2, ...ratios));
  });
});

test('under bursts, the slowest twentieth wait no longer than with a window that suits the limit', async () => {
  useFakeClock();
  const server = { latency: 30, rule: { limit: { requests: 10, per: 1000 } } };
  const times = bursts(seededRandom(3), 200, 2000, [200, 60, 400, 120, 600, 300]);
  const tailOf = async (load) => percentile(await waitsOf(times, load, Date.now), 0.95);
  const [ours, theirs] = await finish(Promise.all([planned(server), windowed(server, 100)].map(tailOf)));
  expect(ours).toBeLessThanOrEqual(theirs);
});

test('a stream within its limit is not held where the server counts each item, since a call would save nothing', async () => {
  const rule = { limit: { requests: 30, per: 10_000 } };
  const { get } = setUp({ rule, adapter: { countAs: 'each', threshold: undefined }, server: { latency: 60 } });
  const times = bursts(seededRandom(3), 50, 15_000, [300, 300, 200, 400]);
  const waits = await finish(waitsOf(times, (id) => get(`/items/${id}`), Date.now));
  expect(Math.max(...waits)).toBe(60);
});

describe('while a stream of requests is paced', () => {
  const rule = { limit: { requests: 5, per: 1000 } };
  const streamOf = (get, init) => range(300).map((id) => sleep(id * 10).then(() => get(`/items/${id}`, init)));
  const gapsOf = (calls) => calls.slice(1).map(({ time }, index) => time - calls[index].time);

  test.each([{}, { priority: 'high' }])('its calls settle to an even spacing, given %o', async (init) => {
    const { server, get } = setUp({ rule, server: { limit: rule.limit } });
    await resultsOf(streamOf(get, init));
    const gaps = gapsOf(server.calls).slice(6, -1);
    expect(Math.min(...gaps)).toBeGreaterThan(150);
    expect(Math.max(...gaps)).toBeLessThan(260);
    expect(server.refused).toEqual([]);
  });

  test('an urgent request takes a slot that was being saved', async () => {
    const { server, get } = setUp({ rule });
    const start = Date.now();
    await resultsOf([...streamOf(get), sleep(255).then(() => get('/urgent', { priority: 'high' }))]);
    expect(server.calls.find(({ paths }) => paths[0] === '/urgent').time - start).toBe(255);
  });

  test('a lone request after it goes at once, though slots are scarce', async () => {
    const { server, get } = setUp({ rule: { limit: { requests: 10, per: 60_000 } } });
    const start = Date.now();
    const times = [...range(10).map((id) => id * 5), 300, 600];
    await resultsOf(times.map((time, id) => sleep(time).then(() => get(`/items/${id}`))));
    expect(server.calls.slice(-2).map(({ time }) => time - start)).toEqual([300, 600]);
  });

  test('the last requests go soon after it stops', async () => {
    const { server, get } = setUp({ rule: { limit: { requests: 10, per: 60_000 } } });
    const start = Date.now();
    await resultsOf(range(10).map((id) => sleep(id * 5).then(() => get(`/items/${id}`))));
    expect(server.calls.at(-1).time - start).toBeLessThan(100);
  });
});

test('500 reads, 50 to a call, go as soon as a strict limit of one call per 100 ms is sure to allow', async () => {
  const limit = { requests: 1, per: 100 };
  const { server, get } = setUp({ rule: { limit }, adapter: { maxSize: 50 }, server: { limit, latency: 30 } });
  const waits = await finish(waitsOf(Array(500).fill(0), (id) => get(`/items/${id}`), Date.now));
  expect([server.sizes(), server.refused]).toEqual([Array(10).fill(50), []]);
  // Until many round trips are known, a call may have arrived as late as its reply.
  expect(mean(waits)).toBeLessThanOrEqual(4.5 * (100 + 30 + 1) + 30);
});
