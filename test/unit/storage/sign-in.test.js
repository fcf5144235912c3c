// @vitest-environment node
import { describe, expect, test, vi } from 'vitest';
import {
  advance,
  API,
  fateOf,
  finish,
  leaveBehind,
  MINUTE,
  NO_KEYS,
  openTab,
  PROBE,
  range,
  reasonsOf,
  server,
  session,
  signInPage,
  sleep,
  useWorld,
} from './world.js';

useWorld();

const opaqueRedirect = () => Object.defineProperty(Response.error(), 'type', { value: 'opaqueredirect' });
const html = (text, status = 200) => new Response(text, { status, headers: { 'content-type': 'text/html' } });
const redirected = (response) => Object.defineProperty(response, 'redirected', { value: true });

describe.each([
  ['a sign-in page', signInPage],
  ['an opaque redirect', opaqueRedirect],
])('%s', (_what, wall) => {
  const bodies = range(20).map(String);

  test('is no proof of delivery: the writes wait, one tries each minute, and they arrive after a sign-in', async () => {
    await leaveBehind(bodies.map((body) => ['POST /notes', body]));
    server.respond = wall;
    const tab = openTab();
    await advance(12.5 * MINUTE);
    expect(tab.status()).toMatchObject({ stored: 20, failed: 0, blockedBy: 'auth' });
    expect(server.calls).toHaveLength(13);
    expect(tab.errors).toMatchObject([{ message: expect.stringContaining('isSignedOut') }]);
    server.respond = () => {};
    tab.retryNow();
    await finish(tab.idle(), 5000);
    expect(server.applied).toEqual(bodies);
  });

  test('costs a write with no key its outcome, and those behind it wait', async () => {
    server.respond = wall;
    const tab = openTab(NO_KEYS);
    for (const body of bodies) tab.queue('POST /notes', body);
    await advance(5 * MINUTE);
    expect(await reasonsOf(tab)).toEqual(['unknown-outcome']);
    expect(tab.status().blockedBy).toBe('auth');
    server.respond = () => {};
    tab.retryNow();
    await finish(tab.idle(), 5000);
    expect(server.applied).toEqual(bodies.slice(1));
  });

  test('that was on its way at retryNow() does not keep the writes with no key waiting', async () => {
    server.respond = (...call) => sleep(1000).then(() => wall(...call));
    const tab = openTab(NO_KEYS);
    for (const body of bodies) tab.queue('POST /notes', body);
    await advance(500);
    server.respond = () => {};
    tab.retryNow();
    await finish(tab.idle(), 5000);
    expect(server.applied).toEqual(bodies.slice(1));
  });

  test('holds up no later write once nothing waits behind it', async () => {
    server.respond = wall;
    const tab = openTab(NO_KEYS);
    await finish(tab.send('POST /notes', 'a'));
    server.respond = () => {};
    expect(await finish(fateOf(tab.send('POST /notes', 'b')), 1000)).toBe(200);
  });

  test('starts the rule’s reauthenticate', async () => {
    server.respond = wall;
    const tab = openTab({ reauthenticate: () => void (server.respond = () => {}) });
    expect(await finish(fateOf(tab.send('POST /notes', 'a')), 2000)).toBe(200);
    expect(server.applied).toEqual(['a']);
  });

  test('stops the unstored steps behind a write that it has cost its outcome', async () => {
    server.respond = wall;
    const tab = openTab({ ...NO_KEYS, sequence: 'checkout' });
    tab.queue('POST /orders', 'a');
    expect(await finish(fateOf(tab.send('POST /payments', 'b', { persist: false })))).toBe('DependencyError');
  });

  test('is never shown to isRejected', async () => {
    server.respond = wall;
    const ticket = openTab({ isRejected: () => true }).queue('POST /notes', 'a');
    await advance();
    expect(ticket.blockedBy).toBe('auth');
  });
});

