// @vitest-environment node
import fc from 'fast-check';
import { defineBatch } from 'sluice-fetch';
import { expect, test, vi } from 'vitest';
import { seededRandom } from '../../support/random.js';
import { odata, pathsTo, range, resultsOf, setUp } from './rig.js';

const patches = (write, count) => range(count).map((step) => write('PATCH', '/doc', step));
const inSequence = (write, count) =>
  pathsTo(count).map((path) => write('POST', path, {}, { throttle: { sequence: 'steps' } }));
const bodies = (requests) => requests.map(({ body }) => Number(body));

test('writes to one path share a call, each depending on the one before', async () => {
  const { server, write } = setUp();
  await resultsOf(patches(write, 250));
  expect(server.sizes()).toEqual([100, 100, 50]);
  expect(JSON.parse(server.calls[0].body).requests[2].dependsOn).toEqual(['1']);
  expect(bodies(server.effects)).toEqual(range(250));
});

test('writes to related paths share a call in call order, though the later ones are more urgent', async () => {
  const { server, write } = setUp();
  const steps = [
    ['/a', 'low'],
    ['/a/1', 'auto'],
    ['/a', 'high'],
  ];
  await resultsOf(steps.map(([path, priority], step) => write('PUT', path, step, { priority })));
  expect(server.sizes()).toEqual([3]);
  expect(bodies(server.effects)).toEqual([0, 1, 2]);
});

test('the later writes of a chain take the places that queued writes leave', async () => {
  const { server, write } = setUp({ adapter: { maxSize: 4 } });
  await resultsOf([
    ...range(3).map((step) => write('PUT', '/doc', step)),
    ...pathsTo(2).map((path) => write('PUT', path, -1)),
  ]);
  expect(server.calls.map(({ paths }) => paths)).toEqual([['/doc', '/items/0', '/items/1', '/doc'], ['/doc']]);
  expect(bodies(server.effects.filter(({ path }) => path === '/doc'))).toEqual(range(3));
});

test('ordered writes go one by one where the protocol keeps no order', async () => {
  const { server, write } = setUp({ rule: { batch: defineBatch({ ...odata().protocol, keepsOrder: false }) } });
  await resultsOf(patches(write, 3));
  expect(server.sizes()).toEqual([1, 1, 1]);
});

test('a chain counts towards the threshold', async () => {
  const { server, write } = setUp({ adapter: { threshold: 4 } });
  await resultsOf(patches(write, 3));
  await resultsOf(patches(write, 4));
  expect(server.sizes()).toEqual([1, 1, 1, 4]);
});

test.each([
  ['fails', { status: 422 }, [0, 2, 3, 4]],
  ['is throttled', { status: 429, headers: { 'retry-after': '1' } }, range(5)],
  ['is redirected', { status: 307 }, range(5)],
])('when an early write %s, the later ones still run, in order', async (_, reply, effects) => {
  const { server, write } = setUp();
  server.script(({ body }) => body === '1', reply);
  expect(await resultsOf(patches(write, 5))).toEqual(range(5).map((step) => (effects.includes(step) ? '/doc' : 422)));
  expect(bodies(server.effects)).toEqual(effects);
  expect(server.calls.length).toBeLessThanOrEqual(3);
});

test('the halves of a split chain go one after the other', async () => {
  const { server, write } = setUp({ server: { maxSize: 6 } });
  await resultsOf(patches(write, 40));
  expect(bodies(server.effects)).toEqual(range(40));
  expect(new Set(server.calls.map(({ time }) => time)).size).toBe(server.calls.length);
});

test('a write that must go alone keeps its place in the chain', async () => {
  const { server, get, write } = setUp();
  const binary = () => get('/doc', { method: 'PATCH', body: new TextEncoder().encode('2') });
  await resultsOf(range(5).map((step) => (step === 2 ? binary() : write('PATCH', '/doc', step))));
  expect(bodies(server.effects)).toEqual(range(5));
  expect(server.sizes()).toEqual([2, 1, 2]);
});

test('a write with no result is not repeated over a later one that succeeded', async () => {
  const rewrite = ({ json }) => ({ json: { responses: json.responses.filter(({ id }) => id !== '0') } });
  const { server, write } = setUp({ server: { rewrite } });
  expect(await resultsOf([write('PUT', '/doc', 0), write('PUT', '/doc', 1)])).toEqual(['BatchError', '/doc']);
  expect(bodies(server.effects)).toEqual([0, 1]);
});

test('a failure in a sequence fails the rest, which never run', async () => {
  const { server, write } = setUp();
  server.script('/items/1', { status: 422 });
  expect(await resultsOf(inSequence(write, 4))).toEqual(['/items/0', 422, 'DependencyError', 'DependencyError']);
  expect(server.effects).toHaveLength(1);
  expect(server.calls).toHaveLength(1);
});

test('a sequence whose call is lost tells no caller that its write was never sent', async () => {
  const { write } = setUp({ server: { rewrite: () => Promise.reject(new TypeError('Failed to fetch')) } });
  expect(await resultsOf(inSequence(write, 3))).toEqual(['TypeError', 'TypeError', 'TypeError']);
});

test('whatever the server refuses, each write runs once and after the earlier ones to its URL', async () => {
  const step = fc.tuple(fc.constantFrom('/a', '/a/1', '/a/2', '/b'), fc.constantFrom('low', 'auto', 'high'));
  const property = fc.asyncProperty(fc.array(step, { minLength: 5, maxLength: 25 }), fc.nat(), async (steps, seed) => {
    const random = seededRandom(seed);
    const sometimes = (...statuses) => (random() < 0.15 ? { status: statuses[Math.floor(random() * 2)] } : undefined);
    const { server, write } = setUp({
      rule: { retry: { attempts: 50, maxDelay: 500 } },
      server: {
        intercept: ({ isBatch }) => (isBatch ? sometimes(413, 502) : undefined),
        respond: ({ path }) => sometimes(429, 500) ?? { json: { path } },
      },
    });
    const results = await resultsOf(steps.map(([path, priority], index) => write('PUT', path, index, { priority })));
    expect(results).toEqual(steps.map(([path]) => path));
    for (const url of ['/a', '/a/1', '/a/2', '/b']) {
      const expected = range(steps.length).filter((index) => steps[index][0] === url);
      expect(bodies(server.effects.filter(({ path }) => path === url))).toEqual(expected);
    }
    vi.useRealTimers();
  });
  await fc.assert(property, { seed: 20_270_101, numRuns: 25, endOnFailure: true });
});
