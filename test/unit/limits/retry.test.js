// @vitest-environment node
import { AttemptTimeoutError } from 'sluice-fetch';
import { describe, expect, test } from 'vitest';
import { API, finish, setUp, sleep, useSimulation } from './simulator.js';

useSimulation();

const networkError = new TypeError('Failed to fetch');
const keyed = { method: 'POST', headers: { 'Idempotency-Key': 'k' } };

/** Sends one request to a server that answers with each step in turn, and then with 200. */
async function attempt(init, steps, rule) {
  const script = [...steps];
  async function respond() {
    const step = script.shift();
    if (step === 'stall') return sleep(60_000);
    if (step instanceof Error) throw step;
    return typeof step === 'number' ? { status: step } : step;
  }
  const { server, throttler } = setUp(rule, { respond });
  const result = await finish(
    throttler.fetch(`${API}/a`, init).then(
      ({ status }) => status,
      (error) => error,
    ),
  );
  return { result, calls: server.calls.length, server };
}

describe.each([networkError, 408, 500, 502, 503, 504])('after %s', (failure) => {
  test.each([{}, { method: 'HEAD' }, { method: 'put' }, { method: 'DELETE' }, keyed])(
    '%j is sent again',
    async (init) => {
      expect(await attempt(init, [failure])).toMatchObject({ result: 200, calls: 2 });
    },
  );

  test.each(['POST', 'PATCH'])('a %s without a key is not', async (method) => {
    expect(await attempt({ method }, [failure])).toMatchObject({ result: failure, calls: 1 });
  });

  test('the caller gets the third failure', async () => {
    expect(await attempt({}, [failure, failure, failure])).toMatchObject({ result: failure, calls: 3 });
  });
});

test.each([304, 400, 401, 403, 404, 409, 422, 501])('%i is final', async (status) => {
  expect(await attempt({}, [status])).toMatchObject({ result: status, calls: 1 });
});

test.each([
  { status: 429, headers: { 'retry-after': 1 } },
  { status: 403, headers: { 'x-ratelimit-remaining': 0, 'x-ratelimit-reset': 1 } },
])('%j did not run, so even a POST is sent again, while it has attempts', async (refusal) => {
  expect(await attempt({ method: 'POST' }, [refusal, refusal])).toMatchObject({ result: 200, calls: 3 });
  const always = [refusal, refusal, refusal, refusal];
  expect(await attempt({ method: 'POST' }, always)).toMatchObject({ result: refusal.status, calls: 3 });
});

test('a 503 that names a wait repeats only what is safe to repeat', async () => {
  const steps = [{ status: 503, headers: { 'retry-after': 1 } }];
  expect(await attempt({ method: 'POST' }, steps)).toMatchObject({ result: 503, calls: 1 });
  const { result, server } = await attempt(keyed, steps);
  expect(result).toBe(200);
  expect(server.sendTimes()).toEqual([0, 1010]);
});

test('a POST in a backlog is not repeated after a network error that may be a refusal', async () => {
  const { server, throttler } = setUp(
    {},
    { respond: ({ path }) => (path === '/10' ? Promise.reject(networkError) : undefined) },
  );
  const posts = Array.from({ length: 30 }, (_, index) => throttler.fetch(`${API}/${index}`, { method: 'POST' }));
  expect((await finish(Promise.allSettled(posts)))[10].reason).toBe(networkError);
  expect(server.calls).toHaveLength(30);
});

test('a stream is sent once, even if it was refused', async () => {
  const init = { method: 'PUT', body: new ReadableStream(), duplex: 'half' };
  expect(await attempt(init, [429])).toMatchObject({ result: 429, calls: 1 });
});

test('our idempotency key is the same on every attempt', async () => {
  const { server } = await attempt({ method: 'POST' }, [500, networkError], { idempotencyKey: true });
  const [key, ...later] = server.calls.map(({ init }) => new Headers(init.headers).get('idempotency-key'));
  expect(key).toMatch(/^".{16,}"$/);
  expect(later).toEqual([key, key]);
});

test('a 409 means "still running" only after an unknown outcome', async () => {
  expect(await attempt(keyed, [networkError, 409])).toMatchObject({ result: 200, calls: 3 });
  expect(await attempt(keyed, [429, 409])).toMatchObject({ result: 409, calls: 2 });
});

test('a DELETE that gets 502 and then 404 gives its caller the real 404', async () => {
  expect(await attempt({ method: 'DELETE' }, [502, 404])).toMatchObject({ result: 404, calls: 2 });
});

test('a 412 after a lost reply gives the earlier failure, since the write may have run', async () => {
  const init = { method: 'PUT', headers: { 'If-Match': '"1"' } };
  expect(await attempt(init, [networkError, 412])).toMatchObject({ result: networkError, calls: 2 });
  expect(await attempt(init, [429, 412])).toMatchObject({ result: 412, calls: 2 });
});

test('pauses double up to maxDelay, each jittered down by at most half', async () => {
  const retry = { attempts: 6, minDelay: 1000, maxDelay: 5000 };
  const { server } = await attempt({}, [500, 500, 500, 500, 500], { retry });
  const shares = [1000, 2000, 4000, 5000, 5000].map(
    (full, index) => (server.calls[index + 1].sentAt - server.calls[index].arrivedAt) / full,
  );
  expect(Math.min(...shares)).toBeGreaterThanOrEqual(0.5);
  expect(Math.max(...shares)).toBeLessThanOrEqual(1.001);
  expect(new Set(shares).size).toBe(5);
});

test('retry: false hands over the first failure', async () => {
  expect(await attempt({}, [500], { retry: false })).toMatchObject({ result: 500, calls: 1 });
});

test('each attempt takes a slot', async () => {
  const { server } = await attempt({}, [500], { limit: { requests: 1, per: 5000 } });
  expect(server.calls[1].sentAt).toBeGreaterThan(5000);
});

test('attemptTimeout aborts a stalled attempt, and repeats it only if that is safe', async () => {
  const read = await attempt({}, ['stall'], { attemptTimeout: 2000 });
  expect(read).toMatchObject({ result: 200, calls: 2 });
  expect(read.server.calls.map(({ init }) => init.signal.aborted)).toEqual([true, false]);
  expect(read.server.calls[1].sentAt).toBeLessThanOrEqual(2300);
  const write = await attempt({ method: 'POST' }, ['stall'], { attemptTimeout: 2000 });
  expect(write).toMatchObject({ result: expect.any(AttemptTimeoutError), calls: 1 });
});
