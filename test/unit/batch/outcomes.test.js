// @vitest-environment node
import { arrayBatch, createThrottler, defineBatch, idsBatch } from 'sluice-fetch';
import { describe, expect, test, vi } from 'vitest';
import { API, finish, flush, odata, pathsTo, range, resultsOf, setUp, sleep } from './rig.js';

const postAll = (write, paths) => paths.map((path) => write('POST', path, {}));

test('each caller has its own response, whose URL survives cloning', async () => {
  const respond = ({ path }) => ({ status: path === '/b' ? 404 : 201, headers: { etag: path }, json: path });
  const { get } = setUp({ server: { respond } });
  const [a, b] = await finish(Promise.all([get('/a?q=1#part'), get('/b')]));
  expect([a.status, b.status, b.headers.get('etag')]).toEqual([201, 404, '/b']);
  const copy = a.clone().clone();
  expect([a.url, copy.url]).toEqual([`${API}/a?q=1`, `${API}/a?q=1`]);
  expect([await a.json(), await copy.json()]).toEqual(['/a?q=1', '/a?q=1']);
});

test('callers to whom decode gives the same response can each read it', async () => {
  const decode = (_reply, requests) => Array(requests.length).fill(Response.json({ path: 'all' }));
  const { get } = setUp({ rule: { batch: defineBatch({ ...odata().protocol, decode }) } });
  expect(await resultsOf([get('/a'), get('/b'), get('/c')])).toEqual(['all', 'all', 'all']);
});

test.each(['DELETE', 'HEAD'])('a bulk %s with no body is sent with none', async (method) => {
  const encode = () => new Request(`${API}/items?ids=1,2`, { method });
  const decode = (_reply, requests) => requests.map(() => new Response('done'));
  const sent = [];
  const fetch = async (...call) => (sent.push(new Request(...call)), new Response());
  const rules = { [API]: { batch: defineBatch({ match: () => true, threshold: 2, encode, decode }) } };
  const throttler = createThrottler({ rules, fetch, user: () => null });
  const replies = await Promise.all(pathsTo(2).map((path) => throttler.fetch(API + path)));
  expect(await Promise.all(replies.map((reply) => reply.text()))).toEqual(['done', 'done']);
  expect(sent).toMatchObject([{ method, body: null }]);
});

describe('retries', () => {
  test('a throttled item goes back by itself, when the server says, and in a backlog uses no attempt', async () => {
    const { server, write } = setUp({ rule: { retry: false } });
    server.script('/items/1', { status: 429, headers: { 'retry-after': '2' } });
    expect(await resultsOf(postAll(write, pathsTo(5)))).toEqual(pathsTo(5));
    expect(server.calls.map(({ paths }) => paths)).toEqual([pathsTo(5), ['/items/1']]);
    expect(server.calls[1].time - server.calls[0].time).toBeGreaterThanOrEqual(2000);
  });

  test('an item that is always throttled gives its caller that reply in the end', async () => {
    const { get } = setUp({ server: { respond: ({ path }) => (path === '/a' ? undefined : { status: 429 }) } });
    expect(await resultsOf([get('/a'), get('/b'), get('/c')])).toEqual(['/a', 429, 429]);
  });

  test.each([
    ['a 502', () => ({ status: 502 }), 502],
    ['a network error', () => Promise.reject(new TypeError('Failed to fetch')), 'TypeError'],
  ])('after %s for the call, only what is safe to repeat goes again', async (_, fail, result) => {
    const { server, get, write } = setUp({
      server: { intercept: () => (server.calls.length <= 3 ? fail() : undefined) },
    });
    const replies = [
      get('/a'),
      get('/b'),
      write('PUT', '/c', {}),
      write('PUT', '/d', {}),
      ...postAll(write, pathsTo(2)),
    ];
    expect(await resultsOf(replies)).toEqual(['/a', '/b', '/c', '/d', result, result]);
    expect(server.sizes().slice(0, 3)).toEqual([2, 2, 2]);
    expect(server.ran.map(({ path }) => path).toSorted()).toEqual(['/a', '/b', '/c', '/d']);
  });

  test('keyed writes keep their keys, and take effect once although the reply is lost', async () => {
    const rewrite = vi.fn().mockRejectedValueOnce(new TypeError('Failed to fetch'));
    const { server, write } = setUp({ rule: { idempotencyKey: true }, server: { rewrite } });
    expect(await resultsOf(postAll(write, pathsTo(5)))).toEqual(pathsTo(5));
    expect([server.ran.length, server.effects.length]).toEqual([10, 5]);
  });

  test('keyed writes go alone where items have no headers', async () => {
    const rule = { idempotencyKey: true, batch: arrayBatch({ endpoint: `${API}/items`, threshold: 2 }) };
    const { server, write } = setUp({ rule });
    await resultsOf(postAll(write, ['/items', '/items']));
    expect(new Set(server.calls.map(({ headers }) => headers['idempotency-key'])).size).toBe(2);
  });

  test('a 401 for the call reauthenticates once, and the items go again with the new token', async () => {
    const session = { token: 'old' };
    const reauthenticate = vi.fn(() => (session.token = 'new'));
    const { server, write } = setUp({
      rule: { reauthenticate, prepare: () => ({ headers: { authorization: session.token } }) },
      server: { intercept: ({ headers }) => (headers.authorization === 'old' ? { status: 401 } : undefined) },
    });
    expect(await resultsOf(postAll(write, pathsTo(5)))).toEqual(pathsTo(5));
    expect(reauthenticate).toHaveBeenCalledOnce();
    expect(server.sizes()).toEqual([5, 5]);
  });

  test('attemptTimeout cancels the call', async () => {
    const { server, get } = setUp({ rule: { attemptTimeout: 100, retry: false }, server: { latency: 500 } });
    expect(await resultsOf([get('/a'), get('/b')])).toEqual(['AttemptTimeoutError', 'AttemptTimeoutError']);
    expect(server.calls[0].signal.aborted).toBe(true);
  });

  test.each([400, 200])('a %i that isThrottled recognises waits, and is not split', async (status) => {
    const isThrottled = async (response) => (await response.text()) === 'slow down';
    const intercept = vi.fn().mockReturnValueOnce({ status, body: 'slow down', headers: { 'retry-after': '3' } });
    const { server, write } = setUp({ rule: { isThrottled }, server: { intercept } });
    expect(await resultsOf(postAll(write, pathsTo(8)))).toEqual(pathsTo(8));
    expect(server.sizes()).toEqual([8, 8]);
    expect(server.calls[1].time - server.calls[0].time).toBeGreaterThanOrEqual(3000);
  });
});

