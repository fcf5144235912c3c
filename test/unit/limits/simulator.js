// The real throttler against a model of a network and a server, on a fake clock. One seed gives one run.
import { createThrottler } from 'sluice-fetch';
import { afterEach, beforeEach, vi } from 'vitest';
import { seededRandom } from '../../support/random.js';
import { dialects, unlimited } from './limiters.js';

export const API = 'https://api.example.com';
export const START = Date.UTC(2027, 0, 1, 12, 0, 0, 300);

/** Puts each test of the file on the fake clock, in a page on another origin than the API. */
export function useSimulation() {
  beforeEach(() => {
    vi.useFakeTimers({ now: START, toFake: ['Date', 'setTimeout', 'clearTimeout'], loopLimit: 1e6 });
    vi.spyOn(Math, 'random').mockImplementation(seededRandom(1));
    vi.stubGlobal('location', new URL('https://app.example.com/'));
  });
  afterEach(() => {
    vi.useRealTimers();
    vi.restoreAllMocks();
    vi.unstubAllGlobals();
  });
}

export const sleep = (time) => new Promise((resolve) => setTimeout(resolve, time));
export const advance = (time) => vi.advanceTimersByTimeAsync(time);

/** Runs the clock until the promise settles. */
export async function finish(promise) {
  let isSettled = false;
  const settled = Promise.allSettled([promise]).then(() => (isSettled = true));
  await advance(0);
  while (!isSettled) {
    if (!vi.getTimerCount()) throw new Error('It hangs: nothing is left on the clock.');
    await vi.advanceTimersToNextTimerAsync();
    await advance(0);
  }
  await settled;
  return promise;
}

/**
 * `up`, `work` and `down` are the milliseconds to the server, in it and back: a number, `[min, max]`, or a function
 * of a random number. `handshake` delays what is sent before the connection is up. `refusal` is a status, or
 * `'error'` for a reply without CORS headers. `respond(call)` may give `{ status, headers }` or throw.
 */
export function createServer(options = {}) {
  const { limiter = unlimited, dialect = 'hidden', refusal = 429, respond, clockAhead = 0 } = options;
  const { up = 10, work = 0, down = 0, handshake = 0, seed = 1 } = options;
  const random = seededRandom(seed);
  const startedAt = Date.now();
  const calls = [];
  let connectedAt;

  function draw(span) {
    if (typeof span === 'function') return Math.round(span(random()));
    return Array.isArray(span) ? Math.round(span[0] + random() * (span[1] - span[0])) : span;
  }

  async function fetch(url, init = {}) {
    const { pathname, searchParams } = new URL(url);
    const call = { path: pathname, method: init.method ?? 'GET', init, sentAt: Date.now() - startedAt };
    calls.push(call);
    connectedAt ??= Date.now() + handshake;
    await sleep(Math.max(0, connectedAt - Date.now()) + draw(up));
    const now = Date.now() + clockAhead;
    const answer = limiter(now, Number(searchParams.get('cost') ?? 1));
    call.arrivedAt = Date.now() - startedAt;
    call.isRefused = !answer.isAccepted;
    const rest = (answer.isAccepted ? draw(work) : 0) + draw(down);
    if (rest) await sleep(rest);
    if (call.isRefused && refusal === 'error') throw new TypeError('Failed to fetch');
    const reply = { status: call.isRefused ? refusal : 200, headers: dialects[dialect](answer, now) };
    const { body = null, ...own } = (await respond?.(call)) ?? {};
    return new Response(body, { ...reply, ...own });
  }

  return {
    fetch,
    calls,
    sendTimes: () => calls.map(({ sentAt }) => sentAt),
    paths: () => calls.map(({ path }) => path),
  };
}

/** A throttler with one rule for the API, and its server. */
export function setUp(rule = {}, serverOptions = {}, moreRules = {}) {
  const server = createServer(serverOptions);
  const throttler = createThrottler({ fetch: server.fetch, rules: { [API]: rule, ...moreRules } });
  return { server, throttler, get: (path, throttle) => throttler.fetch(API + path, { throttle }) };
}

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** Makes `count` calls, at once or from so many `callers` that each wait for their last, and sums up the run. */
export async function drain({ server, get }, count, { callers = count, path = (index) => `/items/${index}` } = {}) {
  const startedAt = Date.now();
  const before = server.calls.length;
  let made = 0;
  let failed = 0;
  async function work() {
    while (made < count) {
      const response = await get(path(made++)).catch(() => undefined);
      if (!response?.ok) failed++;
    }
  }
  await finish(Promise.all(times(callers, work)));
  const calls = server.calls.slice(before);
  const refused = calls.filter(({ isRefused }) => isRefused).length;
  const lastSentAt = calls.at(-1).sentAt - calls[0].sentAt;
  return { failed, refused, refusedShare: refused / calls.length, lastSentAt, elapsed: Date.now() - startedAt };
}

/** The least time in which a limit lets `count` requests start. */
export const idealTime = ({ requests, per, burst }, count) =>
  burst ? ((count - burst) * per) / requests : (Math.ceil(count / requests) - 1) * per;
