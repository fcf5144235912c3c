// @vitest-environment node
import { expect, test, vi } from 'vitest';
import { DATABASE, textOf } from './platform.js';
import { advance, API, fateOf, finish, openTab, reasonsOf, server, session, sleep, useWorld } from './world.js';

useWorld();

/** Calls as an HTTP client with a timeout does. */
function timed(tab, target, body, throttle, headers) {
  const timeout = new AbortController();
  setTimeout(() => timeout.abort(), 1000);
  return fateOf(tab.send(target, body, throttle, { signal: timeout.signal, headers }));
}

function form(text) {
  const data = new FormData();
  data.set('file', new Blob([text]), 'note.txt');
  return data;
}

function offlineTab(rule) {
  navigator.onLine = false;
  server.isDown = true;
  return openTab(rule);
}

async function deliver(tab) {
  server.isDown = false;
  await finish(tab.idle());
}

test.each([
  ['text', () => 'a'],
  ['bytes', () => new Uint8Array([1, 200])],
  ['a form', () => form('a')],
])('a client that times out twice on %s makes one write, and its last call gets the reply', async (_kind, body) => {
  const tab = offlineTab({ idempotencyKey: false });
  expect(await finish(timed(tab, 'POST /notes', body()))).toBe('AbortError');
  expect(await finish(timed(tab, 'POST /notes', body()))).toBe('AbortError');
  const last = fateOf(tab.send('POST /notes', body()));
  expect(await finish(tab.stored())).toHaveLength(1);
  await deliver(tab);
  expect([await last, server.calls.length, await reasonsOf(tab)]).toEqual([200, 1, []]);
});

test('a write whose client has given up for good is still delivered', async () => {
  const tab = offlineTab();
  await finish(timed(tab, 'POST /notes', 'a'));
  await deliver(tab);
  expect(server.bodies).toEqual(['a']);
});

test('a retry that comes after the original has ended gets its reply, but only once and for a minute', async () => {
  const tab = openTab();
  server.respond = () => sleep(1500);
  await finish(timed(tab, 'POST /notes', 'a'));
  await advance(5000);
  expect(await (await finish(tab.send('POST /notes', 'a'))).json()).toEqual({ echo: 'a' });
  expect(server.effects).toHaveLength(1);
  await finish(timed(tab, 'POST /notes', 'a'));
  await advance(65_000);
  await finish(tab.send('POST /notes', 'a'));
  expect(server.effects).toHaveLength(3);
});

test('two equal writes that both timed out stay two', async () => {
  const tab = offlineTab();
  for (let round = 0; round < 2; round++)
    await finish(Promise.all([timed(tab, 'POST /likes', ''), timed(tab, 'POST /likes', '')]));
  await deliver(tab);
  expect(server.effects).toHaveLength(2);
});

test.each([
  ['another body', (tab) => timed(tab, 'POST /notes', 'b')],
  ['another query', (tab) => timed(tab, 'POST /notes?draft', 'a')],
  ['another key of the caller’s', (tab) => timed(tab, 'POST /notes', 'a', {}, { 'idempotency-key': 'mine' })],
  ['another user', (tab) => ((session.user = 'bob'), timed(tab, 'POST /notes', 'a'))],
])('a call with %s is a write of its own', async (_what, call) => {
  const tab = offlineTab();
  await finish(timed(tab, 'POST /notes', 'a'));
  await finish(call(tab));
  server.isDown = false;
  await advance(2000);
  session.user = 'ann';
  await advance(2000);
  expect(server.effects).toHaveLength(2);
});

test.each([[['PUT on', 'PUT off', 'PUT on']], [['POST on', 'DELETE off', 'POST on']]])(
  'going back to an earlier value is no retry: %j',
  async (writes) => {
    const tab = offlineTab();
    for (const [method, body] of writes.map((write) => write.split(' ')))
      await finish(timed(tab, `${method} /like`, body));
    await deliver(tab);
    expect(server.effects.map(({ method, body }) => `${method} ${body}`)).toEqual(writes);
  },
);

test.each([
  ['going back to the first value is no retry', 'PUT', ['on'], ['on', 'off', 'on']],
  ['retrying both leaves the second value', 'PUT', ['on', 'off'], ['on', 'off', 'on', 'off']],
  ['retrying both doubles no PATCH', 'PATCH', ['on', 'off'], ['on', 'off']],
])('after two writes that waited together have timed out, %s', async (_what, method, later, expected) => {
  const tab = offlineTab();
  for (const bodies of [['on', 'off'], later])
    await finish(Promise.all(bodies.map((body) => timed(tab, `${method} /like`, body))));
  await deliver(tab);
  expect(server.effects.map(({ body }) => body)).toEqual(expected);
});

