// @vitest-environment node
// The same seeded work runs with and without batching, and callers and the server must end up the same.
import { createThrottler } from 'sluice-fetch';
import { describe, expect, test } from 'vitest';
import { seededRandom } from '../../support/random.js';
import { backends, createServer } from './backends.js';
import { API, finish, range, useFakeClock } from './rig.js';

const SEEDS = Number(process.env.SEEDS ?? 2);

const page = (status, headers) =>
  new Response('<!doctype html><title>No</title>', { status, headers: { 'content-type': 'text/html', ...headers } });

async function cutShort(response) {
  const bytes = await response.arrayBuffer();
  return new Response(bytes.slice(0, bytes.byteLength / 2), response);
}

const once = (act) => {
  const turns = [act];
  return (...args) => turns.pop()?.(...args);
};

/** After those that `losesResults`, only a request that is safe to repeat can know its outcome. */
const servers = {
  behaves: () => ({}),
  'runs items in any order, and on after a failure': () => ({ careless: true }),
  'takes five items at most': () => ({ refuse: (count) => count > 5 && page(413) }),
  'calls more than three a bad request': () => ({ refuse: (count) => count > 3 && page(400) }),
  'throttles every call of more than four': () => ({ refuse: (count) => count > 4 && page(429) }),
  'throttles the first call': () => ({ refuse: once(() => page(429, { 'retry-after': '2' })) }),
  'wants a CSRF token for calls': () => ({ refuse: () => page(403, { 'x-csrf-token': 'Required' }) }),
  'wants other credentials for calls': () => ({ refuse: () => page(401) }),
  'has no bulk endpoint': () => ({ refuse: () => page(404) }),
  'does not know the type of a call': () => ({ refuse: () => page(415) }),
  'answers 424 if an item fails': () => ({ failedStatus: 424 }),
  'answers 400 if an item fails': () => ({ failedStatus: 400 }),
  'answers 500 if an item fails': () => ({ failedStatus: 500 }),
  'sends odd headers and bare line feeds': () => ({ oddHeaders: true, bareLineFeeds: true }),
  'crashes on every call': () => ({ refuse: () => page(500), losesResults: true }),
  "answers calls with the app's page": () => ({ refuse: () => page(200), losesResults: true }),
  'cuts every reply short': () => ({ spoil: cutShort, losesResults: true }),
  'loses the first reply': () => ({ spoil: once(() => Promise.reject(new TypeError('Lost'))), losesResults: true }),
};

function workload(seed) {
  const random = seededRandom(seed);
  const pick = (...choices) => choices[Math.floor(random() * choices.length)];
  return range(20).map((step) => ({
    step,
    method: pick('GET', 'GET', 'POST', 'PUT', 'PATCH'),
    place: pick(0, 1, 2, 3),
    isBad: random() < 0.2,
    sequence: pick(undefined, undefined, undefined, 'a', 'b'),
  }));
}

async function run(backend, quirks, batch, steps) {
  const server = createServer(backend, quirks);
  const rule = { batch, retry: { minDelay: 1 } };
  const throttler = createThrottler({ user: () => null, rules: { [API]: rule }, fetch: server.fetch });
  const outcomes = steps.map(async ({ sequence, ...step }) => {
    const [url, init] = backend.requestFor(step);
    const key = quirks.losesResults && init.body && { 'idempotency-key': `${step.step}` };
    const headers = { 'content-type': 'application/json', ...key };
    const response = await throttler.fetch(url, { ...init, headers, throttle: { sequence } }).catch(({ name }) => name);
    return typeof response === 'string' ? response : { status: response.status, json: await response.json() };
  });
  return { outcomes: await finish(Promise.all(outcomes)), ...server };
}

/** The orders that the library promises: a sequence's, and that of PUTs and PATCHes to one URL. */
function ordersIn(effects, steps) {
  const orders = {};
  for (const { method, path, step } of effects) {
    const line = steps[step].sequence ?? (method === 'POST' ? `alone ${step}` : path);
    (orders[line] ??= []).push(step);
  }
  return orders;
}

describe.each(Object.entries(backends))('%s', (name, backend) => {
  const canMeet = ([, quirksOf]) => {
    const { careless, losesResults } = quirksOf();
    return !(careless && backend.trustsOrder) && (!losesResults || backend.carriesHeaders || name === 'idsBatch');
  };

  test.each(Object.entries(servers).filter(canMeet))(
    'changes no outcome on a server that %s',
    async (title, quirksOf) => {
      useFakeClock();
      for (const round of range(SEEDS)) {
        const seed = 1000 * round + 31 * name.length + title.length;
        const steps = workload(seed);
        const alone = await run(backend, quirksOf(), false, steps);
        const batched = await run(backend, quirksOf(), backend.batch(), steps);
        expect(batched.sizes, `seed ${seed}`).not.toEqual([]);
        expect(batched.outcomes, `seed ${seed}`).toEqual(alone.outcomes);
        expect(ordersIn(batched.effects, steps), `seed ${seed}`).toEqual(ordersIn(alone.effects, steps));
      }
    },
  );
});
