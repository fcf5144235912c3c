// @vitest-environment node
import { createThrottler } from 'sluice-fetch';
import { expect, test, vi } from 'vitest';
import { advance, origin, rig, useFakeClock } from '../rig.js';

useFakeClock();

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

test.each([
  ['an object', { 'x-app': 'a' }, ({ headers }) => (headers['x-token'] = `${headers['x-token'] ?? ''}t`)],
  ['a Headers', new Headers({ 'x-app': 'a' }), ({ headers }) => headers.append('x-token', 't')],
])('what a wrapper adds to %s is sent, and is not there on the retry', async (_kind, headers, addToken) => {
  const tokens = [];
  async function fetch(input, init) {
    addToken(init);
    tokens.push(new Request(input, init).headers.get('x-token'));
    return new Response(null, { status: tokens.length === 1 ? 500 : 200 });
  }
  void createThrottler({ fetch }).fetch(origin, { headers });
  await advance(10_000);
  expect(tokens).toEqual(['t', 't']);
});

test('a wrapper that drops the init of a Request still sends its key', async () => {
  const fetch = vi.fn(async () => new Response());
  const request = new Request(origin, { method: 'POST', body: 'a' });
  await createThrottler({ fetch, rules: { [origin]: { idempotencyKey: true } } }).fetch(request, {});
  expect(fetch.mock.calls[0][0].headers.has('idempotency-key')).toBe(true);
});

test.each([
  ['reads', (request) => request.text()],
  ['reads a clone of', (request) => request.clone().text()],
])('a form whose bytes prepare %s is sent as those bytes', async (_how, read) => {
  const prepare = async (request) => ({ headers: { signature: btoa(await read(request)) } });
  const { enqueue, calls } = rig({ prepare });
  const body = new FormData();
  body.append('name', 'value');
  enqueue('/forms', undefined, { method: 'POST', body });
  await vi.waitFor(() => expect(calls).toHaveLength(1));
  const [{ request }] = calls;
  expect(btoa(await request.clone().text())).toBe(request.headers.get('signature'));
  expect((await request.formData()).get('name')).toBe('value');
});
