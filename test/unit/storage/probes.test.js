// @vitest-environment node
import { causeOf, purposeOf, createThrottler } from 'sluice-fetch';
import { describe, expect, test } from 'vitest';
import {
  advance,
  API,
  fateOf,
  finish,
  MINUTE,
  never,
  NO_KEYS,
  openTab,
  PROBE,
  range,
  reasonsOf,
  server,
  session,
  signInPage,
  useWorld,
} from './world.js';

useWorld();

const post = (tab, count) => range(count).map((n) => tab.send('POST /notes', `${n}`, { sequence: false }));

test('a write that would not survive an outage is refused, with the four ways', async () => {
  const tab = openTab({ idempotencyKey: false });
  await expect(tab.send('POST /notes', 'a')).rejects.toMatchObject({
    name: 'StorageError',
    message: expect.stringMatching(/idempotencyKey.*idempotent.*reconcile.*probe/),
  });
  await expect(tab.send('PUT /notes/1', 'a', { idempotent: false })).rejects.toThrow('not safe to repeat');
  expect(await finish(fateOf(tab.send('POST /notes', 'a', { idempotent: true })))).toBe(200);
  expect(server.calls).toHaveLength(1);
});

test.each([{ probe: true }, { probe: 'https://' }, { reconcile: '/notes' }, { keyLifetime: '1h' }, { keyLifetime: 0 }])(
  '%j gets an error that names it, with or without storage',
  (rule) => {
    const message = `${Object.keys(rule)[0]} must be`;
    expect(() => openTab(rule)).toThrow(message);
    expect(() => createThrottler({ rules: { [API]: rule } })).toThrow(message);
  },
);

