// @vitest-environment node
// Random calls, steering, replies and clock jumps with every feature on, checked against what must always hold.
import 'fake-indexeddb/auto';
import { getEventListeners } from 'node:events';
import { createThrottler, defineBatch, indexedDbStorage } from 'sluice-fetch';
import { afterEach, expect, test, vi } from 'vitest';
import { seededRandom } from '../support/random.js';
import { origin, range } from './rig.js';

const STEPS = 400;
const SEEDS = Number(process.env.MODEL_SEEDS ?? 12);
const PER = 1000;
const realImmediate = setImmediate;

afterEach(() => void vi.useRealTimers());

/** Moves the fake clock in small steps, between which the database, on real macrotasks, gets its turns. */
async function pass(time, usesDisk) {
  for (let left = time; left >= 0; left -= 250) {
    for (let turn = 0; usesDisk && turn < 12; turn++) await new Promise(realImmediate);
    await vi.advanceTimersByTimeAsync(Math.min(left, 250));
  }
}

/** Counts arrivals on its own clock, which never jumps, and answers at random. */
function createServer(random, faults) {
  const server = { arrivals: [], writes: new Map(), inFlight: 0, limit: 0, concurrency: 0, isHealthy: false };
  const applied = new Set();

  function run({ method, url, id }) {
    const luck = server.isHealthy ? 1 : random();
    if (luck < 0.04) return { status: 429, headers: { 'retry-after': '1' } };
    if (luck < 0.08) return { status: 500 };
    if (luck < 0.1) return { status: 401 };
    if (luck < 0.12) return { status: 404 };
    // Each write has an idempotency key, so the repeat of one that ran has no effect.
    if (method === 'PUT' && !applied.has(id)) {
      applied.add(id);
      if (id < server.writes.get(url)) faults.push(`write ${id} came after ${server.writes.get(url)}`);
      server.writes.set(url, id);
    }
    return { status: 200, headers: { 'x-url': url } };
  }

  server.fetch = async (input, init) => {
    const request = new Request(input, { ...init, signal: null });
    if (request.method === 'HEAD') return new Response();
    const now = performance.now();
    const recent = server.arrivals.filter((time) => time > now - PER).length;
    if (recent >= server.limit) faults.push(`${recent + 1} calls in a window of ${server.limit}`);
    if (++server.inFlight > server.concurrency) faults.push(`${server.inFlight} calls at once`);
    server.arrivals.push(now);
    const items = request.headers.has('x-items') ? JSON.parse(request.headers.get('x-items')) : undefined;
    let isStopped = false;
    const replies = (items?.list ?? [describe(request)]).map((item) => {
      const reply = isStopped ? 'skipped' : run(item);
      isStopped ||= items?.inOrder && reply.status !== 200;
      return reply;
    });
    await new Promise((resolve) => setTimeout(resolve, random() * 120));
    server.inFlight--;
    if (!server.isHealthy && random() < 0.03) throw new TypeError('Failed to fetch');
    return items
      ? new Response(null, { headers: { 'x-replies': JSON.stringify(replies) } })
      : new Response(null, replies[0]);
  };
  return server;
}

const describe = ({ method, url, headers }) => ({ method, url, id: Number(headers.get('x-id')) });

const batch = defineBatch({
  threshold: 2,
  maxSize: 4,
  keepsOrder: true,
  carriesHeaders: true,
  match: ({ url }) => url.includes('/bulk/'),
  encode: (requests, { inOrder }) =>
    new Request(`${origin}/$batch`, {
      method: 'POST',
      headers: { 'x-items': JSON.stringify({ inOrder, list: requests.map(describe) }) },
    }),
  decode: ({ headers }) =>
    JSON.parse(headers.get('x-replies')).map((reply) => (reply === 'skipped' ? reply : new Response(null, reply))),
});

