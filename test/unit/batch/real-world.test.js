// @vitest-environment node
// What servers in use do to bulk calls.
import { createThrottler, graphBatch, jsonRpcBatch, multipartBatch } from 'sluice-fetch';
import { describe, expect, test, vi } from 'vitest';
import { backends, BULK, createServer, ROOT } from './backends.js';
import { API, finish, odata, pathsTo, range, resultsOf, setUp, sleep, useFakeClock } from './rig.js';

const readAll = (get, paths) => resultsOf(paths.map((path) => get(path)));
const bulkCalls = (server) => server.calls.filter(({ isBatch }) => isBatch);
const forCalls = (reply) => ({ intercept: ({ isBatch }) => (isBatch ? reply : undefined) });

function onBackend(name, quirks) {
  useFakeClock();
  const server = createServer(backends[name], quirks);
  const throttler = createThrottler({
    user: () => null,
    rules: { [API]: { batch: backends[name].batch() } },
    fetch: server.fetch,
  });
  const post = (value, throttle) =>
    throttler.fetch(`${ROOT}docs`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(value),
      throttle,
    });
  return { server, post };
}

test.each(['odataBatch', 'multipartBatch for OData 4'])(
  '%s runs no credit after its debit failed, on a server that goes on after a failure',
  async (name) => {
    const { server, post } = onBackend(name, { careless: true });
    const transfer = [{ isBad: true }, { step: 'credit' }].map((value) => post(value, { sequence: 'transfer' }));
    expect(await resultsOf(transfer)).toEqual([422, 'DependencyError']);
    expect(server.effects).toEqual([]);
  },
);

describe('a bulk endpoint that wants what single requests do not need', () => {
  test.each([401, 403])('and answers %i fails no caller, and is then left alone', async (status) => {
    const { server, get, write } = setUp({ server: forCalls({ status }) });
    expect(await readAll(get, pathsTo(20))).toEqual(pathsTo(20));
    expect(await resultsOf(pathsTo(20).map((path) => write('POST', path, {})))).toEqual(pathsTo(20));
    expect(bulkCalls(server)).toHaveLength(1);
  });

  test('costs one refresh at most, where the rule can reauthenticate', async () => {
    const reauthenticate = vi.fn();
    const { get } = setUp({ rule: { reauthenticate }, server: forCalls({ status: 401 }) });
    expect(await readAll(get, pathsTo(20))).toEqual(pathsTo(20));
    expect(reauthenticate).toHaveBeenCalledOnce();
  });

  test('is named in an error event', async () => {
    const { throttler, get } = setUp({ server: forCalls({ status: 403 }) });
    const messages = [];
    throttler.on('error', ({ error }) => messages.push(error.message));
    await readAll(get, pathsTo(5));
    expect(messages).toEqual([expect.stringMatching(/\$batch.*403/)]);
  });

  test('is tried again later', async () => {
    const intercept = vi.fn().mockReturnValueOnce({ status: 403 });
    const { server, get } = setUp({ server: { intercept } });
    await readAll(get, pathsTo(5));
    await finish(sleep(120_000));
    await readAll(get, pathsTo(50));
    expect(server.sizes().at(-1)).toBe(50);
  });

  test('is used once `prepare` sends the token', async () => {
    const intercept = ({ isBatch, headers }) => (isBatch && !headers['x-csrf-token'] ? { status: 403 } : undefined);
    const rule = { prepare: () => ({ headers: { 'x-csrf-token': 'abc' } }) };
    const { server, get } = setUp({ rule, server: { intercept } });
    expect(await readAll(get, pathsTo(5))).toEqual(pathsTo(5));
    expect(server.sizes()).toEqual([5]);
  });
});

test('a 401 that single requests get too is no reason to stop batching', async () => {
  const session = { hasExpired: true };
  const { server, get } = setUp({ server: { intercept: () => (session.hasExpired ? { status: 401 } : undefined) } });
  expect(await readAll(get, pathsTo(4))).toEqual(Array(4).fill(401));
  session.hasExpired = false;
  await readAll(get, pathsTo(50));
  expect(server.sizes().at(-1)).toBe(50);
});

