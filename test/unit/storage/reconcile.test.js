// @vitest-environment node
import { causeOf, purposeOf, pendingWrites, restBatch, tempIds } from 'sluice-fetch';
import { batchHandler } from 'sluice-fetch/server';
import { describe, expect, test, vi } from 'vitest';
import * as release from '../../fixtures/release-0.2.0.min.js';
import {
  advance,
  API,
  crash,
  DAY,
  fateOf,
  finish,
  MINUTE,
  never,
  NO_KEYS,
  openTab,
  range,
  reasonsOf,
  retryFirst,
  server,
  session,
  skip,
  sleep,
  useWorld,
} from './world.js';

useWorld();

const HOUR = 60 * MINUTE;
const use = [pendingWrites, tempIds];
const lost = () => Promise.reject(new TypeError('Failed to fetch'));
const written = () => server.calls.filter(({ method }) => method !== 'GET');

/** Makes the server one that keeps a row for each write. `fateOf(n)` may lose the nth request or its reply. */
function keepRows(fateOfWrite = () => {}) {
  const rows = [];
  let count = 0;
  server.respond = ({ method, path, body }) => {
    // Release 0.2.0 probes with HEAD.
    if (method === 'HEAD') return 200;
    if (method === 'GET') return Response.json(rows);
    const fate = fateOfWrite(count++);
    if (fate === 'request') return lost();
    const row = { id: 100 + rows.length, path, body };
    rows.push(row);
    if (fate === 'reply') return lost();
    return fate === 'hang' ? never() : (fate ?? Response.json(row, { status: 201 }));
  };
  return rows;
}

async function lookUp(request, { fetch }) {
  const body = await request.text();
  const row = (await (await fetch(request.url)).json()).find((each) => each.body === body);
  return row ? Response.json(row, { status: 201 }) : null;
}

const openOldTab = () =>
  release.createThrottler({
    storage: release.indexedDbStorage({ name: 'app' }),
    user: () => session.user,
    rules: { [API]: { persist: true } },
    fetch: server.fetch,
  });

const under = (reconcile = lookUp) => ({ idempotencyKey: false, reconcile });
const first = (fate) => (n) => (n ? undefined : fate);
const bodiesIn = (rows) => rows.map(({ body }) => body);

