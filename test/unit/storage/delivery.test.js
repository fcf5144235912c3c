// @vitest-environment node
import { describe, expect, test, vi } from 'vitest';
import { OUTBOX } from '../../../src/storage/outbox/shared.js';
import { readDatabase, startBrowser, textOf, whenWritten } from './platform.js';
import {
  advance,
  API,
  bodiesOf,
  crash,
  fateOf,
  finish,
  leaveBehind,
  never,
  NO_KEYS,
  openTab,
  range,
  reasonsOf,
  server,
  sleep,
  useWorld,
} from './world.js';

useWorld();

test.each([
  ['behind another', {}],
  ['only for the pause', { sequence: false }],
])('a stored write that follows the last row seen, and waits %s, takes one transaction', async (_name, rule) => {
  const tab = openTab(rule);
  tab.pause();
  tab.queue('POST /notes', 'first');
  await advance();
  const transactions = vi.spyOn(IDBDatabase.prototype, 'transaction');
  for (const body of 'abc') await finish(tab.queue('POST /notes', body).persisted);
  expect([transactions.mock.calls.length, tab.status().stored]).toEqual([3, 4]);
});

test('quick replies to a backlog share transactions, and no write is claimed before it has a slot', async () => {
  await leaveBehind(
    range(60).map((n) => [`POST /notes/${n}`, 'a']),
    { rule: NO_KEYS },
  );
  let sent = 0;
  const reply = () => sleep(sent % 6).then(() => new Response(null, { status: 204 }));
  const fetch = () => (++sent > 48 ? never() : reply());
  const transactions = vi.spyOn(IDBDatabase.prototype, 'transaction');
  openTab({ concurrency: 6 }, { fetch });
  await advance();
  expect(transactions.mock.calls.length).toBeLessThan(18);
  await crash();
  const next = openTab();
  await finish(next.idle());
  expect([(await reasonsOf(next)).length, server.calls.length]).toEqual([6, 6]);
});

test('a write is on disk before it is sent, and off it once it is answered', async () => {
  const tab = openTab();
  let onDisk;
  server.respond = async () => void (onDisk = textOf(await readDatabase()));
  const response = await finish(tab.send('POST /notes', 'first note'));
  expect(await response.json()).toEqual({ echo: 'first note' });
  expect(onDisk).toContain('first note');
  expect(textOf(await finish(readDatabase()))).not.toContain('first note');
  expect(tab.status()).toEqual({ waiting: 0, running: 0, stored: 0, failed: 0, blockedBy: null });
});

test('a rule stores its writes and not its reads', async () => {
  const tab = openTab();
  const [read, write] = [tab.queue('GET /notes'), tab.queue('DELETE /notes/1')];
  expect(await finish(Promise.all([read, write].map(({ persisted }) => fateOf(persisted))))).toEqual([
    'StorageError',
    undefined,
  ]);
});

