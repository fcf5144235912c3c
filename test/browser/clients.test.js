// Real HTTP clients on top of a throttler.
import { describe, expect, test } from 'vitest';
import { inEachBrowser, startApi } from '../support/index.js';

const page = new URL('pages/clients.js', import.meta.url);

function testClientsIn(browser) {
  describe.for(['ky', 'axios', 'openapi-fetch', 'TanStack Query'])('%s', (name) => {
    async function setUp(rule) {
      const api = await startApi();
      const tab = await browser.openTab({ modules: { page } });
      const start = () => tab.evaluate((...args) => modules.page.start(...args), name, api.origin, rule);
      await start();
      return { api, tab, start };
    }

    test('priority and abort reach the queue', async () => {
      const { api, tab } = await setUp({ concurrency: 1 });
      const results = await tab.evaluate(async () => {
        const controller = new AbortController();
        throttler.pause();
        const calls = Promise.allSettled([
          client.get('/plain', {}),
          client.get('/aborted', { signal: controller.signal }),
          client.get('/urgent', { throttle: { priority: 5 } }),
        ]);
        await modules.page.until(() => throttler.status().waiting === 3);
        controller.abort();
        await modules.page.until(() => throttler.status().waiting === 2);
        throttler.resume();
        return (await calls).map(({ value, status }) => value?.path ?? status);
      });
      expect(results).toEqual(['/plain', 'rejected', '/urgent']);
      expect(api.calls.map(({ path }) => path)).toEqual(['/urgent', '/plain']);
    });

    test('a write that times out on every try is stored once, and arrives after a reload', async () => {
      const { api, tab, start } = await setUp({});
      const seen = await tab.evaluate(async () => {
        throttler.pause();
        const options = { timeout: 100, throttle: { persist: true } };
        const outcomes = await Promise.allSettled([
          client.post('/notes', { data: { text: 'Hello' }, ...options }),
          client.post('/photos', { data: modules.page.form(), ...options }),
        ]);
        await Promise.all(throttler.tickets().map(({ persisted }) => persisted));
        return { outcomes: outcomes.map(({ status }) => status), tries };
      });
      expect(seen).toEqual({ outcomes: ['rejected', 'rejected'], tries: 6 });
      // A retry holds a place on disk until its body has been read and recognised.
      await expect.poll(() => tab.evaluate(async () => (await throttler.stored()).length)).toBe(2);

      await tab.reload();
      await start();
      await expect.poll(() => api.calls.length).toBeGreaterThanOrEqual(2);
      await tab.evaluate(() => throttler.idle());
      expect(api.calls.toSorted((first, second) => first.path.localeCompare(second.path))).toMatchObject([
        { path: '/notes', body: '{"text":"Hello"}' },
        { path: '/photos', body: expect.stringContaining('pixels') },
      ]);
    });

    test('a retry after a timeout gets the reply to the write that is already on the wire', async () => {
      const { api, tab } = await setUp({ persist: true });
      let release;
      api.script('/notes', { run: true, until: new Promise((resolve) => (release = resolve)) });
      await tab.evaluate(async () => {
        window.call = client.post('/notes', { data: { text: 'Hello' }, timeout: 1500 });
        await modules.page.until(() => tries > 1);
      });
      release();
      expect(await tab.evaluate(() => call)).toMatchObject({ body: '{"text":"Hello"}' });
      await tab.evaluate(() => throttler.idle());
      expect(api.calls).toHaveLength(1);
    });

    test('a retry after an error keeps the idempotency key, so the write runs once', async () => {
      const { api, tab } = await setUp({ persist: true, idempotencyKey: true, retry: false });
      api.script('/notes', { run: true, status: 502 }, { run: true, cors: false });
      const seen = await tab.evaluate(async () => {
        const { body } = await client.post('/notes', { data: { text: 'Hello' } });
        await throttler.idle();
        return { body, failed: (await throttler.failed()).length };
      });
      expect(seen).toEqual({ body: '{"text":"Hello"}', failed: 0 });
      expect(api.calls.filter(({ method }) => method === 'POST')).toHaveLength(3);
      expect(api.effects).toHaveLength(1);
    });
  });
}

inEachBrowser(testClientsIn, { launch: { networkEnabled: false } });