describe('reconcile', () => {
  test('makes 100 rows of 100 writes with no key, though a tenth of requests and of replies are lost', async () => {
    const rows = keepRows((n) => ({ 3: 'request', 8: 'reply' })[n % 10]);
    const tab = openTab({ ...under(), concurrency: 1 });
    const bodies = range(100).map(String);
    for (const body of bodies) tab.queue('POST /notes', body);
    await advance(5 * MINUTE);
    expect([bodiesIn(rows), await reasonsOf(tab)]).toEqual([bodies, []]);
  });

  test.each(['reply', 500, 504])(
    'is asked ten seconds after a failure (%s), and its response is the reply',
    async (fate) => {
      keepRows(first(fate));
      const reconcile = vi.fn(lookUp);
      const tab = openTab(under(reconcile));
      const reads = [];
      tab.on('started', ({ ticket }) => reads.push(purposeOf(ticket)));
      const ticket = tab.queue('POST /notes', 'a', { meta: 7 });
      await advance(9900);
      expect([reconcile.mock.calls, causeOf(ticket)]).toEqual([[], { kind: 'reconcile' }]);
      expect(await finish(tab.stored())).toMatchObject([{ mayHaveRun: true }]);
      expect(await (await finish(ticket.result, 1000)).json()).toMatchObject({ id: 100 });
      expect([reconcile.mock.calls[0][1].meta, reads]).toEqual([7, [null, 'reconcile']]);
    },
  );

  test.each([{}, NO_KEYS])('holds up no unrelated write of its collection meanwhile (%j)', async (rule) => {
    keepRows(first('reply'));
    const tab = openTab({ ...under(), ...rule, sequence: false });
    tab.queue('POST /notes', 'a');
    await advance(100);
    expect(await finish(fateOf(tab.send('POST /notes', 'b')), 1200)).toBe(201);
  });

  test('is asked by one of two tabs after a crash in mid-attempt, with real ids, and gives one', async () => {
    const rows = keepRows((n) => (n === 1 ? 'hang' : undefined));
    const tab = openTab(under(), { use });
    const [list, note] = [tab.tempId(), tab.tempId()];
    tab.queue('POST /lists', 'list', { creates: list });
    tab.queue(`POST /lists/${list}/notes`, 'note', { creates: note });
    tab.queue(`PATCH /notes/${note}`, 'edit');
    await advance();
    await crash();
    const reconcile = vi.fn(lookUp);
    range(2).forEach(() => openTab(under(reconcile), { use }));
    await advance(12_000);
    expect(reconcile.mock.calls.map(([{ url }]) => url)).toEqual([`${API}/lists/100/notes`]);
    expect(rows.map(({ path }) => path)).toEqual(['/lists', '/lists/100/notes', '/notes/101']);
  });

  test('settles each write of a bulk call whose reply is lost', async () => {
    const rows = keepRows();
    const handler = batchHandler(server.answer);
    let bulkCalls = 0;
    async function fetch(input, init) {
      const request = new Request(input, init);
      if (!request.url.endsWith('/batch')) return server.answer(request);
      const reply = await handler(request);
      return bulkCalls++ ? reply : reply.text().then(lost);
    }
    const tab = openTab({ ...under(), batch: restBatch({ endpoint: `${API}/batch`, threshold: 2 }) }, { fetch });
    const bodies = range(10).map(String);
    for (const body of bodies) tab.queue('POST /notes', body);
    await finish(tab.idle(), 30_000);
    expect([bodiesIn(rows), await reasonsOf(tab)]).toEqual([bodies, []]);
    expect(bulkCalls).toBeGreaterThan(0);
  });

  test.each([
    ['hangs', never, /reconcile took over/],
    ['throws', () => JSON.parse('{'), /JSON/],
    ['returns nothing', () => {}, /must be null or an unread Response, but was undefined/],
    ['returns false', () => false, /but was false/],
    ['returns the record', () => ({ id: 100 }), /but was \{id: 100\}/],
  ])('that %s is reported and asked again, and nothing is sent meanwhile', async (_what, broken, message) => {
    const rows = keepRows(first('reply'));
    let hook = broken;
    const tab = openTab(under((...args) => hook(...args)));
    const fate = fateOf(tab.send('POST /notes', 'a'));
    await advance(45_000);
    expect(tab.errors[0].message).toMatch(message);
    hook = lookUp;
    expect(await finish(fate)).toBe(201);
    expect(bodiesIn(rows)).toEqual(['a']);
  });

  test('is not believed once the user has changed', async () => {
    keepRows(first('reply'));
    const reconcile = vi.fn(lookUp).mockImplementationOnce(() => ((session.user = 'bob'), null));
    const tab = openTab(under(reconcile));
    tab.queue('POST /notes', 'a');
    await advance(15_000);
    session.user = 'ann';
    await finish(tab.idle());
    expect(written()).toHaveLength(1);
  });

  test('is not believed if another tab has sent the write while it was asked', async () => {
    const rows = keepRows((n) => ['request', 'reply'][n]);
    const slow = vi.fn(lookUp).mockImplementationOnce(() => sleep(20_000).then(() => null));
    const [tab, other] = [openTab(under(slow)), openTab(under())];
    tab.queue('POST /notes', 'a');
    await advance(11_000);
    tab.freeze();
    await advance(13_000);
    await finish(other.close());
    tab.thaw();
    await advance(MINUTE);
    expect([bodiesIn(rows), tab.status().stored]).toEqual([['a'], 0]);
  });

  test.each([
    ['has none', () => openTab(NO_KEYS)],
    ['runs release 0.2.0', openOldTab],
  ])('keeps a write in doubt from a tab that %s', async (_what, open) => {
    keepRows(first('reply'));
    openTab(under()).queue('POST /notes', 'a');
    await advance();
    await crash();
    const other = open();
    await advance(20_000);
    expect(other.status()).toMatchObject({ stored: 1, failed: 0 });
    await finish(openTab(under()).idle());
    expect(written()).toHaveLength(1);
  });

  test('keeps a write from release 0.2.0 once it has taken over that release’s attempt', async () => {
    const rows = keepRows(first('hang'));
    openOldTab().enqueue(`${API}/notes`, { method: 'POST', body: 'a' });
    await advance();
    await crash();
    openTab(under());
    await advance();
    await crash();
    openOldTab();
    await advance(5000);
    await finish(openTab(under()).idle());
    expect(bodiesIn(rows)).toEqual(['a']);
  });

  test.each([
    ['the network drops', { isDown: true }, 130],
    ['the session expires', { gateway: 401 }, 5],
  ])('probes at the breaker’s gaps if %s while it waits to ask', async (_what, trouble, most) => {
    keepRows(first('reply'));
    const send = vi.fn(server.fetch);
    openTab({ ...NO_KEYS, reconcile: lookUp }, { fetch: send }).queue('POST /notes', 'a');
    await advance(5000);
    Object.assign(server, trouble);
    send.mockClear();
    await advance(MINUTE);
    expect(send.mock.calls.length).toBeGreaterThan(0);
    expect(send.mock.calls.length).toBeLessThan(most);
  });

  test('that finds its write closes the breaker, so the others in doubt are asked about at once', async () => {
    const rows = keepRows(() => 'reply');
    const tab = openTab({ ...NO_KEYS, reconcile: lookUp, sequence: false });
    for (const n of range(6)) tab.queue('POST /notes', `${n}`);
    await advance(200);
    server.gateway = 401;
    await advance(20_000);
    server.gateway = undefined;
    tab.retryNow();
    await finish(tab.idle(), 5000);
    expect([rows.length, await reasonsOf(tab)]).toEqual([6, []]);
  });

  test.each([
    ['has no reconcile', () => openTab()],
    ['runs release 0.2.0', openOldTab],
  ])('leaves a write that is safe to repeat to a tab that %s', async (_what, open) => {
    const rows = keepRows(first('request'));
    openTab(under()).queue('PUT /notes/1', 'a');
    await advance(100);
    await crash();
    open();
    await advance(5000);
    expect(bodiesIn(rows)).toEqual(['a']);
  });

  test('keeps a write that has outlived its key from a tab that would send it again', async () => {
    const rows = keepRows(first('reply'));
    openTab({ reconcile: lookUp, keyLifetime: 5 * MINUTE }).queue('POST /notes', 'a');
    await advance(100);
    await crash();
    await skip(10 * MINUTE);
    openOldTab();
    await advance(20_000);
    expect(written()).toHaveLength(1);
    await finish(openTab({ reconcile: lookUp, keyLifetime: 5 * MINUTE }).idle());
    expect([written().length, bodiesIn(rows)]).toEqual([1, ['a']]);
  });

  test('that new rules have dropped leaves its write in failed(), and not sent again', async () => {
    keepRows(first('reply'));
    const tab = openTab(under());
    tab.queue('POST /notes', 'a');
    await advance();
    tab.configure({ [API]: { persist: true, ...NO_KEYS } });
    await finish(tab.idle());
    expect([written().length, await reasonsOf(tab)]).toEqual([1, ['unknown-outcome']]);
  });

  test('is asked before a retry, unless that is forced', async () => {
    const rows = keepRows((n) => (n < 2 ? 500 : undefined));
    const tab = openTab({ ...under(), retry: false });
    for (const body of 'ab') tab.queue(`POST /notes/${body}`, body);
    await finish(tab.idle());
    await retryFirst(tab);
    await retryFirst(tab, { force: true });
    await finish(tab.idle());
    expect([bodiesIn(rows), await reasonsOf(tab)]).toEqual([['a', 'b', 'b'], []]);
  });
});

