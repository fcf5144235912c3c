import Bottleneck from 'bottleneck/light.js';
import PQueue from 'p-queue';
import pThrottle from 'p-throttle';
import { createThrottler, indexedDbStorage } from 'sluice-fetch';

// Each peer in its strictest form. With no limit to go by, it keeps as many in flight as we do.
const contenders = {
  'sluice-fetch': (fetch, limit, origin) =>
    createThrottler({ fetch, rules: { [origin]: { limit } }, storage: indexedDbStorage({ name: 'bench' }) }).fetch,
  'p-queue'(fetch, limit) {
    const queue = new PQueue(
      limit ? { intervalCap: limit.requests, interval: limit.per, strict: true } : { concurrency: 6 },
    );
    return (url) => queue.add(() => fetch(url));
  },
  'p-throttle': (fetch, { requests, per }) =>
    pThrottle({ limit: requests, interval: per, strict: true })((url) => fetch(url)),
  Bottleneck: (fetch, limit) =>
    new Bottleneck(limit ? { minTime: limit.per / limit.requests } : { maxConcurrent: 6 }).wrap((url) => fetch(url)),
};

/** Has each contender make `count` calls to its own origin. Resolves to its failed callers and its fetches. */
export function run(origins, limit, count) {
  async function runOne([name, origin]) {
    let fetches = 0;
    const send = contenders[name]((...args) => (fetches++, fetch(...args)), limit, origin);
    const one = (_, index) =>
      send(`${origin}/items/${index}`).then(
        ({ ok }) => ok,
        () => false,
      );
    const outcomes = await Promise.all(Array.from({ length: count }, one));
    return { failed: outcomes.filter((ok) => !ok).length, fetches };
  }
  return Promise.all(Object.entries(origins).map(runOne));
}