test.each([
  ['a 200 with a snippet of HTML', () => html('OK'), {}, []],
  ['a page that was asked for', signInPage, { accept: 'text/html' }, []],
  ['a 404 page', () => html('<!doctype html>Not found', 404), {}, ['rejected']],
  ['a 413 page', () => html('<html>Too large</html>', 413), {}, ['rejected']],
])('%s is final', async (_what, reply, headers, reasons) => {
  server.respond = reply;
  const tab = openTab();
  tab.queue('POST /notes', 'a', {}, { headers });
  await finish(tab.idle(), 1000);
  expect(await reasonsOf(tab)).toEqual(reasons);
});

// A 302 keeps any method but POST, and a sign-in page takes only GET and POST.
test.each([
  ['PUT', 405],
  ['PATCH', 404],
  ['DELETE', 404],
])('a %s that is redirected to a page which answers it with %i waits for a sign-in', async (method, status) => {
  server.respond = () => redirected(html('<!doctype html>No such route', status));
  const tab = openTab();
  tab.queue(`${method} /notes/1`);
  await advance();
  tab.retryNow();
  await advance();
  expect(tab.status()).toMatchObject({ stored: 1, failed: 0, blockedBy: 'auth' });
  server.respond = () => {};
  tab.retryNow();
  await finish(tab.idle());
  expect(server.effects).toMatchObject([{ method }]);
});

test('a repeated DELETE is not taken for done on a 404 from where it was redirected to', async () => {
  const replies = [502, redirected(Response.json({}, { status: 404 }))];
  server.respond = () => replies.shift();
  const tab = openTab();
  tab.queue('DELETE /notes/1');
  await finish(tab.idle());
  expect(await reasonsOf(tab)).toEqual(['rejected']);
});

test('an API that answers writes with pages says so through isSignedOut, and its caller reads the page', async () => {
  server.respond = signInPage;
  const response = await finish(openTab({ isSignedOut: () => false }).send('POST /notes', 'a'), 1000);
  expect(await response.text()).toContain('<title>');
});

test.each([400, 419])('a %i that isSignedOut knows for a stale token gets one refresh', async (status) => {
  let token = 'stale';
  server.respond = ({ headers }) => (headers['x-csrf'] === 'fresh' ? 200 : new Response('bad token', { status }));
  const rule = {
    prepare: () => ({ headers: { 'x-csrf': token } }),
    isSignedOut: async (response) => (await response.text()) === 'bad token' || undefined,
    reauthenticate: vi.fn(() => sleep(100).then(() => (token = 'fresh'))),
  };
  const tab = openTab(rule);
  for (const n of range(10)) tab.queue(`POST /notes/${n}`, `${n}`);
  await finish(tab.idle(), 5000);
  expect(server.applied).toHaveLength(10);
  expect(rule.reauthenticate).toHaveBeenCalledOnce();
});

describe('after a 401 and a sign-in with no reload, the write goes', () => {
  async function signInAgain() {
    const [tab, other] = [openTab(), openTab()];
    server.respond = () => 401;
    const ticket = tab.queue('PUT /notes/1', 'first');
    await advance(5000);
    expect(ticket.blockedBy).toBe('auth');
    server.respond = () => {};
    return { own: tab, another: other };
  }

  describe.each(['own', 'another'])('in %s tab', (which) => {
    test('with the next save', async () => {
      await finish((await signInAgain())[which].send('PUT /notes/1', 'second'), 2000);
      expect(server.applied).toEqual(['first', 'second']);
    });

    test('on retryNow', async () => {
      (await signInAgain())[which].retryNow();
      await advance(2000);
      expect(server.applied).toEqual(['first']);
    });
  });

  test('when the user has signed out and in', async () => {
    await signInAgain();
    for (const user of [null, 'ann']) {
      session.user = user;
      await advance(2000);
    }
    expect(server.applied).toEqual(['first']);
  });

  test('in the end with no sign at all', async () => {
    await signInAgain();
    await advance(2 * MINUTE);
    expect(server.applied).toEqual(['first']);
  });
});

