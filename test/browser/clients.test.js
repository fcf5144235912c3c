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

    test('a write that times out on every try is never sent, and is not lost', async () => {
      const { api, tab, start } = await setUp({ persist: true, idempotencyKey: true });
      const outcome = await tab.evaluate(async () => {
        throttler.pause();
        await throttler.stored();
        const [{ status }] = await Promise.allSettled([
          client.post('/notes', { data: { text: 'Hello' }, timeout: 500 }),
        ]);
        await throttler.idle();
        return status;
      });
      await tab.reload();
      await start();
      await tab.evaluate(() => throttler.idle());
      expect(outcome).toBe('rejected');
      expect(api.calls).toEqual([]);
      expect(await tab.evaluate(async () => (await throttler.failed()).map(({ reason }) => reason))).toContain(
        'aborted',
      );
    });

    test('with acceptAfter, a write is accepted before its timeout, and arrives after a reload', async () => {
      const { api, tab, start } = await setUp({});
      const seen = await tab.evaluate(async () => {
        throttler.pause();
        const options = { timeout: 10_000, throttle: { persist: true, idempotent: true, acceptAfter: 50 } };
        const replies = await Promise.all([
          client.post('/notes', { data: { text: 'Hello' }, ...options }),
          client.post('/photos', { data: modules.page.form(), ...options }),
        ]);
        return { replies, tries };
      });
      expect(seen).toEqual({ replies: [{ stored: expect.any(String) }, { stored: expect.any(String) }], tries: 2 });

      await tab.reload();
      await start();
      await expect.poll(() => api.effects).toHaveLength(2);
      await tab.evaluate(() => throttler.idle());
      expect(api.effects.toSorted((first, second) => first.path.localeCompare(second.path))).toMatchObject([
        { path: '/notes', body: '{"text":"Hello"}' },
        { path: '/photos', body: expect.stringContaining('pixels') },
      ]);
    });

    test('a stored write outlasts gateway errors under one key, so its client has nothing to retry', async () => {
      const { api, tab } = await setUp({ persist: true, idempotencyKey: true });
      api.script('POST /notes', { run: true, status: 502 }, { run: true, cors: false });
      const seen = await tab.evaluate(async () => {
        const { body } = await client.post('/notes', { data: { text: 'Hello' } });
        return { body, tries };
      });
      expect(seen).toEqual({ body: '{"text":"Hello"}', tries: 1 });
      expect(api.calls.filter(({ method }) => method === 'POST')).toHaveLength(3);
      expect(api.effects).toHaveLength(1);
    });
  });
}

inEachBrowser(testClientsIn);
