// @vitest-environment node
import { describe, expect, test, vi } from 'vitest';
import { readDatabase, textOf } from './platform.js';
import {
  advance,
  bodiesOf,
  crash,
  DAY,
  fateOf,
  finish,
  MINUTE,
  NO_KEYS,
  openTab,
  range,
  reasonsOf,
  retryFirst,
  server,
  skip,
  sleep,
  useWorld,
} from './world.js';

useWorld();

describe('failed()', () => {
  test('a write that always gets 500 delays only its successors, and ends there', async () => {
    server.respond = ({ body }) => (body === 'bad' ? 500 : 200);
    const tab = openTab();
    const fates = [
      ['PUT /notes/1', 'bad'],
      ['POST /notes/1/tags', 'behind'],
      ['PUT /notes/2', 'beside'],
    ].map((write) => fateOf(tab.send(...write)));
    await advance();
    expect(server.effects).toMatchObject([{ body: 'beside' }]);
    expect(await finish(Promise.all(fates))).toEqual([500, 200, 200]);
    expect(server.bodies.filter((body) => body === 'bad')).toHaveLength(10);
    expect(await finish(tab.failed())).toMatchObject([{ reason: 'out-of-attempts', response: { status: 500 } }]);
  });

  test('a refusal goes there only if no caller hears it', async () => {
    server.respond = () => 422;
    const tab = openTab();
    tab.queue('POST /notes', 'unheard');
    await finish(tab.send('POST /notes', 'heard'));
    expect([await bodiesOf(tab.failed()), await reasonsOf(tab)]).toEqual([['unheard'], ['rejected']]);
  });

  test.each([
    ['a new key after a refusal', 422, 2],
    ['the old key when it may have run', 500, 1],
  ])('retry sends it again from any tab, with %s', async (_what, status, keys) => {
    server.respond = () => status;
    const [first, second] = [openTab({ retry: false }), openTab()];
    first.queue('POST /notes', new Blob(['a']));
    await advance();
    server.respond = () => 200;
    const [failed] = await finish(second.failed());
    await finish(Promise.all([failed.retry(), failed.retry()]));
    await advance();
    expect([server.bodies, new Set(server.calls.map(({ key }) => key)).size]).toEqual([['a', 'a'], keys]);
    expect([first, second].map((tab) => tab.status())).toMatchObject(range(2).map(() => ({ stored: 0, failed: 0 })));
  });

  test('discard takes it off the disk', async () => {
    server.respond = () => 422;
    const tab = openTab();
    tab.queue('POST /notes', 'regret');
    await advance();
    await finish((await finish(tab.failed()))[0].discard());
    expect(textOf(await finish(readDatabase()))).not.toContain('regret');
  });

  test('a later PATCH supersedes nothing, since it may change other fields', async () => {
    server.respond = ({ body }) => (/title|body/.test(body) ? 422 : 200);
    const tab = openTab();
    for (const field of ['title', 'body', 'colour', 'pinned']) tab.queue('PATCH /notes/1', field);
    await finish(tab.idle());
    expect(await reasonsOf(tab)).toEqual(['rejected', 'rejected']);
  });

  test('retry can send a corrected body, under a new key', async () => {
    server.respond = ({ body }) => (body === 'right' ? 200 : 422);
    const tab = openTab();
    tab.queue('POST /notes', 'wrong');
    await finish(tab.idle());
    await retryFirst(tab, { body: new Blob(['right']) });
    await advance();
    expect(server.bodies).toEqual(['wrong', 'right']);
    expect(server.calls[1].key).not.toBe(server.calls[0].key);
  });

  test('a corrected body gets a new key after a refusal that followed a lost reply', async () => {
    const replies = [502, 422];
    server.respond = () => replies.shift();
    const tab = openTab();
    tab.queue('POST /notes', 'wrong');
    await finish(tab.idle());
    await retryFirst(tab, { body: 'right' });
    await advance();
    expect(server.bodies).toEqual(['wrong', 'wrong', 'right']);
    expect(server.calls[2].key).not.toBe(server.calls[0].key);
  });

  test('a corrected body is refused while the first may have run, and takes a new key when forced', async () => {
    server.respond = () => sleep(1000);
    const tab = openTab();
    const client = new AbortController();
    tab.queue('POST /orders', 'one book', {}, { signal: client.signal });
    await advance();
    client.abort();
    await advance(1000);
    await expect(retryFirst(tab, { body: 'two books' })).rejects.toThrow(/may have run.*force: true/);
    expect(await bodiesOf(tab.failed())).toEqual(['one book']);
    await retryFirst(tab, { body: 'two books', force: true });
    await advance(2000);
    expect(server.applied).toEqual(['one book', 'two books']);
  });

  test.each([403, 409, 417])('a %i after a lost reply does not end the doubt', async (status) => {
    const replies = [502, status];
    server.respond = () => replies.shift();
    const tab = openTab({ retry: false });
    tab.queue('POST /orders', 'a');
    await finish(tab.idle());
    expect(await finish(tab.failed())).toMatchObject([{ mayHaveRun: true, response: { status } }]);
    await expect(retryFirst(tab, { body: 'b' })).rejects.toThrow('may have run');
  });

  test('an unchanged retry after a 409 keeps its key, since the browser may have resent the write', async () => {
    const replies = [409];
    server.respond = () => replies.shift();
    const tab = openTab();
    tab.queue('POST /orders', 'a');
    await finish(tab.idle());
    await retryFirst(tab);
    await finish(tab.idle());
    expect(server.calls.map(({ key }) => key)).toEqual([expect.any(String), server.calls[0].key]);
  });

  test('a key of the app’s own changes with the body, to the one that the retry brings if any', async () => {
    server.respond = () => 422;
    const tab = openTab();
    tab.queue('POST /orders', 'a', {}, { headers: { 'idempotency-key': 'own' } });
    for (const changes of [{}, { body: 'b', headers: { 'Idempotency-Key': 'next' } }, { body: 'c' }]) {
      await finish(tab.idle());
      await retryFirst(tab, changes);
    }
    await finish(tab.idle());
    expect(server.calls.map(({ key }) => key)).toEqual([
      'own',
      'own',
      'next',
      expect.stringMatching(/^[\da-f-]{30,}$/),
    ]);
  });

  test('retry can change a header, and keeps the others and the body', async () => {
    server.respond = ({ headers }) => (headers['if-match'] === '"2"' ? 200 : 412);
    const tab = openTab();
    tab.queue('PUT /notes/1', new Blob(['a']), {}, { headers: { 'if-match': '"1"', 'x-client': 'web' } });
    await finish(tab.idle());
    await retryFirst(tab, { headers: { 'If-Match': '"2"' } });
    await finish(tab.idle());
    expect(server.effects).toMatchObject([{ body: 'a', headers: { 'x-client': 'web' } }]);
    expect(server.calls[1].key).not.toBe(server.calls[0].key);
  });

  test.each([
    [(failed) => failed.retry({ force: 'yes' }), /force must be true or false, but was "yes"/],
    [(failed) => failed.retry({ headers: 'a: b' }), /headers must be .* but was "a: b"/],
    [(failed) => failed.retry({ headers: { authorization: 'a' } }), /"authorization" header is never written/],
    [(failed) => failed.resolve({ id: 1 }), /response must be an unread Response/],
    [(failed) => failed.resolve(new Response('', { status: 404 })), /with a 2xx status/],
  ])('%s is refused, and the write stays', async (act, message) => {
    server.respond = () => 422;
    const tab = openTab();
    tab.queue('POST /notes', 'a');
    await finish(tab.idle());
    await expect(finish(tab.failed().then(([failed]) => act(failed)))).rejects.toThrow(message);
    expect(await reasonsOf(tab)).toEqual(['rejected']);
  });

  test('a rejection that comes minutes after the call goes there, and to its caller too', async () => {
    server.isDown = true;
    const tab = openTab();
    const fate = fateOf(tab.send('POST /notes', 'a'));
    await advance(2 * MINUTE);
    Object.assign(server, { isDown: false, respond: () => 422 });
    expect(await finish(fate)).toBe(422);
    expect(await finish(tab.failed())).toMatchObject([{ reason: 'rejected', mayHaveRun: false }]);
  });

  test.each([
    ['a 200 that isRejected', 'POST /notes', [200], 'DependencyError', ['rejected']],
    ['a repeated DELETE’s 404', 'DELETE /notes/1', [502, 404], 200, []],
    ['a 412 after a lost reply', 'PUT /notes/1', [502, 412], 'DependencyError', ['unknown-outcome']],
  ])(
    '%s means the same to a caller whose write another tab has sent',
    async (_what, target, replies, next, reasons) => {
      const statuses = [...replies];
      server.respond = () => statuses.shift();
      const rule = { sequence: 'one', isRejected: async (reply) => reply.ok && (await reply.json()).echo === 'a' };
      const [caller, adopter] = [openTab(rule), openTab(rule)];
      caller.pause();
      const fates = [caller.send(target, 'a'), caller.send('PUT /tags', 'b', { persist: false })].map(fateOf);
      await advance();
      caller.freeze();
      await advance(3000);
      caller.thaw();
      await advance();
      caller.resume();
      expect(await finish(Promise.all(fates))).toEqual([replies.at(-1), next]);
      expect(await reasonsOf(adopter)).toEqual(reasons);
    },
  );

  test('a write that may have run keeps its key through a retry that never left', async () => {
    const tab = openTab({ retry: false });
    server.respond = () => 500;
    tab.queue('POST /orders', 'a');
    await finish(tab.idle());
    tab.pause();
    await retryFirst(tab);
    await skip(8 * DAY);
    await advance(MINUTE);
    expect(await reasonsOf(tab)).toEqual(['expired']);
    tab.resume();
    for (const status of [403, 200]) {
      server.respond = () => status;
      await retryFirst(tab);
      await advance();
    }
    expect(server.calls.map(({ key }) => key)).toEqual(range(3).map(() => server.calls[0].key));
  });

  test('idle waits for a write that has just been retried', async () => {
    const tab = openTab();
    server.respond = () => 422;
    tab.queue('POST /notes', 'a');
    await finish(tab.idle());
    server.respond = () => {};
    const [failed] = await finish(tab.failed());
    await finish(failed.retry().then(() => tab.idle()));
    expect(server.applied).toEqual(['a']);
  });

  test('an entry that sits there keeps no timer going', async () => {
    server.respond = () => 422;
    const tab = openTab();
    tab.queue('POST /notes', 'a');
    await advance(10_000);
    expect(await reasonsOf(tab)).toEqual(['rejected']);
    await advance();
    expect(vi.getTimerCount(), 'in the tab that sent it').toBe(0);
    await crash();
    openTab();
    await advance(10_000);
    expect(vi.getTimerCount(), 'in a later page').toBe(0);
  });

  test.each([
    ['a spent quota', 503, { ratelimit: 'limit=5, remaining=0, reset=1' }],
    ['Retry-After beside a quota', 503, { 'retry-after': '1', 'x-ratelimit-limit': '5', 'x-ratelimit-remaining': '4' }],
    ['a header that only mentions idempotency', 502, {}, { 'x-idempotent': 'false' }],
  ])('a POST with no key is sent once when it fails with %s', async (_what, status, replyHeaders, headers) => {
    server.respond = () => new Response(null, { status, headers: replyHeaders });
    const tab = openTab(NO_KEYS);
    tab.queue('POST /payments', 'a', {}, { headers });
    await advance(2 * MINUTE);
    expect(server.bodies).toEqual(['a']);
    expect(await reasonsOf(tab)).toEqual(['unknown-outcome']);
  });

  test.each([true, false])('a later write to the same resource supersedes it (stored: %s)', async (persist) => {
    server.respond = ({ body }) => (body === 'new' ? 200 : 422);
    const tab = openTab();
    for (const target of ['PUT /notes/1', 'PUT /notes/1?lang=de', 'POST /notes/1', 'PUT /notes/2'])
      tab.queue(target, 'old', { meta: target });
    await finish(tab.send('PUT /notes/1', 'new', { persist }));
    await advance();
    expect(await reasonsOf(tab)).toEqual(['superseded', 'rejected', 'rejected', 'rejected']);
  });
});

test.each([
  ['abort', (ticket) => ticket.abort()],
  ['resolve', (ticket) => ticket.resolve(new Response())],
  ['reject', (ticket) => ticket.reject(new Error('no'))],
])('a ticket’s %s deletes the stored request, even before it is written', async (_name, end) => {
  const tab = openTab();
  tab.pause();
  const later = tab.queue('POST /notes', 'a');
  end(tab.queue('POST /notes', 'b'));
  end(tab.queue('POST /notes', new Blob(['c'])));
  await advance();
  end(later);
  await finish(tab.idle());
  await crash();
  await finish(openTab().idle());
  expect(server.calls).toEqual([]);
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
