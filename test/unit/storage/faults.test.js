// @vitest-environment node
import { forceCloseDatabase } from 'fake-indexeddb';
import { deleteDB, openDB } from 'idb';
import { describe, expect, test, vi } from 'vitest';
import { DATABASE, holdDatabase, readDatabase, textOf, writeDatabase } from './platform.js';
import {
  advance,
  API,
  bodiesOf,
  crash,
  DAY,
  fateOf,
  finish,
  leaveBehind,
  MINUTE,
  NO_KEYS,
  openTab,
  range,
  reasonsOf,
  server,
  skip,
  sleep,
  useWorld,
} from './world.js';

useWorld();

/** Fails every write to a store that passes the test, as a full disk does. Returns what makes room again. */
function fillDisk(isRefused = () => true) {
  const { add } = IDBObjectStore.prototype;
  const spy = vi.spyOn(IDBObjectStore.prototype, 'add').mockImplementation(function (...args) {
    const request = add.apply(this, args);
    if (isRefused(this.name, ...args))
      request.addEventListener('success', () => this.transaction._abort('QuotaExceededError'));
    return request;
  });
  return () => spy.mockRestore();
}

/** Fails each read whose result passes the test, as a browser does that has lost the file of a large value. */
function loseFiles(isLost) {
  const { _execRequestAsync: execute } = IDBTransaction.prototype;
  vi.spyOn(IDBTransaction.prototype, '_execRequestAsync').mockImplementation(function ({ operation, ...rest }) {
    function read() {
      const result = operation();
      if (isLost(textOf(result) ?? '')) throw new DOMException('Data lost due to missing file', 'NotReadableError');
      return result;
    }
    return execute.call(this, { ...rest, operation: read });
  });
}

const entriesOf = ({ log }) => log.flatMap(({ changes }) => changes).filter(([key]) => key.startsWith('request:'));
const threeWrites = ['a', 'b', 'c'].map((body) => ['POST /notes', body.repeat(30_000)]);
const initials = () => server.bodies.map((body) => body[0]);

describe('what cannot be stored is refused at the call', () => {
  test.each([
    ['a stream', { body: new ReadableStream(), duplex: 'half' }, /its body is a stream/],
    ['a function in meta', { throttle: { meta: { undo() {} } } }, /its meta cannot be cloned/],
    ['too much text', { body: 'x'.repeat(2 ** 25 + 1) }, /the most is 33554432/],
    ['too large a blob', { body: new Blob([new Uint8Array(2 ** 25 + 1)]) }, /the most is 33554432/],
  ])('%s', async (_what, init, message) => {
    const tab = openTab();
    const ticket = tab.enqueue(`${API}/notes`, { method: 'POST', ...init });
    await expect(ticket.result).rejects.toThrow(message);
    await expect(ticket.persisted).rejects.toThrow(message);
    await advance();
    expect([server.calls, tab.status().stored]).toEqual([[], 0]);
  });

  test('but for too large a Request, which is refused once it is measured', async () => {
    const tab = openTab();
    const request = new Request(`${API}/notes`, { method: 'POST', body: new Uint8Array(2 ** 25 + 1) });
    await expect(finish(tab.fetch(request))).rejects.toThrow(/the most is 33554432/);
    await finish(tab.send('POST /notes', 'next'));
    expect([server.bodies, tab.status()]).toMatchObject([['next'], { stored: 0, failed: 0 }]);
  });
});

test('a body that is slow to read holds up no write to another place', async () => {
  const tab = openTab();
  tab.enqueue(new Request(`${API}/files`, { method: 'POST', body: new ReadableStream(), duplex: 'half' }));
  expect(await finish(fateOf(tab.send('POST /notes', new Blob(['a']))), 5000)).toBe(200);
});

test('meta is stored as it was at the call', async () => {
  const tab = openTab();
  tab.pause();
  const meta = { at: new Date(5), tags: new Set(['a']) };
  tab.queue('POST /notes', 'a', { meta });
  meta.tags.add('b');
  expect((await finish(tab.stored()))[0].meta).toEqual({ at: new Date(5), tags: new Set(['a']) });
});

