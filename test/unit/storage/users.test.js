// @vitest-environment node
import { describe, expect, test, vi } from 'vitest';
import { readDatabase, textOf } from './platform.js';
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
  range,
  server,
  session,
  sleep,
  useWorld,
} from './world.js';

useWorld();

describe('another user', () => {
  test.each(['bob', null])(
    '(%s) neither sends nor sees a stored write, which goes when its own is back',
    async (user) => {
      const tab = openTab();
      const fate = fateOf(tab.send('POST /notes', 'ann’s'));
      session.user = user;
      await finish(tab.send('POST /notes', 'other’s'));
      await advance(5000);
      expect([server.bodies, await bodiesOf(tab.stored()), tab.tickets()]).toEqual([['other’s'], [], []]);
      session.user = 'ann';
      expect(await finish(fate, 2000)).toBe(200);
    },
  );

  test('status and idle leave out the stored writes of someone else', async () => {
    const tab = openTab();
    server.isDown = true;
    tab.queue('POST /notes', 'a');
    await advance();
    expect(tab.status()).toMatchObject({ waiting: 1, stored: 1 });
    session.user = 'bob';
    expect(tab.status()).toEqual({ waiting: 0, running: 0, stored: 0, failed: 0, blockedBy: null });
    await finish(tab.idle(), 2000);
  });

  test('does not adopt, hear or list what an earlier page left', async () => {
    server.respond = () => 422;
    await leaveBehind([['POST /notes', 'refused']]);
    await finish(openTab().idle());
    await leaveBehind([['POST /notes', 'unsent']]);
    session.user = 'bob';
    const tab = openTab();
    const handler = vi.fn();
    tab.onResult(handler);
    await advance(5000);
    expect([server.bodies, handler.mock.calls, await finish(tab.failed())]).toEqual([['refused'], [], []]);
    session.user = 'ann';
    await advance(2000);
    expect(handler).toHaveBeenCalledTimes(2);
  });

  test('who signs in during prepare does not send it', async () => {
    const tab = openTab({ prepare: () => sleep(1000) });
    tab.queue('POST /notes', 'a');
    await advance();
    session.user = 'bob';
    await advance(5000);
    expect(server.calls).toEqual([]);
  });

  test('who signs in while it is in flight is not shown its reply', async () => {
    const tab = openTab();
    const handler = vi.fn();
    tab.onResult(handler);
    server.respond = () => void (session.user = 'bob');
    tab.queue('POST /notes', 'a');
    await advance(5000);
    expect(handler).not.toHaveBeenCalled();
    session.user = 'ann';
    await advance(2000);
    expect(handler).toHaveBeenCalledOnce();
  });

  test('who signs in while a list is read gets their own', async () => {
    await leaveBehind([['POST /notes', 'a']]);
    const tab = openTab();
    tab.pause();
    const listing = tab.stored();
    session.user = 'bob';
    expect(await finish(listing)).toEqual([]);
  });
});

test('while user() throws, stored writes wait and the app is told', async () => {
  await leaveBehind([['POST /notes', 'old']]);
  let isBroken = false;
  const user = () => (isBroken ? session.missing.id : 'ann');
  const tab = openTab({}, { user });
  const fate = fateOf(tab.send('POST /tags', 'new'));
  isBroken = true;
  await advance(3000);
  expect([server.calls, tab.errors[0].name]).toEqual([[], 'TypeError']);
  isBroken = false;
  expect(await finish(fate, 2000)).toBe(200);
  await advance();
  expect(server.bodies.toSorted()).toEqual(['new', 'old']);
});

test('clear takes one user’s requests, failures and bodies off the disk at once', async () => {
  const tab = openTab();
  server.respond = () => 422;
  tab.queue('POST /notes', 'ann failed');
  await advance();
  tab.pause();
  const fate = fateOf(tab.send('POST /notes', new Blob(['ann waiting'])));
  session.user = 'bob';
  tab.queue('POST /notes', 'bob waiting');
  await finish(tab.clear({ user: 'ann' }));
  expect(await finish(fate)).toBe('StorageError');
  const disk = textOf(await finish(readDatabase()));
  expect(disk).not.toMatch(/\bann\b/);
  expect(disk).toContain('bob waiting');
});

