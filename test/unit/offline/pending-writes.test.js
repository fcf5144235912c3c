// @vitest-environment node
import { defineBatch } from 'sluice-fetch';
import { beforeEach, expect, test, vi } from 'vitest';
import { readDatabase, textOf } from '../storage/platform.js';
import { advance, API, crash, DAY, finish, range, server, session, skip, sleep, useWorld } from '../storage/world.js';
import { effects, json, numberCreates, open } from './rig.js';

useWorld();
beforeEach(() => numberCreates());

const put = (tab, meta, path = '/notes/1') => tab.queue(`PUT ${path}`, json(meta), { meta });
const shown = (writes) => writes.map(({ meta, state }) => `${meta} ${state}`);

/** Every list that a subscriber is shown, without repeats. */
function record(tab, since) {
  const lists = [];
  tab.subscribe(() => {
    const list = shown(tab.pending(undefined, since)).join(', ');
    if (list !== lists.at(-1)) lists.push(list);
  });
  return lists;
}

test('a write is listed in the tick of its call, under the id of its ticket', () => {
  const tab = open();
  const ticket = put(tab, 'milk');
  expect(tab.pending()).toMatchObject([
    {
      id: ticket.id,
      meta: 'milk',
      state: 'waiting',
      reason: null,
      progress: null,
      request: { method: 'PUT', url: `${API}/notes/1` },
    },
  ]);
});

test('reads and unstored writes are not', () => {
  const tab = open();
  tab.queue('GET /notes', undefined, { persist: true });
  tab.queue('PUT /notes/1', '', { persist: false });
  expect(tab.pending()).toEqual([]);
});

test('a write has no credential headers', () => {
  const tab = open({ prepare() {} });
  tab.queue('PUT /notes/1', '', {}, { headers: { authorization: 'secret', 'x-tag': 'a' } });
  const { headers } = tab.pending()[0].request;
  expect(headers.has('authorization')).toBe(false);
  expect(headers.get('x-tag')).toBe('a');
});

test('in every tab, a write goes to done with no gap and no double', async () => {
  const [tab, other] = [open(), open()];
  await advance();
  const [here, there] = [tab, other].map((each) => record(each, Date.now()));
  server.respond = () => sleep(500);
  put(tab, 'milk');
  await advance(2000);
  expect(here).toEqual(['milk waiting', 'milk running', 'milk done']);
  expect(there.slice(there.findIndex(Boolean)).join('; ')).toMatch(/^(milk waiting; )?milk running; milk done$/);
});

test('since adds only the writes that were delivered from then on, also after a reload', async () => {
  const tab = open();
  await finish(put(tab, 'early').result);
  await advance();
  const since = Date.now();
  await finish(put(tab, 'late').result);
  tab.pause();
  await finish(put(tab, 'unsent').persisted);
  expect(shown(tab.pending())).toEqual(['unsent waiting']);

  await crash();
  const next = open();
  next.pause();
  await finish(next.restored());
  expect(shown(next.pending(API, since))).toEqual(['late done', 'unsent waiting']);
});

test('a frozen tab learns of a write that was called and delivered meanwhile', async () => {
  const [tab, other] = [open(), open()];
  await advance();
  const since = Date.now();
  other.freeze();
  await finish(put(tab, 'milk').result);
  other.thaw();
  await advance();
  expect(shown(other.pending(API, since))).toEqual(['milk done']);
});

test('the writes of one batch keep their order, though a later outcome reaches the disk first', async () => {
  const tab = open();
  tab.onResult(() => {});
  await advance();
  const slowBody = () => new ReadableStream({ start: (body) => sleep(300).then(() => body.close()) });
  const batch = defineBatch({
    threshold: 2,
    keepsOrder: true,
    carriesHeaders: true,
    match: () => true,
    encode: () => new Request(`${API}/batch`, { method: 'POST' }),
    decode: () => [new Response(slowBody()), new Response()],
  });
  tab.configure({ [API]: { persist: true, idempotencyKey: true, batch } });
  const lists = record(tab, Date.now());
  for (const meta of ['older', 'newer']) put(tab, meta);
  await advance(2000);
  expect(server.calls).toMatchObject([{ path: '/batch' }]);
  expect(lists.filter((list) => !/^older \w+, newer \w+$/.test(list))).toEqual([]);
  expect(lists.at(-1)).toBe('older done, newer done');
});

test('all tabs list the writes in one order', async () => {
  const tabs = [open(), open()];
  for (const tab of tabs) tab.pause();
  for (const [index, meta] of ['a', 'b', 'c', 'd'].entries()) put(tabs[index % 2], meta);
  await advance();
  expect(tabs[0].pending()).toHaveLength(4);
  expect(shown(tabs[0].pending())).toEqual(shown(tabs[1].pending()));
});

test('a URL narrows the list by whole segments', () => {
  const tab = open();
  for (const path of ['/notes', '/notes/1?x', '/notes2']) put(tab, path, path);
  expect(tab.pending(`${API}/notes/`).map(({ meta }) => meta)).toEqual(['/notes', '/notes/1?x']);
});

