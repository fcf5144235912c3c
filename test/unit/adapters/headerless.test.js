// @vitest-environment node
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { arrayBatch, idsBatch, jsonRpcBatch } from '../../../src/batch/adapters/index.js';
import {
  API,
  SEEDED,
  decode,
  decodeBodies,
  decodeSeen,
  encode,
  get,
  jsonReply,
  post,
  send,
  takes,
} from './exchange.js';

const rpc = jsonRpcBatch({ endpoint: `${API}/rpc` });
const idsWith = (options) => idsBatch({ endpoint: `${API}/items`, ...options });
const arrayWith = (options) => arrayBatch({ endpoint: `${API}/events`, ...options });
const call = (fields, headers) => post('/rpc', { jsonrpc: '2.0', method: 'm', ...fields }, headers);

describe.each([
  ['jsonRpcBatch', rpc, (headers) => call({ id: 1 }, headers), '[{"id":1,"result":1}]'],
  ['idsBatch', idsWith(), (headers) => get('/items/1', headers), '[{"id":1}]'],
  ['arrayBatch', arrayWith(), (headers) => post('/events', {}, headers), '[{}]'],
])('the headers of %s', (_, adapter, requestWith, answer) => {
  const groupOf = (headers) => adapter.protocol.group(requestWith(headers));

  test.each(['traceparent', 'X-Request-Id', 'sentry-trace', 'baggage', 'x-b3-spanid'])('%s parts no batch', (name) => {
    expect(groupOf({ [name]: 'a' })).toBe(groupOf({ [name]: 'b' }));
  });

  test.each(['accept', 'accept-language', 'prefer', 'x-tenant'])(
    '%s parts batches and reaches the server',
    async (name) => {
      expect(groupOf({ [name]: 'a' })).not.toBe(groupOf({ [name]: 'b' }));
      expect((await encode(adapter, [requestWith({ [name]: 'a' })])).headers.get(name)).toBe('a');
    },
  );

  test.each(['range', 'if-match', 'if-none-match', 'content-digest'])('%s keeps a request out', async (name) => {
    expect(await takes(adapter, requestWith({ [name]: 'a' }))).toBe(false);
  });

  test('the validators of the whole reply reach no caller', async () => {
    const headers = { etag: '"1"', 'content-length': '99', location: '/x', 'x-served-by': 'a' };
    const [item] = await decode(adapter, jsonReply(answer, { headers }), [requestWith()]);
    expect([...item.headers.keys()]).toEqual(['content-type', 'x-served-by']);
  });
});

describe('jsonRpcBatch', () => {
  test('sends its own ids and restores each one as written', async () => {
    const long = send('POST', '/rpc', '{"jsonrpc":"2.0","id":9007199254740993,"method":"m","params":[1e400]}');
    const requests = [long, call({ id: '1' }), call({ id: 0 })];
    expect(await (await encode(rpc, requests)).text()).toContain('"id":1,"method":"m","params":[1e400]}');
    const reply = jsonReply('[{"id":3,"result":null},{"id":2,"result":0},{"id":1,"result":9007199254740995}]');
    expect(await decodeBodies(rpc, reply, requests)).toEqual([
      '{"id":9007199254740993,"result":9007199254740995}',
      '{"id":"1","result":0}',
      '{"id":0,"result":null}',
    ]);
  });

  test.each([
    ['a batch', post('/rpc', [{ jsonrpc: '2.0', method: 'm', id: 1 }])],
    ['version 1', call({ jsonrpc: undefined, id: 1 })],
    ['an id of null', call({ id: null })],
    ['a second spelling of the id', call({ ID: 2 })],
    ['invalid parameters', call({ params: 'x' })],
    ['two calls in one body', send('POST', '/rpc', '{"jsonrpc":"2.0","method":"m"},{"id":2}')],
    ['another query', post('/rpc?chain=2', { jsonrpc: '2.0', method: 'm' })],
  ])('leaves out %s', async (_, request) => {
    expect(await takes(rpc, request)).toBe(false);
  });

  const two = [call({ id: 'a' }), call({ id: 'b' })];

  test.each([
    '{"id":null,"error":{"code":-32600,"message":"Invalid Request"}}',
    '[{"id":1,"error":{"code":-32600,"message":"batch too large"}}]',
  ])('takes %s for a refusal', async (text) => {
    expect(await decode(rpc, jsonReply(text), two)).toBe('refused');
  });

  test('does not repeat a batch because one call was invalid', async () => {
    const reply = Response.json([{ id: 1, error: { code: -32600 } }]);
    expect(await decodeBodies(rpc, reply, two)).toEqual(['{"id":"a","error":{"code":-32600}}', undefined]);
  });

  test('gives an error about the whole call to every caller, under its own id', async () => {
    const reply = Response.json({ id: null, error: { code: -32005 } });
    expect(await decodeBodies(rpc, reply, two)).toEqual([
      '{"id":"a","error":{"code":-32005}}',
      '{"id":"b","error":{"code":-32005}}',
    ]);
  });

  test.each(['<html>', '{"message":"Sign in"}'])('does not count a notification as delivered by %s', async (text) => {
    expect(await decode(rpc, new Response(text), [call()])).toEqual([undefined]);
  });
});

