// @vitest-environment node
// Who waits out a refusal, for how long, and who is sent to ask again.
import { createThrottler, WaitTimeoutError } from 'sluice-fetch';
import { createCore, retries } from 'sluice-fetch/core';
import { describe, expect, test } from 'vitest';
import { createBacklog } from '../../../src/core/backlog.js';
import { fixed } from './limiters.js';
import { advance, API, createServer, finish, times, useSimulation } from './simulator.js';

useSimulation();

const TRIP = 100;
const BARE = { status: 429 };
const refusal = (seconds, status = 429) => ({ status, headers: { 'retry-after': seconds } });
const quota = (remaining) => ({ headers: { 'x-ratelimit-remaining': remaining, 'x-ratelimit-reset': 3600 } });

/** Each call resolves to its status or the name of its error, and to how long that took. */
function open(respond, { rule = {}, create = createThrottler, ...options } = {}) {
  const server = createServer({ up: TRIP, respond });
  const throttler = create({ fetch: server.fetch, rules: { [API]: rule }, ...options });
  async function call(path, init) {
    const calledAt = Date.now();
    const { status, name } = await throttler.fetch(API + path, init).catch((error) => error);
    return { got: status ?? name, took: Date.now() - calledAt };
  }
  return { server, get: call, post: (path, throttle) => call(path, { method: 'POST', throttle }) };
}

const UNSENT = { got: WaitTimeoutError.name, took: 0 };
const answered = (got) => ({ got, took: TRIP });

describe('a refusal outside a backlog uses an attempt', () => {
  const refusingLogin = ({ path }) => (path === '/api/auth/login' ? BARE : undefined);

  test.each([
    [{ retry: false }, 2],
    [{}, 6],
  ])('a double click on a login under %j is sent %i times', async (rule, sends) => {
    const { server, post } = open(refusingLogin, { rule });
    const clicks = await finish(Promise.all(times(2, () => post('/api/auth/login'))));
    expect(clicks.map(({ got }) => got)).toEqual([429, 429]);
    await advance(300_000);
    expect(server.calls).toHaveLength(sends);
  });

  test('also with only the core and retries', async () => {
    const { server, post } = open(refusingLogin, { create: createCore, use: [retries] });
    expect((await finish(post('/api/auth/login'))).got).toBe(429);
    expect(server.calls).toHaveLength(3);
  });

  test('"resend code" three seconds after a success', async () => {
    const { server, post } = open(({ sentAt }) => (sentAt ? BARE : {}));
    await finish(post('/api/code'));
    await advance(3000);
    expect((await finish(post('/api/code'))).got).toBe(429);
    expect(server.calls).toHaveLength(1 + 3);
  });

  test('a login just after other actions of its collection have succeeded', async () => {
    const { server, post } = open(refusingLogin);
    for (const name of ['csrf', 'session', 'refresh', 'consent', 'me']) await finish(post(`/api/auth/${name}`));
    const { got, took } = await finish(post('/api/auth/login'));
    expect(got).toBe(429);
    expect(took).toBeLessThan(3000);
    expect(server.calls).toHaveLength(5 + 3);
  });

  test('a mutation beside queries at its own URL', async () => {
    const { post } = open(() => BARE, { rule: { retry: false } });
    const mutation = post('/graphql');
    times(5, () => post('/graphql', { readOnly: true }));
    expect(await finish(mutation)).toEqual(answered(429));
  });

  test('a read under retry: false', async () => {
    const { server, get } = open(() => BARE, { rule: { retry: false } });
    expect(await finish(get('/a'))).toEqual(answered(429));
    await advance(100_000);
    expect(server.calls).toHaveLength(1);
  });
});

describe('a refusal in a backlog is waited out, even under retry: false', () => {
  function limited(size) {
    const limiter = fixed(size, 20_000);
    return open(() => (limiter(Date.now()).isAccepted ? {} : refusal(20)), { rule: { retry: false, concurrency: 1 } });
  }

  test('by the last of five writes, when the others have long gone', async () => {
    const { post } = limited(2);
    const results = await finish(Promise.all(times(5, (index) => post(`/notes/${index}/like`))));
    expect(results.map(({ got }) => got)).toEqual(times(5, () => 200));
  });

  test.each([
    ['a read after one success', 'get', 1],
    ['a POST after four at its own path', 'post', 4],
  ])('by %s', async (_name, method, successes) => {
    const api = limited(successes);
    for (let call = 0; call <= successes; call++) expect((await finish(api[method]('/notes'))).got).toBe(200);
    expect(api.server.calls).toHaveLength(successes + 2);
  });

  test('and telling that looks at no other request', () => {
    const backlog = createBacklog({ now: Date.now });
    let looks = 0;
    const jobs = times(500, (serial) => ({
      serial,
      options: {},
      get request() {
        looks++;
        return { method: 'POST', origin: API, path: `/collection${serial}` };
      },
    }));
    for (const job of jobs) backlog.onMove(job, 'new');
    looks = 0;
    expect(backlog.has(jobs[0])).toBe(false);
    expect(looks).toBeLessThan(5);
  });

  test('but not for ever, where a limit keeps the attempts minutes apart', async () => {
    const { get } = open(() => BARE, { rule: { limit: { requests: 1, per: 100_000 } } });
    const results = await finish(Promise.all([get('/a'), get('/a')]));
    expect(Math.max(...results.map(({ took }) => took))).toBeLessThan(1_000_000);
  });
});

