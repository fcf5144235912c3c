// @vitest-environment node
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import {
  arrayBatch,
  graphBatch,
  idsBatch,
  jsonRpcBatch,
  multipartBatch,
  odataBatch,
} from '../../../src/batch/adapters/index.js';
import { API, SEEDED, decodeBodies, get, jsonReply, multipartReply, post } from './exchange.js';

const endpoint = `${API}/bulk`;
const CALLERS = [0, 1, 2, 3];

// Each `replyTo` takes a list of `[the caller that the entry names, its payload]`.
const envelope = (entries) =>
  Response.json({ responses: entries.map(([n, body]) => ({ id: `${n}`, status: 200, body })) });
const multipart = (idOf) => (entries) =>
  multipartReply(entries.map(([n, body]) => [idOf(n + 1), `HTTP/1.1 200 OK\r\n\r\n${JSON.stringify(body)}`]));
const records = (entries) => Response.json(entries.map(([id, body]) => ({ id, ...body })));
const read = (n) => get(`/bulk/${n}`);

describe.each([
  ['odataBatch', odataBatch({ endpoint }), read, envelope],
  ['graphBatch', graphBatch({ endpoint }), read, envelope],
  ['Google multipart', multipartBatch({ endpoint, dialect: 'google' }), read, multipart((id) => `<response-${id}>`)],
  ['OData multipart', multipartBatch({ endpoint, dialect: 'odata-v4' }), read, multipart(String)],
  [
    'jsonRpcBatch',
    jsonRpcBatch({ endpoint }),
    () => post('/bulk', { jsonrpc: '2.0', method: 'm', id: 1 }),
    (entries) => Response.json(entries.map(([n, result]) => ({ id: n + 1, result }))),
  ],
  ['idsBatch', idsBatch({ endpoint }), read, records],
  [
    'arrayBatch with verify',
    arrayBatch({ endpoint, verify: (result, sent) => result.id === sent.id }),
    (id) => post('/bulk', { id }),
    records,
  ],
])('%s', (name, adapter, requestOf, replyTo) => {
  const requests = CALLERS.map(requestOf);
  const entry = (n, extra) => [n, { owner: `caller-${n}`, ...extra }];
  const whole = () => replyTo(CALLERS.map((n) => entry(n)));
  const byPosition = name.startsWith('arrayBatch');

  /** For each caller, the numbers of the callers whose payloads it was given. */
  async function ownersIn(reply) {
    const bodies = await decodeBodies(adapter, reply, requests);
    expect(bodies).toHaveLength(CALLERS.length);
    return bodies.map((body) => [...(body ?? '').matchAll(/caller-(\d)/g)].map(([, n]) => n).join());
  }

  const withText = (text) => new Response(text, { headers: whole().headers });

  test('answers everyone from a whole reply', async () => {
    expect(await ownersIn(whole())).toEqual(['0', '1', '2', '3']);
  });

  test('answers nobody wrongly from a short, shuffled or repeating reply', async () => {
    const property = fc.asyncProperty(fc.array(fc.nat(5), { maxLength: 6 }), async (order) => {
      const isAnswered = (n) =>
        byPosition ? order.length === CALLERS.length && order[n] === n : order.filter((m) => m === n).length === 1;
      expect(await ownersIn(replyTo(order.map((n) => entry(n))))).toEqual(
        CALLERS.map((n) => (isAnswered(n) ? `${n}` : '')),
      );
    });
    await fc.assert(property, SEEDED);
  });

  test.each(['{"message":"No"}', '<!doctype html><p>Sign in', 'null', '[[],1,null,"x"]'])(
    'gives nobody %s',
    async (text) => {
      const unanswered = CALLERS.map(() => (name === 'idsBatch' ? 'alone' : undefined));
      expect(await decodeBodies(adapter, jsonReply(text), requests)).toEqual(unanswered);
    },
  );

  test('answers nobody from a reply that is cut anywhere', async () => {
    const text = (await whole().text()).trim();
    for (let end = 1; end < text.length; end++) {
      expect(await ownersIn(withText(text.slice(0, end)))).toEqual(['', '', '', '']);
    }
  });

  test('answers nobody wrongly when punctuation is lost or added', async () => {
    const text = await whole().text();
    const noise = fc.string({ unit: fc.constantFrom(...'"\\[]{},:-\r\n '), maxLength: 3 });
    const property = fc.asyncProperty(fc.nat(text.length), fc.nat(1), noise, async (at, lost, added) => {
      const owners = await ownersIn(withText(text.slice(0, at) + added + text.slice(at + lost)));
      for (const n of CALLERS) expect(['', `${n}`]).toContain(owners[n]);
    });
    await fc.assert(property, { ...SEEDED, numRuns: 400 });
  });

  test('splits a reply with an item of five megabytes', async () => {
    const padding = 'x'.repeat(5_000_000);
    const reply = replyTo(CALLERS.map((n) => entry(n, n === 1 && { padding })));
    expect(await ownersIn(reply)).toEqual(['0', '1', '2', '3']);
  });
});
