// @vitest-environment node
import { setImmediate as nextTurn } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { batchHandler } from 'sluice-fetch/server';
import { describe, expect, test, vi } from 'vitest';
import { callOf, exchange, gate, parseFrames } from './call.js';

const nameOf = ({ url }) => url.split('/').at(-1);
const gist = (frames) => frames.map(({ status, kind }) => status ?? kind);

test('independent items run side by side, up to the cap', async () => {
  const load = { now: 0, most: 0 };
  async function handle() {
    load.most = Math.max(load.most, ++load.now);
    await nextTurn();
    load.now--;
    return new Response();
  }
  const { frames } = await exchange(Array(20).fill({}), { handle, options: { concurrency: 3 } });
  expect(load.most).toBe(3);
  expect(gist(frames)).toEqual(Array(20).fill(200));
});

test('a chain runs in order and stops at its failure, which stops no other', async () => {
  const log = [];
  async function handle(request) {
    log.push(`start ${nameOf(request)}`);
    await nextTurn();
    log.push(`end ${nameOf(request)}`);
    return new Response(null, { status: nameOf(request) === 'a2' ? 422 : 200 });
  }
  const items = ['a1', 'b1', 'a2', 'b2', 'a3', 'b3'].map((url, index) => ({ url, chain: index % 2 }));
  expect(gist((await exchange(items, { handle })).frames)).toEqual([200, 200, 422, 200, 'skipped', 200]);
  expect(log.filter((line) => /a\d/.test(line))).toEqual(['start a1', 'end a1', 'start a2', 'end a2']);
  expect(log.slice(0, 2)).toEqual(['start a1', 'start b1']);
});

test.each([
  ['throws', () => JSON.parse('secret'), SyntaxError],
  ['gives no response', () => undefined, TypeError],
])('an item whose handler %s gets a bare 500, and `onError` hears', async (_, fail, kind) => {
  const onError = vi.fn();
  const handle = (request) => (nameOf(request) === 'bad' ? fail() : new Response());
  const { frames } = await exchange([{ url: 'bad' }, {}], { handle, options: { onError } });
  expect(frames).toMatchObject([{ status: 500, body: '' }, { status: 200 }]);
  expect(onError).toHaveBeenCalledExactlyOnceWith(expect.any(kind));
});

test('a body that the app compresses unasked arrives decoded, as it would alone', async () => {
  const handle = () => new Response(gzipSync('plain'), { headers: { 'content-encoding': 'gzip' } });
  expect((await exchange([{}], { handle })).frames.map(({ body }) => body).join('')).toBe('plain');
});

test("the call's further arguments reach each item's handler", async () => {
  const handle = vi.fn(() => new Response());
  await batchHandler(handle)(callOf([{}]), 'env', 'context');
  expect(handle).toHaveBeenCalledWith(expect.any(Request), 'env', 'context');
});

test.each([
  ['cancels the reply', (response) => response.body.cancel()],
  ['aborts the call', (_, controller) => controller.abort()],
])('a client that %s has its reads aborted, its running write finished, and nothing new started', async (_, leave) => {
  const [seen, slow, controller] = [{}, gate(), new AbortController()];
  const handle = (request) => ((seen[nameOf(request)] = request), nameOf(request) === 'quick' ? new Response() : slow);
  const write = (url) => ({ method: 'POST', url, chain: 0 });
  const call = callOf([{ url: 'quick' }, { url: 'read' }, write('first'), write('second')], {
    signal: controller.signal,
  });
  await leave(await batchHandler(handle, { setsCookies: () => false })(call), controller);
  await nextTurn();
  expect(seen.read.signal.aborted).toBe(true);
  expect(seen.first.signal.aborted).toBe(false);
  slow.open(new Response());
  await nextTurn();
  expect(Object.keys(seen)).toEqual(['quick', 'read', 'first']);
});

