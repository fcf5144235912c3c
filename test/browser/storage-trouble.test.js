// Stored writes against what stands between a page and its API: sign-in pages, gateways and service workers.
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { inEachBrowser, startApi } from '../support/index.js';
import { bodiesOf, idle, list, openApp, pause, range, storagePage, store } from './storage-site.js';

const blockedBy = (tab) => tab.evaluate(() => throttler.status().blockedBy);
const notes = range(20).map(String);
const page = { headers: { 'content-type': 'text/html' }, body: '<!doctype html><title>Sign in</title>' };
const toLogin = { status: 302, headers: { location: '/login' } };

/** An API that gives `wall` to every call but those to its login page, until `lift()`. */
async function startWalledApi(wall, login = page) {
  const api = await startApi();
  let isUp = true;
  api.script(({ path }) => path === '/login', ...range(100).map(() => login));
  api.script(() => isUp, ...range(1000).map(() => wall));
  return { api, lift: () => (isUp = false) };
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
      await tab.evaluate(() => queue('GET /notes').result.then(() => throttler.idle()));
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
    await tab.evaluate(() => queue('GET /notes').result.then(() => throttler.idle()));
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
    const { openTab } = await openApp(browser, { api });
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
    const { api, openTab } = await openApp(browser, { rule: { idempotencyKey: false } });
    const tab = await openTab();
    await api.down();
    await store(tab, ...notes.slice(0, 8).map((body) => ['POST /notes', body]));
    await expect.poll(() => blockedBy(tab)).toBe('offline');
    expect(await tab.evaluate(() => navigator.onLine)).toBe(true);
    await api.up();
    await idle(tab);
    expect(bodiesOf(api.calls)).toEqual(notes.slice(0, 8));
  });

  test('a write with no key goes to an API that gives no CORS headers for a probe', async () => {
    const api = await startApi({
      respond: ({ method }) => (method === 'HEAD' ? { status: 405, cors: false } : undefined),
    });
    const tab = await (await openApp(browser, { api, rule: { idempotencyKey: false } })).openTab();
    await store(tab, ['POST /notes', 'a']);
    await idle(tab);
    expect(bodiesOf(api.effects)).toEqual(['a']);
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
      await tab.evaluate(
        (origin, idempotencyKey) => modules.page.start(origin, { idempotencyKey }),
        api.origin,
        isKeyed,
      );
      await store(tab, ['POST /notes', 'a'], ['POST /notes', 'b']);
      await sleep(1500);
      await expect.poll(() => blockedBy(tab)).toBe('offline');
      await api.up();
      await idle(tab);
      expect(bodiesOf(api.calls)).toEqual(['a', 'b']);
    },
  );
});
