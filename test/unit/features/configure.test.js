// @vitest-environment node
import { expect, test } from 'vitest';
import { advance, origin, range, rig, useFakeClock, watch } from '../rig.js';

useFakeClock();

test('a running request that no longer fits its limit rejects, and blocks nothing', async () => {
  const respond = ({ path }) => (path === '/heavy' ? new Response(null, { status: 500 }) : undefined);
  const { throttler, enqueue } = rig({ limit: { cost: 10, per: 1000 } }, { respond });
  const heavy = watch(enqueue('/heavy', { cost: 8 }).result);
  await advance();
  throttler.configure({ [origin]: { limit: { cost: 5, per: 1000 } } });
  await advance(2000);
  const light = enqueue('/light');
  await advance(10);
  expect([heavy.error.message, light.state]).toEqual([expect.stringContaining('at most 5'), 'done']);
});

test('a waiting request for which the new rules throw rejects, and the others go', async () => {
  const { throttler, enqueue, paths } = rig();
  throttler.pause();
  const [odd] = ['/odd', '/even'].map((path) => watch(enqueue(path).result));
  function partition({ url }) {
    if (url.endsWith('/odd')) throw new Error('no tenant');
    return 'tenant';
  }
  throttler.configure({ [origin]: { concurrency: 1, partition } });
  throttler.resume();
  await advance(100);
  expect([odd.error.message, paths()]).toEqual(['no tenant', ['/even']]);
});

test('a limit keeps its count when another is put before it', async () => {
  const minute = { requests: 5, per: 60_000 };
  const { throttler, enqueue, calls } = rig({ limit: minute });
  range(10, (index) => enqueue(`/${index}`));
  await advance(100);
  throttler.configure({ [origin]: { limit: [{ requests: 50, per: 1000 }, minute] } });
  await advance(59_000);
  expect(calls).toHaveLength(5);
  await advance(2000);
  expect(calls).toHaveLength(10);
});

const perSecond = { requests: 100, per: 1000 };
const perMinute = { requests: 5, per: 60_000 };
const perHour = { requests: 1000, per: 3_600_000 };
const costPerHour = { cost: 1000, per: 3_600_000 };

test.each([
  ['a longer limit is added', [perMinute], [perMinute, perHour]],
  ['a longer limit is added to two', [perMinute, perSecond], [perHour, perMinute, perSecond]],
  ['a longer limit on cost is dropped', [costPerHour, perMinute], [perMinute]],
])('a limit that stays keeps its count when %s', async (_change, before, after) => {
  const { throttler, enqueue, calls } = rig({ limit: before });
  range(5, (index) => enqueue(`/early/${index}`));
  await advance(5000);
  throttler.configure({ [origin]: { limit: after } });
  range(5, (index) => enqueue(`/late/${index}`));
  await advance(54_000);
  expect(calls).toHaveLength(5);
  await advance(2000);
  expect(calls).toHaveLength(10);
});

test('a first limit does not end the wait that the server has named', async () => {
  const refusal = new Response(null, { status: 429, headers: { 'retry-after': '60' } });
  const { throttler, enqueue, calls } = rig({}, { respond: () => (calls.length === 1 ? refusal : undefined) });
  const ticket = enqueue('/a');
  await advance(100);
  throttler.configure({ [origin]: { limit: perSecond } });
  await advance(59_000);
  expect(calls).toHaveLength(1);
  await advance(2000);
  expect(ticket.state).toBe('done');
});

test.each([
  ['added', {}, { concurrency: 4 }],
  ['dropped', { limit: perSecond }, {}],
])('a spent quota still holds when a cap is %s', async (_change, before, after) => {
  const spent = new Response(null, { headers: { ratelimit: '"api";r=0;t=60' } });
  const { throttler, enqueue, calls } = rig(before, { respond: () => (calls.length === 1 ? spent : undefined) });
  enqueue('/a');
  await advance(100);
  throttler.configure({ [origin]: after });
  const ticket = enqueue('/a');
  await advance(59_000);
  expect(calls).toHaveLength(1);
  await advance(3000);
  expect(ticket.state).toBe('done');
});

test('calls that are in flight when a cap is added leave the quota usable', async () => {
  const respond = () => new Response(null, { headers: { ratelimit: '"api";r=3;t=2' } });
  const { throttler, enqueue } = rig({}, { respond, latency: 500 });
  enqueue('/a');
  await advance(600);
  const tickets = range(9, () => enqueue('/a'));
  await advance(100);
  throttler.configure({ [origin]: { concurrency: 4 } });
  await advance(15_000);
  expect(tickets.map(({ state }) => state)).toEqual(range(9, () => 'done'));
});
