// @vitest-environment node
import { QueueFullError, WaitTimeoutError } from 'sluice-fetch';
import { describe, expect, test } from 'vitest';
import { advance, API, drain, finish, setUp, times, useSimulation } from './simulator.js';

useSimulation();

const onePerSecond = { requests: 1, per: 1000 };
const seconds = (server) => server.sendTimes().map((time) => Math.floor(time / 1000));
const mostInSpan = (list, span) =>
  Math.max(...list.map((from) => list.filter((t) => t >= from && t < from + span).length));

describe('forms of limit', () => {
  test('traffic that bunches around a boundary never exceeds the limit in any span', async () => {
    const { server, get } = setUp({ limit: { requests: 10, per: 1000 } });
    void get('/first');
    await advance(950);
    await finish(Promise.all(times(30, () => get('/bunch'))));
    expect(mostInSpan(server.sendTimes(), 1000)).toBe(10);
    expect(server.sendTimes().slice(1, 10)).toEqual(times(9, () => 950));
  });

  test('a short and a long window both hold', async () => {
    const api = setUp({
      limit: [
        { requests: 15, per: 10_000 },
        { requests: 30, per: 300_000 },
      ],
    });
    const { failed, lastSentAt } = await drain(api, 75);
    expect(mostInSpan(api.server.sendTimes(), 10_000)).toBe(15);
    expect(mostInSpan(api.server.sendTimes(), 300_000)).toBe(30);
    expect(failed).toBe(0);
    expect(lastSentAt).toBeLessThan(602_000);
  });

  test('a bucket lets its burst go at once, and then one for each interval', async () => {
    const api = setUp({ limit: { ...onePerSecond, burst: 3 } });
    await drain(api, 6);
    expect(seconds(api.server)).toEqual([0, 0, 0, 1, 2, 3]);
    await advance(60_000);
    await drain(api, 4);
    expect(seconds(api.server).slice(6)).toEqual([63, 63, 63, 64]);
  });

  test('a burst of one spaces evenly', async () => {
    const api = setUp({ limit: { requests: 60, per: 60_000, burst: 1 } });
    await drain(api, 20);
    const gaps = api.server
      .sendTimes()
      .map((time, index, all) => time - all[index - 1])
      .slice(1);
    expect(Math.min(...gaps)).toBeGreaterThanOrEqual(1000);
    expect(Math.max(...gaps)).toBeLessThan(1015);
  });

  test('a costly request is not overtaken by cheap ones', async () => {
    const { server, get } = setUp({ limit: { cost: 10, per: 1000 } });
    await finish(Promise.all([get('/a', { cost: 4 }), get('/heavy', { cost: 10 }), get('/b'), get('/c')]));
    expect(server.paths()).toEqual(['/a', '/heavy', '/b', '/c']);
    expect(seconds(server)).toEqual([0, 1, 2, 2]);
  });

  test('fractional costs fill a limit exactly', async () => {
    const { server, get } = setUp({ limit: { cost: 1, per: 1000 } });
    await finish(Promise.all(times(21, () => get('/a', { cost: 0.1 }))));
    expect(seconds(server)).toEqual([...times(10, () => 0), ...times(10, () => 1), 2]);
  });

  test('a cost that could never fit rejects at once', async () => {
    const { server, get } = setUp({ limit: { cost: 10, per: 1000, reserve: 2 } });
    await expect(get('/a', { cost: 11, priority: 1 })).rejects.toThrow(/cost.*at most 10/);
    await expect(get('/a', { cost: 9 })).rejects.toThrow(/cost.*at most 8/);
    expect(server.calls).toEqual([]);
  });

  test.each([{}, { burst: 5 }])('a reserve is kept for priorities above 0: %o', async (shape) => {
    const { server, get } = setUp({ limit: { requests: 5, per: 10_000, reserve: 2, ...shape } });
    times(10, () => get('/bulk'));
    await advance(100);
    times(3, () => get('/urgent', { priority: 1 }));
    await advance(100);
    expect(server.paths()).toEqual(['/bulk', '/bulk', '/bulk', '/urgent', '/urgent']);
  });

  test('a window of 30 days sends nothing early', async () => {
    const per = 30 * 86_400_000;
    const api = setUp({ limit: { requests: 1, per } });
    const { failed, lastSentAt } = await drain(api, 2);
    expect(failed).toBe(0);
    expect(lastSentAt - per).toBeGreaterThanOrEqual(0);
    expect(lastSentAt - per).toBeLessThan(62_000);
  });

  test('a slot ages from the send, however long prepare took', async () => {
    let delay = 3000;
    const prepare = () => new Promise((resolve) => setTimeout(resolve, delay)).then(() => void (delay = 0));
    const api = setUp({ limit: onePerSecond, prepare });
    await drain(api, 2);
    expect(seconds(api.server)).toEqual([3, 4]);
  });
});

