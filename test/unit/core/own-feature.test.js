// @vitest-environment node
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createThrottler } from 'sluice-fetch';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { makeTempDirectory, projectRoot, removeDirectory } from '../../support/files.js';
import { advance, origin, useFakeClock, watch } from '../rig.js';

let directory;
let example;

beforeAll(async () => {
  const page = await readFile(join(projectRoot, 'docs/features.md'), 'utf8');
  const code = [...page.matchAll(/```ts\n(.*?)```/gs)]
    .map(([, text]) => text)
    .filter((text) => text.includes('export'));
  directory = await makeTempDirectory();
  example = {};
  for (const [index, text] of code.entries()) {
    await writeFile(join(directory, `${index}.ts`), text);
    Object.assign(example, await import(join(directory, `${index}.ts`)));
  }
});
afterAll(() => removeDirectory(directory));

useFakeClock();

function failingNetwork(failures) {
  const network = vi.fn(async () => new Response(null, { status: failures-- > 0 ? 500 : 200 }));
  vi.stubGlobal('fetch', network);
  onTestFinished(() => vi.unstubAllGlobals());
  return network;
}

test('the manual’s circuit breaker holds a collection for ten seconds after three failures', async () => {
  const network = failingNetwork(3);
  for (let count = 0; count < 3; count++) await example.api.fetch(origin);
  const reply = watch(example.api.fetch(origin));
  await advance(9999);
  expect(network).toHaveBeenCalledTimes(3);
  await advance(1);
  expect(reply.value.status).toBe(200);
});

test('it works beside the usual features, and tickets tell of its hold', async () => {
  failingNetwork(1);
  const throttler = createThrottler({ use: [example.breaker], rules: { [origin]: { breakAfter: 1 } } });
  const ticket = throttler.enqueue(origin);
  await advance(1000);
  expect(ticket.blockedBy).toBe('server');
  expect(ticket.eta()).toBe(9000);
  await advance(9000);
  expect((await ticket.result).status).toBe(200);
});

test('the manual’s header numbers the attempts of a write, and leaves a read alone', async () => {
  const network = failingNetwork(1);
  const { fetch } = createThrottler({ use: [example.attemptHeader] });
  watch(fetch(origin, { method: 'PUT' }).then(() => fetch(origin)));
  await advance(1000);
  expect(network.mock.calls.map(([, init]) => new Headers(init?.headers).get('x-attempt'))).toEqual(['1', '2', null]);
});

test('the manual’s counter sees a round trip begin and end', async () => {
  const fetch = () => new Promise((resolve) => setTimeout(() => resolve(new Response()), 100));
  const throttler = createThrottler({ fetch, use: [example.inFlight] });
  watch(throttler.fetch(origin));
  await advance(50);
  expect(throttler.inFlight()).toBe(1);
  await advance(50);
  expect(throttler.inFlight()).toBe(0);
});