describe('a full disk', () => {
  test.each([
    ['text', 'a'],
    ['a blob', new Blob(['a'])],
  ])('still sends %s, once, and says that it was not stored', async (_kind, body) => {
    const tab = openTab();
    await advance();
    const makeRoom = fillDisk((store) => store === 'packs');
    const ticket = tab.queue('POST /notes', body);
    expect(await finish(Promise.all([ticket.persisted, ticket.result].map(fateOf)))).toEqual(['StorageError', 200]);
    expect(tab.errors[0].cause.name).toBe('QuotaExceededError');
    await advance();
    makeRoom();
    await crash();
    const next = openTab();
    await finish(next.idle());
    expect([server.bodies, await reasonsOf(next)]).toEqual([['a'], []]);
  });

  test.each(['POST /notes', 'PATCH /notes/1'])(
    'does not let a %s that it refuses overtake a stored write',
    async (target) => {
      const tab = openTab();
      server.respond = ({ body }) =>
        body === 'first' && server.calls.length === 1 ? sleep(2000).then(() => 502) : 200;
      tab.queue('POST /notes', 'first');
      await advance();
      fillDisk((store) => store === 'packs');
      expect(await finish(fateOf(tab.queue(target, 'second').persisted))).toBe('StorageError');
      await finish(tab.idle());
      expect(server.applied).toEqual(['first', 'second']);
    },
  );

  test('keeps the limit within the tab', async () => {
    const tab = openTab({ limit: { requests: 2, per: 10_000 } });
    await advance();
    fillDisk();
    for (const n of range(5)) tab.queue(`PUT /notes/${n}`, 'a');
    await advance(5000);
    expect(server.calls).toHaveLength(2);
  });

  test('holds a stored write until its claim can be written', async () => {
    await leaveBehind([['POST /notes', 'a']]);
    const tab = openTab();
    tab.pause();
    await advance();
    const makeRoom = fillDisk();
    tab.resume();
    await advance(20_000);
    expect(server.calls).toEqual([]);
    makeRoom();
    await finish(tab.idle());
    expect(server.bodies).toEqual(['a']);
  });

  test('answers the caller, and records the outcome when there is room', async () => {
    const tab = openTab();
    let makeRoom;
    server.respond = () => void (makeRoom = fillDisk());
    expect(await finish(fateOf(tab.send('POST /notes', 'a')))).toBe(200);
    makeRoom();
    await finish(tab.idle());
    expect([server.bodies, tab.status().stored]).toEqual([['a'], 0]);
  });

  test('records an outcome without the reply that does not fit, and later writes go', async () => {
    const tab = openTab();
    const heard = [];
    tab.onResult(async ({ response }) => heard.push([response.status, await response.text().catch(() => 'no body')]));
    server.respond = ({ body }) => new Response(body.repeat(10), { status: 201 });
    fillDisk((_store, value) => textOf(value).includes('a'.repeat(10)));
    const first = tab.send('POST /notes', 'a');
    tab.queue('POST /notes', 'b');
    tab.queue('POST /tags', 'c');
    await finish(tab.idle(), 900);
    expect(await (await first).text()).toBe('a'.repeat(10));
    expect(heard.toSorted()).toEqual([
      [201, 'bbbbbbbbbb'],
      [201, 'cccccccccc'],
      [201, 'no body'],
    ]);
    expect([server.calls.length, tab.status().stored]).toEqual([3, 0]);
  });

  test('refuses only the body that does not fit, of those that are written together', async () => {
    const tab = openTab();
    tab.pause();
    fillDisk((_store, value) => textOf(value).includes('too large'));
    const tickets = ['small', 'too large', 'tiny'].map((body, n) => tab.queue(`PUT /notes/${n}`, new Blob([body])));
    const fates = await finish(Promise.all(tickets.map(({ persisted }) => fateOf(persisted))));
    expect(fates).toEqual([undefined, 'StorageError', undefined]);
  });

  test.each([3, 5, 7])(
    'or any that fails one transaction in %i loses no write or reply, and doubles none',
    async (period) => {
      const tab = openTab(NO_KEYS);
      const heard = [];
      tab.onResult(async ({ response }) => heard.push((await response.json()).echo));
      const bodies = range(30).map(String);
      tab.pause();
      const tickets = bodies.map((body, n) => tab.queue(`POST /notes/${n % 3}`, n % 2 ? body : new Blob([body])));
      await finish(tickets[1].persisted);
      const writers = new Set();
      vi.spyOn(IDBTransaction.prototype, 'commit').mockImplementation(function () {
        if (writers.add(this).size % period === 0) this._abort('UnknownError');
      });
      tab.resume();
      await finish(Promise.all([...tickets.map(({ persisted }) => persisted), tab.idle()]));
      const byPath = (list) => list.toSorted((a, b) => (a % 3) - (b % 3));
      expect([byPath(server.bodies), byPath(heard)]).toEqual([byPath(bodies), byPath(bodies)]);
      expect(tab.status()).toMatchObject({ stored: 0, failed: 0 });
    },
  );

  test('goes on delivering when a snapshot of the log does not fit', async () => {
    await leaveBehind([['POST /notes', 'a']]);
    fillDisk((_store, row) => row.isSnapshot);
    const tab = openTab();
    tab.onResult(() => {});
    await finish(tab.idle(), 900);
    expect([server.bodies, tab.status().stored]).toEqual([['a'], 0]);
  });

  test('does not let a replacement that it refuses take a stored write with it', async () => {
    const tab = openTab();
    tab.pause();
    await finish(tab.queue('PUT /draft', 'a', { replace: 'draft' }).persisted);
    fillDisk((store) => store === 'packs');
    tab.queue('PUT /draft', 'b', { replace: 'draft' });
    await advance();
    expect(await bodiesOf(tab.stored())).toEqual(['a']);
    tab.resume();
    await finish(tab.idle());
    expect(server.bodies).toEqual(['a', 'b']);
  });
});

