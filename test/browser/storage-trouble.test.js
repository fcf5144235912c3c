// Stored writes against what stands between a page and its API: sign-in pages, gateways and service workers.
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { inEachBrowser, startApi } from '../support/index.js';
import { serve } from '../support/serve.js';
import { bodiesOf, idle, list, never, openApp, pause, range, storagePage, store } from './storage-site.js';

const blockedBy = (tab) => tab.evaluate(() => throttler.status().blockedBy);
const notes = range(20).map(String);
const page = { headers: { 'content-type': 'text/html' }, body: '<!doctype html><title>Sign in</title>' };
const noKeys = { idempotencyKey: false, probe: '/health' };
const toLogin = { status: 302, headers: { location: '/login' } };

/** An API that gives `wall` to every call but those to its login page, until `lift()`. */
async function startWalledApi(wall, login = page) {
  const api = await startApi();
  let isUp = true;
  api.script(({ path }) => path === '/login', ...range(100).map(() => login));
  api.script(() => isUp, ...range(1000).map(() => wall));
  return { api, lift: () => (isUp = false) };
}

/** A server for what the test API cannot do to a connection. `handle` gets each write, numbered from 0. */
function startRawApi(handle) {
  let count = 0;
  return serve(async (request, response) => {
    for (const name of ['origin', 'headers']) response.setHeader(`access-control-allow-${name}`, '*');
    if (request.method !== 'POST') return response.end();
    handle(count++, { key: request.headers['idempotency-key'], body: await text(request) }, response);
  });
}

