// @vitest-environment node
import { WaitTimeoutError } from 'sluice-fetch';
import { describe, expect, test, vi } from 'vitest';
import { fixed, sliding } from './limiters.js';
import { advance, API, createServer, drain, finish, sleep, times, useSimulation } from './simulator.js';
import { createProfile } from './tabs.js';

useSimulation();

const limit = { requests: 10, per: 1000 };
const up = [10, 50];

function open(options) {
  const server = createServer(options);
  return { server, profile: createProfile(server) };
}

const countOf = (server, path) => server.calls.filter((call) => call.path === path && !call.isRefused).length;

test.each([
  ['a window', { limit }, () => ({ limiter: sliding(10, 1000) })],
  ['a bucket', { limit: { ...limit, burst: 3 } }, () => ({})],
  ['a quota', {}, () => ({ limiter: fixed(20, 2000), dialect: 'standard' })],
  ['a learned rate', {}, () => ({ limiter: fixed(20, 2000) })],
])('three tabs share %s fairly, though one is slower', async (_name, rule, serverOptions) => {
  const { server, profile } = open({ up, ...serverOptions() });
  [1, 1, 8].forEach((lag, index) => {
    const { get } = profile.openTab(rule, { lag });
    times(400, () => get(`/${index}`));
  });
  await advance(40_000);
  const counts = times(3, (index) => countOf(server, `/${index}`));
  expect(Math.min(...counts)).toBeGreaterThan(80);
  expect(counts[0] + counts[1] + counts[2]).toBeGreaterThan(rule.limit ? 380 : 320);
  if (rule.limit) expect(server.calls.filter(({ isRefused }) => isRefused)).toEqual([]);
});

test("one tab's cheap requests do not starve another's costly one", async () => {
  const { profile } = open({ up });
  const rule = { limit: { cost: 10, per: 1000, burst: 10 } };
  const busy = profile.openTab(rule);
  times(500, () => busy.get('/cheap'));
  await advance(2000);
  const startedAt = Date.now();
  await finish(profile.openTab(rule).get('/costly', { cost: 10 }));
  expect(Date.now() - startedAt).toBeLessThan(1500);
});

test("an urgent request uses the reserve ahead of another tab's backlog", async () => {
  const { server, profile } = open();
  const rule = { limit: { requests: 5, per: 60_000, reserve: 1 } };
  const busy = profile.openTab(rule);
  times(10, () => busy.get('/bulk'));
  await advance(1000);
  await finish(profile.openTab(rule).get('/urgent', { priority: 1 }));
  expect(server.calls.at(-1).sentAt).toBeLessThan(1010);
});

test.each([1, 9])("ten urgent requests pass %i other tabs' backlogs within two windows", async (others) => {
  const { server, profile } = open({ up, limiter: sliding(10, 1000) });
  for (const { get } of times(others, () => profile.openTab({ limit })))
    times(100, () => get('/low', { priority: -1 }));
  await advance(2500);
  const { get } = profile.openTab({ limit }, { lag: 5 });
  const startedAt = Date.now();
  await finish(Promise.all(times(10, () => get('/urgent', { priority: 1 }))));
  expect(Date.now() - startedAt).toBeLessThan(2000);
  expect(server.calls.filter(({ isRefused }) => isRefused)).toEqual([]);
});

test("one tab's endless urgent flood does not starve another", async () => {
  const { server, profile } = open({ up });
  const busy = profile.openTab({ limit });
  times(1000, () => busy.get('/urgent', { priority: 1 }));
  await advance(100);
  void profile.openTab({ limit }).get('/humble');
  await advance(35_000);
  expect(server.calls.find(({ path }) => path === '/humble').sentAt).toBeGreaterThan(30_000);
});

test("one tab's long wait for a route does not slow another's healthy requests", async () => {
  const respond = ({ path }) => (path === '/export' ? { status: 429, headers: { 'retry-after': 100 } } : undefined);
  const { profile } = open({ respond });
  void profile.openTab({}).get('/export');
  await advance(100);
  expect((await drain(profile.openTab({}), 10, { callers: 1 })).elapsed).toBeLessThan(130);
});

test('what was spent while the clock was a year ahead counts for one window, however often the page reloads', async () => {
  const { server, profile } = open();
  const rule = { limit: { requests: 2, per: 10_000 } };
  const today = Date.now();
  vi.setSystemTime(today + 365 * 86_400_000);
  const ahead = profile.openTab(rule);
  await drain(ahead, 2);
  await advance(10);
  ahead.kill();
  vi.setSystemTime(today);
  for (const expected of [2, 2, 3]) {
    const tab = profile.openTab(rule);
    void tab.get('/a');
    await advance(4000);
    tab.kill();
    expect(server.calls).toHaveLength(expected);
  }
});

