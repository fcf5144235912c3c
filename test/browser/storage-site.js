import { startApi } from '../support/index.js';

export const range = (length) => Array.from({ length }, (_, index) => index);
export const never = new Promise(() => {});
export const bodiesOf = (calls) => calls.filter(({ path }) => path !== '/health').map(({ body }) => body);

/** A reply that waits for the test: `until` goes in a script, and `open()` lets it go. */
export function gate() {
  let open;
  return { until: new Promise((resolve) => (open = resolve)), open };
}

export const storagePage = { page: new URL('pages/storage.js', import.meta.url) };

/** An API and a site. Its tabs have a throttler that stores every write, also after `restart(tab)`. */
export async function openApp(browser, { rule, insecure, api: given } = {}) {
  const api = given ?? (await startApi());
  const site = await browser.openSite({ modules: storagePage, insecure });
  const start = (tab) => tab.evaluate((origin, rule) => modules.page.start(origin, rule), api.origin, rule);
  return {
    api,
    site,
    start,
    async openTab() {
      const tab = await site.openTab();
      await start(tab);
      return tab;
    },
    async restart(tab) {
      await tab.reload();
      await start(tab);
    },
  };
}

/** Stores writes, each the arguments of the page's `queue`, and waits until they are on disk. */
export const store = (tab, ...writes) =>
  tab.evaluate((writes) => Promise.all(writes.map((write) => queue(...write).persisted)), writes);

export const pause = (tab) => tab.evaluate(() => throttler.pause());
export const idle = (tab) => tab.evaluate(() => throttler.idle());
export const list = (tab, which) => tab.evaluate((which) => modules.page.list(which), which);
