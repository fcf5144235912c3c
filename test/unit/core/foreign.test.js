// @vitest-environment node
import { Readable } from 'node:stream';
import { defineBatch } from 'sluice-fetch';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { api, stubbed } from '../stub.js';

/** The statuses that these reads have come to after a minute. */
async function statusesOf({ fetch }, ...paths) {
  const statuses = [];
  for (const path of paths) void fetch(api + path).then(({ status }) => statuses.push(status));
  await vi.advanceTimersByTimeAsync(60_000);
  return statuses;
}

describe('a reply whose body is a Node stream', () => {
  const replyWith = (status) => ({
    status,
    headers: new Headers(),
    body: Readable.from([]),
    clone: () => replyWith(status),
  });

  test('reaches its caller past isThrottled', async () => {
    const throttler = stubbed({ '*': { isThrottled: () => false } }, { respond: () => replyWith(200) });
    expect(await statusesOf(throttler, '/a')).toEqual([200]);
  });

  test('is retried', async () => {
    const throttler = stubbed({ '*': {} }, { respond: (_request, count) => replyWith(count < 3 ? 500 : 200) });
    expect(await statusesOf(throttler, '/a')).toEqual([200]);
  });
});

const batch = defineBatch({
  threshold: 2,
  match: () => true,
  encode: () => new Request(`${api}/bulk`),
  decode: (_response, requests) => requests.map(() => new Response()),
});

test.each([
  ['isThrottled', { isThrottled: () => false }],
  ['a bulk call', { batch }],
])('%s works where the app has replaced Promise', async (_name, rule) => {
  vi.stubGlobal('Promise', class extends Promise {});
  onTestFinished(() => vi.unstubAllGlobals());
  expect(await statusesOf(stubbed({ '*': rule }), '/a', '/b')).toEqual([200, 200]);
});