describe('credentials', () => {
  const names = [
    'Authorization',
    'X-API-Key',
    'X-CSRF-Token',
    'X-XSRF-TOKEN',
    'X-Auth-Token',
    'Ocp-Apim-Subscription-Key',
    'apikey',
    'DPoP',
    'X-OTP',
    'X-WP-Nonce',
  ];

  test('reach the server and never the disk', async () => {
    const prepare = () => ({ url: `${API}/notes?access_token=SECRET`, headers: { 'x-fresh': 'SECRET' } });
    const tab = openTab({ prepare, partition: () => 'SECRET', limit: { requests: 10, per: 1000 } });
    const disks = [];
    server.respond = async () => {
      disks.push(await readDatabase());
      return new Response('refused', { status: 422, headers: { 'x-new-token': 'SECRET', 'x-trace': 'kept' } });
    };
    const headers = Object.fromEntries(names.map((name) => [name, 'SECRET']));
    tab.queue('POST /notes', 'a', {}, { headers, referrer: 'https://app.example.com/welcome?token=SECRET' });
    await finish(tab.idle());
    disks.push(await finish(readDatabase()));
    expect(server.calls[0].headers).toMatchObject({ authorization: 'SECRET', 'x-fresh': 'SECRET' });
    expect(textOf(disks)).toMatch(/welcome.*kept/);
    expect(textOf(disks)).not.toContain('SECRET');
  });

  test.each(names)('%s under a rule with no prepare is refused', async (name) => {
    const refusal = openTab().send('POST /notes', 'a', {}, { headers: { [name]: 'SECRET' } });
    await expect(refusal).rejects.toThrow(new RegExp(`"${name}" header is never written.*no prepare`, 'i'));
  });

  test.each([
    '?access_token=',
    '?a=1&API_KEY=',
    '#id_token=',
    '?X-Amz-Signature=',
    '?sig=',
    '?csrf_token=',
    '?_token=',
    '?auth=',
    '?Authorization=',
    '?bearer=',
    '?authenticity_token=',
    '?oauth_token=',
    '?sessionid=',
    '?new_password=',
    '?X-Amz-Security-Token=',
    '?user%5Bpassword%5D=',
    '#/page?%74oken=',
  ])('a URL with %s is refused', async (query) => {
    const error = await openTab()
      .send(`POST /notes${query}SECRET`, 'a')
      .catch((caught) => caught);
    expect(error.message).toMatch(/its URL holds the credential/);
    expect(error.message).not.toContain('SECRET');
  });

  test.each([
    ['its query', `${API}/notes?k=SECRET`, false, `${API}/notes`],
    ['its path', `${API}/SECRET/notes`, false, `${API}/notes`],
    ['a query that a redirect keeps', `${API}/notes/?k=SECRET`, true, `${API}/notes/`],
  ])(
    'do not reach the disk through a reply’s URL, if prepare puts one in %s',
    async (_where, url, redirected, kept) => {
      const tab = openTab({ prepare: () => ({ url }) });
      server.respond = () =>
        Object.defineProperties(Response.json({}, { status: 400 }), {
          url: { value: url },
          redirected: { value: redirected },
        });
      tab.queue('POST /notes', 'a');
      await finish(tab.idle());
      expect((await finish(tab.failed()))[0].response.url).toBe(kept);
      expect(textOf(await finish(readDatabase()))).not.toContain('SECRET');
    },
  );

  test('a query that only looks like one is stored', async () => {
    const path = '/notes?pageToken=a&page_token=b&key=c&session_id=eq.5&q=password%3Dd';
    await leaveBehind([[`POST ${path}`, 'a']]);
    await finish(openTab().idle());
    expect(server.calls).toMatchObject([{ path }]);
  });

  test('tracing headers go with the call, and stay off the disk with no need for a prepare', async () => {
    const headers = { traceparent: 'TRACE', 'x-posthog-session-id': 'TRACE', 'x-note': 'kept' };
    await finish(openTab().send('POST /notes', 'a', {}, { headers }));
    await leaveBehind([['POST /notes', 'b', {}, { headers }]]);
    expect(textOf(await finish(readDatabase()))).not.toContain('TRACE');
    await finish(openTab().idle());
    expect(server.calls).toMatchObject([{ headers }, { headers: { 'x-note': 'kept' } }]);
  });

  test('prepare supplies them after a reload, anew for each attempt', async () => {
    const prepare = (_request, { user, meta, attempt }) => ({
      headers: { authorization: `${user} ${meta} ${attempt}` },
    });
    await leaveBehind([['POST /notes', 'a', { meta: 'm' }, { headers: { authorization: 'stale' } }]], {
      rule: { prepare },
    });
    server.respond = () => (server.calls.length < 2 ? 500 : 200);
    await finish(openTab({ prepare }).idle());
    expect(server.calls.map(({ headers }) => headers.authorization)).toEqual(['ann m 1', 'ann m 2']);
  });

  test('a header that prepare does not supply again is named, and its write is not sent without it', async () => {
    const write = ['PUT /files/1', 'a', {}, { headers: { 'x-object-key': 'photos/1' } }];
    await leaveBehind([write], { rule: { prepare() {} } });
    const tab = openTab({ prepare() {} });
    await advance();
    expect(tab.errors[0].message).toContain('"x-object-key"');
    expect(server.calls).toEqual([]);
    tab.configure({ [API]: { prepare: () => ({ headers: { 'x-object-key': 'photos/1' } }) } });
    await finish(tab.idle());
    expect(server.calls).toMatchObject([{ headers: { 'x-object-key': 'photos/1' } }]);
  });

  test.each([
    ['throws', () => Promise.reject(new Error('no token')), 'Error'],
    ['hangs', never, 'AttemptTimeoutError'],
  ])('a prepare that %s rejects an unstored write and holds a stored one', async (_what, broken, name) => {
    const tab = openTab({ prepare: vi.fn().mockImplementationOnce(broken).mockImplementationOnce(broken) });
    const fates = [true, false].map((persist) => fateOf(tab.send(`PUT /notes/${persist}`, 'a', { persist })));
    expect(await finish(Promise.all(fates))).toEqual([200, name]);
  });

  test('a bypassed login is never queued or stored', async () => {
    const tab = openTab({}, { rules: { [API]: { persist: true }, [`${API}/login`]: { bypass: true } } });
    tab.pause();
    expect(await finish(fateOf(tab.send('POST /login', 'SECRET')))).toBe(200);
    expect(textOf(await finish(readDatabase()))).not.toContain('SECRET');
  });
});