describe('the database', () => {
  function watchConnections() {
    const spy = vi.spyOn(IDBDatabase.prototype, 'transaction');
    return () => spy.mock.contexts.at(-1);
  }

  test.each([
    ['with an event', forceCloseDatabase],
    ['without a word', (connection) => connection.close()],
  ])('is reopened when its connection closes %s', async (_how, close) => {
    const connection = watchConnections();
    const tab = openTab();
    tab.pause();
    tab.queue('POST /notes', 'a');
    await advance();
    close(connection());
    await finish(tab.queue('POST /notes', 'b').persisted);
    tab.resume();
    await finish(tab.idle());
    expect([server.bodies, tab.errors]).toEqual([['a', 'b'], []]);
  });

  test('does not send what was discarded while its connection was closed', async () => {
    const connection = watchConnections();
    const tab = openTab();
    tab.pause();
    const fate = fateOf(tab.send('POST /notes', 'a'));
    await advance();
    connection().close();
    await finish(openTab().clear({ user: 'ann' }));
    tab.resume();
    expect([await finish(fate), server.calls]).toEqual(['StorageError', []]);
  });

  test('can be deleted under two tabs: each write goes once, the app is told, and storing goes on', async () => {
    const [tab, other] = [openTab(), openTab()];
    tab.pause();
    const fate = fateOf(tab.send('POST /notes', 'a'));
    await advance();
    await finish(deleteDB(DATABASE));
    await finish(other.queue('POST /tags', 'b').persisted);
    tab.resume();
    expect(await finish(fate)).toBe(200);
    await advance();
    expect(server.bodies.toSorted()).toEqual(['a', 'b']);
    expect(tab.errors).toMatchObject([{ message: expect.stringContaining('deleted') }]);
  });

  test('that is blocked holds a request up for five seconds, and is used once it is free', async () => {
    await finish(writeDatabase({ log: [], packs: [] }));
    const blocker = await finish(openDB(DATABASE));
    void deleteDB(DATABASE);
    const tab = openTab();
    const ticket = tab.queue('POST /notes', 'a');
    expect(await finish(Promise.all([ticket.persisted, ticket.result].map(fateOf)), 6000)).toEqual([
      'StorageError',
      200,
    ]);
    blocker.close();
    await advance(6000);
    await finish(tab.queue('POST /notes', 'b').persisted);
    await advance();
    expect(server.bodies).toEqual(['a', 'b']);
  });

  test('that another tab holds up stores a new write once it answers, and reads go meanwhile', async () => {
    const tab = openTab();
    await advance();
    const letGo = await finish(holdDatabase());
    expect(await finish(fateOf(tab.send('GET /notes')), 6000)).toBe(200);
    expect(await finish(fateOf(tab.send('GET /notes')), 100), 'the next read does not wait again').toBe(200);
    server.isDown = true;
    const ticket = tab.queue('POST /notes', 'a');
    await advance(MINUTE);
    letGo();
    await finish(ticket.persisted);
    await crash();
    server.isDown = false;
    await finish(openTab().idle());
    expect(server.applied).toEqual(['a']);
  });

  test('of a newer release is left untouched, with an error that says so', async () => {
    const newer = { log: [{ serial: 1, future: true }], packs: [['x', 'y']] };
    await finish(writeDatabase(newer, 2));
    const tab = openTab();
    const ticket = tab.queue('POST /notes', 'a');
    await expect(finish(ticket.persisted)).rejects.toThrow(/newer release/);
    await expect(finish(tab.stored())).rejects.toThrow(/newer release/);
    expect([await finish(fateOf(ticket.result)), await finish(readDatabase())]).toEqual([200, newer]);
  });

  test('is let go of when a newer release upgrades it', async () => {
    openTab();
    await advance();
    expect((await finish(openDB(DATABASE, 2), 1000)).version).toBe(2);
  });

  test('need not exist, as on a server that renders the page', async () => {
    for (const name of ['indexedDB', 'navigator', 'addEventListener']) vi.stubGlobal(name, undefined);
    const tab = openTab();
    expect(await finish(Promise.all([tab.send('GET /notes'), tab.send('POST /notes', 'a')].map(fateOf)))).toEqual([
      200, 200,
    ]);
    await finish(tab.idle());
    await advance(1000);
    expect(vi.getTimerCount()).toBe(0);
  });
});

