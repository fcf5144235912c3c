// What is wrong with a page's main API. Its other API is healthy, unless the browser is offline.
import { dialects, fixed, leaky, sliding } from '../unit/limits/limiters.js';
import { API, createDice, PAGE_LIFE, times } from './pages.js';

/** Every trouble but a rate limit is over by then, so that stored writes can end. */
const HEALS_AT = 150_000;

const NETWORK_ERROR = { error: true };
const SPENT = { 'x-ratelimit-limit': 5, 'x-ratelimit-remaining': 0, 'x-ratelimit-reset': 300 };
const DIALECTS = { bare: 'hidden', 'Retry-After': 'retryAfter', 'quota headers': 'standard' };

const refusal = (status, headers) => ({ status, headers, isRefusal: true });

function someCollections(dice, page, count) {
  const busy = page.activities.map(({ collection }) => collection).filter(({ origin }) => origin === API);
  return new Set(times(count, () => dice.oneOf(...busy)));
}

/** A trouble of one collection, or sometimes of up to three. */
const onRoutes =
  (...faults) =>
  (dice, page) => {
    const collections = someCollections(dice, page, dice.oneOf(1, 1, 2, 3));
    const faultOf = new Map([...collections].map((collection) => [collection, dice.oneOf(...faults)]));
    const from = dice.oneOf(0, dice.between(0, PAGE_LIFE / 2));
    return {
      collections,
      createApp: () => (collection, time) => time >= from && time < HEALS_AT && faultOf.get(collection),
    };
  };

function limited(dialect, dice, collections) {
  const [requests, per] = dice.oneOf([3, 1000], [5, 1000], [10, 1000], [20, 5000]);
  const model = dice.oneOf(sliding, fixed, leaky);
  function createApp() {
    const limiter = model(requests, per, requests);
    return (collection) => {
      if (collections && !collections.has(collection)) return undefined;
      const answer = limiter(Date.now());
      const headers = dialects[dialect](answer, Date.now());
      return answer.isAccepted ? { headers } : refusal(429, headers);
    };
  }
  return { collections, limit: { requests, per }, createApp };
}

function forAWhile(dice, fault) {
  const from = dice.between(0, PAGE_LIFE / 2);
  const until = from + dice.oneOf(2000, 8000, 20_000, 100_000);
  return { from, until, gateway: (time) => time >= from && time < until && fault };
}

const limits = Object.entries(DIALECTS).flatMap(([name, dialect]) => [
  [`route limit, ${name}`, (dice, page) => limited(dialect, dice, someCollections(dice, page, 1))],
  [`origin limit, ${name}`, (dice) => limited(dialect, dice)],
]);

/**
 * `gateway(time, dice)` meets each HTTP call, and the function from `createApp()` each request, also those in a bulk
 * call. Either may give a fault: a `status` or a network `error` in place of the reply, which `runs` if the request took
 * effect all the same, or only `headers`, `extraTime` or a body that `isCut`. With no `collections`, all are affected.
 */
export const troubles = {
  healthy: () => ({}),
  'healthy, with a quota far from spent': () => ({
    createApp: () => (collection) => ({ headers: { ratelimit: `"${collection.url}";r=5000;t=3000` } }),
  }),
  flaky: () => ({
    gateway: (time, dice) =>
      time < HEALS_AT && dice.chance(0.1) && dice.oneOf(NETWORK_ERROR, { status: 502 }, { status: 504, runs: true }),
    createApp: () => (_collection, time, dice) =>
      time < HEALS_AT && dice.chance(0.1) && { status: 500, runs: dice.chance(0.5) },
  }),
  'loses replies': () => ({
    gateway: (time, dice) =>
      time < HEALS_AT && dice.chance(0.2) && dice.oneOf({ error: true, runs: true }, { isCut: true }),
  }),
  'dead route': onRoutes({ status: 500 }, { status: 502 }, { status: 503 }, NETWORK_ERROR, { extraTime: 20_000 }),
  'refusing route': onRoutes(
    refusal(429),
    refusal(429, { 'retry-after': 1 }),
    refusal(429, { 'retry-after': 300 }),
    refusal(429, { ...SPENT, 'retry-after': 300 }),
    refusal(403, { 'retry-after': 30 }),
    { status: 503, headers: { 'retry-after': 60 } },
    { headers: SPENT },
  ),
  ...Object.fromEntries(limits),
  'mid-deploy': (dice) =>
    forAWhile(dice, dice.oneOf({ status: 502 }, { status: 503 }, { status: 503, headers: { 'retry-after': 5 } })),
  'cut off': (dice) => ({ ...forAWhile(dice, NETWORK_ERROR), dropsReplies: true, isOffline: dice.chance(0.5) }),
};

/** Seeds take the kinds of trouble in turn, so that a short run meets them all. */
export function generateTrouble(page) {
  const names = Object.keys(troubles);
  const name = names[page.seed % names.length];
  const trouble = troubles[name](createDice(~page.seed), page);
  const reaches = (origin) => origin === API || !!trouble.isOffline;
  const affects = (collection) => reaches(collection.origin) && (trouble.collections?.has(collection) ?? true);
  return { ...trouble, name, reaches, affects };
}