describe('reauthenticate', () => {
  /** A server that takes only the token `'new'`, and a rule whose hook runs `refresh` and then gets that token. */
  function expireSession(refresh = () => sleep(200)) {
    let token = 'old';
    server.respond = ({ headers }) => (headers.authorization === 'new' ? 200 : 401);
    const reauthenticate = vi.fn(async () => {
      await refresh();
      token = 'new';
    });
    return { prepare: () => ({ headers: { authorization: token } }), reauthenticate };
  }

  test('runs once for 50 writes in three tabs, and all go with the new token', async () => {
    const rule = expireSession();
    const tabs = range(3).map(() => openTab(rule));
    const fates = range(50).map((n) => fateOf(tabs[n % 3].send(`PUT /notes/${n}`, 'a')));
    expect(await finish(Promise.all(fates))).toEqual(range(50).map(() => 200));
    expect(rule.reauthenticate).toHaveBeenCalledOnce();
    expect(server.calls.length).toBeLessThanOrEqual(50 + 3 * 6);
  });

  test('is taken over when the tab that runs it dies', async () => {
    openTab(expireSession(never)).queue('PUT /notes/1', 'a');
    await advance();
    await crash();
    await finish(openTab(expireSession()).idle(), 2000);
    expect(server.effects).toHaveLength(1);
  });

  test('can call the installed global after an await, under the rule that it holds', async () => {
    vi.stubGlobal('fetch', never);
    const rule = expireSession(() =>
      sleep(10)
        .then(() => fetch(`${API}/session`))
        .then(({ status }) => expect(status).toBe(200)),
    );
    const { respond } = server;
    server.respond = (call) => (call.path === '/session' ? 200 : respond(call));
    const tab = openTab({ ...rule, concurrency: 1 });
    tab.install();
    expect(await finish(fateOf(tab.send('PUT /notes/1', 'a')), 1000)).toBe(200);
  });

  test('gets the 401 for a call of its own, and does not wait for itself', async () => {
    vi.stubGlobal('fetch', never);
    let status;
    const tab = openTab(expireSession(() => sleep(10).then(async () => ({ status } = await fetch(`${API}/session`)))));
    tab.install();
    expect([await finish(fateOf(tab.send('GET /notes')), 10_000), status]).toEqual([200, 401]);
  });

  test('after a second 401 an unstored request gets it, and a stored one waits for retryNow', async () => {
    const rule = expireSession();
    server.respond = () => 401;
    const tab = openTab(rule);
    const ticket = tab.queue('PUT /notes/1', 'a');
    expect(await finish(fateOf(tab.send('GET /notes')))).toBe(401);
    await advance(300_000);
    expect([ticket.blockedBy, rule.reauthenticate.mock.calls.length]).toEqual(['auth', 1]);
    server.respond = () => 200;
    tab.retryNow();
    expect(await finish(fateOf(ticket.result))).toBe(200);
  });

  test('a refresh that fails rejects an unstored request, and is tried again in 30 s for a stored write', async () => {
    const failLate = () => sleep(1000).then(() => Promise.reject(new Error('offline')));
    const rule = expireSession(vi.fn().mockImplementationOnce(failLate));
    const tab = openTab(rule);
    const ticket = tab.queue('PUT /notes/1', 'a');
    await expect(finish(tab.send('GET /notes'))).rejects.toThrow('offline');
    await advance(29_000);
    expect([ticket.blockedBy, rule.reauthenticate.mock.calls.length]).toEqual(['auth', 1]);
    expect(await finish(fateOf(ticket.result), 2000)).toBe(200);
    expect(tab.errors).toMatchObject([{ message: 'offline' }]);
  });

  test('a 401 that comes after the refresh, for the old token, starts no second one', async () => {
    const rule = expireSession();
    const { respond } = server;
    server.respond = (call) => sleep(call.path === '/slow' ? 2000 : 0).then(() => respond(call));
    const tab = openTab(rule);
    const fates = [tab.send('GET /slow'), tab.send('GET /quick')].map(fateOf);
    expect(await finish(Promise.all(fates))).toEqual([200, 200]);
    expect(rule.reauthenticate).toHaveBeenCalledOnce();
  });

  test('a stored write that outlives its new token gets another', async () => {
    const rule = expireSession();
    const statuses = [401, 500, 401, 200];
    server.respond = () => statuses.shift();
    const tab = openTab({ ...rule, retry: { minDelay: 100_000, maxDelay: 100_000 } });
    expect(await finish(fateOf(tab.send('PUT /notes/1', 'a')))).toBe(200);
    expect(rule.reauthenticate).toHaveBeenCalledTimes(2);
  });
});
