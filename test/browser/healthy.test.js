// A page whose server is healthy, or has one route in trouble, against real limiters and the browser's own queue.
import { setTimeout as sleep } from 'node:timers/promises';
import cors from 'cors';
import express from 'express';
import { rateLimit } from 'express-rate-limit';
import { expect, test } from 'vitest';
import { slidingWindow } from '../support/api/window.js';
import { inEachBrowser, serve, startApi } from '../support/index.js';

/** Runs in the page. Leaves a throttler on `window`, and `all`, which resolves to the statuses of so many calls. */
function createThrottler(rules, isShared) {
  const storage = isShared ? sluice.indexedDbStorage({ name: 'healthy' }) : undefined;
  window.throttler = sluice.createThrottler({ rules, storage, user: () => null });
  window.all = (url, count, init) =>
    Promise.all(
      Array.from({ length: count }, (_, index) =>
        throttler.fetch(`${url}/${index}`, init).then(({ status }) => status, String),
      ),
    );
}

const allOk = (count) => Array.from({ length: count }, () => 200);

inEachBrowser((browser) => {
  test('a login behind its own express-rate-limit leaves the API alone, also after a reload', async () => {
    const app = express()
      .use(cors({ exposedHeaders: '*' }))
      .use('/api/login', rateLimit({ limit: 5, windowMs: 900_000 }))
      .use((_request, response) => response.set('cache-control', 'no-store').json({}));
    const { origin } = await serve(app);
    const tab = await browser.openTab();
    await tab.evaluate(createThrottler, undefined, true);
    const logIn = () =>
      tab.evaluate(async (url) => (await throttler.fetch(url, { method: 'POST' })).status, `${origin}/api/login`);
    expect(await logIn()).toBe(200);
    expect(await tab.evaluate((url) => all(url, 30), `${origin}/api/items`)).toEqual(allOk(30));
    await tab.reload();
    await tab.evaluate(createThrottler, undefined, true);
    expect(await tab.evaluate((url) => all(url, 30), `${origin}/api/items`)).toEqual(allOk(30));
  });

  test('over HTTP/2 a burst is not kept to six at a time', async () => {
    const api = await startApi({ http2: true, delay: 200 });
    let release;
    const until = new Promise((resolve) => (release = resolve));
    for (let index = 0; index < 100; index++) api.script(`/items/${index}`, { until });
    const tab = await browser.openTab();
    await tab.evaluate(createThrottler);
    const statuses = tab.evaluate((url) => all(url, 100), `${api.origin}/items`);
    await expect.poll(() => api.calls.length).toBe(100);
    release();
    expect(await statuses).toEqual(allOk(100));

    const running = await tab.evaluate(async (url) => {
      void all(url, 100);
      await new Promise((resolve) => setTimeout(resolve));
      return throttler.status().running;
    }, `${api.origin}/more`);
    expect(running, 'what a second burst sends at once').toBe(100);
  });

  test("urgent requests pass other tabs' backlogs", async () => {
    const api = await startApi();
    const site = await browser.openSite();
    const tabs = [];
    while (tabs.length < 4) tabs.push(await site.openTab());
    for (const tab of tabs)
      await tab.evaluate(createThrottler, { [api.origin]: { limit: { requests: 10, per: 1000 } } }, true);
    const urgent = tabs.pop();
    for (const tab of tabs)
      await tab.evaluate((url) => void all(url, 200, { throttle: { priority: -1 } }), `${api.origin}/low`);
    await expect.poll(() => api.calls.length).toBeGreaterThanOrEqual(20);
    expect(await urgent.evaluate((url) => all(url, 10, { throttle: { priority: 1 } }), `${api.origin}/urgent`)).toEqual(
      allOk(10),
    );
    const isUrgent = api.calls.map(({ path }) => path.startsWith('/urgent'));
    // Taking turns, they would be spread over four windows.
    expect(isUrgent.lastIndexOf(true) - isUrgent.indexOf(true)).toBeLessThan(20);
  });

  test('keepalive requests on a visible page all arrive, within the limit', async () => {
    const api = await startApi({ limit: { requests: 3, per: 800 } });
    const tab = await browser.openTab();
    await tab.evaluate(createThrottler, { [api.origin]: { limit: { requests: 3, per: 1000 } } }, true);
    const statuses = await tab.evaluate(async (url) => {
      const post = (size, throttle) => ({ method: 'POST', body: 'x'.repeat(size), keepalive: true, throttle });
      return [
        ...(await all(`${url}/small`, 6, post(30_000))),
        ...(await all(`${url}/stored`, 1, post(70_000, { persist: true, idempotent: true }))),
      ];
    }, api.origin);
    expect(statuses).toEqual(allOk(7));
    const posts = api.calls.filter(({ method }) => method === 'POST');
    expect(posts.map(({ body }) => body.length)).toEqual([...Array(6).fill(30_000), 70_000]);
    expect(posts.filter(({ status }) => status === 429)).toEqual([]);
  });

  test('keepalive Blobs and Requests past the allowance all arrive when the page is hidden', async () => {
    const api = await startApi({ delay: 200 });
    const tab = await browser.openTab();
    await tab.evaluate(createThrottler, { [api.origin]: {} });
    const statuses = await tab.evaluate((url) => {
      const init = { method: 'POST', body: new Blob(['x'.repeat(20_000)]), keepalive: true };
      throttler.pause();
      const replies = [1, 2, 3, 4].flatMap(() => [throttler.fetch(url, init), throttler.fetch(new Request(url, init))]);
      Object.defineProperty(document, 'visibilityState', { value: 'hidden' });
      document.dispatchEvent(new Event('visibilitychange'));
      return Promise.all(replies.map((reply) => reply.then(({ status }) => status, String)));
    }, `${api.origin}/events`);
    expect(statuses).toEqual(allOk(8));
  });

  test.each(['before', 'pagehide', 'visibilitychange'])(
    'a keepalive write and the unsent one in its way both outlive the page (called: %s)',
    async (when) => {
      const api = await startApi();
      const tab = await browser.openTab();
      await tab.evaluate(createThrottler, { [api.origin]: { limit: { requests: 1, per: 60_000 } } });
      await tab.evaluate(
        async (url, when) => {
          const save = (body, keepalive) => void throttler.fetch(url, { method: 'PATCH', body, keepalive });
          await throttler.fetch(url);
          save('ordinary', false);
          if (when === 'before') save('last', true);
          else addEventListener(when, () => save('last', true), { once: true });
        },
        `${api.origin}/doc`,
        when,
      );
      await tab.reload();
      const saved = () => api.calls.filter(({ method }) => method === 'PATCH').map(({ body }) => body);
      await expect.poll(() => saved().toSorted()).toEqual(['last', 'ordinary']);
    },
  );

  test("slow replies behind other code's requests on the same six connections do not bunch", async () => {
    // The server's window is a little shorter than the page's, since a busy machine can stall it for any time.
    const takeSlot = slidingWindow({ requests: 16, per: 900 });
    let refused = 0;
    async function listener({ url }, response) {
      const isRefused = url.startsWith('/ours') && takeSlot(performance.now()) > 0;
      if (isRefused) refused++;
      // Quick replies after slow ones let through all that has piled up.
      else await sleep(url.startsWith('/ours/') && Number(url.slice(6)) >= 6 ? 20 : 400);
      response.writeHead(isRefused ? 429 : 200, { 'cache-control': 'no-store' }).end('done');
    }
    const tab = await browser.openTab({ listener });
    await tab.evaluate(createThrottler, { '/ours': { limit: { requests: 16, per: 1000 } } });
    const statuses = await tab.evaluate(() => {
      for (let index = 0; index < 72; index++) void fetch(`/theirs/${index}`).then((response) => response.text());
      return all('/ours', 48);
    });
    expect(statuses).toEqual(allOk(48));
    expect(refused).toBe(0);
  });

  test('a stored write whose idempotency key CORS does not allow is explained by an error event', async () => {
    const { origin } = await serve(
      express()
        .use(cors({ allowedHeaders: ['content-type'] }))
        .use((_request, response) => response.json({})),
    );
    const tab = await browser.openTab();
    await tab.evaluate(createThrottler, { [origin]: { persist: true, idempotencyKey: true } }, true);
    const message = await tab.evaluate((url) => {
      void throttler.fetch(url, { method: 'POST', body: 'note' });
      return new Promise((resolve) => throttler.on('error', ({ error }) => resolve(error.message)));
    }, `${origin}/notes`);
    expect(message).toContain('Access-Control-Allow-Headers may lack idempotency-key');
  });
});
