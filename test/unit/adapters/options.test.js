// @vitest-environment node
import { afterEach, describe, expect, test, vi } from 'vitest';
import * as exported from '../../../src/batch/adapters/index.js';
import { API, encode, get, post, takes } from './exchange.js';

const adapters = { ...exported };
const call = { jsonrpc: '2.0', method: 'add', id: 1 };
const cases = [
  ['odataBatch', { endpoint: '/v1/$batch' }, (origin) => get(`${origin}/v1/Notes(1)`)],
  ['graphBatch', { endpoint: '/v1/$batch' }, (origin) => get(`${origin}/v1/me`)],
  ['multipartBatch', { endpoint: '/v1/$batch', dialect: 'odata-v2' }, (origin) => get(`${origin}/v1/Notes(1)`)],
  ['multipartBatch', { endpoint: '/batch/v1', dialect: 'google' }, (origin) => get(`${origin}/v1/files`)],
  ['jsonRpcBatch', { endpoint: '/v1/rpc' }, (origin) => post(`${origin}/v1/rpc`, call)],
  ['idsBatch', { endpoint: '/v1/items' }, (origin) => get(`${origin}/v1/items/1`)],
  ['arrayBatch', { endpoint: '/v1/bulk', itemUrl: '/v1/events' }, (origin) => post(`${origin}/v1/events`, {})],
];

afterEach(() => vi.unstubAllGlobals());

describe.each(cases)('%s %j', (name, options, requestAt) => {
  function onPage(extra) {
    vi.stubGlobal('document', { baseURI: `${API}/app/` });
    return adapters[name]({ ...options, ...extra });
  }

  test('resolves its endpoint against the page', async () => {
    const adapter = onPage();
    expect(await takes(adapter, requestAt(API))).toBe(true);
    expect((await encode(adapter, [requestAt(API)])).url.split('?')[0]).toBe(API + options.endpoint);
  });

  test('resolves its endpoint against the location of a worker', async () => {
    vi.stubGlobal('location', { href: `${API}/worker.js` });
    expect(await takes(adapters[name](options), requestAt(API))).toBe(true);
  });

  test('can be created with no page, and then takes nothing', async () => {
    expect(await takes(adapters[name](options), requestAt(API))).toBe(false);
  });

  test.each([
    'https://other.test',
    'http://api.test',
    'https://api.test:8443',
    'https://api.test.other.test',
    `${API}/x`,
  ])('leaves a request under %s alone, whatever match says', async (origin) =>
    expect(await takes(onPage({ match: () => true }), requestAt(origin))).toBe(false),
  );

  test('lets match keep a request out', async () => {
    expect(await takes(onPage({ match: () => false }), requestAt(API))).toBe(false);
  });

  test('passes the common options on', () => {
    const common = { maxSize: 7, maxBytes: 99, maxUrlLength: 500, threshold: 3, maxDelay: 5, countAs: 'one' };
    expect(onPage(common).protocol).toMatchObject(common);
  });

  test.each([
    [{ endpoint: undefined }, 'endpoint must be a URL string, but was undefined'],
    [{ endpoint: 'https://' }, 'endpoint must be a URL string, but was "https://"'],
    [{ maxSize: 0 }, 'maxSize must be a whole number'],
    [{ maxSzie: 5 }, 'an option must be one of endpoint'],
  ])('refuses %j by name', (wrong, message) => {
    expect(() => onPage(wrong)).toThrow(`${name}: ${message}`);
  });
});

test.each([
  ['graphBatch', { maxSize: 21 }, 'maxSize must be a whole number from 1 to 20'],
  ['multipartBatch', {}, 'dialect must be "google" or "odata-v4" or "odata-v2"'],
  ['multipartBatch', { dialect: 'odata-v4', root: '/' }, 'root must be left out for OData'],
  ['multipartBatch', { dialect: 'google', root: 'https://other.test' }, "root must be on the endpoint's origin"],
  ['idsBatch', { itemUrl: 'https://other.test/items' }, "itemUrl must be on the endpoint's origin"],
  ['idsBatch', { sharedParams: 'fields' }, 'sharedParams must be a list of names'],
  ['arrayBatch', { itemUrl: 'https://other.test/events' }, "itemUrl must be on the endpoint's origin"],
])('%s refuses %j', (name, options, message) => {
  expect(() => adapters[name]({ endpoint: `${API}/bulk`, ...options })).toThrow(`${name}: ${message}`);
});

test('Graph and Google count each item and keep batches small', () => {
  const options = { endpoint: `${API}/batch`, maxSize: undefined, countAs: undefined };
  expect(adapters.graphBatch(options).protocol).toMatchObject({ maxSize: 20, countAs: 'each' });
  const google = adapters.multipartBatch({ ...options, dialect: 'google' });
  expect(google.protocol).toMatchObject({ maxSize: 50, countAs: 'each' });
});
