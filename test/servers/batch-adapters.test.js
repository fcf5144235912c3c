import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { arrayBatch, idsBatch, jsonRpcBatch, multipartBatch } from '../../src/batch/adapters/index.js';
import { SEEDED, encode, exchange, get, oneByOne, post, send } from '../unit/adapters/exchange.js';
import { startFeMockserver } from './bulk/fe-mockserver.js';
import { startJayson, startJsonRpc2 } from './bulk/json-rpc.js';
import { startJsonServer } from './bulk/json-server.js';
import { startPouchDb } from './bulk/pouchdb.js';

const QUICK = { ...SEEDED, numRuns: 25 };
const some = (arbitrary) => fc.array(arbitrary, { minLength: 1, maxLength: 6 });
const anyText = fc.oneof(fc.string({ unit: 'grapheme' }), fc.constant('"}]\r\n--batch--\r\n'));

async function running(starting) {
  const server = await starting;
  onTestFinished(() => server.close());
  return server;
}

/** Servers indent a list and a single record differently. */
const parsed = (reply) => (reply.body ? { ...reply, body: JSON.parse(reply.body) } : reply);

describe.each([
  ['jayson', startJayson],
  ['json-rpc-2.0', startJsonRpc2],
])('jsonRpcBatch with %s', (_, start) => {
  async function setUp() {
    const server = await running(start());
    const endpoint = `${server.origin}/rpc`;
    return {
      server,
      adapter: jsonRpcBatch({ endpoint }),
      call: (fields) => post(endpoint, { jsonrpc: '2.0', ...fields }),
    };
  }

  test('any calls get the same replies batched as alone', async () => {
    const { adapter, call } = await setUp();
    const fields = fc.record({
      id: fc.oneof(fc.constantFrom(undefined, 0, 1, '1', ''), anyText),
      method: fc.constantFrom('echo', 'missing'),
      params: fc.array(fc.oneof(fc.jsonValue({ maxDepth: 2 }), anyText)),
    });
    const property = fc.asyncProperty(some(fields), async (calls) => {
      const requests = calls.map(call);
      expect(await exchange(adapter, requests)).toEqual(await oneByOne(requests));
    });
    await fc.assert(property, QUICK);
  });

  test('runs notifications once beside a lone call', async () => {
    const { server, adapter, call } = await setUp();
    const replies = await exchange(adapter, [
      call({ method: 'note', params: ['a'] }),
      call({ method: 'add', params: [1, 2], id: 'sum' }),
    ]);
    expect(replies.map(parsed)).toMatchObject([{ status: 204 }, { status: 200, body: { id: 'sum', result: 3 } }]);
    expect(server.notes).toEqual([['a']]);
    expect(server.calls).toEqual(['POST /rpc']);
  });
});

test('jsonRpcBatch sees that jayson refused a long batch', async () => {
  const { origin, notes } = await running(startJayson({ maxBatchLength: 2 }));
  const requests = [1, 2, 3].map((id) => post(origin, { jsonrpc: '2.0', method: 'note', params: [id], id }));
  expect(await exchange(jsonRpcBatch({ endpoint: origin }), requests)).toBe('refused');
  expect(notes).toEqual([]);
});

describe('with json-server', () => {
  const ids = [1, 2, 30, 'a b', 'x&id=1', 'é,ü'];
  const start = () => running(startJsonServer({ items: ids.map((id) => ({ id, label: `item ${id}` })) }));

  test.each([
    ['repeated ids', { param: 'id', repeat: true }, ids],
    ['a parameter that it ignores', {}, ids.slice(0, -1)],
  ])('idsBatch gives the same replies as single reads, given %s', async (_, options, known) => {
    const { origin } = await start();
    const adapter = idsBatch({ endpoint: `${origin}/items`, ...options });
    const property = fc.asyncProperty(some(fc.constantFrom(...known, 404)), async (wanted) => {
      const requests = wanted.map((id) => get(`${origin}/items/${encodeURIComponent(id)}`));
      const alone = (await oneByOne(requests)).map((reply) => (reply.status === 404 ? 'alone' : parsed(reply)));
      expect((await exchange(adapter, requests)).map(parsed)).toEqual(alone);
    });
    await fc.assert(property, QUICK);
  });

  test('idsBatch sends alone what a page left out', async () => {
    const { origin } = await start();
    const adapter = idsBatch({ endpoint: `${origin}/items?_limit=1`, param: 'id', repeat: true });
    const replies = await exchange(adapter, [get(`${origin}/items/2`), get(`${origin}/items/1`)]);
    expect(replies.map(parsed)).toMatchObject(['alone', { body: { id: 1 } }]);
  });

  test('arrayBatch can verify that an endpoint did not store the array as one record', async () => {
    const { origin } = await running(startJsonServer({ items: [] }));
    const requests = [post(`${origin}/items`, { n: 1 }), post(`${origin}/items`, { n: 2 })];
    const adapter = arrayBatch({ endpoint: `${origin}/items`, verify: (result) => 'id' in result });
    expect(await exchange(adapter, requests)).toEqual([undefined, undefined]);
  });
});

