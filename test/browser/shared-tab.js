import { afterAll } from 'vitest';
import { closePages, openPage } from '../support/site.js';

/** Gives the function that shows a URL in a suite's one tab. A new tab for each test would take longer than most tests. */
export function sharedTabIn(browser) {
  let tab;
  afterAll(() => tab && closePages([tab]));

  return async (url) => {
    if (!tab) return (tab = await openPage(browser.puppeteer, url));
    if (tab.viewport().width !== 800) await tab.setViewport({ width: 800, height: 600 });
    tab.errors.length = 0;
    await tab.goto(url);
    return tab;
  };
}