describe('idsBatch', () => {
  const urlFor = async (adapter, ...paths) =>
    (
      await encode(
        adapter,
        paths.map((path) => get(path)),
      )
    ).url;

  test('asks for each id once', async () => {
    expect(await urlFor(idsWith(), '/items/1', '/items/2/', '/items/1')).toBe(`${API}/items?ids=1,2`);
    expect(await urlFor(idsWith({ param: 'id', repeat: true }), '/items/1', '/items/a,b')).toBe(
      `${API}/items?id=1&id=a%2Cb`,
    );
  });

  test("keeps the endpoint's query and adds the shared parameters", async () => {
    const adapter = idsBatch({ endpoint: `${API}/find?limit=100`, itemUrl: `${API}/items`, sharedParams: ['a', 'b'] });
    const groupOf = (query) => adapter.protocol.group(get(`/items/1?${query}`));
    expect(await urlFor(adapter, '/items/1?a=x')).toBe(`${API}/find?limit=100&a=x&ids=1`);
    expect(groupOf('a=1&b=2')).toBe(groupOf('b=2&a=1'));
    expect(groupOf('a=1')).not.toBe(groupOf('a=2'));
  });

  test('keeps the cache mode', async () => {
    const fresh = new Request(`${API}/items/1`, { cache: 'no-store' });
    expect(idsWith().protocol.group(fresh)).not.toBe(idsWith().protocol.group(get('/items/1')));
    expect((await encode(idsWith(), [fresh])).cache).toBe('no-store');
  });

  test.each([
    '/items',
    '/items/',
    '/items/1/tags',
    '/items/1,2',
    '/items/1%2C2',
    '/items/%E0',
    '/items/1?v=2',
    '/items2/1',
  ])('leaves out %s', async (path) => expect(await takes(idsWith(), get(path))).toBe(false));

  test('no id can add a parameter or another id', async () => {
    const id = fc.string({ unit: fc.constantFrom(...'&=#?/+% é"1'), minLength: 1 });
    const property = fc.asyncProperty(fc.uniqueArray(id, { minLength: 1 }), async (ids) => {
      const url = new URL(await urlFor(idsWith(), ...ids.map((one) => `/items/${encodeURIComponent(one)}`)));
      expect([...url.searchParams]).toEqual([['ids', ids.join()]]);
    });
    await fc.assert(property, SEEDED);
  });

  test('tells apart ids that round to the same number', async () => {
    const requests = [get('/items/9007199254740992'), get('/items/9007199254740993'), get('/items/null')];
    const reply = jsonReply('[null,{"id":null},{"id":9007199254740993}]');
    expect(await decodeBodies(idsWith(), reply, requests)).toEqual(['alone', '{"id":9007199254740993}', 'alone']);
  });

  test('finds a nested list and id, and wraps the record', async () => {
    const adapter = idsWith({ listPath: 'page.rows', idPath: 'key.id', wrapIn: 'data' });
    const reply = jsonReply('{"page":{"rows":[{"key":{"id":"é"}}]}}');
    expect(await decodeBodies(adapter, reply, [get('/items/é')])).toEqual(['{"data":{"key":{"id":"é"}}}']);
  });
});

describe('arrayBatch', () => {
  const two = [post('/events', { n: 1 }), post('/events', { n: 2 })];

  test('sends each body as written', async () => {
    const requests = [send('POST', '/events/', '{"n":9007199254740993}'), two[1]];
    expect(await (await encode(arrayWith({ wrapIn: 'batch' }), requests)).text()).toBe(
      '{"batch":[{"n":9007199254740993},{"n":2}]}',
    );
  });

  test.each(['', '{},{}', '{}],"admin":[{}', '[{}]', 'null', 'n=1'])('leaves out the body %j', async (body) => {
    expect(await takes(arrayWith(), send('POST', '/events', body))).toBe(false);
  });

  test("leaves out other URLs in the endpoint's directory", async () => {
    expect(await takes(arrayWith(), post('/orders', {}))).toBe(false);
  });

  test('gives each result its own status', async () => {
    const adapter = arrayWith({ listPath: 'items', status: ({ code }) => code });
    const outcomes = await decodeSeen(adapter, jsonReply('{"items":[{"code":429},{"code":204}]}'), two);
    expect(outcomes.map(({ status }) => status)).toEqual([429, 204]);
  });

  test('shares an empty reply, unless results were expected', async () => {
    const empty = () => new Response(null, { status: 201 });
    expect(await decodeSeen(arrayWith(), empty(), two)).toEqual(Array(2).fill({ status: 201, type: null, body: '' }));
    expect(await decode(arrayWith({ listPath: 'items' }), empty(), two)).toEqual([undefined, undefined]);
  });

  test('shares any other reply only when told to', async () => {
    const ok = '{"success":true}';
    expect(await decodeBodies(arrayWith({ sharedReply: true }), jsonReply(ok), two)).toEqual([ok, ok]);
    expect(await decode(arrayWith(), jsonReply(ok), two)).toEqual([undefined, undefined]);
  });

  test.each(['[{}]', '[{},{},{}]'])('trusts no position in %s', async (text) => {
    expect(await decode(arrayWith(), jsonReply(text), two)).toEqual([undefined, undefined]);
  });
});