describe('a JSON-RPC node', () => {
  const failed = (id, code, message) => ({ jsonrpc: '2.0', id, error: { code, message } });

  /** `intercept(calls)` may answer a batch in place of the node. */
  function node(intercept, rule) {
    useFakeClock();
    const seen = { sizes: [], ran: [] };
    const run = ({ id, params: [result] }) => (seen.ran.push(result), { jsonrpc: '2.0', id, result });
    async function fetch(input, init) {
      const body = await new Request(input, init).json();
      if (!Array.isArray(body)) return Response.json(run(body));
      seen.sizes.push(body.length);
      return intercept(body, run) || Response.json(body.map(run));
    }
    const batch = jsonRpcBatch({ endpoint: `${API}/rpc`, threshold: 2 });
    const throttler = createThrottler({ user: () => null, rules: { [API]: { batch, ...rule } }, fetch });
    async function call(value) {
      const body = JSON.stringify({ jsonrpc: '2.0', id: 'mine', method: 'echo', params: [value] });
      const { result, error } = await (await throttler.fetch(`${API}/rpc`, { method: 'POST', body })).json();
      return result ?? error.message;
    }
    return { seen, burst: (count) => finish(Promise.all(range(count).map(call))) };
  }

  const onEach = (status) => (calls) =>
    Response.json(
      calls.map(({ id }) => failed(id, 31, 'Batch of more than 10 requests are not allowed')),
      { status },
    );

  test.each([
    ['-32005', () => Response.json(failed(null, -32005, 'Batch size limit exceeded'))],
    ['-32005 in a list', () => Response.json([failed(null, -32005, 'Number of requests exceeds max batch size')])],
    ['-32010', () => Response.json(failed(null, -32010, 'The batch request was too large'))],
    ['-32014', () => Response.json(failed(null, -32014, 'maximum 10 calls'))],
    ['an error on every call', onEach(200)],
    ['an error on every call under 500', onEach(500)],
  ])('that caps batches with %s fails nobody, and its cap is remembered', async (_, refuse) => {
    const { seen, burst } = node((calls) => calls.length > 10 && refuse(calls));
    expect(await burst(40)).toEqual(range(40));
    expect(seen.ran).toHaveLength(40);
    seen.sizes.length = 0;
    for (let round = 0; round < 10; round++) expect(await burst(20)).toEqual(range(20));
    // Twice the size is tried now and then, ever more rarely.
    expect(seen.sizes.filter((size) => size !== 10).length).toBeLessThanOrEqual(3);
  });

  test('whose response was too large has run the calls, so they are not repeated', async () => {
    const message = 'The batch response was too large';
    const { seen, burst } = node((calls, run) => (calls.forEach(run), Response.json(failed(null, -32011, message))));
    expect(await burst(4)).toEqual(Array(4).fill(message));
    expect(seen.ran).toEqual(range(4));
  });

  test('that answers 500 when one call fails gives each caller its own answer', async () => {
    const reply = ([first, ...rest], run) =>
      Response.json([failed(first.id, 3, 'Reverted'), ...rest.map(run)], { status: 500 });
    expect(await node(reply).burst(3)).toEqual(['Reverted', 1, 2]);
  });

  test('that throttles some calls without naming them has those sent again', async () => {
    const isThrottled = async (response) => (await response.json()).error?.code === -32007;
    const limited = (calls, run) =>
      Response.json(calls.map((call, index) => (index < 3 ? run(call) : failed(null, -32007, 'Limit reached'))));
    const { seen, burst } = node(limited, { isThrottled });
    expect(await burst(8)).toEqual(range(8));
    expect(seen.ran.toSorted()).toEqual(range(8));
  });
});

test("an outer 424 that holds the items' results gives each caller its own", async () => {
  const { post } = onBackend('graphBatch', { failedStatus: 424 });
  const replies = await finish(Promise.all([post({ step: 0 }), post({ isBad: true })]));
  expect(replies.map(({ status }) => status)).toEqual([201, 422]);
});

test.each([
  ['a JSON batch', 'odataBatch', {}],
  ['a multipart batch', 'multipartBatch for Google', {}],
  ['a multipart batch with bare line feeds', 'multipartBatch for OData 2', { bareLineFeeds: true }],
])('a Location beyond Latin-1 in %s arrives as it would alone, as the bytes of its UTF-8', async (_, name, quirks) => {
  const { server, post } = onBackend(name, { oddHeaders: true, ...quirks });
  const [, reply] = await finish(Promise.all([post({ step: 0 }), post({ step: 1 })]));
  expect(server.sizes).toEqual([2]);
  expect(await reply.json()).toEqual({ step: 1 });
  expect(Buffer.from(reply.headers.get('location'), 'latin1').toString()).toBe('/städte/Łódź');
});

