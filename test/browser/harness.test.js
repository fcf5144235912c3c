import { expect, test } from 'vitest';
import { inEachBrowser, startApi } from '../support/index.js';

const statusOf = (tab, url, init) =>
  tab.evaluate(
    (url, init) =>
      fetch(url, init).then(
        ({ status }) => status,
        ({ name }) => name,
      ),
    url,
    init,
  );

inEachBrowser((browser) => {
  test('tabs of a site share storage through reloads, and another site starts empty', async () => {
    const site = await browser.openSite();
    const [first, second] = [await site.openTab(), await site.openTab()];
    const databases = (tab) => tab.evaluate(async () => (await indexedDB.databases()).map(({ name }) => name));

    await first.evaluate(() => new Promise((resolve) => (indexedDB.open('kept').onsuccess = () => resolve())));
    await first.reload();

    expect(await databases(first)).toEqual(['kept']);
    expect(await databases(second)).toEqual(['kept']);
    expect(await databases(await browser.openTab())).toEqual([]);
  });

  test('page modules and workers are bundled with their imports, around one copy of the library', async () => {
    const tab = await browser.openTab({
      modules: { page: new URL('pages/harness.js', import.meta.url), queue: 'p-queue' },
      workers: { worker: new URL('pages/harness-worker.js', import.meta.url) },
    });

    expect(await tab.evaluate(() => new modules.page.PQueue().add(() => 1))).toBe(1);
    expect(await tab.evaluate(() => new modules.queue.default().add(() => 2))).toBe(2);
    expect(await tab.evaluate(() => modules.page.library.defineBatch === sluice.defineBatch)).toBe(true);
    const inWorker = await tab.evaluate(
      () =>
        new Promise(
          (resolve) => (new Worker('/worker.js', { type: 'module' }).onmessage = ({ data }) => resolve(data)),
        ),
    );
    expect(inWorker).toContain('defineBatch');
  });

  test('an insecure site has no Web Locks and still reaches the API', async () => {
    const api = await startApi();
    const tab = await browser.openTab({ insecure: true });

    expect(await tab.evaluate(() => [isSecureContext, 'locks' in navigator])).toEqual([false, false]);
    expect(await statusOf(tab, api.origin)).toBe(200);
  });

  test('uncaught errors and unhandled rejections are listed on the tab', async () => {
    const tab = await browser.openTab();
    await tab.addScriptTag({ content: 'Promise.reject(new Error("unheard"))' });
    await expect.poll(() => tab.errors.join()).toContain('unheard');
  });

  test('the API answers preflights, and goes down and up', async () => {
    const api = await startApi();
    const tab = await browser.openTab();
    const put = () => statusOf(tab, `${api.origin}/notes/1`, { method: 'PUT', headers: { authorization: 'a' } });

    expect(await put()).toBe(200);
    await api.down();
    expect(await put()).toBe('TypeError');
    await api.up();
    expect(await put()).toBe(200);
    expect(api.preflights).not.toHaveLength(0);
    expect(api.calls).toHaveLength(2);
  });

  test('the API can hide its headers from the page', async () => {
    const tab = await browser.openTab();
    const seen = [];
    for (const exposeHeaders of [true, false]) {
      const api = await startApi({ exposeHeaders, respond: () => ({ headers: { 'retry-after': '1' } }) });
      seen.push(await tab.evaluate(async (url) => (await fetch(url)).headers.get('retry-after'), api.origin));
    }
    expect(seen).toEqual(['1', null]);
  });

  test('over HTTP/2 more than six requests are in flight at once', async () => {
    const api = await startApi({ http2: true, respond: () => ({ until: new Promise(() => {}) }) });
    const tab = await browser.openTab();

    await tab.evaluate((origin) => {
      for (let id = 0; id < 20; id++) fetch(`${origin}/items/${id}`);
    }, api.origin);

    await expect.poll(() => api.calls.length).toBe(20);
  });
});