describe('after a page has died', () => {
  test.each([401, 429, 500])('a replay that is answered %i is still stored', async (status) => {
    await leaveBehind([['POST /notes', 'a']]);
    server.respond = () => status;
    const tab = openTab();
    await advance(1000);
    expect(server.calls).not.toEqual([]);
    expect(await bodiesOf(tab.stored())).toEqual(['a']);
    await crash();
    server.respond = () => 201;
    await finish(openTab().idle());
    expect(server.effects).toMatchObject([{ body: 'a' }]);
  });

  test('its write in flight goes again with the same key', async () => {
    server.respond = never;
    const { id } = openTab().queue('POST /notes', 'a');
    await advance();
    await crash();
    const tab = openTab();
    await advance();
    expect(server.calls.map(({ key }) => key)).toEqual([expect.any(String), server.calls[0].key]);
    expect(tab.tickets()).toMatchObject([{ id, isRestored: true }]);
  });

  test.each(['X-Request-Id', 'X-Dedupe-Token'])('a bare key under the header %s stays the same', async (name) => {
    server.respond = never;
    openTab({ idempotencyKey: name }).queue('POST /notes', 'a');
    await advance();
    await crash();
    server.respond = () => 200;
    await finish(openTab({ idempotencyKey: name }).idle());
    const [first, second] = server.calls.map(({ headers }) => headers[name.toLowerCase()]);
    expect(first).toMatch(/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/);
    expect([second, server.calls[1].key]).toEqual([first, undefined]);
  });

  test('its write in flight with no key is not repeated, and the one that had not left is sent', async () => {
    server.respond = ({ body }) => (body === 'a' ? never() : 200);
    const first = openTab(NO_KEYS);
    first.queue('POST /notes', 'a');
    first.queue('POST /notes', 'b');
    await advance();
    await crash();
    const tab = openTab(NO_KEYS);
    await finish(tab.idle());
    expect(server.bodies).toEqual(['a', 'b']);
    expect(await reasonsOf(tab)).toEqual(['unknown-outcome']);
  });

  test('a write with no key that the server had refused is not taken for one in flight', async () => {
    server.respond = () => new Response(null, { status: 429, headers: { 'retry-after': '5' } });
    openTab(NO_KEYS).queue('POST /notes', 'a');
    await advance();
    await crash();
    server.respond = () => 200;
    await finish(openTab(NO_KEYS).idle());
    expect(server.effects).toHaveLength(1);
  });

  test('a 409 for its repeat means still running, and a 404 for a repeated DELETE is success', async () => {
    server.respond = never;
    const first = openTab();
    first.queue('POST /notes', 'a');
    first.queue('DELETE /drafts/1');
    await advance();
    await crash();
    const statuses = [409, 409, 201];
    server.respond = ({ method }) => (method === 'POST' ? statuses.shift() : 404);
    const tab = openTab();
    await finish(tab.idle());
    expect([statuses, await reasonsOf(tab)]).toEqual([[], []]);
  });

  test('a write that needs a feature is left to a tab that has it', async () => {
    const signing = {
      name: 'signing',
      setUp(core) {
        core.peer(OUTBOX).extend({ name: 'signing', annotate: () => ({ needsFeature: 'signing' }) });
        return {};
      },
    };
    const first = openTab({}, { use: [signing] });
    first.pause();
    await finish(first.queue('POST /notes', 'a').persisted);
    await crash();
    await finish(openTab().idle());
    expect(server.calls).toEqual([]);
    await finish(openTab({}, { use: [signing] }).idle());
    expect(server.bodies).toEqual(['a']);
  });

  test('its attempts still count', async () => {
    const rule = { retry: { attempts: 3, minDelay: 5000 } };
    server.respond = () => 500;
    openTab(rule).queue('PUT /notes/1', 'a');
    await advance();
    await crash();
    await finish(openTab(rule).idle());
    expect(server.calls).toHaveLength(3);
  });

  test('a write made at start-up waits for the stored ones to its path', async () => {
    await leaveBehind(range(3).map((n) => ['PUT /notes/1', `old ${n}`]));
    const tab = openTab();
    await finish(
      Promise.all([tab.send('PUT /notes/1', 'unstored', { persist: false }), tab.send('PUT /notes/1', 'new')]),
    );
    expect(server.bodies).toEqual(['old 0', 'old 1', 'old 2', 'unstored', 'new']);
  });

  test('three tabs that start together send each write once, in order', async () => {
    await leaveBehind(range(30).map((n) => [`PUT /notes/${n % 3}`, `${n}`]));
    await finish(Promise.all(range(3).map(() => openTab().idle())));
    await advance(2000);
    for (const note of range(3)) {
      const bodies = server.calls.filter(({ path }) => path === `/notes/${note}`).map(({ body }) => Number(body));
      expect(bodies).toEqual(range(10).map((n) => n * 3 + note));
    }
  });

  test.each([
    ['bytes', new TextEncoder().encode('-abc').subarray(1), 'abc'],
    ['a buffer', new TextEncoder().encode('abc').buffer, 'abc'],
    ['parameters', new URLSearchParams({ a: 'b c' }), 'a=b+c'],
  ])('a body of %s was written in the tick of its call', async (_kind, body, text) => {
    const tab = openTab();
    await advance();
    tab.queue('POST /notes', body);
    await crash();
    await finish(openTab().idle());
    expect(server.bodies).toEqual([text]);
  });

  test('a burst too long for one tick was written as the page left, in order', async () => {
    const tab = openTab();
    await advance();
    for (const n of range(4500)) tab.queue('PUT /notes', '', { meta: n, sequence: false });
    tab.freeze();
    await advance(0);
    await crash();
    const next = openTab();
    next.pause();
    expect((await finish(next.stored())).map(({ meta }) => meta)).toEqual(range(4500));
  });

  test('a backlog of one tick is written in that tick, behind a body that is still being read', async () => {
    const tab = openTab();
    tab.pause();
    await advance();
    const slow = new Request(`${API}/files`, { method: 'POST', body: new ReadableStream(), duplex: 'half' });
    tab.enqueue(slow);
    for (const n of range(1500)) tab.queue(`PUT /notes/${n}`, 'a');
    await crash();
    const next = openTab();
    next.pause(`${API}/notes`);
    await advance(2000);
    expect(next.status()).toMatchObject({ stored: 1500, failed: 1 });
    expect(await reasonsOf(next)).toEqual(['unreadable']);
    expect(server.calls).toEqual([]);
  });
});

