// Starting Firefox costs as much as ten tests, so the files that one vitest worker runs share a browser of each kind.
import { afterAll, beforeAll, test } from 'vitest';
import { launchBrowser } from './launch.js';

/**
 * These spare work that no test looks at, such as puppeteer's record of each request. Under `--kiosk` no toolbar or tab
 * strip is drawn, which is a fifth of what a new tab costs. Benchmarks run without them.
 */
const economies = {
  chromium: {
    networkEnabled: false,
    // No emulated GPU, and none of the pages that draw Chromium's own address bar.
    args: [
      '--kiosk',
      '--disable-gpu',
      '--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI',
    ],
  },
  firefox: {
    networkEnabled: false,
    args: ['--kiosk'],
    extraPrefsFirefox: {
      // A new tab takes over the process of a closed one.
      'dom.ipc.keepProcessesAlive.web': 4,
      'dom.ipc.processPrelaunch.enabled': false,
      // No record of visited pages or closed tabs.
      'places.history.enabled': false,
      'browser.places.interactions.enabled': false,
      'browser.sessionstore.max_tabs_undo': 0,
      'browser.pagethumbnails.capturing_disabled': true,
    },
  },
};

// oxlint-disable-next-line no-empty-pattern -- vitest reads a fixture's needs from this pattern.
const worker = test.extend('browsers', { scope: 'worker' }, ({}, { onCleanup }) => {
  const browsers = new Map();
  onCleanup(() => Promise.all([...browsers.values()].map((browser) => browser.close())));
  return browsers;
});

/** Gives the current suite the worker's browser, without the cookies of earlier suites. Returns its getter. */
export function useSharedBrowser(name) {
  let browser;
  worker.beforeAll(async ({ browsers }) => {
    if (!browsers.get(name)?.connected) browsers.set(name, await launchBrowser(name, economies[name]));
    browser = browsers.get(name);
    await browser.deleteCookie(...(await browser.cookies()));
  });
  return () => browser;
}

/** Gives the current suite a browser that ends with it. Returns its getter. */
export function useOwnBrowser(name, options) {
  let browser;
  beforeAll(async () => {
    browser = await launchBrowser(name, { ...economies[name], ...options });
  });
  afterAll(() => browser?.close());
  return () => browser;
}