test('an endless body is read no faster than the client reads, and is cancelled when it leaves', async () => {
  const source = { pull: vi.fn((stream) => stream.enqueue(new Uint8Array(2 ** 20))), cancel: vi.fn() };
  const response = await batchHandler(() => new Response(new ReadableStream(source)))(callOf([{}]));
  for (let turn = 0; turn < 50; turn++) await nextTurn();
  expect(source.pull.mock.calls.length).toBeLessThan(6);
  await response.body.cancel();
  await vi.waitFor(() => expect(source.cancel).toHaveBeenCalledOnce());
});

describe('a cookie', () => {
  const setting = (...cookies) => new Response('ok', { headers: cookies.map((cookie) => ['set-cookie', cookie]) });

  const streaming = { setsCookies: () => false };

  /** The item `late` sets the cookie after the reply to another item could have left. */
  async function setLate(cookie, late, options, init) {
    const handle = async (request) => (nameOf(request) === 'late' ? nextTurn(setting(cookie)) : new Response());
    const { response, text, frames } = await exchange([{}, { url: 'late', ...late }], { handle, options, ...init });
    expect(text).not.toContain('secret');
    return { cookies: response.headers.getSetCookie(), frame: frames[1] };
  }

  test('is a real header, with the path that it would have had, and is in no frame', async () => {
    const handle = () => setting('a=secret; HttpOnly', 'b=secret; Path=/');
    const { response, text } = await exchange([{ url: 'auth/login' }, { url: 'auth/login' }], { handle });
    expect(response.headers.getSetCookie()).toEqual(['a=secret; HttpOnly; Path=/api/auth', 'b=secret; Path=/']);
    expect(text).not.toContain('secret');
  });

  test('that comes too late sends a read alone', async () => {
    expect(await setLate('id=secret', {})).toMatchObject({ cookies: [], frame: { kind: 'alone' } });
  });

  test('fails a write that `setsCookies` has left out, and the error names the cure', async () => {
    const { frame } = await setLate('id=secret', { method: 'POST' }, streaming);
    expect(frame).toMatchObject({ kind: 'error', reason: expect.stringContaining('setsCookies') });
  });

  test.each(['login', 'users/sign_out', 'auth/callback', 'Session', 'cart', 'theme'])(
    'is waited for by default from a POST to %s',
    async (url) => {
      const handle = async ({ method }) => (method === 'POST' ? nextTurn(setting('id=1; Path=/')) : new Response());
      const { response, frames } = await exchange([{}, { url, method: 'POST' }], { handle });
      expect(response.headers.getSetCookie()).toEqual(['id=1; Path=/']);
      expect(gist(frames)).toEqual([200, 200]);
    },
  );

  test('is waited for where `setsCookies` says', async () => {
    const options = { setsCookies: (request) => nameOf(request) === 'late' };
    const result = await setLate('id=secret; Path=/', { method: 'POST' }, options);
    expect(result).toMatchObject({ cookies: ['id=secret; Path=/'], frame: { status: 200 } });
  });

  test.each([
    ['only renews a session fails nothing', 'id=secret; Max-Age=60', 'reply'],
    ['ends a session is no renewal', 'id=secret; Max-Age=0', 'error'],
  ])('that comes late and %s', async (_, cookie, kind) => {
    const { frame } = await setLate(cookie, { method: 'POST' }, streaming, { headers: { cookie: 'a=b; id=secret' } });
    expect(frame.kind).toBe(kind);
  });

  test('that every reply clears fails no write', async () => {
    const clearing = () => setting('flash=; Max-Age=0; Path=/');
    const handle = async (request) => (nameOf(request) === 'late' ? nextTurn(clearing()) : clearing());
    const { frames } = await exchange([{}, { url: 'late', method: 'POST' }], { handle, options: streaming });
    expect(gist(frames)).toEqual([200, 200]);
  });

  test('sends the rest of its chain back, to come again with it', async () => {
    const response = await batchHandler(() => setting('id=new'))(callOf([{ chain: 0 }, { chain: 0 }]));
    expect(gist(parseFrames(await response.arrayBuffer()))).toEqual([200, 'skipped']);
  });
});