describe('a call that is refused as a whole', () => {
  const refusing = (path, status = 400) => ({
    intercept: ({ paths }) => (paths.includes(path) ? { status } : undefined),
  });

  test.each([0, 37, 99])('is split around bad item %i, and the others take effect once', async (bad) => {
    const { server, write } = setUp({ server: refusing(`/items/${bad}`) });
    expect(await resultsOf(postAll(write, pathsTo(100)))).toEqual(pathsTo(100).with(bad, 400));
    expect(server.effects).toHaveLength(99);
    expect(server.calls.length).toBeLessThanOrEqual(20);
  });

  test('for one bad item leaves later calls at full size', async () => {
    const { server, get } = setUp({ rule: { concurrency: 1 }, server: refusing('/items/0') });
    await resultsOf(pathsTo(100).map((path) => get(path)));
    server.calls.length = 0;
    await resultsOf(pathsTo(500, '/more/').map((path) => get(path)));
    expect(server.calls.length).toBeLessThanOrEqual(6);
  });

  test.each([
    [400, {}],
    [413, {}],
    [414, {}],
    [429, {}],
    [429, { 'retry-after': '1' }],
  ])('with %i %o for its size is split, and the smaller size remembered', async (status, headers) => {
    const intercept = ({ paths }) => (paths.length > 30 ? { status, headers } : undefined);
    const { server, write } = setUp({ rule: { concurrency: 1 }, server: { intercept } });
    expect(await resultsOf(postAll(write, pathsTo(1000)))).toEqual(pathsTo(1000));
    expect(server.effects).toHaveLength(1000);
    expect(server.calls.length).toBeLessThanOrEqual(55);
    server.calls.length = 0;
    await resultsOf(postAll(write, pathsTo(100)));
    expect(server.sizes()).toEqual([25, 25, 25, 25]);
  });

  test('with 429 for its weight is split, though a lighter call of as many items has passed', async () => {
    const intercept = ({ body }) => (body.length > 5000 ? { status: 429 } : undefined);
    const { write } = setUp({ adapter: { maxSize: 8 }, server: { intercept } });
    const postEach = (text) => resultsOf(pathsTo(8).map((path) => write('POST', path, text)));
    await postEach('light');
    expect(await postEach('x'.repeat(1000))).toEqual(pathsTo(8));
  });

  test.each([400, 404, 405])('with %i every time makes requests go alone, at few extra calls', async (status) => {
    const intercept = ({ isBatch }) => (isBatch ? { status } : undefined);
    const { server, write } = setUp({ rule: { concurrency: 1 }, server: { intercept } });
    expect(await resultsOf(postAll(write, pathsTo(200)))).toEqual(pathsTo(200));
    expect(server.calls.length).toBeLessThanOrEqual(212);
  });

  test('with 500 for one item lets the other reads succeed on their last attempt', async () => {
    const { get } = setUp({ rule: { retry: { minDelay: 0 } }, server: refusing('/items/3', 500) });
    expect(await resultsOf(pathsTo(10).map((path) => get(path)))).toEqual(pathsTo(10).with(3, 500));
  });
});

