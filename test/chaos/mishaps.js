import { setTimeout as sleep } from 'node:timers/promises';

const chromium = {
  async crash(tab) {
    const crashed = new Promise((resolve) => tab.once('error', resolve));
    const session = await tab.createCDPSession();
    // The renderer dies before it can answer.
    session.send('Page.crash').catch(() => {});
    await crashed;
    await tab.close();
  },
  async freeze(tab, duration) {
    const session = await tab.createCDPSession();
    await session.send('Page.setWebLifecycleState', { state: 'frozen' });
    await sleep(duration);
    await session.send('Page.setWebLifecycleState', { state: 'active' });
    await session.detach();
  },
};

/** Firefox's driver can neither crash nor freeze a tab, so these come as near as a page can. */
const firefox = {
  async crash(tab) {
    await tab.evaluate(() => addEventListener('pagehide', (event) => event.stopImmediatePropagation(), true));
    await tab.close();
  },
  freeze: (tab, duration) =>
    tab.evaluate((duration) => {
      const end = performance.now() + duration;
      while (performance.now() < end);
    }, duration),
};

/** What can befall a tab in this browser. After `close` and `crash` it is gone. */
export const mishapsIn = (browserName) => ({
  reload: (tab) => tab.reload(),
  close: (tab) => tab.close(),
  ...{ chromium, firefox }[browserName],
});
