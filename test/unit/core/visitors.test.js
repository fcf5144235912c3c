// @vitest-environment node
import { AsyncLocalStorage } from 'node:async_hooks';
import { createThrottler, idsBatch, UserChangedError } from 'sluice-fetch';
import { expect, test } from 'vitest';
import { advance, origin, useFakeClock, watch } from '../rig.js';

useFakeClock();

const visitor = new AsyncLocalStorage();
const visitors = ['ann', 'bob', 'cy'];
const user = () => visitor.getStore();

/** A server's throttler, over a fetch that answers for whoever is in async context, as a framework's does. */
function onServer(rule, options, failures = 0) {
  const calls = [];
  async function fetch(input, init) {
    const { url, headers } = new Request(input, init);
    const name = headers.get('authorization') ?? visitor.getStore();
    const status = calls.push(url) > failures ? 200 : 500;
    await new Promise((resolve) => setTimeout(resolve, 10));
    const ids = new URL(url).searchParams.get('ids')?.split(',');
    return Response.json(ids?.map((id) => ({ id, name })) ?? { name }, { status });
  }
  return { ...createThrottler({ fetch, rules: { [origin]: rule }, ...options }), calls };
}

/** Each visitor makes these calls at once. Gives the names in the replies that each got. */
async function namesSeen(call, paths = ['/me']) {
  const read = async (path) => (await (await call(origin + path)).json()).name;
  const seen = visitors.map((name) => visitor.run(name, () => Promise.all(paths.map(read))));
  await advance(60_000);
  return (await Promise.all(seen)).map((names) => [...new Set(names)].join());
}

test.each([
  ['in one tick', {}],
  ['after waiting for a slot', { concurrency: 1 }],
  ['after waiting for a limit', { limit: { requests: 1, per: 1000 } }],
  ['with what prepare reads', { concurrency: 1, prepare: () => ({ headers: { authorization: user() } }) }],
  ['under dedupe', { dedupe: true }],
])('each visitor’s request is sent from their own async context %s', async (_how, rule) => {
  expect(await namesSeen(onServer(rule).fetch)).toEqual(visitors);
});

test('so is each retry', async () => {
  const { fetch, calls } = onServer({ concurrency: 1, retry: { attempts: 5 } }, {}, 4);
  expect(await namesSeen(fetch)).toEqual(visitors);
  expect(calls).toHaveLength(7);
});

test('so is a task', async () => {
  const { run } = onServer({ concurrency: 1 });
  expect(await namesSeen((url) => run(url, ({ fetch }) => fetch(url)).result)).toEqual(visitors);
});

const batch = idsBatch({ endpoint: `${origin}/items`, threshold: 2 });
const items = ['/items/1', '/items/2'];

test('without a user, a server’s requests go in no batch', async () => {
  const { fetch, calls } = onServer({ batch });
  expect(await namesSeen(fetch, items)).toEqual(visitors);
  expect(calls).toHaveLength(6);
});

test.each([
  ['reads are shared', { dedupe: true }, ['/me', '/me']],
  ['batches are made', { batch }, items],
])('with a user from async context, %s for each visitor', async (_what, rule, paths) => {
  const { fetch, calls } = onServer({ ...rule, concurrency: 1 }, { user });
  expect(await namesSeen(fetch, paths)).toEqual(visitors);
  expect(calls).toHaveLength(3);
});

test('a program with no page still sends nothing for a user who has signed out', async () => {
  let current = 'ann';
  const { fetch, calls } = onServer({}, { user: () => current });
  const reply = watch(fetch(origin, { throttle: { delay: 10 } }));
  current = 'bob';
  await advance(100);
  expect(reply.error).toBeInstanceOf(UserChangedError);
  expect(calls).toEqual([]);
});