describe('a bad reply', () => {
  const withItems = (change) => (reply) => ({ json: { responses: change(reply.json.responses) } });
  const endless = (pull) => () => new Response(new ReadableStream({ pull }));
  const megabyte = new Uint8Array(2 ** 20);
  const ALL = [0, 1, 2, 3];
  const spoilers = [
    ['one error object', () => ({ json: { error: { code: 'Oops' } } }), ALL],
    ['HTML', () => ({ body: '<html>Sign in</html>' }), ALL],
    ['empty', () => ({ status: 204 }), ALL],
    ['truncated', ({ json }) => ({ body: JSON.stringify(json).slice(0, -30) }), ALL],
    ['too short', withItems((items) => items.filter(({ id }) => id !== '1')), [1]],
    ['shuffled', withItems(([a, b, c, d]) => [c, a, d, b]), []],
    ['ambiguous', withItems((items) => items.map((item) => ({ ...item, id: item.id.replace('2', '0') }))), [0, 2]],
    ['endless', endless((stream) => stream.enqueue(megabyte)), ALL],
    ['stalled', endless(() => new Promise(() => {})), ALL],
    ['cut off', endless((stream) => stream.error(new TypeError('terminated'))), ALL],
  ];

  test.each(spoilers)('that is %s fails the writes that it says nothing of', async (_, rewrite, unknown) => {
    const { server, write } = setUp({ server: { rewrite } });
    const expected = pathsTo(4).map((path, index) => (unknown.includes(index) ? 'BatchError' : path));
    expect(await resultsOf(postAll(write, pathsTo(4)))).toEqual(expected);
    expect(server.effects).toHaveLength(4);
    expect(server.calls[0].signal.aborted).toBe(true);
  });

  test.each(spoilers)('that is %s every time still lets each read get its own result', async (_, rewrite) => {
    const { get } = setUp({ rule: { retry: { minDelay: 0 } }, server: { rewrite } });
    expect(await resultsOf(pathsTo(4).map((path) => get(path)))).toEqual(pathsTo(4));
  });

  test.each([
    ['too few results', () => [Response.json({ path: 'wrong' })], 'BatchError'],
    ['no list', () => 7, 'BatchError'],
    ['nothing, ever', () => new Promise(() => {}), 'BatchError'],
    ["'skipped' for all", (_reply, requests) => requests.map(() => 'skipped'), '/a'],
    ["'alone' for all", (_reply, requests) => requests.map(() => 'alone'), '/a'],
    ["'refused'", () => 'refused', '/a'],
  ])('from a decode that gives %s ends every request', async (_, decode, result) => {
    const { write } = setUp({ rule: { batch: defineBatch({ ...odata().protocol, decode }) } });
    expect(await resultsOf(postAll(write, Array(5).fill('/a')))).toEqual(Array(5).fill(result));
  });

  test('from a list endpoint that ignores the ids sends each read by itself', async () => {
    const respond = ({ path }) => (path.includes('?') ? { json: [{ id: 'other' }] } : undefined);
    const { server, get } = setUp({ rule: { batch: idsBatch({ endpoint: `${API}/items` }) }, server: { respond } });
    expect(await resultsOf(pathsTo(7).map((path) => get(path)))).toEqual(pathsTo(7));
    expect(server.calls).toHaveLength(8);
  });
});

describe('aborting', () => {
  function abortable(get, count) {
    const controllers = range(count).map(() => new AbortController());
    return [controllers, controllers.map(({ signal }, id) => get(`/items/${id}`, { signal }))];
  }

  test('an item before the call leaves it out, and one during the call spares the rest', async () => {
    const { server, get } = setUp();
    const [controllers, replies] = abortable(get, 4);
    controllers[2].abort();
    void sleep(10).then(() => controllers[0].abort());
    expect(await resultsOf(replies)).toEqual(['AbortError', '/items/1', 'AbortError', '/items/3']);
    expect(server.calls).toMatchObject([{ paths: ['/items/0', '/items/1', '/items/3'] }]);
  });

  test('an item while the call is encoded leaves it out', async () => {
    const { protocol } = odata();
    const encode = (...args) => sleep(50).then(() => protocol.encode(...args));
    const { server, get } = setUp({ rule: { batch: defineBatch({ ...protocol, encode }) } });
    const [controllers, replies] = abortable(get, 3);
    void sleep(10).then(() => controllers[0].abort());
    expect(await resultsOf(replies)).toEqual(['AbortError', '/items/1', '/items/2']);
    expect(server.calls).toMatchObject([{ paths: ['/items/1', '/items/2'] }]);
  });

  test('the last item cancels the call', async () => {
    const { server, get } = setUp();
    const [controllers, replies] = abortable(get, 2);
    const settled = Promise.allSettled(replies);
    await flush();
    controllers[0].abort();
    expect(server.calls[0].signal.aborted).toBe(false);
    controllers[1].abort();
    expect(server.calls[0].signal.aborted).toBe(true);
    await settled;
  });
});

test.each([502, 504])('one %i for a whole call fails none of its reads', async (status) => {
  const { server, get } = setUp({ server: { intercept: vi.fn().mockReturnValueOnce({ status }) } });
  expect(await resultsOf(pathsTo(50).map((path) => get(path)))).toEqual(pathsTo(50));
  expect(server.sizes()[0]).toBe(50);
});
