// @vitest-environment node
import { createThrottler } from 'sluice-fetch';
import { expect, test } from 'vitest';
import { origin } from '../rig.js';

/** The headers that reach the network when a wrapper builds its own from ours. */
async function sentThrough(merge, headers, rule = {}) {
  let sent;
  async function fetch(input, init) {
    sent = new Request(input, { ...init, headers: merge(init.headers) }).headers;
    return new Response();
  }
  await createThrottler({ fetch, rules: { [origin]: rule } }).fetch(origin, { method: 'POST', headers, body: '{}' });
  return sent;
}

test('a wrapper that spreads the headers keeps the caller’s, and the idempotency key', async () => {
  const withToken = (headers) => ({ ...headers, authorization: 'token' });
  const sent = await sentThrough(withToken, { 'x-tenant': 'a' }, { idempotencyKey: true });
  expect(sent.get('x-tenant')).toBe('a');
  expect(sent.get('idempotency-key')).toMatch(/^".+"$/);
  expect(sent.get('authorization')).toBe('token');
});

test.each(['Content-Type', 'content-type'])('the caller’s %s takes the place of a wrapper’s default', async (name) => {
  const withDefault = (headers) => ({ [name]: 'application/json', ...headers });
  expect((await sentThrough(withDefault, { [name]: 'text/csv' })).get(name)).toBe('text/csv');
});

test('they are still a Headers, whatever their names', async () => {
  const sent = await sentThrough((headers) => [['copy', headers.get('get')]], { get: 'a' });
  expect(sent.get('copy')).toBe('a');
});
