// Two things that only Firefox does to a page with storage.
import { expect, test } from 'vitest';
import { inEachBrowser, startApi } from '../support/index.js';
import { idle, openApp, storagePage, store } from './storage-site.js';

const firefoxWith = (extraPrefsFirefox) => ({ only: 'firefox', launch: { extraPrefsFirefox } });

inEachBrowser(
  (browser) => {
    test('with cookies blocked, writes go unstored', async () => {
      const { api, site } = await openApp(browser);
      const tab = await site.openTab();
      const fates = await tab.evaluate((origin) => {
        const { enqueue } = sluice.createThrottler({
          storage: sluice.indexedDbStorage({ name: 'app' }),
          user: () => null,
          rules: { [origin]: { persist: true, idempotencyKey: true } },
        });
        const { persisted, result } = enqueue(`${origin}/notes`, { method: 'POST', body: 'a' });
        return Promise.all([persisted, result].map(modules.page.fateOf));
      }, api.origin);
      expect([fates, api.effects.length, tab.errors]).toEqual([['StorageError', 200], 1, []]);
    });
  },
  firefoxWith({ 'network.cookie.cookieBehavior': 2 }),
);

inEachBrowser(
  (browser) => {
    test('Back restores a page whose storage is idle, beside another tab, and it stores again', async () => {
      const api = await startApi();
      const site = await browser.openSite({
        modules: storagePage,
        listener: (_request, response) =>
          response.setHeader('content-type', 'text/html').end('<body onload="setTimeout(() => history.back(), 100)">'),
      });
      const [other, tab] = [await site.openTab(), await site.openTab()];
      for (const each of [other, tab]) {
        await each.evaluate((origin) => modules.page.start(origin), api.origin);
        await store(each, ['POST /notes', 'before']);
        await idle(each);
      }
      await expect.poll(() => other.evaluate(() => navigator.locks.query())).toEqual({ held: [], pending: [] });
      await tab.evaluate(() => {
        addEventListener('pageshow', () =>
          queue('POST /notes', 'restored').persisted.then(() => (localStorage.isStored = true)),
        );
        setTimeout(() => (location.href = '/elsewhere'));
      });
      await expect.poll(() => api.effects.map(({ body }) => body)).toEqual(['before', 'before', 'restored']);
      await expect.poll(() => other.evaluate(() => localStorage.isStored)).toBe('true');
    });
  },
  // The driver turns the cache off.
  firefoxWith({ 'fission.bfcacheInParent': true }),
);
