// Each stated limit of size, far exceeded in a process that is killed if it takes too much memory or time.
import { execFile } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { bundleLibrary } from '../support/bundle.js';
import { makeTempDirectory, removeDirectory } from '../support/files.js';
import { serve } from '../support/index.js';

const MIB = 2 ** 20;
const HEAP_MIB = 192;
const RESIDENT_MIB = 512;
/** Ends a trial that hangs. One that works for too long is ended sooner, by caps/watchdog.js. */
const HANG_LIMIT = 180_000;
const CHILD = fileURLToPath(new URL('caps/child.js', import.meta.url));
/** For trials whose network is a stub. */
const NOWHERE = 'https://api.test';

vi.setConfig({ testTimeout: HANG_LIMIT + 15_000 });

let directory;
beforeAll(async () => {
  directory = await makeTempDirectory();
  await bundleLibrary('src', directory);
  await writeFile(join(directory, 'package.json'), '{ "type": "module" }');
});
afterAll(() => removeDirectory(directory));

/** Runs a trial of caps/trials.js, and gives what it saw. */
const underCap = (...args) => underHeapOf(HEAP_MIB, ...args);

async function underHeapOf(heap, trial, ...args) {
  const library = pathToFileURL(join(directory, 'index.js')).href;
  const { stdout } = await promisify(execFile)(
    process.execPath,
    ['--expose-gc', `--max-old-space-size=${heap}`, CHILD, library, RESIDENT_MIB, trial, JSON.stringify(args)],
    { timeout: HANG_LIMIT, killSignal: 'SIGKILL', maxBuffer: 64 * MIB },
  );
  return JSON.parse(stdout);
}

/** Logs each call, and answers it with the chunks that `reply` gives. */
async function startServer(reply, headers = {}) {
  const calls = [];
  const { origin } = await serve(async (request, response) => {
    const call = { url: request.url, body: await text(request) };
    calls.push(call);
    Readable.from(reply(call)).pipe(response.writeHead(200, headers));
  });
  return { origin, calls };
}

function* endless() {
  for (const chunk = Buffer.alloc(MIB, ' '); ;) yield chunk;
}

const deeplyNested = () => ['['.repeat(1e7), ']'.repeat(1e7)];
const range = (length) => Array.from({ length }, (_, index) => index);
const thrice = (pattern) => Array(3).fill(expect.stringMatching(pattern));

describe('waiting requests', () => {
  test('of a million calls the first 100,000 are sent, and the rest refused', async () => {
    expect(await underCap('flood', NOWHERE, 1_000_000, {})).toEqual({
      sent: 100_000,
      firstSent: 0,
      lastSent: 99_999,
      refused: { QueueFullError: 900_000 },
    });
  });

  test('under lifo the newest are sent', async () => {
    expect(await underCap('flood', NOWHERE, 100_000, { order: 'lifo', maxQueued: 10_000 })).toEqual({
      sent: 10_000,
      firstSent: 90_000,
      lastSent: 99_999,
      refused: { QueueFullError: 90_000 },
    });
  });
});

describe('stored requests', () => {
  test.each(['blob', 'form', 'request', 'endless request'])('a huge %s is refused alone', async (kind) => {
    const { origin, calls } = await startServer(({ body }) => [body]);
    expect(await underCap('storeHugeBody', origin, kind)).toEqual({
      outcomes: ['"before"', expect.stringMatching(/^StorageError: .* the most is 33554432/), '"after"'],
      left: 0,
    });
    expect(calls.map(({ body }) => body)).toEqual(['"before"', '"after"']);
  });

  test('an endless reply is stored without its body, which its caller can still stream', async () => {
    const { origin, calls } = await startServer(endless, { etag: '"1"' });
    const { streamed, ...stored } = await underCap('storeEndlessReply', origin);
    expect(stored).toEqual({ status: 200, etag: '"1"', body: expect.stringMatching(/^StorageError: .* too long/) });
    expect(streamed).toBeGreaterThan(16 * MIB);
    expect(calls).toHaveLength(1);
  });
});