describe('what cannot be read is set aside, and the rest goes on', () => {
  test.each([
    [
      'a missing pack',
      (database) => (database.packs = database.packs.filter(([, [body]]) => !`${body}`.startsWith('bbbbbbbbb'))),
    ],
    ['an entry with no URL', (database) => (entriesOf(database)[1][1].url = 'http://')],
    ['an entry with no init', (database) => delete entriesOf(database)[1][1].init],
    ['an entry with broken headers', (database) => (entriesOf(database)[1][1].init.headers = [['a b']])],
  ])('%s', async (_what, tamper) => {
    await leaveBehind(threeWrites, { tamper });
    const tab = openTab();
    await finish(tab.idle());
    expect(initials()).toEqual(['a', 'c']);
    expect(await finish(tab.failed())).toMatchObject([{ reason: 'unreadable', request: expect.any(Request) }]);
    await finish((await finish(tab.failed()))[0].retry());
    await advance();
    expect([initials(), await reasonsOf(tab)]).toEqual([['a', 'c'], ['unreadable']]);
  });

  test('but not a pack that fails to be read once', async () => {
    await leaveBehind(threeWrites);
    let failures = 0;
    loseFiles((text) => text.includes('bbbbbbbbb') && !failures++);
    await finish(openTab().idle());
    expect(initials()).toEqual(['a', 'b', 'c']);
  });

  test('a pack whose file is lost', async () => {
    await leaveBehind(threeWrites);
    loseFiles((text) => text.includes('bbbbbbbbb'));
    const tab = openTab();
    await finish(tab.idle());
    expect([initials(), await reasonsOf(tab)]).toEqual([['a', 'c'], ['unreadable']]);
  });

  test.each([
    ['an entry that is no object', (database) => (entriesOf(database)[1][1] = 7)],
    ['an entry that is null', (database) => (entriesOf(database)[1][1] = null)],
  ])('%s', async (_what, tamper) => {
    await leaveBehind(threeWrites, { tamper });
    const tab = openTab();
    await finish(tab.idle());
    expect([initials(), tab.errors[0].message]).toEqual([['a', 'c'], expect.stringContaining('set aside')]);
  });

  test.each([
    ['is garbled', () => {}, 'garbled'],
    ['has lost its file', () => loseFiles((text) => text.includes('doomed')), [['doomed', 1]]],
  ])('a row of the log that %s', async (_what, harm, changes) => {
    await leaveBehind(threeWrites, { tamper: ({ log }) => log.unshift({ serial: 0.5, time: 0, changes }) });
    harm();
    const tab = openTab();
    await finish(tab.idle());
    expect([initials(), tab.errors]).toMatchObject([
      ['a', 'b', 'c'],
      [{ message: expect.stringContaining('set aside') }],
    ]);
  });
});

