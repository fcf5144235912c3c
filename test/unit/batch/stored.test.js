// @vitest-environment node
// Stored writes through `restBatch`, in the outbox's own test world.
import { restBatch } from 'sluice-fetch';
import { batchHandler } from 'sluice-fetch/server';
import { expect, test } from 'vitest';
import {
  advance,
  API,
  crash,
  finish,
  openTab,
  range,
  reasonsOf,
  server,
  signInPage,
  useWorld,
} from '../storage/world.js';

useWorld();

const STEPS = range(60).map(String);

/** `front.answer` may answer for a gateway, before anything reaches the app. */
function openBatching(rule, options) {
  const front = { trips: [], answer: () => {} };
  const handler = batchHandler(server.answer);
  async function fetch(input, init) {
    const request = new Request(input, init);
    if (server.isDown) throw new TypeError('Failed to fetch');
    const own = front.answer(request);
    if (own) return own;
    if (request.method !== 'GET') front.trips.push(request.url.slice(API.length));
    return request.url.endsWith('/batch') ? handler(request) : server.answer(request);
  }
  const tab = openTab({ batch: restBatch({ endpoint: `${API}/batch` }), ...rule }, { fetch, ...options });
  const saveAll = () => finish(Promise.all(STEPS.map((step) => tab.queue('POST /notes', step).persisted)));
  return { tab, front, saveAll };
}

async function expectAllDelivered(tab) {
  await finish(tab.idle());
  expect(server.applied).toEqual(STEPS);
  expect(await reasonsOf(tab)).toEqual([]);
}

test.each([{ idempotencyKey: true }, { idempotencyKey: false, probe: `${API}/health` }])(
  '60 creates made offline arrive in at most 3 calls, given %o',
  async (rule) => {
    const { tab, front, saveAll } = openBatching({
      ...rule,
      prepare: () => ({ headers: { authorization: 'a' } }),
    });
    tab.onResult(() => {});
    server.isDown = true;
    await saveAll();
    await advance(120_000);
    server.isDown = false;
    await expectAllDelivered(tab);
    expect(front.trips.length).toBeLessThanOrEqual(3);
  },
);

test.each([
  ["a portal's page", signInPage],
  ['a 401', () => new Response(null, { status: 401 })],
  ["a gateway's 502", () => new Response(null, { status: 502 })],
])('writes that meet %s are kept, and go in bulk once it is gone', async (_, answer) => {
  const { tab, front, saveAll } = openBatching();
  front.answer = answer;
  await saveAll();
  await advance(20_000);
  expect(await finish(tab.stored())).toHaveLength(60);
  front.answer = () => {};
  tab.retryNow();
  await expectAllDelivered(tab);
  expect(front.trips.length).toBeLessThanOrEqual(5);
});

test('writes whose items are redirected to a sign-in page are kept', async () => {
  const { tab, saveAll } = openBatching();
  const toSignIn = () => new Response(null, { status: 302, headers: { location: '/login' } });
  server.respond = ({ path }) => (path === '/login' ? signInPage() : toSignIn());
  await saveAll();
  await advance(20_000);
  expect(await finish(tab.stored())).toHaveLength(60);
  server.respond = () => {};
  tab.retryNow();
  await expectAllDelivered(tab);
});

test.each([
  ["the app's own page", signInPage],
  ['a 401', () => new Response(null, { status: 401 })],
  ['a 500', () => new Response(null, { status: 500 })],
  ['a network error', () => Promise.reject(new TypeError('Failed to fetch'))],
])('writes arrive though the bulk endpoint alone gives %s', async (_, answer) => {
  const { tab, front, saveAll } = openBatching();
  front.answer = ({ url }) => url.endsWith('/batch') && answer();
  await saveAll();
  await expectAllDelivered(tab);
});

test.each(['aaa', 'zzz'])("an app's feature named %s has the last word on batched stored writes", async (name) => {
  const judge = (_job, verdict) => ({ kind: 'gave-up', result: verdict.result, reason: 'rejected' });
  const { tab, front, saveAll } = openBatching({}, { use: [{ name, setUp: () => ({ judge }) }] });
  front.answer = () => new Response(null, { status: 502 });
  await saveAll();
  await finish(tab.idle());
  expect((await reasonsOf(tab))[0]).toMatch(/rejected/);
  expect(server.applied).toEqual([]);
});

test.for([0, 1])('after an outage and %i reloads, no trial is spent on a write behind the first', async (reloads) => {
  const first = openBatching();
  server.isDown = true;
  await first.saveAll();
  if (reloads) await crash();
  const { tab } = reloads ? openBatching() : first;
  await advance(1000);
  server.isDown = false;
  server.gateway = 502;
  tab.retryNow();
  await advance(200);
  server.gateway = undefined;
  await advance(2500);
  expect(server.applied).toEqual(STEPS);
});