describe('arrayBatch with express-pouchdb', () => {
  const accept = { accept: 'application/json' };
  const adapterFor = ({ origin }) =>
    arrayBatch({
      endpoint: `${origin}/notes/_bulk_docs`,
      itemUrl: `${origin}/notes`,
      wrapIn: 'docs',
      status: (result) => (result.error ? 409 : 201),
      verify: (result, sent) => result.id === sent._id,
    });
  const writes = ({ origin }, docs) => docs.map((doc) => post(`${origin}/notes`, doc, accept));
  const stored = async ({ origin }) =>
    (await (await fetch(`${origin}/notes/_all_docs?include_docs=true`)).json()).rows.map(({ doc }) => [
      doc._id,
      doc.text,
    ]);

  test('any writes have the same outcomes batched as alone', async () => {
    const [batched, alone] = [await running(startPouchDb()), await running(startPouchDb())];
    const doc = fc.record({ _id: fc.nat(40).map((n) => `note ${n}`), text: anyText });
    const gist = ({ status, type, body }) => ({ status, type, id: status === 201 && JSON.parse(body).id });
    const property = fc.asyncProperty(
      fc.uniqueArray(doc, { selector: ({ _id }) => _id, minLength: 1 }),
      async (docs) => {
        const replies = await exchange(adapterFor(batched), writes(batched, docs));
        expect(replies.map(gist)).toEqual((await oneByOne(writes(alone, docs))).map(gist));
      },
    );
    await fc.assert(property, QUICK);
    expect(await stored(batched)).toEqual(await stored(alone));
  });

  test('one illegal id makes it refuse the call with nothing stored', async () => {
    const server = await running(startPouchDb());
    const reply = await fetch(await encode(adapterFor(server), writes(server, [{ _id: 'a' }, { _id: '_b' }])));
    expect([reply.status, await stored(server)]).toEqual([400, []]);
  });
});

describe.each([2, 4])('multipartBatch with the OData %i mock server', (version) => {
  const adapterFor = ({ origin }) =>
    multipartBatch({ endpoint: `${origin}/odata/$batch`, dialect: `odata-v${version}` });

  test('any requests get the same replies batched as alone', async () => {
    const [batched, alone] = [await running(startFeMockserver(version)), await running(startFeMockserver(version))];
    let nextId = 10;
    const step = fc.tuple(fc.constantFrom('GET', 'POST', 'PATCH', 'DELETE'), fc.integer({ min: 1, max: 14 }), anyText);
    const requestTo = ({ origin }, [method, id, text, newId]) => {
      if (method === 'POST') return post(`${origin}/odata/Notes`, { ID: newId, text });
      const url = `${origin}/odata/Notes(${id})`;
      return method === 'PATCH' ? send(method, url, JSON.stringify({ text })) : new Request(url, { method });
    };
    const statuses = new Set();
    const property = fc.asyncProperty(some(step), async (steps) => {
      const numbered = steps.map((one) => [...one, nextId++]);
      const replies = await exchange(
        adapterFor(batched),
        numbered.map((one) => requestTo(batched, one)),
      );
      expect(replies).toEqual(await oneByOne(numbered.map((one) => requestTo(alone, one))));
      for (const { status } of replies) statuses.add(status);
    });
    await fc.assert(property, { ...QUICK, endOnFailure: true });
    expect([...statuses]).toEqual(expect.arrayContaining([200, 201, 204, 404]));
  });
});
