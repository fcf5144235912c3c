// One small app behind each bulk protocol, with the faults of real servers to choose from.
import { parseMultipart } from '@remix-run/multipart-parser';
import { arrayBatch, graphBatch, idsBatch, jsonRpcBatch, multipartBatch, odataBatch, restBatch } from 'sluice-fetch';
import { batchHandler } from 'sluice-fetch/server';
import { API } from './rig.js';

export const ROOT = `${API}/svc/`;
export const BULK = `${ROOT}$batch`;

/** A read gives its record. A write is logged, unless its body says that it is bad. */
export function createApp() {
  const effects = [];
  const kept = new Map();

  function run(method, path, value) {
    if (method === 'GET') {
      const id = path.split('/').at(-1);
      return id === '0' ? { status: 404, json: { error: 'none' } } : { status: 200, json: { id } };
    }
    if (value.isBad) return { status: 422, json: { error: value.step } };
    effects.push({ method, path, step: value.step });
    return { status: 201, json: { step: value.step } };
  }

  function answer({ method, url, headers = {}, value }) {
    const key = headers['idempotency-key'];
    const reply = kept.get(key) ?? run(method, new URL(url, ROOT).pathname, value);
    if (key) kept.set(key, reply);
    return reply;
  }

  return { effects, answer };
}

export const toResponse = ({ status, json, headers }) => Response.json(json, { status, headers });

export async function toItem(request) {
  const text = await request.text();
  const { method, url, headers } = request;
  return { method, url, headers: Object.fromEntries(headers), value: text && JSON.parse(text) };
}

const ODD_HEADERS = { location: '/städte/Łódź', 'no name': 'x' };
const headersFor = (quirks) => ({ 'content-type': 'application/json', ...(quirks.oddHeaders && ODD_HEADERS) });
const outerStatus = (quirks, replies) => (replies.some(({ status }) => status >= 400) && quirks.failedStatus) || 200;

/** A careless server takes the items in any order, here the last first. */
const runAll = (items, answer, { careless }) =>
  careless ? items.toReversed().map(answer).reverse() : items.map(answer);

const jsonEnvelope = {
  async items(call) {
    return (await call.json()).requests.map((item) => ({ ...item, value: item.body }));
  },
  reply(items, answer, quirks) {
    const failed = new Set();
    function heed(item) {
      const isBlocked = !quirks.careless && item.dependsOn?.some((id) => failed.has(id));
      const reply = isBlocked ? { status: 424, json: {} } : answer(item);
      if (reply.status >= 400) failed.add(item.id);
      return { id: item.id, status: reply.status, headers: headersFor(quirks), body: reply.json };
    }
    const responses = runAll(items, heed, quirks).reverse();
    return Response.json({ responses }, { status: outerStatus(quirks, responses) });
  },
};

function partsOf(type, bytes) {
  return [...parseMultipart(bytes, { boundary: type.split('boundary=')[1] })].flatMap((part) =>
    part.mediaType === 'multipart/mixed' ? partsOf(part.headers['content-type'], part.bytes) : part,
  );
}

const multipart = (mayStop) => ({
  async items(call) {
    return partsOf(call.headers.get('content-type'), new Uint8Array(await call.arrayBuffer())).map((part) => {
      const [head, body] = part.text.split('\r\n\r\n');
      const [line, ...fields] = head.split('\r\n');
      const [method, url] = line.split(' ');
      const headers = Object.fromEntries(fields.map((field) => field.split(': ')));
      const stops = mayStop && !call.headers.has('prefer');
      return { id: part.headers['content-id'], method, url, headers, value: body && JSON.parse(body), stops };
    });
  },
  reply(items, answer, quirks) {
    let hasStopped = false;
    function heed(item) {
      if (hasStopped) return [];
      const reply = answer(item);
      hasStopped = item.stops && !quirks.careless && reply.status >= 400;
      return { ...reply, id: item.id.replace('<', '<response-') };
    }
    const replies = runAll(items, heed, quirks).flat();
    const fields = Object.entries(headersFor(quirks)).map((field) => field.join(': '));
    const lines = replies.flatMap(({ id, status, json }) =>
      [
        ['--r', 'Content-Type: application/http', `Content-ID: ${id}`, ''],
        `HTTP/1.1 ${status} X`,
        fields,
        '',
        JSON.stringify(json),
      ].flat(),
    );
    return new Response([...lines, '--r--', ''].join(quirks.bareLineFeeds ? '\n' : '\r\n'), {
      status: outerStatus(quirks, replies),
      headers: { 'content-type': 'multipart/mixed; boundary=r' },
    });
  },
});