describe('bulk calls', () => {
  test('ten times maxBytes go in calls that fit, each write once', async () => {
    const { origin, calls } = await startServer(({ body }) => {
      const sent = JSON.parse(body);
      return [JSON.stringify(sent.id ?? sent.map(({ id }) => id))];
    });
    expect(await underCap('writeInBulk', origin, 100, 99_990)).toEqual(range(100).map(String));
    expect(Math.max(...calls.map(({ body }) => body.length))).toBeLessThanOrEqual(1_000_000);
    expect(calls.flatMap(({ body }) => JSON.parse(body))).toHaveLength(100);
    expect(calls.length).toBeLessThan(20);
  });

  test('ten times maxUrlLength go in calls that fit', async () => {
    const { origin, calls } = await startServer(({ url }) => {
      const ids = url.split('?ids=')[1]?.split(',');
      return [JSON.stringify(ids?.map((id) => ({ id })) ?? { id: url.split('/').at(-1) })];
    });
    const ids = range(100).map((id) => `${id}`.padStart(200, 'x'));
    const outcomes = await underCap('readInBulk', origin, 'idsBatch', { itemUrl: `${origin}/items` }, ids);
    expect(outcomes).toEqual(ids.map((id) => JSON.stringify({ id })));
    expect(Math.max(...calls.map(({ url }) => (origin + url).length))).toBeLessThanOrEqual(2000);
    expect(calls.length).toBeLessThan(20);
  });

  test.each(['blob', 'endless request'])('a huge %s goes alone', async (kind) => {
    expect(await underCap('batchHugeBody', NOWHERE, kind)).toEqual(['/notes', '/notes/files']);
  });
});

describe('bulk replies', () => {
  test('an endless one fails its requests', async () => {
    const { origin } = await startServer(endless);
    expect(await underCap('readInBulk', origin, 'odataBatch')).toEqual(thrice(/^BatchError: .* longer than 67108864/));
  });

  test('JSON that is nested ten million deep fails its requests', async () => {
    const { origin } = await startServer(deeplyNested);
    const failures = thrice(/^BatchError: .* nested over 10000 deep/);
    expect(await underCap('writeInBulk', origin, 3, 1)).toEqual(failures);
    expect(await underCap('readInBulk', origin, 'odataBatch')).toEqual(failures);
  });

  test('a string of ten million escapes reaches its caller', async () => {
    const bodies = ['\n'.repeat(1e7), 'b', 'c'];
    const headers = { 'content-type': 'text/plain' };
    const responses = bodies.map((body, id) => ({ id: `${id}`, status: 200, headers, body }));
    const { origin } = await startServer(() => [JSON.stringify({ responses })]);
    const outcomes = await underCap('readInBulk', origin, 'odataBatch');
    expect(outcomes.map(({ length }) => length)).toEqual([1e7, 1, 1]);
  });

  const part = (message) => `--b\r\ncontent-type: application/http\r\n\r\n${message}\r\n`;
  test.each([
    ['a million parts', () => [part('').repeat(1e6), '--b--'], /^BatchError: .* more than \d+ parts/],
    [
      'five million headers',
      () => [part(`HTTP/1.1 200 OK\r\n${'a: b\r\n'.repeat(5e6)}`), '--b--'],
      /^BatchError: .* no result for it/,
    ],
  ])('a multipart one with %s fails its requests', async (_name, reply, error) => {
    const { origin } = await startServer(reply, { 'content-type': 'multipart/mixed; boundary=b' });
    expect(await underCap('readInBulk', origin, 'multipartBatch', { dialect: 'odata-v4' })).toEqual(thrice(error));
  });
});

describe('batchHandler and restBatch', () => {
  test.each([
    ['items', '{"method":"GET","url":"./a","headers":{},"size":0}\n'],
    ['nesting', '['],
  ])('a call of endless %s is refused', async (_, text) => {
    expect(await underCap('callEndlessly', NOWHERE, text)).toMatch(/^413 .* longer than 1000000 bytes/);
  });

  test('a call that comes a byte at a time runs', async () => {
    expect(await underHeapOf(128, 'callByteByByte', NOWHERE, 999_000)).toMatch(/999000 bytes$/);
  });

  test.each(['GET', 'PUT'])('large replies to %s that nobody reads do not pile up', async (method) => {
    const { ran, statuses } = await underCap('leaveRepliesUnread', NOWHERE, method, 5);
    expect(statuses).toEqual(Array(5).fill(200));
    expect(ran).toBeLessThanOrEqual(5 * 17);
  });

  test('bodies of a gibibyte stream through', async () => {
    expect(await underCap('downloadInBulk', NOWHERE)).toEqual([2 ** 30, 2 ** 30]);
  });

  test('a reply whose first frame never ends fails its requests', async () => {
    const { origin } = await startServer(endless, { 'content-type': 'application/x-sluice-batch' });
    expect(await underCap('readInBulk', origin, 'restBatch')).toEqual(thrice(/^BatchError: .* head is longer than/));
  });
});