describe('a probe', () => {
  test('is one prepared read on the write’s origin, past any cache, before a run of writes', async () => {
    const tab = openTab({ ...NO_KEYS, probe: '/health', prepare: () => ({ headers: { authorization: 'a' } }) });
    const purposes = [];
    tab.on('started', ({ ticket }) => purposes.push(purposeOf(ticket)));
    await finish(Promise.all(range(3).map(() => tab.send('POST /notes', 'a', {}, { credentials: 'include' }))));
    expect(server.probes).toMatchObject([{ method: 'GET', url: PROBE, cache: 'no-store', credentials: 'include' }]);
    expect(server.probes[0].headers.get('authorization')).toBe('a');
    expect(purposes).toEqual(['probe', null, null, null]);
  });

  test('is not asked before a write that is safe to repeat, but is in its outage', async () => {
    server.gateway = 502;
    const ticket = openTab({ probe: PROBE }).queue('POST /notes', 'a');
    await advance(100);
    expect(server.probes).toEqual([]);
    await advance(5000);
    expect([server.calls.length, server.probes.length]).toEqual([1, 10]);
    expect(causeOf(ticket)).toEqual({ kind: 'breaker', collection: `${API}/notes`, probe: PROBE });
  });

  test.each([
    ['no network', { isDown: true }, 'offline'],
    ['a failing gateway', { gateway: 502 }, 'offline'],
    ['a 500', { health: () => new Response(null, { status: 500 }) }, 'offline'],
    ['no answer', { health: never }, 'offline'],
    ['a 401', { gateway: 401 }, 'auth'],
    ['a sign-in page', { health: signInPage }, 'auth'],
  ])('that meets %s keeps 12 writes back, and then they all arrive', async (_what, trouble, blockedBy) => {
    const { health } = server;
    Object.assign(server, trouble);
    const tab = openTab(NO_KEYS);
    const replies = post(tab, 12);
    await advance(MINUTE + 1000);
    expect([tab.status().blockedBy, server.calls]).toEqual([blockedBy, []]);
    Object.assign(server, { isDown: false, gateway: undefined, health });
    await finish(Promise.all(replies), 61_000);
    expect([server.calls.length, await reasonsOf(tab)]).toEqual([12, []]);
  });

  test('lets the next user’s write go, although it is asked for one of the last user', async () => {
    server.gateway = 502;
    const tab = openTab(NO_KEYS);
    tab.queue('POST /notes/1', 'ann');
    await advance(2000);
    session.user = 'bob';
    const fate = fateOf(tab.send('POST /notes/2', 'bob'));
    await advance(2000);
    server.gateway = undefined;
    expect([await finish(fate, 5000), server.bodies]).toEqual([200, ['bob']]);
  });

  test.each([
    ['a 401 lets the write go', () => new Response(null, { status: 401 }), ['a']],
    ['a sign-in page keeps the write back', signInPage, []],
  ])('with no user that meets %s', async (_what, health, bodies) => {
    session.user = null;
    server.health = health;
    openTab(NO_KEYS).queue('POST /magic-links', 'a');
    await advance();
    expect(server.bodies).toEqual(bodies);
  });

  test('that the server does not know is reported once', async () => {
    server.health = () => new Response(null, { status: 404 });
    const tab = openTab(NO_KEYS);
    tab.queue('POST /notes', 'a');
    await advance(5000);
    expect(tab.errors).toMatchObject([{ message: expect.stringContaining('probe gives 404') }]);
  });

  test('that sees a sign-in page too lets the writes go by itself once that is gone', async () => {
    const { health } = server;
    server.respond = () => (server.health = signInPage)();
    const tab = openTab(NO_KEYS);
    for (const body of 'ab') tab.queue('POST /notes', body);
    await advance(2 * MINUTE);
    Object.assign(server, { respond() {}, health });
    await finish(tab.idle(), 61_000);
    expect(server.applied).toEqual(['b']);
  });

  test('is asked again after a second with no answer', async () => {
    const tab = openTab(NO_KEYS);
    await finish(tab.send('POST /notes', 'a'));
    await advance(1001);
    server.gateway = 504;
    const ticket = tab.queue('POST /notes', 'b');
    await advance(2000);
    expect([server.bodies, ticket.blockedBy]).toEqual([['a'], 'offline']);
  });

  test('is not spared by a read that a service worker may have made up', async () => {
    navigator.serviceWorker = { controller: {} };
    const tab = openTab(NO_KEYS);
    await finish(tab.send('GET /notes'));
    await finish(tab.send('POST /notes', 'a'));
    expect(server.probes).toHaveLength(1);
  });

  test.each([
    ['the browser has gone offline', () => dispatchEvent(new Event('offline'))],
    ['it has been paused', (tab) => (tab.pause(), setTimeout(tab.resume, MINUTE))],
  ])('vouches no more for a write that waits for a slot once %s', async (_what, interrupt) => {
    // The probe and the first write fill it.
    const tab = openTab({ ...NO_KEYS, limit: { requests: 2, per: 10_000 } });
    for (const body of 'ab') tab.queue('POST /notes', body, { sequence: false });
    await advance();
    server.isDown = true;
    interrupt(tab);
    await advance(2 * MINUTE);
    expect(tab.status()).toMatchObject({ stored: 1, failed: 0, blockedBy: 'offline' });
  });

  test('counts against a limit, and leaves the next slot to its write', async () => {
    const tab = openTab({ ...NO_KEYS, limit: { requests: 1, per: 20_000 } });
    const replies = post(tab, 1);
    await advance(19_000);
    expect([server.probes.length, server.calls.length]).toEqual([1, 0]);
    await finish(Promise.all(replies), 5000);
    expect(server.probes).toHaveLength(1);
  });

  test('does not cost its write its place among the requests that are called later', async () => {
    const tab = openTab({ ...NO_KEYS, limit: { requests: 1, per: 1000 } });
    post(tab, 1);
    await advance(1);
    for (const n of range(8)) void tab.send(`GET /tags/${n}`);
    await advance(3500);
    expect(server.bodies).toContain('0');
    await finish(tab.idle());
  });

  test('does not replace its write under a rule that sets replace', async () => {
    expect(await finish(fateOf(openTab({ ...NO_KEYS, replace: 'draft' }).send('POST /notes', 'a')))).toBe(200);
  });
});