describe('a server that takes only absolute item URLs', () => {
  const intercept = ({ isBatch, body }) => (isBatch && !body.includes(`"url":"${API}/`) ? { status: 500 } : undefined);

  test('fails no read', async () => {
    const { server, get } = setUp({ server: { intercept } });
    expect(await readAll(get, pathsTo(20))).toEqual(pathsTo(20));
    expect(bulkCalls(server)).toHaveLength(1);
  });

  test('spoils one call of writes, however many wait and however long the page lives', async () => {
    const { write } = setUp({ adapter: { maxSize: 5 }, server: { intercept } });
    const failuresIn = async (paths) =>
      (await resultsOf(paths.map((path) => write('POST', path, {})))).filter((result) => result === 500);
    expect(await failuresIn(pathsTo(30))).toHaveLength(5);
    await finish(sleep(3_000_000));
    expect(await failuresIn(pathsTo(30))).toEqual([]);
  });

  test('spoils no more writes after one single request in many has failed alike', async () => {
    const { server, get, write } = setUp({ rule: { retry: false }, server: { intercept } });
    const postAll = (paths) => resultsOf(paths.map((path) => write('POST', path, {})));
    await postAll(pathsTo(5));
    await postAll(pathsTo(20));
    server.script('/broken', { status: 500 });
    expect(await resultsOf([get('/broken')])).toEqual([500]);
    expect(await postAll(pathsTo(20))).toEqual(pathsTo(20));
  });

  test('gets them with `absoluteUrls`', async () => {
    const { server, get } = setUp({ rule: { batch: odata({ absoluteUrls: true }) }, server: { intercept } });
    expect(await readAll(get, pathsTo(20))).toEqual(pathsTo(20));
    expect(server.calls).toHaveLength(1);
  });

  test('gets them in a multipart call too', async () => {
    const { protocol } = multipartBatch({ endpoint: BULK, dialect: 'odata-v4', absoluteUrls: true });
    const call = await protocol.encode([new Request(`${ROOT}Notes(1)`)], { inOrder: false });
    expect(await call.text()).toContain(`GET ${ROOT}Notes(1) HTTP/1.1`);
  });
});

test.each([
  ['workbook-session-id', 'item'],
  ['x-ms-continuation-token', 'item'],
  ['x-object-key', 'item'],
  ['authorization', 'call'],
  ['x-api-key', 'call'],
  ['ocp-apim-subscription-key', 'call'],
  ['x-xsrf-token', 'call'],
  ['x-auth-token', 'call'],
])('the header %s travels on the %s', async (name, place) => {
  const { server, get } = setUp({ rule: { batch: graphBatch({ endpoint: `${API}/$batch`, threshold: 2 }) } });
  await resultsOf(pathsTo(2).map((path) => get(path, { headers: { [name]: 'abc' } })));
  const [{ headers, body }] = server.calls;
  const found = { call: headers[name], item: JSON.parse(body).requests[1].headers[name] };
  expect(found).toEqual({ [place]: 'abc' });
});

test("a write's redirect is followed, as it would be alone", async () => {
  const respond = ({ method, path }) =>
    method === 'POST' ? { status: 303, headers: { location: `${path}/made` } } : { json: { path } };
  const { server, write } = setUp({ server: { respond } });
  const replies = pathsTo(2).map((path) => write('POST', path, {}));
  expect(await resultsOf(replies)).toEqual(['/items/0/made', '/items/1/made']);
  expect(await replies[0]).toMatchObject({ redirected: true, url: `${API}/items/0/made` });
  expect(server.ran.filter(({ method }) => method === 'POST')).toHaveLength(2);
});

test.each([
  ['the same origin', '/new', 'Bearer abc'],
  ['another origin', 'https://other.test/new', undefined],
])(
  'a PUT that is moved to %s keeps its method and body, and its credentials only at home',
  async (_, location, authorization) => {
    const respond = ({ path }) => (path.startsWith('/old') ? { status: 302, headers: { location } } : { json: {} });
    const { server, get } = setUp({ server: { respond } });
    const init = { method: 'PUT', body: 'text', headers: { authorization: 'Bearer abc' } };
    await resultsOf(['/old1', '/old2'].map((path) => get(path, init)));
    const { request, body, headers } = server.calls.at(-1);
    expect(server.calls).toHaveLength(3);
    expect(`${request.method} ${request.url} ${body}`).toBe(`PUT ${new URL(location, API)} text`);
    expect(headers.authorization).toBe(authorization);
  },
);
