import { describe, expect, test } from 'vitest';
import { inEachBrowser, startApi } from '../support/index.js';
import { bodiesOf, idle, list, never, openApp, pause, range, store } from './storage-site.js';

const blockedBy = (tab) => tab.evaluate(() => throttler.status().blockedBy);
const goOnline = (tab) => tab.evaluate(() => dispatchEvent(new Event('online')));

/** Firefox also reports each fetch that fails while the server is down. */
const uncaughtIn = (tabs) =>
  tabs.flatMap(({ errors }) => errors).filter(({ message }) => !message.includes('CORS request did not succeed'));

/** Leaves a caller waiting in a paused tab, whose `reply` is the body that the server echoes. */
const callPaused = (tab) =>
  tab.evaluate(() => {
    throttler.pause();
    const ticket = queue('POST /notes', 'a');
    window.reply = ticket.result.then((response) => response.json()).then(({ body }) => body);
    return ticket.persisted;
  });

const resumeAndHear = (tab) => tab.evaluate(() => (throttler.resume(), reply));

inEachBrowser((browser) => {
  describe.each([false, true])('with insecure: %s', (insecure) => {
    test('a write made offline in a tab that then closes is delivered by the first', async () => {
      const { api, openTab } = await openApp(browser, { insecure });
      const [first, second] = [await openTab(), await openTab()];
      await api.down();
      await store(second, ['POST /notes', 'a']);
      await expect.poll(() => blockedBy(second)).toBe('offline');
      await second.close();
      await api.up();
      await expect.poll(() => bodiesOf(api.calls)).toEqual(['a']);
      await expect.poll(() => list(first, 'stored')).toEqual([]);
      expect(uncaughtIn([first])).toEqual([]);
    });

    test('three tabs come back online as one closes and another starts, and each write arrives once, in order', async () => {
      const { api, site, openTab, start } = await openApp(browser, { insecure });
      const tabs = [await openTab(), await openTab(), await openTab()];
      const late = await site.openTab();
      await api.down();
      for (const n of range(12)) await store(tabs[n % 3], ['PUT /shared', `${n}`], [`PUT /own/${n}`, `own ${n}`]);
      for (const tab of tabs) await expect.poll(() => tab.evaluate(() => throttler.status().running)).toBe(0);
      // What the closing tab had in flight would rightly be sent again.
      await pause(tabs[0]);
      await expect.poll(() => tabs[0].evaluate(() => throttler.status().running)).toBe(0);
      for (const tab of tabs.slice(1))
        await expect
          .poll(() => tab.evaluate(() => throttler.tickets().some(({ blockedBy }) => blockedBy === 'offline')))
          .toBe(true);
      await api.up();
      await Promise.all([tabs[0].close(), start(late), ...tabs.slice(1).map(goOnline)]);
      await expect.poll(() => list(late, 'stored')).toEqual([]);
      expect(bodiesOf(api.calls.filter(({ path }) => path === '/shared'))).toEqual(range(12).map(String));
      expect(bodiesOf(api.calls)).toHaveLength(24);
      expect([await list(late, 'failed'), uncaughtIn([...tabs, late])]).toEqual([[], []]);
    });

    test('a tab that has been silent for 90 s loses its write to another, and gives its caller the reply', async () => {
      const { api, openTab } = await openApp(browser, { insecure });
      const [silent, other] = [await openTab(), await openTab()];
      await callPaused(silent);
      await other.evaluate(async () => {
        await throttler.stored();
        const { now } = Date;
        Date.now = () => now() + 100_000;
        throttler.retryNow();
      });
      await expect.poll(() => bodiesOf(api.calls)).toEqual(['a']);
      // Only one clock has moved, so each tab looks silent to the other, and could take back a write that is in flight.
      await expect.poll(() => list(other, 'stored')).toEqual([]);
      expect([await resumeAndHear(silent), bodiesOf(api.calls)]).toEqual(['a', ['a']]);
    });
  });

  test('a page that is left and gone back to does not repeat what another tab has delivered', async () => {
    const { api, site, openTab, start } = await openApp(browser);
    const [, leaving] = [await openTab(), await openTab()];
    await callPaused(leaving);
    await leaving.goto(`${site.origin}/?elsewhere`);
    await expect.poll(() => bodiesOf(api.calls)).toEqual(['a']);
    await leaving.evaluate(() => history.back());
    await expect.poll(() => leaving.evaluate(() => !location.search && 'sluice' in window)).toBe(true);
    // The browser decides whether it kept the page.
    if (await leaving.evaluate(() => 'reply' in window)) expect(await resumeAndHear(leaving)).toBe('a');
    else await start(leaving);
    await idle(leaving);
    expect(bodiesOf(api.calls)).toEqual(['a']);
  });

  test('an expired session with 50 writes in two tabs is refreshed once, through the installed fetch', async () => {
    const respond = ({ path, headers }) =>
      path === '/token' || headers.authorization === 'new' ? undefined : { status: 401 };
    const { api, site } = await openApp(browser, { api: await startApi({ respond }) });
    const tabs = [await site.openTab(), await site.openTab()];
    for (const [index, tab] of tabs.entries()) {
      await tab.evaluate((origin) => {
        modules.page.start(origin, {
          prepare: () => ({
            headers: { authorization: document.cookie.includes(`${location.port}=new`) ? 'new' : 'old' },
          }),
          async reauthenticate() {
            await new Promise((resolve) => setTimeout(resolve));
            await fetch(`${origin}/token`);
            document.cookie = `${location.port}=new`;
          },
        });
        throttler.install();
        throttler.pause();
      }, api.origin);
      await store(tab, ...range(25).map((n) => [`PUT /notes/${index}-${n}`, 'a']));
    }
    await Promise.all(tabs.map((tab) => tab.evaluate(() => (throttler.resume(), throttler.idle()))));
    expect(api.calls.filter(({ path }) => path === '/token')).toHaveLength(1);
    expect(api.effects.map(({ headers }) => headers.authorization)).toEqual(range(50).map(() => 'new'));
  });

  test('the online event starts a probe at once, however long the outage has been', async () => {
    const { api, openTab } = await openApp(browser);
    const tab = await openTab();
    await api.down();
    await store(tab, ['POST /notes', 'a']);
    await expect.poll(() => blockedBy(tab)).toBe('offline');
    // With its timers stopped, only the event can set the page going.
    await tab.evaluate(() => {
      const last = setTimeout(() => {});
      for (let id = 0; id < last; id++) clearTimeout(id);
      window.setTimeout = () => 0;
    });
    await api.up();
    await goOnline(tab);
    await expect.poll(() => bodiesOf(api.calls)).toEqual(['a']);
  });

  test('writes get through while navigator.onLine is wrongly false', async () => {
    const { api, openTab } = await openApp(browser);
    const tab = await openTab();
    await tab.evaluate(
      () =>
        Object.defineProperty(navigator, 'onLine', { value: false }) && queue('POST /notes', 'a').result.then(() => {}),
    );
    expect(bodiesOf(api.effects)).toEqual(['a']);
  });

  test('a write that is made while another tab holds the database up is stored once that lets go', async () => {
    const { api, openTab, restart } = await openApp(browser);
    const [holder, tab] = [await openTab(), await openTab()];
    await idle(tab);
    // To the other tabs this is the same as an alert() in the middle of a transaction.
    await holder.evaluate(() => modules.page.holdDatabase().then((letGo) => void (window.letGo = letGo)));
    expect(await tab.evaluate(() => modules.page.fateOf(throttler.stored()))).toBe('StorageError');
    await tab.evaluate(() => {
      throttler.pause();
      window.persisted = queue('POST /notes', 'a').persisted;
    });
    await holder.evaluate(() => letGo());
    await tab.evaluate(() => persisted);
    await restart(tab);
    await expect.poll(() => bodiesOf(api.calls)).toEqual(['a']);
  });

  // Firefox's driver can neither freeze nor crash a tab.
  describe.runIf(browser.name === 'chromium')('where tabs can be frozen and crashed', () => {
    async function freeze(tab) {
      const session = await tab.createCDPSession();
      await session.send('Page.setWebLifecycleState', { state: 'frozen' });
      return () => session.send('Page.setWebLifecycleState', { state: 'active' });
    }

    test.each([false, true])(
      'a frozen tab’s write is delivered once, also after it wakes (insecure: %s)',
      async (insecure) => {
        const { api, openTab } = await openApp(browser, { insecure });
        const [frozen] = [await openTab(), await openTab()];
        await callPaused(frozen);
        const thaw = await freeze(frozen);
        await expect.poll(() => bodiesOf(api.calls)).toEqual(['a']);
        await thaw();
        expect([await resumeAndHear(frozen), bodiesOf(api.calls)]).toEqual(['a', ['a']]);
        expect(await frozen.evaluate(() => errors)).toEqual([]);
      },
    );

    test('a tab that is frozen in the middle of a transaction does not block the others', async () => {
      const { api, openTab } = await openApp(browser);
      const [frozen, other] = [await openTab(), await openTab()];
      await frozen.evaluate(() => {
        void (async () => {
          for (;;) await throttler.stored();
        })();
      });
      await freeze(frozen);
      await store(other, ['POST /notes', 'a']);
      await idle(other);
      expect([bodiesOf(api.calls), await other.evaluate(() => errors)]).toEqual([['a'], []]);
    });

    test('a crashed tab’s write in flight is repeated with its key, and the next one follows', async () => {
      const { api, openTab } = await openApp(browser);
      const [other, crashing] = [await openTab(), await openTab()];
      api.script('POST /notes', { run: true, until: never });
      await store(crashing, ['POST /notes', 'a'], ['POST /notes', 'b']);
      await expect.poll(() => api.effects).toHaveLength(1);
      // The renderer dies before it can answer.
      (await crashing.createCDPSession()).send('Page.crash').catch(() => {});
      await expect.poll(() => list(other, 'stored')).toEqual([]);
      expect([bodiesOf(api.calls), bodiesOf(api.effects)]).toEqual([
        ['a', 'a', 'b'],
        ['a', 'b'],
      ]);
    });
  });
});
