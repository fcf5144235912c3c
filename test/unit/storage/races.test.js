// @vitest-environment node
import { odataBatch } from 'sluice-fetch';
import { describe, expect, test, vi } from 'vitest';
import { textOf } from './platform.js';
import {
  advance,
  API,
  bodiesOf,
  crash,
  fateOf,
  finish,
  leaveBehind,
  never,
  openTab,
  reasonsOf,
  server,
  sleep,
  useWorld,
} from './world.js';

useWorld();

/** Calls `interrupt` in the middle of the first transaction that writes this text. */
function whenWritten(text, interrupt) {
  const { add } = IDBObjectStore.prototype;
  const spy = vi.spyOn(IDBObjectStore.prototype, 'add').mockImplementation(function (...args) {
    const request = add.apply(this, args);
    if (textOf(args[0]).includes(text)) {
      spy.mockRestore();
      interrupt();
    }
    return request;
  });
}

describe('a body that is slow to read', () => {
  function slowBlob(text) {
    const blob = new Blob([text]);
    // As in Firefox, where a request has no stream.
    vi.spyOn(Request.prototype, 'body', 'get').mockReturnValueOnce(undefined);
    vi.spyOn(Request.prototype, 'blob').mockImplementationOnce(() => sleep(3000).then(() => blob));
    return blob;
  }

  test('is not failed later by a tab that once found it missing', async () => {
    const [caller, adopter] = [openTab(), openTab()];
    caller.pause();
    caller.queue('POST /notes', slowBlob('a'));
    await advance();
    whenWritten('unreadable', adopter.freeze);
    caller.freeze();
    await advance();
    caller.thaw();
    await advance(3000);
    caller.freeze();
    adopter.thaw();
    await advance();
    caller.thaw();
    caller.resume();
    await advance();
    expect([server.bodies, await reasonsOf(caller)]).toEqual([['a'], []]);
  });

  test('keeps its place in a sequence that fails meanwhile', async () => {
    const tab = openTab({ sequence: 'checkout' });
    server.respond = () => 422;
    tab.queue('POST /orders', 'a');
    tab.queue('POST /files', slowBlob('b'));
    tab.queue('POST /payments', 'c');
    await advance(4000);
    server.respond = () => 200;
    await finish((await finish(tab.failed()))[0].retry());
    await advance();
    expect(server.effects.map(({ body }) => body)).toEqual(['a', 'b', 'c']);
  });

  test('stays in failed() if another tab has put it there, and can be retried', async () => {
    const [caller] = [openTab(), openTab()];
    const fate = fateOf(caller.send('POST /notes', slowBlob('a')));
    await advance();
    caller.freeze();
    await advance();
    caller.thaw();
    await advance(3000);
    expect([await fate, await bodiesOf(caller.failed()), server.bodies]).toEqual(['StorageError', ['a'], []]);
    await finish((await finish(caller.failed()))[0].retry());
    await advance();
    expect([server.bodies, await reasonsOf(caller)]).toEqual([['a'], []]);
  });
});

test('a tab keeps the stored order when an earlier write of its own went before it ever saw it', async () => {
  const [first, second] = [openTab(), openTab()];
  second.pause();
  await advance();
  first.queue('POST /notes', 'gone');
  first.queue('PUT /draft', 'old');
  whenWritten('gone', () => queueMicrotask(first.freeze));
  await advance();
  await finish((await finish(second.stored()))[0].discard());
  await finish(second.queue('PUT /draft', 'new').persisted);
  // This compacts the log, and no trace of the discarded write is left.
  await finish(second.clear({ user: 'bob' }));
  second.freeze();
  first.thaw();
  await advance();
  expect(server.bodies).toEqual(['old', 'new']);
});

describe('a step of a sequence', () => {
  const rule = { sequence: 'checkout' };
  const batched = { ...rule, batch: odataBatch({ endpoint: `${API}/$batch` }) };
  const steps = [
    ['POST /orders', 'a'],
    ['POST /payments', 'b'],
  ];

  test('goes on when another tab has finished the one that it was batched with', async () => {
    await leaveBehind(steps, { rule });
    let drop;
    const dropped = new Promise((resolve) => (drop = resolve));
    server.respond = ({ body }) => ({ a: 200, b: never() })[body] ?? dropped;
    const first = openTab(batched);
    await advance();
    const second = openTab(rule);
    // Once a handler has heard it, no trace of the first step is left.
    second.onResult(() => {});
    first.freeze();
    await advance();
    server.respond = () => 200;
    second.freeze();
    first.thaw();
    await advance();
    drop(502);
    await advance(3000);
    expect(server.calls.map(({ path }) => path)).toEqual(['/$batch', '/orders', '/payments', '/payments']);
    expect(await reasonsOf(first)).toEqual([]);
  });

  test('that was on its way in a crash fails with the one before it, and is retried behind it', async () => {
    const unkeyed = { ...rule, idempotencyKey: false };
    await leaveBehind([steps[0], ['PUT /payments', 'b']], { rule: unkeyed });
    server.respond = never;
    openTab({ ...batched, ...unkeyed });
    await advance();
    await crash();
    server.respond = () => 200;
    navigator.onLine = false;
    server.isDown = true;
    const tab = openTab(unkeyed);
    await advance();
    await finish((await finish(tab.failed()))[0].retry());
    server.isDown = false;
    await advance(5000);
    expect([server.calls.map(({ path }) => path), await reasonsOf(tab)]).toEqual([
      ['/$batch', '/orders', '/payments'],
      [],
    ]);
  });

  test.for(['lives', 'dies'])(
    'makes no further attempt if the one before it is discarded while both are on their way, and its tab %s',
    async (fate) => {
      await leaveBehind(steps, { rule });
      server.respond = () => sleep(2000).then(() => 502);
      openTab(batched);
      await advance();
      await finish((await finish(openTab(rule).stored()))[0].discard());
      if (fate === 'dies') await crash();
      const witness = openTab(rule);
      await advance(100_000);
      expect([server.calls.length, await reasonsOf(witness)]).toEqual([1, ['dependency-failed']]);
    },
  );
});

test('failed() gives the body of a reply that is stored in the same transaction', async () => {
  const tab = openTab();
  server.respond = () => 400;
  tab.queue('POST /notes', 'a');
  while (!server.calls.length) await advance(1);
  tab.freeze();
  await advance();
  tab.thaw();
  const [{ response }] = await finish(tab.failed());
  expect(await response.json()).toEqual({ echo: 'a' });
});
