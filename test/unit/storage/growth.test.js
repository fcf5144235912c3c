// @vitest-environment node
import { expect, test } from 'vitest';
import { advance, crash, DAY, finish, MINUTE, openTab, range, server, skip, useWorld } from './world.js';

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

test('creates expire with their edits without a look at all the other writes', () =>
  expectLinear(async (numbers) => {
    const tab = openTab();
    tab.pause();
    for (const n of numbers) for (const method of ['PUT', 'PATCH']) tab.queue(`${method} /notes/${n}`, 'a');
    await advance();
    return async () => {
      await skip(8 * DAY);
      await advance(MINUTE);
      expect(tab.status().failed).toBe(2 * numbers.length);
    };
  }));

test('a large body that is on the disk is not kept in memory too, and arrives whole', async () => {
  const jobs = [];
  const tab = openTab({}, { use: [{ name: 'spy', setUp: () => ({ onEnter: (job) => void jobs.push(job) }) }] });
  const body = JSON.stringify('a'.repeat(5_000_000));
  tab.pause();
  await finish(
    tab.queue('POST /notes', body, undefined, { headers: { 'content-type': 'application/json' } }).persisted,
  );
  expect(JSON.stringify(jobs[0].request).length).toBeLessThan(1000);
  tab.resume();
  await finish(tab.idle());
  expect(server.calls.map((call) => call.body === body)).toEqual([true]);
});
