import { createThrottler } from 'sluice-fetch';
import { afterEach, beforeEach, vi } from 'vitest';

export const origin = 'https://api.example.com';

export function useFakeClock() {
  beforeEach(() => void vi.useFakeTimers({ now: Date.UTC(2027, 0, 1) }));
  afterEach(() => void vi.useRealTimers());
}

export const advance = (time = 0) => vi.advanceTimersByTimeAsync(time);

export const range = (length, make) => Array.from({ length }, (_, index) => make(index));

/** What a promise has come to so far, as `{ value }`, `{ error }` or `{}`. */
export function watch(promise) {
  const seen = {};
  promise.then(
    (value) => (seen.value = value),
    (error) => (seen.error = error),
  );
  return seen;
}

/** A throttler with one rule, on a network that echoes each path after `latency` unless `respond` says otherwise. */
export function rig(rule = {}, { latency = 10, respond, rules, ...options } = {}) {
  const start = Date.now();
  const calls = [];
  async function fetch(input, init) {
    const request = new Request(input, { ...init, signal: null });
    const call = { path: new URL(request.url).pathname, time: Date.now() - start, signal: init?.signal, request };
    calls.push(call);
    await new Promise((resolve, reject) => {
      const timer = setTimeout(resolve, latency);
      call.signal?.addEventListener('abort', () => {
        clearTimeout(timer);
        reject(call.signal.reason);
      });
    });
    return (await respond?.(call)) ?? new Response(call.path);
  }
  const throttler = createThrottler({ fetch, user: () => null, rules: { [origin]: rule, ...rules }, ...options });
  return {
    throttler,
    calls,
    paths: () => calls.map(({ path }) => path),
    enqueue: (path, throttle, init) => throttler.enqueue(origin + path, { ...init, throttle }),
  };
}

export const put = (body, init) => ({ method: 'PUT', body, ...init });

export const bodiesOf = (calls) =>
  Promise.all(calls.filter(({ request }) => request.body).map(({ request }) => request.text()));