describe('among live tabs', () => {
  test('writes to one path go in the order that they were stored', async () => {
    const tabs = [openTab(), openTab()];
    server.respond = () => sleep(100);
    for (const n of range(8)) await finish(tabs[n % 2].queue('PUT /notes/1', `${n}`).persisted);
    await advance(3000);
    expect(server.bodies).toEqual(range(8).map(String));
    expect(tabs.flatMap(({ errors }) => errors)).toEqual([]);
  });

  test('each counts and lists the writes of all, and any can discard one', async () => {
    const [first, second] = [openTab(), openTab()];
    first.pause();
    const fate = fateOf(first.send('POST /notes', 'a', { meta: { draft: 7 } }));
    await advance();
    expect(second.status()).toMatchObject({ stored: 1, waiting: 0 });
    expect(second.status(`${API}/tags`).stored).toBe(0);
    const [stored] = await finish(second.stored());
    expect(stored.meta).toEqual({ draft: 7 });
    await finish(stored.discard());
    expect(await finish(fate)).toBe('StorageError');
    first.resume();
    await advance();
    expect(server.calls).toEqual([]);
  });

  test('a frozen tab has its write delivered once, and gives its caller the reply on waking', async () => {
    const [frozen] = [openTab(), openTab()];
    frozen.pause();
    const reply = frozen.send('POST /notes', 'a');
    await advance();
    frozen.freeze();
    await advance();
    expect(server.bodies).toEqual(['a']);
    frozen.resume();
    frozen.thaw();
    expect(await (await finish(reply)).json()).toEqual({ echo: 'a' });
    await advance();
    expect(server.bodies).toEqual(['a']);
    expect(textOf(await finish(readDatabase()))).not.toContain('/notes');
  });

  test('a tab that froze while it prepared a write does not send it after its adopter has', async () => {
    let wake;
    const frozen = openTab({ prepare: () => new Promise((resolve) => (wake = resolve)) });
    const other = openTab({ prepare() {} });
    const fate = fateOf(frozen.send('PUT /notes/1', 'old'));
    await advance();
    frozen.freeze();
    await finish(other.send('PUT /notes/1', 'new'));
    frozen.thaw();
    wake();
    expect(await finish(fate)).toBe(200);
    await advance();
    expect(server.bodies).toEqual(['old', 'new']);
  });

  test.each([
    ['its reply', () => 201, 201, []],
    ['a network error', () => Promise.reject(new TypeError('Failed to fetch')), 'TypeError', ['unknown-outcome']],
    ['a refusal', () => 429, 'StorageError', ['unknown-outcome']],
  ])('a tab that froze with an unkeyed write in flight wakes to %s', async (_what, reply, fate, reasons) => {
    const [frozen, other] = [openTab(NO_KEYS), openTab(NO_KEYS)];
    server.respond = () => sleep(2000).then(reply);
    const result = fateOf(frozen.send('POST /notes', 'a'));
    await advance();
    frozen.freeze();
    await advance();
    expect(await reasonsOf(other)).toEqual(['unknown-outcome']);
    frozen.thaw();
    expect(await finish(result)).toBe(fate);
    await finish(frozen.idle());
    expect([await reasonsOf(other), server.bodies]).toEqual([reasons, ['a']]);
  });

  test('a tab that freezes in the middle of a transaction carries on where it was', async () => {
    for (const delay of range(40)) {
      const tab = openTab();
      await advance(100);
      const fate = fateOf(tab.send('POST /notes', new Blob([`${delay}`])));
      await advance(delay);
      tab.freeze();
      await advance(100);
      tab.thaw();
      expect([await finish(fate), tab.errors]).toEqual([200, []]);
      await finish(tab.close());
    }
    expect(server.bodies).toEqual(range(40).map(String));
  });

  test('without locks, a silent tab keeps its writes for 90 s, and a live one for good', async () => {
    startBrowser({ hasLocks: false });
    const paused = openTab();
    openTab();
    paused.pause();
    paused.queue('POST /notes', 'a');
    await advance(200_000);
    expect(server.calls).toEqual([]);
    await crash(undefined, { hasLocks: false });
    openTab();
    await advance(60_000);
    expect(server.calls).toEqual([]);
    await advance(60_000);
    expect(server.bodies).toEqual(['a']);
  });
});

describe('closing', () => {
  test('lets what runs finish, and leaves what waits to another tab', async () => {
    const [closing, other] = [openTab(), openTab()];
    server.respond = () => sleep(1000);
    const fates = ['a', 'b'].map((body) => fateOf(closing.send('POST /notes', body)));
    await advance();
    await finish(closing.close());
    expect(await Promise.all(fates)).toEqual([200, 'ClosedError']);
    await advance(2000);
    expect([server.bodies, other.status().stored]).toEqual([['a', 'b'], 0]);
  });

  test('at any moment loses and doubles nothing, and leaves no timer behind', async () => {
    for (const delay of range(60)) {
      const rule = NO_KEYS;
      const tab = openTab(rule);
      tab.onResult(() => sleep(5));
      const tickets = [`${delay}a`, new Blob([`${delay}b`])].map((body) => tab.queue('POST /notes', body));
      await advance(delay * 2);
      await finish(Promise.all([tab.close(), ...tickets.map(({ persisted }) => persisted)]));
      const next = openTab(rule);
      next.onResult(() => {});
      await finish(next.idle());
      expect(await reasonsOf(next)).toEqual([]);
      await finish(next.close());
    }
    expect(server.bodies).toEqual(range(60).flatMap((delay) => [`${delay}a`, `${delay}b`]));
    await advance(10_000);
    expect(vi.getTimerCount()).toBe(0);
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