describe('a write whose reply is lost, the next morning', () => {
  async function nextMorning(rule, target = 'POST /notes') {
    keepRows(first('reply'));
    openTab(rule).queue(target, 'a');
    await advance(200);
    await crash();
    await skip(DAY / 2);
    const tab = openTab(rule);
    await advance(MINUTE);
    return [written().length, await reasonsOf(tab)];
  }

  test('goes again under its key', async () => expect(await nextMorning({ reconcile: never })).toEqual([2, []]));

  test('has expired if its key has', async () => {
    expect(await nextMorning({ keyLifetime: HOUR })).toEqual([1, ['expired']]);
  });

  test('is reconciled if its key has expired', async () => {
    expect(await nextMorning({ keyLifetime: HOUR, reconcile: lookUp })).toEqual([1, []]);
  });

  test('goes again if it needs no key', async () => {
    expect(await nextMorning({ keyLifetime: HOUR }, 'PUT /notes/1')).toEqual([2, []]);
  });
});

describe('resolve()', () => {
  async function failCreate() {
    const rows = keepRows(first('reply'));
    const tab = openTab(NO_KEYS, { use });
    const note = tab.tempId();
    tab.queue('POST /notes', 'note', { creates: note });
    tab.queue(`PATCH /notes/${note}`, 'edit');
    await finish(tab.idle());
    await crash();
    return { rows, note, tab: openTab(NO_KEYS, { use }) };
  }

  test.each(['failed', 'pending'])('on %s() after a reload lets dependents go, and onResult hears it', async (list) => {
    const { rows, note, tab } = await failCreate();
    const heard = [];
    tab.onResult(async ({ response }) => heard.push((await response.json()).id));
    await finish(tab.restored());
    const writes = await finish(tab[list]());
    expect(writes).toMatchObject([
      { reason: 'unknown-outcome', mayHaveRun: true },
      { reason: 'dependency-failed', mayHaveRun: false },
    ]);
    await finish(writes[0].resolve(Response.json({ id: 100 })));
    await finish(tab.idle());
    expect(rows.map(({ path }) => path)).toEqual(['/notes', '/notes/100']);
    expect([heard, tab.realId(note), tab.pending()]).toEqual([[100, 101], 100, []]);
  });

  test('with no id for a create leaves all in failed(), and sends nothing', async () => {
    const { rows, tab } = await failCreate();
    await finish((await finish(tab.failed()))[0].resolve(new Response('ok')));
    await finish(tab.idle());
    expect([rows.length, await reasonsOf(tab)]).toEqual([1, ['unknown-outcome', 'dependency-failed']]);
    expect(await finish(tab.failed())).toMatchObject([{ mayHaveRun: true }, {}]);
  });

  test('needs no network, and does not replace a newer write', async () => {
    keepRows(first('reply'));
    const tab = openTab({ ...NO_KEYS, replace: 'draft' });
    tab.queue('POST /notes', 'old');
    await finish(tab.idle());
    server.isDown = true;
    tab.queue('POST /notes', 'new');
    await finish((await finish(tab.failed()))[0].resolve(new Response()));
    await advance();
    server.isDown = false;
    await finish(tab.idle());
    expect(server.bodies).toEqual(['old', 'new']);
  });
});

test('resolve() holds although the write’s maxWait is long over', async () => {
  server.respond = lost;
  const tab = openTab({ ...NO_KEYS, maxWait: MINUTE });
  tab.queue('POST /notes', 'a');
  await advance(2 * MINUTE);
  const [failed] = await finish(tab.failed());
  await finish(failed.resolve(Response.json({ id: 1 })));
  await advance(5000);
  expect(tab.status()).toMatchObject({ stored: 0, failed: 0 });
});