describe('a lone write', () => {
  const once = (seconds) => open(({ sentAt }) => (sentAt ? {} : refusal(seconds)));

  test('waits out ten seconds, or its own maxWait, and is otherwise told at once', async () => {
    expect((await finish(once(9).post('/a'))).got).toBe(200);
    expect((await finish(once(45).post('/a', { maxWait: 60_000 }))).got).toBe(200);
    expect(await finish(once(11).post('/a'))).toEqual(answered(429));
  });

  test('does not wait ten seconds again after each refusal', async () => {
    const { got, took } = await finish(open(() => refusal(8)).post('/a'));
    expect(got).toBe(429);
    expect(took).toBeLessThan(10_000);
  });

  test('is not sent later, when the wait that an earlier click was told of is over', async () => {
    const { server, post } = once(45);
    await finish(post('/api/code'));
    expect(await finish(post('/api/code'))).toEqual(UNSENT);
    await advance(300_000);
    expect(server.calls).toHaveLength(1);
  });

  test("is not charged for its wait for the app's own limit", async () => {
    const rule = { limit: { requests: 1, per: 30_000 } };
    const { get, post } = open(({ sentAt }) => (sentAt > 0 && sentAt < 40_000 ? refusal(1) : {}), { rule });
    void get('/first');
    expect((await finish(post('/a'))).got).toBe(200);
  });
});

describe.each([
  ['a 429', refusal(3600), {}],
  ['maintenance', refusal(3600, 503), {}],
  ['a spent quota', quota(0), quota(50)],
  ['a 429 with a spent quota', { ...quota(0), status: 429 }, quota(50)],
])('after %s that names an hour', (_name, no, yes) => {
  async function afterNo(options) {
    const server = { reply: no };
    const api = open(() => server.reply, options);
    await finish(api.get('/a'));
    return { ...api, say: (reply) => (server.reply = reply) };
  }

  test('later calls ask again at gaps that double from 1 to 30 seconds, and fail at once between them', async () => {
    const { server, get } = await afterNo();
    for (const gap of [1, 2, 4, 8, 16, 30, 30]) {
      const sent = server.calls.length;
      await advance(gap * 1000 - 1);
      expect(await finish(get('/a'))).toEqual(UNSENT);
      await advance(1);
      expect(await finish(get('/a'))).toEqual(answered(no.status ?? 200));
      expect(server.calls).toHaveLength(sent + 1);
    }
  });

  test('one of several calls asks, and its success lets the others go', async () => {
    const { get, say } = await afterNo();
    await advance(20_000);
    say(yes);
    const results = await finish(Promise.all(times(4, () => get('/a'))));
    expect(results).toEqual([answered(200), ...times(3, () => ({ got: 200, took: 2 * TRIP }))]);
  });

  test('one of several calls asks, and its refusal answers the others', async () => {
    const { server, get } = await afterNo();
    await advance(20_000);
    const [, ...others] = await finish(Promise.all(times(4, () => get('/a'))));
    expect(others).toEqual(times(3, () => ({ ...UNSENT, took: TRIP })));
    expect(server.calls).toHaveLength(2);
  });

  test('a success from a cache does not end the wait', async () => {
    const { get, say } = await afterNo();
    await advance(1000);
    say({ headers: { ...yes.headers, age: 60 } });
    await finish(get('/a'));
    expect(await finish(get('/a', { throttle: { maxWait: 5000 } }))).toEqual(UNSENT);
  });

  test('a call with a maxWait does not ask', async () => {
    const { get } = await afterNo();
    await advance(20_000);
    expect(await finish(get('/a', { throttle: { maxWait: 5000 } }))).toEqual(UNSENT);
  });

  test("another user's call goes at once", async () => {
    let user = 'ada';
    const { get, say } = await afterNo({ user: () => user });
    user = 'bo';
    say(yes);
    expect(await finish(get('/a'))).toEqual(answered(200));
  });
});

test('after maintenance that refused many routes, a later call to any of them gets through', async () => {
  const { get, post } = open(({ sentAt }) => (sentAt < 20_000 ? refusal(3600, 503) : {}));
  const page = () => Promise.all(times(12, (index) => get(`/api/${'abc'[index % 3]}/${index}`)));
  await finish(page());
  await advance(30_000);
  expect((await finish(page())).map(({ got }) => got)).toEqual(times(12, () => 200));
  expect(await finish(post('/api/a'))).toEqual(answered(200));
});

test('one GraphQL operation that must wait ten minutes does not keep the next from being sent', async () => {
  const { post } = open(({ sentAt }) => (sentAt ? {} : refusal(600)));
  expect(await finish(post('/graphql', { readOnly: true }))).toEqual(answered(429));
  await advance(1000);
  expect(await finish(post('/graphql', { readOnly: true }))).toEqual(answered(200));
  expect(await finish(post('/graphql'))).toEqual(answered(200));
});