describe('a sound request that the rules of this page cannot take', () => {
  test('fails as rejected if it costs more than their limit, and can be retried under another', async () => {
    await leaveBehind([
      ['POST /notes', 'a', { cost: 5 }],
      ['POST /notes', 'b'],
    ]);
    const tab = openTab({ limit: { cost: 2, per: 1000 } });
    await finish(tab.idle());
    expect([server.bodies, await reasonsOf(tab)]).toEqual([['b'], ['rejected']]);
    tab.configure({ [API]: {} });
    await finish((await finish(tab.failed()))[0].retry());
    await advance();
    expect(server.bodies).toEqual(['b', 'a']);
  });

  test('keeps its place while partition throws, and then goes', async () => {
    await leaveBehind([
      ['POST /notes', 'a'],
      ['POST /notes', 'b'],
    ]);
    const app = {};
    const tab = openTab({ partition: () => app.account.id });
    await advance();
    expect([tab.status(), tab.errors[0]]).toMatchObject([{ stored: 2, failed: 0 }, { name: 'TypeError' }]);
    app.account = { id: 1 };
    await advance(6000);
    expect(server.bodies).toEqual(['a', 'b']);
  });

  test('expires if partition never stops throwing', async () => {
    await leaveBehind([['POST /notes', 'a']]);
    const tab = openTab({ partition: () => JSON.parse('') });
    await advance();
    await skip(8 * DAY);
    await advance(MINUTE);
    expect([await reasonsOf(tab), await bodiesOf(tab.failed())]).toEqual([['expired'], ['a']]);
  });
});

test('start-up reads no body, and sending reads only those that go', async () => {
  await leaveBehind(range(40).map((n) => [`PUT /notes/${n}`, 'x'.repeat(30_000)]));
  const reads = ['get', 'getAll', 'openCursor'].map((method) => vi.spyOn(IDBObjectStore.prototype, method));
  const bytesRead = () => textOf(reads.flatMap(({ mock }) => mock.results.map(({ value }) => value.result))).length;
  const tab = openTab({ limit: { requests: 2, per: 60_000 } });
  tab.pause();
  await advance();
  expect(tab.status()).toMatchObject({ stored: 40, waiting: 40 });
  const atStart = bytesRead();
  expect(atStart).toBeLessThan(30_000);
  tab.resume();
  await advance();
  expect(Math.floor((bytesRead() - atStart) / 30_000)).toBe(2);
});

test('a large body is not kept in memory, but read when it is sent', async () => {
  const tab = openTab();
  const body = 'x'.repeat(5_000_000);
  tab.pause();
  await finish(tab.queue('POST /videos', body).persisted);
  const read = vi.spyOn(IDBObjectStore.prototype, 'get');
  tab.resume();
  await finish(tab.idle());
  expect(read.mock.results.some(({ value }) => value.result?.[0] === body)).toBe(true);
  expect(server.bodies[0]).toHaveLength(body.length);
});

test('a read at start-up does not wait for a long backlog to be replayed', async () => {
  await leaveBehind(range(4000).map((n) => [`PUT /notes/${n}`, 'a']));
  let storedAtSend;
  const fetch = async () => ((storedAtSend = tab.status().stored), new Response());
  const tab = openTab({ limit: { requests: 10, per: 1000 } }, { fetch });
  tab.pause(`${API}/notes`);
  await finish(tab.send('GET /profile'));
  expect(storedAtSend).toBe(0);
  await advance();
  expect(tab.status().stored).toBe(4000);
});

test('the log stays short while writes pass a request that stays', async () => {
  const tab = openTab({ concurrency: 6 });
  tab.pause(`${API}/held`);
  tab.queue('PUT /held', 'stays');
  await finish(Promise.all(range(600).map((n) => tab.send(`PUT /notes/${n}`, 'passes'))));
  expect((await finish(readDatabase())).log.flatMap(({ changes }) => changes).length).toBeLessThan(300);
  await crash();
  await finish(openTab().idle());
  expect(server.bodies.slice(600)).toEqual(['stays']);
});