test('a retry with a replace key is not lost with the request that it replaces', async () => {
  const tab = offlineTab();
  await finish(timed(tab, 'PUT /draft', 'a', { replace: 'draft' }));
  const retry = fateOf(tab.send('PUT /draft', 'a', { replace: 'draft' }));
  await advance();
  await deliver(tab);
  expect([await retry, server.bodies]).toEqual([200, ['a']]);
});

test('a retry after the last attempt takes over the key, the place in failed(), and the sequence behind it', async () => {
  const tab = openTab({ retry: false, sequence: 'checkout' });
  server.respond = () => 500;
  const first = fateOf(tab.send('POST /orders', 'a'));
  tab.queue('POST /payments', 'b');
  expect(await finish(first)).toBe(500);
  server.respond = () => 200;
  expect(await finish(fateOf(tab.send('POST /orders', 'a')))).toBe(200);
  await advance();
  expect([server.bodies, server.calls[1].key, await reasonsOf(tab)]).toEqual([
    ['a', 'a', 'b'],
    server.calls[0].key,
    [],
  ]);
});

const slowBody = () => new ReadableStream({ pull: (stream) => sleep(2000).then(() => stream.close()) });

test.each([
  ['once the failure is stored', () => 502, 1000],
  ['while the failure is being stored', () => new Response(slowBody(), { status: 502 }), 700],
])('a client that retries %s first hears that an unkeyed write may have run', async (_when, reply, pause) => {
  const tab = openTab({ idempotencyKey: false });
  server.respond = () => sleep(1500).then(reply);
  await finish(timed(tab, 'POST /notes', 'a'));
  await advance(pause);
  expect([await finish(fateOf(tab.send('POST /notes', 'a'))), server.calls.length]).toEqual([502, 1]);
  server.respond = () => 200;
  expect([await finish(fateOf(tab.send('POST /notes', 'a'))), await reasonsOf(tab)]).toEqual([200, []]);
});

test('aborting the ticket of a retry deletes the record that it took over', async () => {
  const tab = offlineTab();
  await finish(timed(tab, 'POST /notes', 'a'));
  const ticket = tab.enqueue(`${API}/notes`, { method: 'POST', body: 'a' });
  await finish(ticket.persisted);
  ticket.abort();
  await deliver(tab);
  expect([server.calls, tab.status().stored]).toEqual([[], 0]);
});

test.each([
  ['text', () => 'a'],
  ['a form', () => form('a')],
])('a retry of %s that is called just before close() is not stored beside its original', async (_kind, body) => {
  const tab = offlineTab({ idempotencyKey: false });
  await finish(timed(tab, 'POST /notes', body()));
  const retry = fateOf(tab.send('POST /notes', body()));
  await finish(tab.close());
  const next = openTab({ idempotencyKey: false });
  await advance();
  await deliver(next);
  expect([await retry, server.calls.length, await reasonsOf(next)]).toEqual(['ClosedError', 1, []]);
});

test.each([
  ['close()', {}, (tab) => tab.close()],
  ['its maxWait', { maxWait: 500 }, (tab) => tab.idle()],
])('a retry whose original is on its way gets the reply in spite of %s', async (_what, options, end) => {
  const tab = openTab({ idempotencyKey: false });
  server.respond = () => sleep(5000);
  await finish(timed(tab, 'POST /notes', 'a', options));
  const retry = fateOf(tab.send('POST /notes', 'a', options));
  await advance(100);
  await finish(end(tab));
  const next = openTab();
  await advance();
  expect([await retry, server.calls.length, await reasonsOf(next)]).toEqual([200, 1, []]);
});

test('a PATCH that goes back to an earlier value holds even if it cannot be stored', async () => {
  const tab = offlineTab();
  for (const body of ['first', 'second']) await finish(timed(tab, 'PATCH /like', body));
  const { add } = IDBObjectStore.prototype;
  vi.spyOn(IDBObjectStore.prototype, 'add').mockImplementation(function (...args) {
    if (textOf(args[0]) === '["first"]') throw new DOMException('The disk is full.', 'QuotaExceededError');
    return add.apply(this, args);
  });
  tab.queue('PATCH /like', 'first');
  await advance();
  await deliver(tab);
  expect(server.effects.map(({ body }) => body)).toEqual(['first', 'second', 'first']);
});

test('a retry whose original still waits gives up after its maxWait', async () => {
  const tab = offlineTab();
  await finish(timed(tab, 'POST /notes', 'a'));
  const retry = fateOf(tab.send('POST /notes', 'a', { maxWait: 500 }));
  expect([await finish(retry, 1000), await reasonsOf(tab)]).toEqual(['WaitTimeoutError', ['expired']]);
});

