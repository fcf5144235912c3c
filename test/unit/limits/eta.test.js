// @vitest-environment node
import { defineBatch } from 'sluice-fetch';
import { expect, onTestFinished, test, vi } from 'vitest';
import { SortedList } from '../../../src/utils/sorted-list.js';
import { advance, origin, range, rig, useFakeClock } from '../rig.js';

useFakeClock();

const batch = (options) =>
  defineBatch({
    match: () => true,
    encode: () => new Request(`${origin}/bulk`, { method: 'POST' }),
    decode: (_, requests) => requests.map(() => new Response()),
    ...options,
  });

function refuseOnce() {
  let count = 0;
  return () =>
    count++
      ? undefined
      : new Response(null, { status: 429, headers: { 'retry-after': '20', 'x-ratelimit-remaining': '0' } });
}

const window = { requests: 10, per: 1000 };
const loads = {
  'a window': { rule: { limit: window } },
  'a window with slow replies': { rule: { limit: window }, latency: 3000, settle: 5000, count: 600 },
  'a bucket': { rule: { limit: { ...window, burst: 5 } } },
  'even spacing': { rule: { limit: { ...window, burst: 1 } } },
  'two limits': { rule: { limit: [window, { requests: 30, per: 10_000 }] } },
  'a reserve': { rule: { limit: { ...window, reserve: 5 } } },
  'mixed costs': {
    rule: { limit: { cost: 100, per: 1000 } },
    throttle: (index) => ({ cost: 1 + (index % 9) }),
    count: 600,
  },
  concurrency: { rule: { concurrency: 4 }, latency: 300 },
  'concurrency that is tighter than the limit': { rule: { concurrency: 2, limit: window }, latency: 500 },
  batches: { rule: { limit: { requests: 1, per: 1000 }, batch: batch({ maxSize: 10 }) } },
  'batches whose items count': { rule: { limit: window, batch: batch({ countAs: 'each' }) } },
  'a server’s pause': { rule: { limit: window }, respond: refuseOnce() },
  'writes in order': { rule: {}, latency: 100, init: { method: 'PUT' } },
  'writes in order under a limit': { rule: { limit: window }, init: { method: 'PUT' } },
};

test.each(Object.keys(loads))('eta is within 10% under %s', async (name) => {
  const { rule, throttle, init, count = 300, settle = 1500, ...network } = loads[name];
  const { throttler, enqueue } = rig(rule, network);
  const sentAt = new Map();
  throttler.on('started', ({ ticket }) => sentAt.set(ticket, Date.now()));
  const tickets = range(count, (index) => enqueue('/a', throttle?.(index), init));
  await advance(settle);
  const askedAt = Date.now();
  const asked = [tickets[count / 2 + 3], tickets.at(-1)];
  const forecasts = [...asked.map((ticket) => ticket.eta()), throttler.eta(), throttler.eta(origin)];
  await advance(200_000);
  const truths = [...asked, asked[1], asked[1]].map((ticket) => sentAt.get(ticket) - askedAt);
  const errors = forecasts.map((forecast, index) => Math.abs(forecast / truths[index] - 1));
  expect(Math.max(...errors), `${forecasts} for ${truths}`).toBeLessThan(0.1);
});

test('eta is 0 for what has gone, and endless while paused', async () => {
  const { throttler, enqueue } = rig({ concurrency: 1 });
  expect(throttler.eta()).toBe(0);
  const tickets = range(2, () => enqueue('/a'));
  await advance();
  throttler.pause();
  expect([...tickets.map((ticket) => ticket.eta()), throttler.eta()]).toEqual([0, Infinity, Infinity]);
});

test('the eta of a prefix leaves out what waits behind it', async () => {
  const { throttler, enqueue } = rig({ limit: window });
  const early = range(50, () => enqueue('/early'));
  range(200, () => enqueue('/late'));
  await advance(500);
  expect(throttler.eta(`${origin}/early`)).toBe(early.at(-1).eta());
});

test('eta is not about 0 for a request behind many others before any reply', async () => {
  const unconfigured = rig({}, { latency: 5000 });
  const capped = rig({ concurrency: 2 }, { latency: 5000 });
  const [last, lastCapped] = [unconfigured, capped].map(({ enqueue }) => range(54, () => enqueue('/a')).at(-1));
  await advance(10);
  expect(last.eta()).toBeGreaterThan(1000);
  expect(lastCapped.eta()).toBe(Infinity);
});

const heldBy = {
  'a delay': ({ enqueue }) => range(20, (index) => enqueue(`/held/${index}`, { delay: 600_000 })),
  'a pause': ({ throttler, enqueue }) => {
    throttler.pause(`${origin}/held`);
    range(20, (index) => enqueue(`/held/${index}`));
  },
  'an earlier write': ({ enqueue }) => {
    enqueue('/held', { delay: 600_000 }, { method: 'PUT' });
    range(20, () => enqueue('/held', undefined, { method: 'PUT' }));
  },
};

test.each(Object.keys(heldBy))('a free request is not behind those that wait for %s', async (reason) => {
  const api = rig({ limit: { requests: 1, per: 3000 } });
  api.enqueue('/first');
  await advance(1000);
  heldBy[reason](api);
  const free = api.enqueue('/free');
  await advance();
  const [position, eta] = [free.position(), free.eta()];
  await advance(3000);
  expect(position).toBe(0);
  expect(api.calls[1].time - 1000).toBe(eta);
});

test('a list of many partitions gets every position and eta, for work that grows with its length', async () => {
  const lookUps = vi.spyOn(SortedList.prototype, 'countBefore');
  onTestFinished(() => lookUps.mockRestore());
  const rules = { [`${origin}/rooms`]: { concurrency: 2, partition: ({ url }) => url } };
  const { enqueue } = rig({ limit: { requests: 1, per: 1000 } }, { rules });
  const [, ...tickets] = range(601, (index) => enqueue(`/rooms/${index % 200}`));
  await advance(100);
  const lastEta = tickets.at(-1).eta();
  expect(tickets.map((ticket) => ticket.position())).toEqual(range(600, (index) => index));
  expect(tickets.map((ticket) => ticket.eta()).at(-1)).toBe(lastEta);
  expect(lookUps.mock.calls.length / tickets.length).toBeLessThan(10);
  tickets.at(-1).setPriority(1);
  expect([tickets.at(-1).position(), tickets[0].position()]).toEqual([0, 1]);
});
