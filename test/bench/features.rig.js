import { createThrottler, indexedDbStorage } from 'sluice-fetch';

export const api = 'https://api.example.com';
const headers = { 'content-type': 'application/json' };

export const range = (length, make) => Array.from({ length }, (_, index) => make(index));
export const all = (length, make) => Promise.all(range(length, make));
export const nextTask = () => scheduler.postTask(() => {});
export const json = (method, value, throttle) => ({ method, headers, body: JSON.stringify(value), throttle });

export function check(what, actual, expected) {
  if (actual !== expected) throw new Error(`Expected ${expected} ${what}, but saw ${actual}.`);
}

/** A throttler on a stub network that answers in a later task, and lists the URLs that it was sent. */
export function setUp(rule, { answer = () => Response.json({}), ...options } = {}) {
  const sent = [];
  async function fetch(input, init) {
    const count = sent.push(input.url ?? input);
    await nextTask();
    return answer(input, init, count);
  }
  return { sent, throttler: createThrottler({ fetch, rules: { [api]: rule }, ...options }) };
}

export const setUpStored = (use, answer, rule) =>
  setUp(
    { persist: true, idempotencyKey: true, ...rule },
    { use, answer, storage: indexedDbStorage({ name: crypto.randomUUID() }), user: () => 'ann' },
  );