describe('several budgets', () => {
  const partition = ({ url }) => new URL(url).pathname;

  test('each partition has a budget of its own', async () => {
    const { server, get } = setUp({ limit: onePerSecond, partition });
    await finish(Promise.all(['/a', '/a', '/b', '/b', '/c'].map((path) => get(path))));
    expect(server.paths()).toEqual(['/a', '/b', '/c', '/a', '/b']);
    expect(seconds(server)).toEqual([0, 0, 0, 1, 1]);
  });

  test('idle partitions are forgotten, but not while their window lasts', async () => {
    const { server, throttler, get } = setUp({ limit: { requests: 1, per: 600_000 }, partition });
    await finish(Promise.all(times(200, (index) => get(`/${index}`))));
    await advance(300_000);
    await finish(get('/other'));
    await finish(get('/0'));
    expect(seconds(server).at(-1)).toBe(600);
    await advance(700_000);
    await finish(get('/last'));
    expect(throttler.budgets()).toHaveLength(1);
  });

  test('a refusal pauses only its own partition', async () => {
    const respond = ({ sentAt }) => (sentAt ? undefined : { status: 429, headers: { 'retry-after': 3 } });
    const { server, get } = setUp({ partition }, { respond });
    const refused = get('/a');
    await advance(100);
    await finish(Promise.all([refused, get('/b')]));
    expect(server.paths()).toEqual(['/a', '/b', '/a']);
    expect(seconds(server)).toEqual([0, 0, 3]);
  });

  test('nested rules both hold, and a blocked route does not block its origin', async () => {
    const narrow = { [`${API}/search`]: { limit: { requests: 1, per: 5000 } } };
    const { server, get } = setUp({ limit: { requests: 3, per: 1000 } }, {}, narrow);
    await finish(Promise.all([...times(3, () => get('/search')), ...times(5, () => get('/items'))]));
    expect(server.paths()).toEqual(['/search', ...times(5, () => '/items'), '/search', '/search']);
    expect(seconds(server)).toEqual([0, 0, 0, 1, 1, 1, 5, 10]);
  });
});

describe('who goes first', () => {
  test('an urgent request that arrives late takes the next slot', async () => {
    const { server, get } = setUp({ limit: onePerSecond });
    times(20, () => get('/bulk'));
    await advance(2900);
    await finish(get('/urgent', { priority: 1 }));
    expect(server.paths()).toEqual(['/bulk', '/bulk', '/bulk', '/urgent']);
  });

  test('lifo sends the newest first, and drops the oldest past maxQueued', async () => {
    const { server, get } = setUp({ limit: onePerSecond, order: 'lifo', maxQueued: 3 });
    const [oldest] = await finish(Promise.allSettled(times(4, (index) => get(`/${index}`))));
    expect(oldest.reason).toBeInstanceOf(QueueFullError);
    expect(server.paths()).toEqual(['/3', '/2', '/1']);
  });

  async function underUrgentFlood(rule, moreRules) {
    const { server, get } = setUp({ limit: { requests: 5, per: 1000 }, ...rule }, {}, moreRules);
    const flood = () => get('/urgent', { priority: 10 }).then(flood);
    times(20, flood);
    times(100, () => [get('/low', { priority: -10 }), get('/middle')]);
    await advance(90_000);
    return server.calls.filter(({ path }) => path !== '/urgent');
  }

  test.each([{}, { [`${API}/low`]: { concurrency: 2 } }])(
    'every priority gets a small share under an endless flood: %j',
    async (rules) => {
      const spared = await underUrgentFlood({}, rules);
      expect(new Set(spared.map(({ path }) => path))).toEqual(new Set(['/low', '/middle']));
      expect(spared[0].sentAt).toBeGreaterThanOrEqual(30_000);
      expect(spared.length).toBeLessThanOrEqual(30);
    },
  );

  test('under lifo nothing stale is spared', async () => {
    expect(await underUrgentFlood({ order: 'lifo' })).toEqual([]);
  });
});

describe('configure', () => {
  const slow = { requests: 2, per: 3_600_000 };

  test.each([
    [slow, { requests: 10, per: 1000 }],
    [
      { ...slow, burst: 2 },
      { requests: 10, per: 1000, burst: 10 },
    ],
    [slow, { requests: 10, per: 1000, burst: 10 }],
    [
      { ...slow, burst: 2 },
      { requests: 10, per: 1000 },
    ],
  ])('a waiting queue drains at the new rate: %o to %o', async (before, after) => {
    const { server, throttler, get } = setUp({ limit: before });
    const all = Promise.all(times(32, () => get('/a')));
    await advance(10_000);
    expect(server.calls).toHaveLength(2);
    throttler.configure({ [API]: { limit: after } });
    await finish(all);
    expect(seconds(server).at(-1)).toBe(12);
  });

  test('a lower limit counts what was sent under the higher one', async () => {
    const { server, throttler, get } = setUp({ limit: { requests: 5, per: 1000 } });
    const all = Promise.all(times(7, () => get('/a')));
    await advance(100);
    throttler.configure({ [API]: { limit: { requests: 1, per: 2000 } } });
    await finish(all);
    expect(seconds(server).slice(5)).toEqual([2, 4]);
  });
});

describe('maxWait', () => {
  test('ends a wait for the limit, and costs no slot', async () => {
    const { server, get } = setUp({ limit: { requests: 1, per: 10_000 } });
    const [, impatient] = await finish(Promise.allSettled([get('/a'), get('/b', { maxWait: 500 }), get('/c')]));
    expect(impatient.reason).toBeInstanceOf(WaitTimeoutError);
    expect(server.paths()).toEqual(['/a', '/c']);
    expect(seconds(server)).toEqual([0, 10]);
  });

  test('does not cut off a request that has been sent', async () => {
    const { get } = setUp({ maxWait: 100 }, { work: 5000 });
    expect((await finish(get('/a'))).ok).toBe(true);
  });
});
