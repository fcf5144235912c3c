import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { startFeMockserver } from '../servers/bulk/fe-mockserver.js';
import { startJayson, startJsonRpc2 } from '../servers/bulk/json-rpc.js';
import { startJsonServer } from '../servers/bulk/json-server.js';
import { startPouchDb } from '../servers/bulk/pouchdb.js';
import { inEachBrowser, startApi } from '../support/index.js';

const anyText = fc.oneof(fc.string({ unit: 'grapheme' }), fc.constant('"}]\r\n--batch--\r\n'));
const json = (method, value) => ({
  method,
  headers: { 'content-type': 'application/json', accept: 'application/json' },
  body: JSON.stringify(value),
});

const IDS = [1, 2, 30, 'a b', 'x&id=1', 'é,ü'];

const rpcCall = fc
  .record({
    id: fc.oneof(fc.constantFrom(undefined, 0, 1, '1'), anyText),
    method: fc.constantFrom('echo', 'missing'),
    params: fc.array(anyText),
  })
  .map((fields) => ['/rpc', json('POST', { jsonrpc: '2.0', ...fields })]);

const echoed = fc
  .tuple(fc.constantFrom('GET', 'POST', 'PUT', 'PATCH'), fc.nat(3), anyText)
  .map(([method, id, text]) => [
    `/items/${id}?q=${encodeURIComponent(text)}`,
    method === 'GET' ? {} : json(method, [text]),
  ]);

// The methods keep to their own notes, since reads and unstored POSTs may overtake other writes.
const noteStep = fc.oneof(
  fc.constantFrom(1, 404).map((id) => [`/odata/Notes(${id})`, {}]),
  fc.tuple(fc.constantFrom(2, 3), anyText).map(([id, text]) => [`/odata/Notes(${id})`, json('PATCH', { text })]),
  fc
    .tuple(fc.noBias(fc.integer({ min: 1000 })), anyText)
    .map(([ID, text]) => ['/odata/Notes', json('POST', { ID, text })]),
);

const cases = [
  ['odataBatch', 'the test API', startApi, echoed, { endpoint: '/$batch' }],
  ['graphBatch', 'the test API', startApi, echoed, { endpoint: '/$batch' }],
  ['jsonRpcBatch', 'jayson', startJayson, rpcCall, { endpoint: '/rpc' }],
  [
    'jsonRpcBatch',
    'jayson, two calls at most',
    () => startJayson({ maxBatchLength: 2 }),
    rpcCall,
    { endpoint: '/rpc' },
  ],
  ['jsonRpcBatch', 'json-rpc-2.0', startJsonRpc2, rpcCall, { endpoint: '/rpc' }],
  [
    'idsBatch',
    'json-server',
    () => startJsonServer({ items: IDS.map((id) => ({ id, label: `item ${id}` })) }),
    fc.constantFrom(...IDS, 404).map((id) => [`/items/${encodeURIComponent(id)}`, {}]),
    { endpoint: '/items', param: 'id', repeat: true },
  ],
  ...[2, 4].map((version) => [
    'multipartBatch',
    `SAP's OData ${version} mock server`,
    () => startFeMockserver(version),
    noteStep,
    { endpoint: '/odata/$batch', dialect: `odata-v${version}` },
  ]),
];

async function running(start) {
  const server = await start();
  onTestFinished(() => server.close());
  return server;
}

inEachBrowser((browser) => {
  const openTab = () => browser.openTab({ modules: { page: new URL('pages/batching.js', import.meta.url) } });

  test.each(cases)('%s with %s gives random requests the replies that they get alone', async (...row) => {
    const [adapter, , start, request, options] = row;
    const [bulk, single] = [await running(start), await running(start)];
    const rounds = fc.sample(fc.array(request, { minLength: 10, maxLength: 14 }), { seed: 20_270_101, numRuns: 6 });
    const tab = await openTab();

    const replies = await tab.evaluate(
      (origin, adapter, options, rounds) =>
        modules.page.batched(
          origin,
          sluice[adapter]({ ...options, threshold: 2, endpoint: origin + options.endpoint }),
          rounds,
        ),
      bulk.origin,
      adapter,
      options,
      rounds,
    );
    expect(replies).toEqual(await tab.evaluate((...args) => modules.page.alone(...args), single.origin, rounds));
    expect(bulk.calls.length).toBeLessThan(0.75 * single.calls.length);
    expect(tab.errors).toEqual([]);
  });

  test('arrayBatch with express-pouchdb stores every good document, around one that gets the call refused', async () => {
    const { origin, calls } = await running(startPouchDb);
    const ids = Array.from({ length: 40 }, (_, index) => `note ${index}`).with(25, '_illegal');
    const insert = (_id) => ['/notes', json('POST', { _id })];
    const tab = await openTab();

    const replies = await tab.evaluate(
      (origin, rounds) => {
        const batch = sluice.arrayBatch({
          endpoint: `${origin}/notes/_bulk_docs`,
          itemUrl: `${origin}/notes`,
          threshold: 2,
          wrapIn: 'docs',
          status: ({ error }) => (error ? 409 : 201),
          verify: (result, sent) => result.id === sent._id,
        });
        return modules.page.batched(origin, batch, rounds);
      },
      origin,
      [ids.map(insert), ['note 0', 'new'].map(insert)],
    );
    expect(replies.map(({ status, body }) => (status === 201 ? body.id : status))).toEqual([
      ...ids.with(25, 400),
      409,
      'new',
    ]);
    expect(calls.length).toBeLessThan(20);
    expect(await (await fetch(`${origin}/notes`)).json()).toMatchObject({ doc_count: 40 });
  });
});
