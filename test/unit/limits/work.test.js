// @vitest-environment node
// The work for a request does not grow with what is known of other routes, or with the calls that are out.
import { expect, test } from 'vitest';
import { drain, finish, setUp, useSimulation } from './simulator.js';

useSimulation();

/** How many entries of any `Map` are stepped over while `work` runs. All that meters know is kept in maps. */
async function entriesWalked(work) {
  const iterators = Object.getPrototypeOf(new Map().keys());
  const { next } = iterators;
  let steps = 0;
  iterators.next = function () {
    steps++;
    return next.call(this);
  };
  try {
    await work();
  } finally {
    iterators.next = next;
  }
  return steps;
}

async function expectFlat(workPerRequest) {
  const few = await workPerRequest(400);
  const many = await workPerRequest(1200);
  expect(few).toBeGreaterThan(0);
  expect(many / few).toBeLessThan(1.3);
}

const quota = (name, remaining) => ({ ratelimit: `"${name}";r=${remaining};t=100` });

test.each([
  ['a quota', ({ path }) => ({ headers: quota(path, 50) })],
  ['a spent quota', ({ path }) => ({ status: 429, headers: quota(path, 0) })],
  ['a pause', () => ({ status: 429, headers: { 'retry-after': 100 } })],
])('among routes that each have %s of their own', (_name, reply) =>
  expectFlat(async (routes) => {
    const respond = (call) => (call.path.endsWith('/own') ? reply(call) : undefined);
    const { get, server } = setUp({ concurrency: 6 }, { respond, up: 1 });
    const steps = await entriesWalked(async () => {
      for (let route = 0; route < routes; route++) {
        await finish(get(`/part${route}/own`, { maxWait: 1000 }));
        await finish(get(`/part${route}/healthy`));
      }
    });
    expect(server.calls).toHaveLength(2 * routes);
    return steps / routes;
  }),
);

test('among the calls that are out under one quota', () =>
  expectFlat(async (calls) => {
    const api = setUp({ concurrency: calls }, { respond: () => ({ headers: quota('all', 100_000) }), up: 500 });
    await drain(api, 4);
    return (await entriesWalked(() => drain(api, calls))) / calls;
  }));