test('tabs that only wait write nothing', async () => {
  const { profile } = open();
  for (const { get } of times(3, () => profile.openTab({ limit: { requests: 1, per: 60_000, burst: 1 } })))
    times(3, () => get('/a'));
  await advance(2000);
  const { writes } = profile;
  await advance(50_000);
  expect(profile.writes).toBe(writes);
});

test('a refusal in one tab holds the others', async () => {
  const { server, profile } = open({
    respond: ({ sentAt }) => (sentAt < 5 ? { status: 429, headers: { 'retry-after': 3 } } : undefined),
  });
  const [first, second] = [profile.openTab({}), profile.openTab({})];
  void first.get('/a');
  await advance(100);
  await drain(second, 50, { path: () => '/a' });
  expect(server.sendTimes()[1]).toBeGreaterThan(3000);
});

test('reloads at any moment get nothing refused and lose little', async () => {
  const { server, profile } = open({ up, limiter: sliding(10, 1000) });
  for (let load = 0; load < 30; load++) {
    const tab = profile.openTab({ limit });
    times(60, () => tab.get('/a'));
    await advance(1000 + Math.floor(Math.random() * 3000));
    tab.kill();
  }
  expect(server.calls.filter(({ isRefused }) => isRefused)).toEqual([]);
  expect(server.calls.length / (server.calls.at(-1).sentAt / 100)).toBeGreaterThan(0.93);
});

test('a reload while a whole window is in flight costs at most a second more', async () => {
  const { profile } = open({ up, limiter: sliding(10, 1000) });
  const gone = profile.openTab({ limit });
  await drain(gone, 40);
  await advance(2000);
  times(10, () => gone.get('/old'));
  await advance(5);
  gone.kill();
  const { refused, elapsed } = await drain(profile.openTab({ limit }), 10);
  expect(refused).toBe(0);
  expect(elapsed).toBeLessThan(2100);
});

test("a tab that opens while another's requests are held back does not bunch with them", async () => {
  let heldUntil = 0;
  const held = (chance) => Math.max(0, heldUntil - Date.now()) + 10 + chance * 40;
  const { server, profile } = open({ up: held, limiter: sliding(10, 1000) });
  const first = profile.openTab({ limit });
  await drain(first, 40);
  await advance(2000);
  heldUntil = Date.now() + 5000;
  times(10, () => first.get('/held'));
  await advance(600);
  await drain(profile.openTab({ limit }), 20);
  expect(server.calls.filter(({ isRefused }) => isRefused)).toEqual([]);
});

test('slots that a page left open free themselves', async () => {
  const { server, profile } = open({ up: 500 });
  const gone = profile.openTab({ limit });
  times(20, () => gone.get('/old'));
  await advance(100);
  gone.kill();
  await finish(profile.openTab({ limit }).get('/new'));
  expect(server.calls.at(-1).sentAt).toBeGreaterThan(1500);
  expect(server.calls.at(-1).sentAt).toBeLessThan(2100);
});

test('maxWait: 0 lets through what can go at once', async () => {
  const { profile } = open();
  const tab = profile.openTab({ limit }, { lag: 5 });
  const replies = await finish(Promise.all(['/a', '/b', '/c'].map((path) => tab.get(path, { maxWait: 0 }))));
  expect(replies.map(({ status }) => status)).toEqual([200, 200, 200]);
});

test('neither a partition nor a refused path reaches the disk', async () => {
  const { profile } = open({ respond: () => ({ status: 429, headers: { 'retry-after': 3600 } }) });
  await finish(profile.openTab({ limit, partition: () => 'secret' }).get('/hooks/secret'));
  await advance(10);
  const reloaded = profile.openTab({ limit, partition: () => 'secret' });
  await expect(finish(reloaded.get('/hooks/secret'))).rejects.toBeInstanceOf(WaitTimeoutError);
  expect(JSON.stringify([...profile.disk])).not.toContain('secret');
});

test('a query that was refused does not reach the disk', async () => {
  const { profile } = open({ respond: () => ({ status: 429 }) });
  const { get } = profile.openTab({});
  times(2, () => get('/search?key=secret'));
  await advance(200);
  const written = JSON.stringify([...profile.disk]);
  expect(written).toContain('query');
  expect(written).not.toContain('secret');
});

