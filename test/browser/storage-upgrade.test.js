// A tab that still runs an earlier release, beside one that runs this. The chaos run does the same with tabs that die.
import { describe, expect, test } from 'vitest';
import { inEachBrowser, startApi } from '../support/index.js';
import { bodiesOf, idle, list, pause, range, storagePage, store } from './storage-site.js';

function besideRelease(browser, release) {
  const modules = { ...storagePage, old: new URL(`../fixtures/release-${release}.min.js`, import.meta.url) };

  async function openBoth(rule = {}) {
    const api = await startApi();
    const site = await browser.openSite({ modules });
    const tabs = { old: await site.openTab(), new: await site.openTab() };
    await tabs.old.evaluate((...args) => window.modules.page.start(...args, window.modules.old), api.origin, rule);
    await tabs.new.evaluate((...args) => window.modules.page.start(...args), api.origin, rule);
    return { api, tabs };
  }

  test('writes of both releases to one path arrive once, in the order stored', async () => {
    const { api, tabs } = await openBoth();
    await api.down();
    for (const n of range(10)) await store(n % 2 ? tabs.old : tabs.new, ['POST /notes', `${n}`]);
    await api.up();
    await Promise.all([idle(tabs.old), idle(tabs.new)]);
    expect(bodiesOf(api.calls)).toEqual(range(10).map(String));
  });

  test.each([
    ['old', 'new'],
    ['new', 'old'],
  ])('what the %s release leaves, the %s delivers', async (leaving, staying) => {
    const { api, tabs } = await openBoth();
    await pause(tabs[leaving]);
    await store(tabs[leaving], ...range(5).map((n) => ['POST /notes', `${n}`]));
    await tabs[leaving].close();
    await expect.poll(() => list(tabs[staying], 'stored')).toEqual([]);
    expect(bodiesOf(api.calls)).toEqual(range(5).map(String));
  });

  // Release 0.1.1 keeps its `retryNow()` to itself.
  test.runIf(release === '0.2.0').each([
    ['old', 'new'],
    ['new', 'old'],
  ])('a write that waits for a sign-in in the %s release goes on retryNow() in the %s', async (waiting, signingIn) => {
    const { api, tabs } = await openBoth({ retry: { minDelay: 60_000, maxDelay: 60_000 } });
    api.script('POST /notes', { status: 401 });
    await store(tabs[waiting], ['POST /notes', 'a']);
    await expect.poll(() => tabs[waiting].evaluate(() => throttler.status().blockedBy)).toBe('auth');
    await tabs[signingIn].evaluate(() => throttler.retryNow());
    await expect.poll(() => bodiesOf(api.effects)).toEqual(['a']);
  });

  test('the old release leaves an aborted write in failed()', async () => {
    const { api, tabs } = await openBoth();
    await tabs.new.evaluate(async () => {
      const caller = new AbortController();
      throttler.pause();
      const ticket = queue('POST /notes', 'aborted', {}, { signal: caller.signal });
      await ticket.persisted;
      caller.abort();
      await ticket.result.catch(() => {});
    });
    await tabs.new.close();
    await store(tabs.old, ['POST /notes', 'later']);
    await idle(tabs.old);
    expect(bodiesOf(api.calls)).toEqual(['later']);
    expect(await list(tabs.old, 'failed')).toEqual([['aborted', 'aborted']]);
  });

  test('a write that failed in the old release keeps its body when its neighbours are erased, and is retried there', async () => {
    const { api, tabs } = await openBoth();
    api.script('PUT /drafts/1', { status: 422 });
    await pause(tabs.old);
    await store(tabs.old, ['POST /notes', 'DELIVERED'], ['PUT /drafts/1', 'refused']);
    await tabs.old.evaluate(() => (throttler.resume(), throttler.idle()));
    await store(tabs.new, ['POST /notes', 'DELIVERED']);
    await idle(tabs.new);
    expect(await tabs.new.evaluate(() => window.modules.page.readDisk())).not.toContain('DELIVERED');
    await tabs.old.evaluate(async () => (await throttler.failed())[0].retry());
    await expect.poll(() => bodiesOf(api.effects)).toEqual(['DELIVERED', 'DELIVERED', 'refused']);
  });
}

inEachBrowser((browser) =>
  describe.each(['0.1.1', '0.2.0'])('beside %s', (release) => besideRelease(browser, release)),
);
