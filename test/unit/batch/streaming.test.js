// @vitest-environment node
// `restBatch` against `batchHandler`, with nothing between them but what a test does to the reply.
import fc from 'fast-check';
import { createThrottler, restBatch } from 'sluice-fetch';
import { batchHandler } from 'sluice-fetch/server';
import { describe, expect, test, vi } from 'vitest';
import { gate } from '../server/call.js';
import { API, finish, flush, pathsTo, range, resultsOf, sleep, useFakeClock } from './rig.js';

const pathOf = ({ url }) => new URL(url).pathname;
const echo = (request) => Response.json({ path: pathOf(request) });

function connect({ handle = echo, relay = (response) => response, rule, options } = {}) {
  useFakeClock();
  const calls = [];
  const batch = batchHandler(handle, { onError() {}, ...options });
  async function fetch(input, init) {
    const request = new Request(input, init);
    calls.push(pathOf(request));
    return pathOf(request) === '/batch' ? relay(await batch(request)) : handle(request);
  }
  const rules = { [API]: { batch: restBatch({ endpoint: `${API}/batch`, threshold: 2 }), ...rule } };
  const throttler = createThrottler({ user: () => null, rules, fetch });
  return { calls, throttler, send: (path, init) => throttler.fetch(API + path, init) };
}

const editing = (edit) => async (response) => new Response(edit(Buffer.from(await response.arrayBuffer())), response);

test('each caller is answered when its own item is done', async () => {
  const { calls, send } = connect({
    handle: (request) => sleep(Number(pathOf(request).slice(1))).then(() => echo(request)),
  });
  const start = Date.now();
  const waits = [2000, 10, 300_000, 500].map((delay) => send(`/${delay}`).then(() => Date.now() - start));
  expect(await finish(Promise.all(waits))).toEqual([2000, 10, 300_000, 500]);
  expect(calls).toEqual(['/batch']);
});

test('in one call, writes to one URL run in order, and others beside them', async () => {
  const start = { at: 0 };
  const started = [];
  async function handle(request) {
    started.push(`${await request.text()} at ${Date.now() - start.at}`);
    return sleep(100).then(() => echo(request));
  }
  const { calls, send } = connect({ handle });
  start.at = Date.now();
  await resultsOf(['a1', 'b1', 'a2', 'c1', 'b2'].map((body) => send(`/${body[0]}`, { method: 'PUT', body })));
  expect(started.toSorted()).toEqual(['a1 at 0', 'a2 at 100', 'b1 at 0', 'b2 at 100', 'c1 at 0']);
  expect(calls).toEqual(['/batch']);
});

test('an item that fails is retried while its call is still open', async () => {
  const slow = gate();
  const failures = [new Response(null, { status: 500 })];
  const handle = (request) => (pathOf(request) === '/slow' ? slow : (failures.pop() ?? echo(request)));
  const { send } = connect({ handle });
  void send('/slow');
  expect(await resultsOf([send('/flaky')])).toEqual(['/flaky']);
});

test('`attemptTimeout` ends only the items that have no answer by then', async () => {
  const handle = (request) => (pathOf(request) === '/slow' ? gate() : echo(request));
  const { send } = connect({ handle, rule: { attemptTimeout: 100, retry: false } });
  expect(await resultsOf([send('/slow'), send('/a')])).toEqual(['AttemptTimeoutError', '/a']);
});

test.each([
  ['the writes ahead of it', () => '/same'],
  ["the server's cap", (index) => `/items/${index}`],
])('`attemptTimeout` does not count the time that an item waits for %s', async (_, pathFor) => {
  const handle = (request) => sleep(60).then(() => echo(request));
  const { calls, send } = connect({ handle, rule: { attemptTimeout: 100 }, options: { concurrency: 2 } });
  const paths = range(10).map(pathFor);
  expect(await resultsOf(paths.map((path) => send(path, { method: 'PATCH' })))).toEqual(paths);
  expect(calls).toEqual(['/batch']);
});

test.each([
  ['aborts', (_, controller) => controller.abort()],
  ['cancels its body', (response) => response.body.cancel()],
])('a call ends with its last wanted item, if the caller of an endless one %s before that', async (_, giveUp) => {
  const [source, slow, controller] = [{ cancel: vi.fn() }, gate(), new AbortController()];
  const handle = (request) => (pathOf(request) === '/slow' ? slow : new Response(new ReadableStream(source)));
  const { send } = connect({ handle });
  const last = send('/slow');
  await giveUp(await finish(send('/events', { signal: controller.signal })), controller);
  await flush();
  expect(source.cancel).not.toHaveBeenCalled();
  slow.open(new Response('whole'));
  expect(await (await finish(last)).text()).toBe('whole');
  await flush();
  expect(source.cancel).toHaveBeenCalledOnce();
});