test('the id of a webhook that has a quota of its own does not reach the disk', async () => {
  const headers = { 'x-ratelimit-remaining': 0, 'x-ratelimit-reset': 60, 'x-ratelimit-bucket': 'abcd' };
  const { profile } = open({ respond: () => ({ headers }) });
  await finish(profile.openTab({}).get('/webhooks/987654321/token'));
  await advance(10);
  const written = JSON.stringify([...profile.disk]);
  expect(written).toContain('abcd');
  expect(written).not.toContain('987654321');
});

describe('a damaged budget on disk', () => {
  const junk = [
    undefined,
    null,
    'x',
    NaN,
    -1,
    1e18,
    Infinity,
    {},
    [null],
    [[1e18, 1e18]],
    [{ arrivals: [['x']] }],
    { x: 1e18 },
    new Map([[1, null]]),
  ];

  async function expectHarmless(damage) {
    const { profile } = open({ limiter: sliding(10, 1000) });
    const before = profile.openTab({ limit });
    await drain(before, 10);
    await advance(1500);
    before.kill();
    for (const [key, entry] of profile.disk) profile.disk.set(key, damage(entry));
    const { failed, refused, elapsed } = await drain(profile.openTab({ limit }), 15);
    expect({ failed, refused }).toEqual({ failed: 0, refused: 0 });
    expect(elapsed).toBeLessThan(1200);
  }

  test.each(['text', 'at', 'wallAt', 'checksum'])('is harmless in its %s', async (field) => {
    for (const value of junk) await expectHarmless((entry) => ({ ...entry, [field]: value }));
  });

  test('is harmless as a whole', async () => {
    for (const value of junk) await expectHarmless(() => value);
    await expectHarmless((entry) => ({ ...entry, text: entry.text.replace(/\d+/g, '1e18') }));
  });
});

describe('a tab that has a server without limits to itself', () => {
  test('leaves the whole count of a backlog on the disk', async () => {
    const { profile } = open({ up: [1, 5] });
    await drain(profile.openTab({ concurrency: 6 }), 600);
    await advance(10);
    expect(JSON.stringify([...profile.disk])).toContain(String.raw`\"accepted\":600`);
  });

  test('writes a refusal at once, while other calls are out', async () => {
    const respond = ({ path }) => (path === '/a' ? { status: 429, headers: { 'retry-after': 3 } } : sleep(1000));
    const { server, profile } = open({ respond });
    const first = profile.openTab({});
    void first.get('/slow');
    void first.get('/a');
    await advance(20);
    void profile.openTab({}).get('/a');
    await advance(500);
    expect(server.paths()).toEqual(['/slow', '/a']);
  });
});

test("urgent requests get the rest of a quota that another tab's backlog is spending", async () => {
  const { profile } = open({ up, down: 20, limiter: fixed(20, 2000), dialect: 'standard' });
  const [busy, clicked] = [profile.openTab({}), profile.openTab({}, { lag: 3 })];
  await finish(clicked.get('/notes'));
  times(100, () => busy.get('/notes'));
  await advance(75);
  const startedAt = Date.now();
  await finish(Promise.all(times(4, () => clicked.get('/notes', { priority: 10 }))));
  expect(Date.now() - startedAt).toBeLessThan(500);
});

test("a tab's turn for its urgent request does not put its backlog ahead of another's urgent ones", async () => {
  const { server, profile } = open();
  const [busy, other] = [profile.openTab({ limit }), profile.openTab({ limit })];
  times(30, () => busy.get('/backlog'));
  await advance(100);
  void busy.get('/urgent', { priority: 10 });
  await advance(100);
  times(3, () => other.get('/urgent', { priority: 10 }));
  await advance(1500);
  expect(server.paths().slice(10, 15)).toEqual([...times(4, () => '/urgent'), '/backlog']);
});

test('a limit that `configure` moves keeps what another tab has only just spent', async () => {
  const { server, profile } = open();
  const minute = { requests: 3, per: 60_000 };
  const [stays, leaves] = times(2, () => profile.openTab({ limit: minute }));
  await finish(stays.get('/a'));
  await advance(100);
  times(2, () => leaves.get('/b'));
  await advance(1);
  leaves.kill();
  stays.throttler.configure({ [API]: { limit: [minute, { requests: 100, per: 3_600_000 }] } });
  void stays.get('/c');
  await advance(30_000);
  expect(server.calls.map(({ path }) => path)).toEqual(['/a', '/b', '/b']);
});