inEachBrowser((browser) => {
  describe.each([
    ['a redirect to a login page', toLogin, {}],
    ['a portal’s page', page, {}],
    ['a redirect that is not followed', toLogin, { redirect: 'manual' }],
  ])('20 writes that are replayed into %s', (_what, wall, init) => {
    test.each([false, true])('all arrive after a sign-in (batched: %s)', async (isBatched) => {
      const { api, lift } = await startWalledApi(wall);
      const { openTab } = await openApp(browser, { api });
      const tab = await openTab();
      await pause(tab);
      await store(tab, ...notes.map((body) => ['POST /notes', body, {}, init]));
      await tab.reload();
      await tab.evaluate(
        (origin, isBatched) =>
          modules.page.start(origin, {
            batch: isBatched && sluice.odataBatch({ endpoint: `${origin}/$batch`, keepsOrder: true, threshold: 2 }),
          }),
        api.origin,
        isBatched,
      );
      await expect.poll(() => blockedBy(tab)).toBe('auth');
      expect(await list(tab, 'stored')).toHaveLength(notes.length);
      // A request that handles its own redirects always goes alone.
      expect(api.calls[0].path).toBe(isBatched && !init.redirect ? '/$batch' : '/notes');
      lift();
      await tab.evaluate(() => (throttler.retryNow(), throttler.idle()));
      expect(bodiesOf(api.effects)).toEqual(notes);
    });
  });

  test('edits that are redirected to a login page with no route for their method arrive after a sign-in', async () => {
    const { api, lift } = await startWalledApi(toLogin, { ...page, status: 405 });
    const tab = await (await openApp(browser, { api })).openTab();
    await store(tab, ['PUT /notes/1', 'a'], ['PATCH /notes/1', 'b']);
    await expect.poll(() => blockedBy(tab)).toBe('auth');
    expect(api.calls[1]).toMatchObject({ method: 'PUT', path: '/login' });
    lift();
    await tab.evaluate(() => (throttler.retryNow(), throttler.idle()));
    expect(bodiesOf(api.effects)).toEqual(['a', 'b']);
  });

  test('a 303 to JSON is a success, whose stored reply says where it came from', async () => {
    const { api, openTab, restart } = await openApp(browser);
    const tab = await openTab();
    api.script('POST /notes', { run: true, status: 303, headers: { location: '/notes/7' }, json: undefined });
    await pause(tab);
    await store(tab, ['POST /notes', 'a']);
    await restart(tab);
    await idle(tab);
    const heard = await tab.evaluate(
      () =>
        new Promise((resolve) =>
          throttler.onResult(({ response: { url, redirected } }) => resolve({ url, redirected })),
        ),
    );
    expect(heard).toEqual({ url: `${api.origin}/notes/7`, redirected: true });
    expect(bodiesOf(api.effects)).toEqual(['a']);
  });

  test('a save that got 401 goes with the next save, in another tab', async () => {
    const { api, lift } = await startWalledApi({ status: 401 });
    const { openTab } = await openApp(browser, { api, rule: { retry: {} } });
    const [first, second] = [await openTab(), await openTab()];
    await store(first, ['PUT /notes/1', 'first']);
    await expect.poll(() => blockedBy(first)).toBe('auth');
    lift();
    await store(second, ['PUT /notes/1', 'second']);
    await idle(second);
    expect(bodiesOf(api.effects)).toEqual(['first', 'second']);
  });

  test.each([true, false])('writes outlast far more 502s than they have attempts (CORS headers: %s)', async (cors) => {
    const { api, lift } = await startWalledApi({ status: 502, cors });
    const tab = await (await openApp(browser, { api, rule: { retry: { minDelay: 5, maxDelay: 5 } } })).openTab();
    await store(tab, ...notes.map((body) => ['POST /notes', body]));
    await expect.poll(() => api.calls.length).toBeGreaterThan(60);
    lift();
    await idle(tab);
    expect(bodiesOf(api.effects)).toEqual(notes);
  });

  test('writes with no key wait for a server that cannot be reached, and arrive once', async () => {
    const { api, openTab } = await openApp(browser, { rule: noKeys });
    const tab = await openTab();
    await api.down();
    await store(tab, ...notes.slice(0, 8).map((body) => ['POST /notes', body]));
    await expect.poll(() => blockedBy(tab)).toBe('offline');
    expect(await tab.evaluate(() => navigator.onLine)).toBe(true);
    await api.up();
    await idle(tab);
    expect(bodiesOf(api.calls)).toEqual(notes.slice(0, 8));
  });

  test('writes with no key outlast a gateway that wants a password before a dead server, and send only their probe', async () => {
    let isDead = true;
    const respond = ({ headers }) => (headers.authorization ? isDead && { status: 502 } : { status: 401 }) || undefined;
    const api = await startApi({ respond });
    const tab = await browser.openTab({ modules: storagePage });
    await tab.evaluate(
      (origin, rule) =>
        modules.page.start(origin, { ...rule, prepare: () => ({ headers: { authorization: 'Basic a' } }) }),
      api.origin,
      noKeys,
    );
    await store(tab, ...notes.slice(0, 12).map((body) => ['POST /notes', body]));
    await expect.poll(() => api.calls.length).toBeGreaterThan(3);
    isDead = false;
    await idle(tab);
    expect(bodiesOf(api.calls)).toEqual(notes.slice(0, 12));
    expect(new Set(api.calls.map(({ method, path }) => `${method} ${path}`))).toEqual(
      new Set(['GET /health', 'POST /notes']),
    );
  });

  test('a 201 whose body is cut is repeated under its key, and onResult hears the whole one', async () => {
    const keys = [];
    const api = await startRawApi((count, { key }, response) => {
      keys.push(key);
      response.writeHead(201, { 'content-length': 8, 'content-type': 'application/json' });
      if (count) response.end('{"id":7}');
      else response.write('{"id"', () => setTimeout(() => response.destroy(), 100));
    });
    const tab = await (await openApp(browser, { api })).openTab();
    const heard = tab.evaluate(() => {
      queue('POST /notes', 'a');
      return new Promise((resolve) => throttler.onResult(({ response }) => resolve(response.json())));
    });
    expect(await heard).toEqual({ id: 7 });
    expect(keys).toEqual([expect.any(String), keys[0]]);
  });

  test('a write that the browser resends on a dead connection, to a 409, has one effect after retry()', async () => {
    const effects = new Map();
    const api = await startRawApi((count, { key, body }, response) => {
      effects.set(key, body);
      if (count === 1) response.destroy();
      else response.writeHead(count === 2 ? 409 : 200).end();
    });
    const tab = await (await openApp(browser, { api })).openTab();
    await store(tab, ['POST /notes', 'opens the connection'], ['POST /notes', 'a']);
    await idle(tab);
    // Where a browser does not resend it, the throttler does, and knows the 409 for what it is.
    const failed = await list(tab, 'failed');
    if (browser.name === 'chromium') expect(failed).toEqual([['a', 'rejected']]);
    await tab.evaluate(async () => (await throttler.failed())[0]?.retry().then(throttler.idle));
    expect([...effects.values()]).toEqual(['opens the connection', 'a']);
    expect(await list(tab, 'failed')).toEqual([]);
  });

  test('an import with no key that is reloaded in the middle has each row once under reconcile', async () => {
    const api = await startApi({
      respond: ({ method }) => (method === 'GET' ? { json: bodiesOf(api.effects) } : undefined),
    });
    api.script(({ body }) => body === '3', { run: true, until: never });
    api.script(({ body }) => body === '5', { until: never });
    const tab = await browser.openTab({ modules: storagePage });
    const start = () =>
      tab.evaluate((origin) => {
        async function reconcile(request, { fetch }) {
          const rows = await (await fetch(request.url)).json();
          return rows.includes(await request.text()) ? new Response() : null;
        }
        modules.page.start(origin, { idempotencyKey: false, sequence: false, reconcile });
      }, api.origin);
    await start();
    await store(tab, ...notes.map((body) => ['POST /rows', body]));
    await expect.poll(() => api.effects.length).toBeGreaterThan(10);
    await tab.reload();
    await start();
    await idle(tab);
    expect(bodiesOf(api.effects).toSorted()).toEqual(notes.toSorted());
    expect(await list(tab, 'failed')).toEqual([]);
  });

  test.each([true, false])(
    'under a service worker that hides being offline, writes wait (keyed: %s)',
    async (isKeyed) => {
      const api = await startApi();
      const workers = { sw: new URL('pages/offline-worker.js', import.meta.url) };
      const tab = await browser.openTab({ modules: storagePage, workers });
      await tab.evaluate(() => navigator.serviceWorker.register('/sw.js').then(() => {}));
      await expect.poll(() => tab.evaluate(() => !!navigator.serviceWorker.controller)).toBe(true);
      await api.down();
      await tab.evaluate((origin, rule) => modules.page.start(origin, rule), api.origin, isKeyed ? {} : noKeys);
      await store(tab, ['POST /notes', 'a'], ['POST /notes', 'b']);
      await sleep(500);
      await expect.poll(() => blockedBy(tab)).toBe('offline');
      await api.up();
      await idle(tab);
      expect(bodiesOf(api.calls)).toEqual(['a', 'b']);
    },
  );
});
