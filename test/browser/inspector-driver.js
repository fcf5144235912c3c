import { afterAll, expect, inject, onTestFinished } from 'vitest';
import { startApi } from '../support/index.js';
import { openSite } from '../support/site.js';

export const entry = new URL('pages/inspector.js', import.meta.url);

/** Firefox's driver lists these lines of its console among the uncaught errors. */
const FIREFOX_NOTICE = /^(Cross-Origin Request Blocked|Failed to read data from the ReadableStream)/;

const poll = (read, message) => expect.poll(read, { interval: 10, message });

/** Drives the inspector in a tab, with the mouse and keyboard. */
export function inspectorIn(tab) {
  const all = (selector, read) =>
    tab.evaluate(
      (selector, read) =>
        [...(window.inspector ?? document.querySelector('sluice-inspector')).shadowRoot.querySelectorAll(selector)]
          .filter((element) => element.checkVisibility())
          .map((element) => (read ? element.getAttribute(read) : element.textContent)),
      selector,
      read,
    );

  /** The middle of an enabled element, if it is in the same place some frames later. */
  const findStill = (selector, text) =>
    tab.evaluate(
      async (selector, text) => {
        const { shadowRoot } = window.inspector ?? document.querySelector('sluice-inspector');
        const find = () =>
          [...shadowRoot.querySelectorAll(selector)].find(
            (element) =>
              element.checkVisibility() && element.ariaDisabled !== 'true' && element.textContent.includes(text),
          );
        const before = find()?.getBoundingClientRect();
        for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
        const box = find()?.getBoundingClientRect();
        if (!box || box.x !== before?.x || box.y !== before.y) return null;
        const point = [Math.round(box.x + box.width / 2), Math.round(box.y + box.height / 2)];
        return find().contains(shadowRoot.elementFromPoint(...point)) ? point : null;
      },
      selector,
      text,
    );

  async function locate(selector, text = '') {
    let point;
    await poll(async () => (point = await findStill(selector, text)), selector + text).toBeTruthy();
    return point;
  }

  const click = async (selector, text) => tab.mouse.click(...(await locate(selector, text)));

  async function read(name) {
    const texts = await all('dt, dd');
    return texts.find((_, index) => index % 2 && texts[index - 1] === name);
  }

  return {
    all,
    locate,
    click,
    press: (label) => click('button', label),
    shows: (selector, read) => poll(() => all(selector, read)),
    paths: () => poll(async () => (await all('.line .url')).map((url) => url.replace(/^[\d.:]+/, ''))),
    read,
    field: (name) => poll(() => read(name)),
    markup: () => tab.evaluate(() => inspector.shadowRoot.innerHTML),
    focus: () =>
      poll(() =>
        tab.evaluate(() => {
          const focused = inspector.shadowRoot.activeElement;
          return focused?.ariaLabel ?? (focused?.textContent || null);
        }),
      ),
    async keys(...keys) {
      for (const key of keys) await tab.keyboard.press(key);
    },
    async filter(text) {
      await click('input');
      await tab.evaluate(() => inspector.shadowRoot.querySelector('input').select());
      await tab.keyboard.type(text);
    },
  };
}

/**
 * Gives the function that starts an API, and an inspector that watches the calls to it. A suite's tests share one tab,
 * since opening one takes longer than most of them. Each has a fresh page and a database of its own.
 */
export function settingUpIn(getBrowser) {
  let site;
  let tab;
  afterAll(() => site?.close());

  return async (settings = {}, apiOptions = {}) => {
    const api = await startApi(apiOptions);
    site ??= await openSite(getBrowser(), inject('library'), { modules: { page: entry } });
    if (tab) await tab.reload();
    else tab = await site.openTab();
    onTestFinished(() =>
      expect(tab.errors.splice(0).filter(({ message }) => !FIREFOX_NOTICE.test(message))).toEqual([]),
    );
    const start = () =>
      tab.evaluate((...given) => modules.page.start(...given), settings.origin ?? api.origin, settings);
    await start();
    return { api, tab, start, ui: inspectorIn(tab) };
  };
}