async function simulate(seed, usesDisk) {
  vi.useFakeTimers({ now: Date.UTC(2027, 0, 1), toFake: ['setTimeout', 'clearTimeout', 'Date', 'performance'] });
  const random = seededRandom(seed);
  vi.spyOn(Math, 'random').mockImplementation(seededRandom(seed + 1000));
  const pick = (choices) => choices[Math.floor(random() * choices.length)];
  const sometimes = (chance, value) => (random() < chance ? value : undefined);
  const faults = [];
  const server = createServer(random, faults);
  const sleep = () => new Promise((resolve) => setTimeout(resolve, random() * 60));

  function randomRules() {
    const [requests, concurrency] = [pick([4, 7, 15]), pick([2, 5])];
    // Calls that were taken under the old rules may still arrive under the new.
    server.limit = Math.max(server.limit, requests);
    server.concurrency = Math.max(server.concurrency, concurrency);
    return {
      [origin]: {
        limit: { requests, per: PER, reserve: 1 },
        concurrency,
        batch,
        idempotencyKey: true,
        reauthenticate: sleep,
        maxQueued: 60,
      },
      [`${origin}/tiles`]: { order: 'lifo', maxQueued: 8, dedupe: true },
      [`${origin}/rooms`]: { partition: ({ url }) => url, limit: { cost: 6, per: 500, burst: pick([undefined, 4]) } },
      [`PUT ${origin}/bulk`]: { prepare: sometimes(0.5, sleep) },
    };
  }

  const storage = usesDisk ? indexedDbStorage({ name: `model-${seed}` }) : undefined;
  const throttler = createThrottler({ fetch: server.fetch, rules: randomRules(), storage, user: () => 'a' });
  const finishes = new Map();
  throttler.on('finished', ({ ticket }) => finishes.set(ticket, (finishes.get(ticket) ?? 0) + 1));
  throttler.on('error', ({ error }) => faults.push(error));
  const controllers = range(5, () => new AbortController());
  const signals = controllers.map(({ signal }) => signal);
  const callers = [];

  function call() {
    const url = `${origin}/${pick(['bulk', 'bulk', 'tiles', 'rooms', 'plain'])}/${pick([1, 2, 3])}`;
    const method = pick(['GET', 'GET', 'PUT', 'POST']);
    const throttle = {
      priority: pick([0, 0, 0, 5, -5]),
      cost: pick([1, 1, 3]),
      persist: usesDisk && method !== 'GET' && random() < 0.6,
      maxWait: sometimes(0.1, 2000),
      sequence: method === 'POST' ? sometimes(0.3, pick(['x', 'y'])) : undefined,
      replace: method === 'PUT' ? sometimes(0.2, url) : undefined,
    };
    const headers = method === 'GET' ? {} : { 'x-id': `${callers.length}` };
    const init = { method, headers, body: headers['x-id'], throttle, signal: sometimes(0.3, pick(controllers).signal) };
    const caller = { ticket: throttler.enqueue(url, init), isSettled: false };
    const onReply = (reply) =>
      reply?.ok && reply.headers.get('x-url') !== url && faults.push(`${url} got another’s reply`);
    const onError = (error) => error instanceof TypeError && error.message !== 'Failed to fetch' && faults.push(error);
    void caller.ticket.result.then(onReply, onError).then(() => (caller.isSettled = true));
    callers.push(caller);
  }

  const recentTicket = () => pick(callers.slice(-30))?.ticket;
  const somewhere = () => pick([undefined, `${origin}/bulk`, `${origin}/rooms/1`]);
  const actions = [
    [40, call],
    [20, () => pass(random() * 400, usesDisk)],
    [4, () => recentTicket()?.abort()],
    [1, () => recentTicket()?.resolve(undefined)],
    [5, () => recentTicket()?.setPriority(pick([-9, 0, 9]))],
    [1, () => throttler.pause(somewhere())],
    [3, () => throttler.resume(somewhere())],
    [1, () => throttler.retryNow()],
    [1, () => throttler.configure(randomRules())],
    [1, () => vi.setSystemTime(Date.now() - random() * 600_000)],
    [
      1,
      async () => {
        // A jump forward is how sleep looks, in which the server's window passes too.
        throttler.pause();
        await pass(PER + 200, usesDisk);
        vi.setSystemTime(Date.now() + random() * 600_000);
        throttler.resume();
      },
    ],
    [
      2,
      () => {
        const index = Math.floor(random() * controllers.length);
        controllers[index].abort();
        signals.push((controllers[index] = new AbortController()).signal);
      },
    ],
    [
      4,
      () => {
        const tickets = throttler.tickets();
        const { waiting, running } = throttler.status();
        expect([waiting, running]).toEqual(
          ['waiting', 'running'].map((state) => tickets.filter((ticket) => ticket.state === state).length),
        );
        for (const eta of [throttler.eta(), throttler.eta(somewhere()), ...tickets.map((ticket) => ticket.eta())])
          expect(eta).toBeGreaterThanOrEqual(0);
      },
    ],
  ].flatMap(([weight, action]) => range(weight, () => action));

  for (let step = 0; step < STEPS; step++) await pick(actions)();

  server.isHealthy = true;
  throttler.resume();
  for (let tries = 0; tries < 200 && throttler.tickets().length; tries++) {
    throttler.retryNow();
    await pass(1000, usesDisk);
  }
  await pass(500, usesDisk);

  expect(faults).toEqual([]);
  expect(
    throttler.tickets().map(({ request, state, blockedBy }) => [request.method, request.url, state, blockedBy]),
  ).toEqual([]);
  expect(callers.filter(({ isSettled }) => !isSettled)).toEqual([]);
  expect(new Set(finishes.values())).toEqual(new Set([1]));
  expect(server.arrivals.length).toBeGreaterThan(20);
  expect(throttler.status()).toMatchObject({ waiting: 0, running: 0, stored: 0 });
  expect(signals.flatMap((signal) => getEventListeners(signal, 'abort'))).toEqual([]);
  // A tab keeps an eye on its failed requests until it is closed.
  if (usesDisk) await Promise.all([throttler.close(), pass(1000, true)]);
  expect(vi.getTimerCount()).toBe(0);
}

test.each(range(SEEDS, (index) => index + 1))('every promise holds in memory, with seed %i', (seed) =>
  simulate(seed, false),
);

test.each(range(SEEDS / 3, (index) => index + 1))('every promise holds with storage, with seed %i', (seed) =>
  simulate(seed, true),
);