test('a retry that is aborted while its body is read leaves one write, for the next retry to take', async () => {
  const tab = offlineTab({ idempotencyKey: false });
  await finish(timed(tab, 'POST /notes', form('a')));
  const hasty = new AbortController();
  const aborted = fateOf(tab.send('POST /notes', form('a'), undefined, { signal: hasty.signal }));
  hasty.abort();
  await advance();
  const last = fateOf(tab.send('POST /notes', form('a')));
  await deliver(tab);
  expect([await aborted, await last, server.calls.length]).toEqual(['AbortError', 200, 1]);
});

test('a retry is sent unstored if the database is deleted under its original, whose signal has aborted', async () => {
  navigator.onLine = false;
  server.isDown = true;
  const tab = openTab({}, { fetch: async (input, init) => (init.signal?.throwIfAborted(), server.fetch(input, init)) });
  await finish(timed(tab, 'POST /notes', 'a'));
  const retry = fateOf(tab.send('POST /notes', 'a'));
  await advance();
  indexedDB.deleteDatabase(DATABASE);
  await advance();
  server.isDown = false;
  expect([await finish(retry), server.bodies]).toEqual([200, ['a']]);
});

test('a retry whose maxWait passes during an attempt gives up once that attempt has failed', async () => {
  const tab = openTab();
  server.respond = () => sleep(3000).then(() => ((server.isDown = true), 502));
  await finish(timed(tab, 'POST /notes', 'a'));
  const retry = fateOf(tab.send('POST /notes', 'a', { maxWait: 500 }));
  expect([await finish(retry, 3000), await reasonsOf(tab)]).toEqual(['WaitTimeoutError', ['expired']]);
});

test('a step that fails between a write and its retry fails the later steps, and not that write', async () => {
  const tab = offlineTab({ sequence: 'checkout' });
  const reading = new AbortController();
  const first = timed(tab, 'POST /notes', 'a');
  const read = fateOf(tab.send('GET /notes', undefined, undefined, { signal: reading.signal }));
  await finish(first);
  const fates = [read, ...['a', 'b'].map((body) => fateOf(tab.send('POST /notes', body)))];
  await advance();
  reading.abort();
  await deliver(tab);
  expect([await Promise.all(fates), server.bodies]).toEqual([['AbortError', 200, 'DependencyError'], ['a']]);
});

test('a retry whose maxWait passes while another tab has its original leaves that for the next retry', async () => {
  const [tab, other] = [openTab({ idempotencyKey: false }), openTab({ idempotencyKey: false })];
  for (const each of [tab, other]) each.pause();
  await finish(timed(tab, 'POST /notes', 'a'));
  tab.freeze();
  await advance();
  tab.thaw();
  tab.resume();
  expect(await finish(fateOf(tab.send('POST /notes', 'a', { maxWait: 2000 })), 3000)).toBe('WaitTimeoutError');
  const last = fateOf(tab.send('POST /notes', 'a'));
  await advance();
  other.resume();
  expect([await finish(last), server.bodies, await reasonsOf(tab)]).toEqual([200, ['a'], []]);
});

test('the ticket of a retry shows and steers its original', async () => {
  const tab = openTab();
  tab.pause();
  await finish(timed(tab, 'POST /notes', 'a'));
  tab.queue('POST /other', 'b', { priority: 1 });
  const retry = tab.queue('POST /notes', 'a');
  await advance();
  expect(retry.position()).toBe(1);
  retry.setPriority(5);
  expect(retry.position()).toBe(0);
  tab.resume();
  await finish(tab.idle());
  expect(server.bodies).toEqual(['a', 'b']);
});

test('a retry that fails with its original before it is recognised leaves one write in failed()', async () => {
  const tab = openTab({ sequence: 'checkout', idempotencyKey: false });
  server.respond = () => sleep(1500).then(() => 502);
  const bytes = new Uint8Array([1]);
  await finish(timed(tab, 'POST /notes', bytes));
  const body = new ReadableStream({
    pull: (stream) => sleep(2000).then(() => (stream.enqueue(bytes), stream.close())),
  });
  const retry = tab.fetch(new Request(`${API}/notes`, { method: 'POST', body, duplex: 'half' }));
  expect(await finish(fateOf(retry))).toBe('DependencyError');
  await advance(3000);
  expect(await reasonsOf(tab)).toEqual(['unknown-outcome']);
  server.respond = () => 200;
  const again = () => finish(fateOf(tab.send('POST /notes', bytes)));
  expect([await again(), await again(), server.effects.length, await reasonsOf(tab)]).toEqual([502, 200, 1, []]);
});