test('a large call makes Node print no warning', async () => {
  const warn = vi.spyOn(process, 'emitWarning');
  const { send } = connect();
  expect(await resultsOf(pathsTo(30).map((path) => send(path)))).toEqual(pathsTo(30));
  expect(warn).not.toHaveBeenCalled();
});

test('an item that the endpoint turns away goes by itself', async () => {
  const { calls, send } = connect({ options: { match: (request) => pathOf(request) !== '/own' } });
  expect(await resultsOf(['/a', '/own', '/b'].map((path) => send(path)))).toEqual(['/a', '/own', '/b']);
  expect(calls).toEqual(['/batch', '/own']);
});

test('a catch-all route that answers in place of the endpoint spoils one call', async () => {
  const { calls, send } = connect({ relay: () => Response.json({ ok: true }) });
  const postAll = () => resultsOf(pathsTo(3).map((path) => send(path, { method: 'POST' })));
  expect(await postAll()).toEqual(Array(3).fill('BatchError'));
  expect(await postAll()).toEqual(pathsTo(3));
  expect(calls).toEqual(['/batch', ...pathsTo(3)]);
});

test('a server with a lower `maxSize` is matched', async () => {
  const { send } = connect({ options: { maxSize: 7 } });
  expect(await resultsOf(pathsTo(40).map((path) => send(path, { method: 'POST' })))).toEqual(pathsTo(40));
});

const setTheme = () => sleep(50).then(() => new Response(null, { headers: { 'set-cookie': 'theme=dark' } }));
const withTheme = (request) => (pathOf(request) === '/theme' ? setTheme() : echo(request));

test('a slow write to any path sets its cookie, and its caller gets the reply', async () => {
  const cookies = [];
  const relay = (response) => (cookies.push(...response.headers.getSetCookie()), response);
  const { send } = connect({ handle: withTheme, relay });
  void send('/a', { method: 'PUT' });
  expect((await finish(send('/theme', { method: 'PUT' }))).status).toBe(200);
  expect(cookies).toEqual(['theme=dark; Path=/']);
});

test("a long chain of writes is answered in several calls, before a proxy's patience ends", async () => {
  const ran = [];
  const handle = async (request) => (ran.push(await request.text()), await sleep(2000), echo(request));
  const { send } = connect({ handle });
  const start = Date.now();
  const bodies = range(30).map(String);
  const waits = bodies.map((body) => send('/same', { method: 'PATCH', body }).then(() => Date.now() - start));
  expect((await finish(Promise.all(waits)))[0]).toBe(6000);
  expect(ran).toEqual(bodies);
});

test("a write that `setsCookies` wrongly leaves out rejects with the server's reason", async () => {
  const { send } = connect({ handle: withTheme, options: { setsCookies: () => false } });
  void send('/theme/a', { method: 'POST', throttle: { sequence: false } });
  const error = await finish(send('/theme', { method: 'POST' }).catch((reason) => reason));
  expect(error).toMatchObject({ name: 'BatchError', cause: { message: expect.stringContaining('setsCookies') } });
});

test('a reply that is cut anywhere spoils only the items after the cut', async () => {
  const property = fc.asyncProperty(fc.double({ min: 0, max: 1, noNaN: true }), async (share) => {
    const kept = { text: '' };
    const relay = editing((bytes) => (kept.text = bytes.subarray(0, share * bytes.length).toString()));
    const { send } = connect({ relay });
    const results = await resultsOf(pathsTo(5).map((path) => send(path, { method: 'POST' })));
    expect(results).toEqual(pathsTo(5).map((path) => (kept.text.includes(`"${path}"}`) ? path : 'BatchError')));
    vi.useRealTimers();
  });
  await fc.assert(property, { seed: 20_270_102, numRuns: 40 });
});

