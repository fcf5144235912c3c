// @vitest-environment node
import { expect, test } from 'vitest';
import { advance, crash, fateOf, finish, openTab, range, server, useWorld } from './world.js';

useWorld();

/** Every walk over requests looks each one up, so look-ups count work where a clock would be flaky. */
async function lookUpsIn(work) {
  const kinds = [Map, WeakMap].map(({ prototype }) => [prototype, prototype.get]);
  let count = 0;
  for (const [prototype, get] of kinds) {
    prototype.get = function (key) {
      count++;
      return get.call(this, key);
    };
  }
  try {
    await work();
  } finally {
    for (const [prototype, get] of kinds) prototype.get = get;
  }
  return count;
}

/** `prepare` sets a scene with so many requests, and returns the work to count. */
async function expectLinear(prepare) {
  const costs = [];
  for (const count of [100, 600]) {
    server.respond = () => {};
    costs.push((await lookUpsIn(await prepare(range(count)))) / count);
    await crash((database) => (database.log = []));
  }
  expect(costs[1] / costs[0]).toBeLessThan(1.3);
}

test.each([
  ['POST', 'other writes', 'new'],
  ['POST', 'their retries', 'old'],
  ['PATCH', 'their retries', 'old'],
])('after many a %s to one URL was aborted, %s cost no more for it', (method, _what, prefix) =>
  expectLinear(async (numbers) => {
    const tab = openTab();
    const caller = new AbortController();
    tab.pause();
    for (const n of numbers) void fateOf(tab.send(`${method} /notes`, `old ${n}`, {}, { signal: caller.signal }));
    await advance();
    caller.abort();
    await advance();
    // With the last left out, no retry is ever known for one by the whole run being repeated.
    const later = numbers.slice(0, -1);
    return async () => {
      for (const n of later) void fateOf(tab.send(`${method} /notes`, `${prefix} ${n}`));
      await advance();
      expect(tab.status().stored).toBe(numbers.length + (prefix === 'new' ? later.length : 0));
    };
  }),
);

test.each([
  ['one URL', () => '/draft'],
  ['a URL each', (n) => `/drafts/${n}`],
])('a write supersedes failed ones to %s without a look at all the others', (_what, pathOf) =>
  expectLinear(async (numbers) => {
    const tab = openTab();
    server.respond = () => 422;
    for (const n of numbers) tab.queue(`PUT ${pathOf(n)}`, 'old');
    await finish(tab.idle());
    server.respond = () => 200;
    return async () => {
      for (const n of numbers) tab.queue(`PUT ${pathOf(n)}`, 'new');
      await finish(tab.idle());
      expect((await finish(tab.failed())).map(({ reason }) => reason)).toEqual(numbers.map(() => 'superseded'));
    };
  }),
);

test('a sequence fails without a look at all the other sequences', () =>
  expectLinear((numbers) => async () => {
    const tab = openTab();
    server.respond = () => 422;
    for (const n of numbers) tab.queue(`POST /orders/${n}`, '', { sequence: `order ${n}` });
    await finish(tab.idle());
    expect(tab.status().failed).toBe(numbers.length);
  }));

test('the steps of a failed sequence are repeated without a look at all the others', () =>
  expectLinear(async (numbers) => {
    const tab = openTab({ sequence: 'import', retry: false });
    const sendAll = () => finish(Promise.all(numbers.map((n) => fateOf(tab.send('POST /rows', `${n}`)))));
    server.respond = () => 500;
    await sendAll();
    server.respond = () => 200;
    return async () => expect(await sendAll()).toEqual(numbers.map(() => 200));
  }));