function rpcAnswer(answer, { id, params }) {
  const { status, json } = answer({ method: 'POST', url: 'rpc', value: params });
  return { jsonrpc: '2.0', id, ...(status < 400 ? { result: json } : { error: { code: status, message: 'No' } }) };
}

/** A workload has few requests of each kind, and all should meet the endpoint. */
const EAGER = { endpoint: BULK, threshold: 2 };

const write = (method, url, value) => [url, { method, body: JSON.stringify(value) }];
const anyRequest = ({ method, place, ...value }) =>
  method === 'GET' ? [`${ROOT}notes/${place}`, {}] : write(method, `${ROOT}docs/${place}`, value);

const enveloped = (format, adapter, options) => ({
  ...format,
  batch: () => adapter({ ...EAGER, ...options }),
  requestFor: anyRequest,
  carriesHeaders: true,
  trustsOrder: adapter === graphBatch || options?.keepsOrder,
});

/**
 * For each: its adapter, the request for one step of a workload, how its server finds the `items` of a call and makes
 * the `reply`, and how it answers a request that comes `alone`, if that is not as the app does.
 */
export const backends = {
  restBatch: {
    batch: () => restBatch(EAGER),
    requestFor: anyRequest,
    carriesHeaders: true,
    items: async (call) => (await call.text()).match(/"method":/g),
    reply: (_items, answer, _quirks, call) =>
      batchHandler(async (request) => toResponse(answer(await toItem(request))))(call),
  },
  odataBatch: enveloped(jsonEnvelope, odataBatch),
  'odataBatch that keeps order': enveloped(jsonEnvelope, odataBatch, { keepsOrder: true }),
  graphBatch: enveloped(jsonEnvelope, graphBatch),
  'multipartBatch for Google': enveloped(multipart(false), multipartBatch, { dialect: 'google' }),
  'multipartBatch for OData 2': enveloped(multipart(false), multipartBatch, { dialect: 'odata-v2' }),
  'multipartBatch for OData 4': enveloped(multipart(true), multipartBatch, { dialect: 'odata-v4' }),
  'multipartBatch that keeps order': enveloped(multipart(true), multipartBatch, {
    dialect: 'odata-v4',
    keepsOrder: true,
  }),
  jsonRpcBatch: {
    batch: () => jsonRpcBatch(EAGER),
    requestFor: ({ step, isBad }) =>
      write('POST', BULK, { jsonrpc: '2.0', id: 7, method: 'm', params: { step, isBad } }),
    isBulk: async (call) => (await call.text()).startsWith('['),
    items: (call) => call.json(),
    reply(calls, answer, quirks) {
      const answers = runAll(calls, (call) => rpcAnswer(answer, call), quirks).reverse();
      return Response.json(answers);
    },
    alone: ({ value }, answer) => Response.json(rpcAnswer(answer, value)),
  },
  idsBatch: {
    batch: () => idsBatch({ ...EAGER, itemUrl: `${ROOT}notes` }),
    requestFor: ({ step, place }) => [`${ROOT}notes/${place && step}`, {}],
    items: (call) => new URL(call.url).searchParams.get('ids').split(','),
    reply(ids, answer, quirks) {
      const replies = runAll(ids, (id) => answer({ method: 'GET', url: `notes/${id}` }), quirks).reverse();
      return Response.json(replies.filter(({ status }) => status === 200).map(({ json }) => json));
    },
  },
  arrayBatch: {
    batch: () => arrayBatch({ ...EAGER, itemUrl: `${ROOT}docs`, status: (result) => ('error' in result ? 422 : 201) }),
    requestFor: ({ step, isBad }) => write('POST', `${ROOT}docs`, { step, isBad }),
    items: (call) => call.json(),
    reply(values, answer, quirks) {
      const replies = runAll(values, (value) => answer({ method: 'POST', url: 'docs', value }), quirks);
      return Response.json(
        replies.map(({ json }) => json),
        { status: outerStatus(quirks, replies) },
      );
    },
  },
};

/** `quirks.refuse(count)` may answer a call in place of running it, and `quirks.spoil(response)` after running it. */
export function createServer(backend, quirks) {
  const app = createApp();
  const sizes = [];

  async function fetch(input, init) {
    const call = new Request(input, init);
    if (!((await backend.isBulk?.(call.clone())) ?? call.url.startsWith(BULK))) {
      const item = await toItem(call);
      return backend.alone?.(item, app.answer) ?? toResponse(app.answer(item));
    }
    const items = await backend.items(call.clone());
    sizes.push(items.length);
    const refusal = quirks.refuse?.(items.length);
    if (refusal) return refusal;
    const response = await backend.reply(items, app.answer, quirks, call);
    return quirks.spoil?.(response) ?? response;
  }

  return { fetch, sizes, effects: app.effects };
}
