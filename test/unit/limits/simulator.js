// The real throttler against a model of a network and a server, on a fake clock. One seed gives one run.
import { createThrottler } from 'sluice-fetch';
import { afterEach, beforeEach, vi } from 'vitest';
import { seededRandom } from '../../support/random.js';
import { API, createServer, START, times } from './server.js';

export { API, createServer, idealTime, sleep, START, times } from './server.js';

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

/** A throttler with one rule for the API, and its server. */
export function setUp(rule = {}, serverOptions = {}, moreRules = {}) {
  const server = createServer(serverOptions);
  const throttler = createThrottler({ fetch: server.fetch, rules: { [API]: rule, ...moreRules } });
  return { server, throttler, get: (path, throttle) => throttler.fetch(API + path, { throttle }) };
}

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