test('any bytes arrive whole, in whatever chunks the network makes', async () => {
  const bodies = fc.array(fc.oneof(fc.uint8Array(), fc.constant(Buffer.from('\n{"item":0,"size":0}\n'))), {
    minLength: 2,
  });
  const property = fc.asyncProperty(bodies, fc.integer({ min: 1, max: 90 }), async (sent, size) => {
    const inChunks = (bytes) =>
      ReadableStream.from(
        range(Math.ceil(bytes.length / size)).map((at) => bytes.subarray(at * size, (at + 1) * size)),
      );
    const { send } = connect({
      handle: async (request) => new Response(await request.blob()),
      relay: editing(inChunks),
    });
    const echoed = sent.map(async (body) =>
      Buffer.from(await (await send('/', { method: 'POST', body })).arrayBuffer()),
    );
    expect(await finish(Promise.all(echoed))).toEqual(sent.map((body) => Buffer.from(body)));
    vi.useRealTimers();
  });
  await fc.assert(property, { seed: 20_270_102, numRuns: 30 });
});

test('a damaged reply leaves no caller hanging', async () => {
  const noise = fc.constantFrom('\n', '"', '}', 'null', '-', '9', '"item":null,', '"headers":0,', '"more":true,', '');
  const property = fc.asyncProperty(fc.nat(600), fc.nat(8), noise, async (at, lost, added) => {
    const relay = editing((bytes) =>
      Buffer.concat([bytes.subarray(0, at), Buffer.from(added), bytes.subarray(at + lost)]),
    );
    const { send } = connect({ relay, rule: { retry: false } });
    const read = (path) =>
      send(path).then(
        (response) => response.text().catch(String),
        ({ name }) => name,
      );
    for (const outcome of await finish(Promise.all(pathsTo(4).map(read)))) expect(outcome).toBeTypeOf('string');
    vi.useRealTimers();
  });
  await fc.assert(property, { seed: 20_270_102, numRuns: 150 });
});

describe('a body that is a stream', () => {
  async function openStream(init) {
    const source = { start: (stream) => (source.stream = stream), cancel: vi.fn() };
    const handle = (request) =>
      pathOf(request) === '/events' ? new Response(new ReadableStream(source)) : echo(request);
    const { send, calls } = connect({ handle, rule: { concurrency: 1 } });
    const [response] = await finish(Promise.all([send('/events', init), send('/a')]));
    expect(calls).toEqual(['/batch']);
    return { source, send, reader: response.body.getReader() };
  }

  test('reaches its caller piece by piece, and holds no slot', async () => {
    const { source, send, reader } = await openStream();
    source.stream.enqueue(Buffer.from('first'));
    expect(Buffer.from((await reader.read()).value).toString()).toBe('first');
    expect(await resultsOf([send('/b')])).toEqual(['/b']);
    source.stream.close();
    expect((await reader.read()).done).toBe(true);
  });

  test('fails when it breaks on the server', async () => {
    const { source, reader } = await openStream();
    source.stream.error(new Error('Broken'));
    await expect(reader.read()).rejects.toThrow('broke off');
  });

  test('is cancelled on the server when its caller cancels it', async () => {
    const { source, reader } = await openStream();
    await reader.cancel();
    await flush();
    expect(source.cancel).toHaveBeenCalledOnce();
  });

  test("ends with its caller's signal", async () => {
    const controller = new AbortController();
    const { source, reader } = await openStream({ signal: controller.signal });
    controller.abort();
    await expect(reader.read()).rejects.toBe(controller.signal.reason);
    await flush();
    expect(source.cancel).toHaveBeenCalledOnce();
  });

  test('fails rather than fill the memory when nobody reads it', async () => {
    const { source, reader } = await openStream();
    const megabyte = new Uint8Array(2 ** 20);
    for (let count = 0; count < 70; count++) source.stream.enqueue(megabyte);
    await expect(reader.closed).rejects.toThrow('are unread');
  });
});

describe("the quota headers in items' replies", () => {
  const spent = { 'ratelimit-limit': '3', 'ratelimit-remaining': '0', 'ratelimit-reset': '60' };

  async function waitOfSecondRound(isLimited) {
    const handle = (request) => Response.json({ path: pathOf(request) }, { headers: isLimited(request) ? spent : {} });
    const { send } = connect({ handle });
    await resultsOf(['/a', '/b', '/search'].map((path) => send(path)));
    const start = Date.now();
    await resultsOf(['/a', '/b'].map((path) => send(path)));
    return Date.now() - start;
  }

  test('are obeyed', async () => expect(await waitOfSecondRound(() => true)).toBeGreaterThan(50_000));

  test('hold no other route when only one has them', async () => {
    expect(await waitOfSecondRound((request) => pathOf(request) === '/search')).toBe(0);
  });
});