test('the list, and each write in it, is the same object until it changes', async () => {
  const tab = open();
  tab.pause(`${API}/notes`);
  put(tab, 'milk');
  await advance();
  const before = tab.pending();
  await finish(tab.send('GET /other'));
  expect(tab.pending()).toBe(before);

  put(tab, 'eggs');
  expect(tab.pending()).not.toBe(before);
  expect(tab.pending()[0]).toBe(before[0]);
  expect(before).toMatchObject([{ blockedBy: 'paused' }]);
});

test('blockedBy follows the queue', async () => {
  const tab = open();
  server.isDown = true;
  put(tab, 'milk');
  await advance(300);
  expect(tab.pending()).toMatchObject([{ state: 'waiting', blockedBy: 'offline' }]);
});

test('a failed write has its reason and reply, and can be corrected from another tab', async () => {
  const [tab, other] = [open(), open()];
  const since = Date.now();
  put(tab, 'bad');
  await advance();
  const [failed] = other.pending();
  expect(failed).toMatchObject({ state: 'failed', reason: 'rejected' });
  expect(await (await finish(failed.response())).text()).toBe('Not like that');

  const lists = record(tab, since);
  const correct = () => failed.retry({ body: json('good'), meta: 'good' });
  // As on a double click.
  await finish(Promise.all([correct(), correct()]));
  await advance();
  expect(effects()).toEqual(['PUT /notes/1 "good"']);
  expect(server.calls[1].key).not.toBe(server.calls[0].key);
  expect(lists).not.toContain('');
  expect(lists.at(-1)).toBe('good done');
});

test('a correction shows at once, though the write must wait for the one that it failed with', async () => {
  const tab = open();
  const id = tab.tempId();
  tab.queue('POST /notes', json('bad'), { meta: 'create', creates: id });
  put(tab, 'milk', `/notes/${id}`);
  await advance();
  await finish(tab.pending()[1].retry({ meta: 'eggs' }));
  expect(shown(tab.pending())).toEqual(['create failed', 'eggs failed']);
});

test('a write that is refused to its caller, discarded, aborted or replaced is never listed as done', async () => {
  const tab = open();
  const since = Date.now();
  await finish(put(tab, 'bad').result);
  tab.pause();
  put(tab, 'discarded');
  await finish(tab.pending()[0].discard());
  put(tab, 'aborted').abort();
  for (const meta of ['replaced', 'kept']) tab.queue('PUT /draft', meta, { meta, replace: 'draft' });
  await advance();
  tab.resume();
  await advance();
  expect(shown(tab.pending(API, since))).toEqual(['kept done']);
  expect(effects()).toEqual(['PUT /draft kept']);
});

test("another user's writes are never listed, and clear() takes delivered ones off the disk", async () => {
  const tab = open();
  await finish(put(tab, 'private').result);
  put(tab, 'bad');
  await advance();
  tab.pause();
  put(tab, 'unsent');
  expect(tab.pending(API, 0)).toHaveLength(3);
  session.user = 'bob';
  expect(tab.pending(API, 0)).toEqual([]);

  await finish(tab.clear({ user: 'ann' }));
  session.user = 'ann';
  expect(tab.pending(API, 0)).toEqual([]);
  expect(textOf(await finish(readDatabase()))).not.toContain('private');
});

test('only the latest 10,000 delivered writes are kept, and none for over 7 days', async () => {
  await finish(put(open(), 'first').result);
  await crash(({ log }) => {
    const [, note] = log.flatMap(({ changes }) => changes).find(([key]) => key.startsWith('delivered:'));
    log.at(-1).changes.push(...range(9999).map((id) => [`delivered:old-${id}`, { ...note, meta: 'old' }]));
  });
  const tab = open();
  await finish(put(tab, 'latest').result);
  expect(tab.pending(API, 0)).toHaveLength(10_000);
  expect(tab.pending(API, 0)[0].meta).toBe('old');

  const other = open();
  await finish(other.restored());
  const add = vi.spyOn(IDBObjectStore.prototype, 'add').mockImplementation(() => {
    throw new DOMException('The disk is full.', 'QuotaExceededError');
  });
  await finish(put(other, 'never stored').result);
  add.mockRestore();
  expect(other.pending(API, 0)).toHaveLength(10_000);
  expect(other.pending(API, 0).at(-1).meta).toBe('never stored');

  await skip(8 * DAY);
  await finish(put(tab, 'next week').result);
  expect(shown(tab.pending(API, 0))).toEqual(['next week done']);
});

test('a write that the disk cannot take is listed all the same', async () => {
  vi.stubGlobal('indexedDB', undefined);
  const tab = open();
  const lists = record(tab, Date.now());
  put(tab, 'milk');
  await finish(tab.restored());
  await advance();
  expect(lists).not.toContain('');
  expect(lists.at(-1)).toBe('milk done');
});

test('with no storage the list is empty', async () => {
  const tab = open({ persist: false }, { storage: undefined });
  await tab.restored();
  expect(tab.pending()).toEqual([]);
});

test('since must be a number', () => {
  expect(() => open().pending(API, new Date())).toThrow('pending: since must be a finite number');
});