test('a write that a refresh did not help gets another after ten minutes, and no sooner', async () => {
  server.respond = () => 401;
  const reauthenticate = vi.fn();
  openTab({ reauthenticate }).queue('PUT /notes/1', 'a');
  await advance(9 * MINUTE);
  expect(reauthenticate).toHaveBeenCalledOnce();
  await advance(3 * MINUTE);
  expect(reauthenticate).toHaveBeenCalledTimes(2);
});

test('a write that always gets 401 is repeated no more often than its backoff, and holds up no other', async () => {
  server.respond = ({ body }) => (body === 'refused' ? 401 : 200);
  const tab = openTab({ retry: { attempts: 2 } });
  const ticket = tab.queue('PUT /admin', 'refused');
  for (const n of range(150)) {
    await advance(100);
    await finish(tab.send(`PUT /notes/${n}`, 'a'), 1000);
  }
  expect(server.bodies.filter((body) => body === 'refused').length).toBeLessThan(12);
  expect(ticket.state).not.toBe('done');
});

describe('with no user, a 401', () => {
  test('goes to a caller who is still there, after reauthenticate, and the next code goes at once', async () => {
    session.user = null;
    server.respond = ({ body }) => (body === 'right' ? 200 : 401);
    const reauthenticate = vi.fn();
    const tab = openTab({ reauthenticate });
    expect(await finish(fateOf(tab.send('POST /codes', 'wrong')), 1000)).toBe(401);
    expect(await finish(fateOf(tab.send('POST /codes', 'right')), 100)).toBe(200);
    expect(reauthenticate).toHaveBeenCalledOnce();
    expect(tab.status()).toMatchObject({ stored: 0, failed: 0 });
  });

  test('has a write wait if nobody awaits it', async () => {
    session.user = null;
    server.respond = () => 401;
    const ticket = openTab().queue('POST /notes', 'a');
    await advance();
    expect(ticket.blockedBy).toBe('auth');
  });
});

test('a 401 that was on its way at retryNow() does not put the write off', async () => {
  const tab = openTab();
  server.respond = () => sleep(1000).then(() => 401);
  tab.queue('POST /notes', 'a');
  await advance(500);
  server.respond = () => 201;
  tab.retryNow();
  await advance(2000);
  expect([server.calls.length, tab.status().stored]).toEqual([2, 0]);
});

test('the writes that wait for the last user do not use up the next user’s trials', async () => {
  server.respond = () => (session.user === 'ann' ? 401 : 200);
  const tab = openTab();
  for (const n of range(60)) tab.queue(`PUT /notes/${n}`, 'ann');
  await advance(5000);
  session.user = 'bob';
  tab.retryNow();
  await advance(3000);
  expect(await finish(fateOf(tab.send('PUT /notes/bob', 'bob')), 2000)).toBe(200);
  expect(server.applied).toEqual(['bob']);
});

test('nor do the writes under a pause use up the trials of the others', async () => {
  server.respond = () => 401;
  const tab = openTab();
  for (const n of range(60)) tab.queue(`PUT /notes/old/${n}`, 'old');
  await advance(2 * MINUTE);
  tab.pause(`${API}/notes/old`);
  server.respond = () => {};
  expect(await finish(fateOf(tab.send('PUT /notes/new', 'new')), 2000)).toBe(200);
});

test('a probe’s 401 does not hold a signed-out write because the last user’s waits before it', async () => {
  const send = (input, init) =>
    new Request(input, init).url === PROBE ? new Response(null, { status: 401 }) : server.fetch(input, init);
  server.respond = ({ body }) => (body === 'ann' ? 401 : 200);
  const tab = openTab({ probe: PROBE }, { fetch: send });
  tab.queue('PUT /notes/1', 'ann');
  await advance(2000);
  session.user = null;
  await advance(2000);
  expect(await finish(fateOf(tab.send('PUT /notes/2', 'nobody')), 2000)).toBe(200);
});
