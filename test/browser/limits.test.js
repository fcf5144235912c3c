import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { expressLimiter } from '../servers/limiters/express.js';
import { fastifyLimiter } from '../servers/limiters/fastify.js';
import { nginxLimiter } from '../servers/limiters/nginx.js';
import { inEachBrowser, serve, startApi, startNginx, withNginx } from '../support/index.js';

/** Runs in the page. Leaves a throttler on `window`, which counts its fetches in `sent`. */
function createThrottler(origin, rule, isShared) {
  window.sent = 0;
  window.throttler = sluice.createThrottler({
    rules: { [origin]: rule },
    storage: isShared ? sluice.indexedDbStorage({ name: 'limits' }) : undefined,
    fetch: (input, init) => (window.sent++, fetch(input, init)),
  });
}

/** Runs in the page. Resolves to the status or error of each call. */
function fetchMany(prefix, count, init) {
  const one = (_, index) => throttler.fetch(`${prefix}/${index}`, init).then(({ status }) => status, String);
  return Promise.all(Array.from({ length: count }, one));
}

const allOk = (count) => Array.from({ length: count }, () => 200);
const refusalsIn = (calls) => calls.filter(({ status }) => status === 429).length;

inEachBrowser((browser) => {
  /** Expects every caller to get a 200, and resolves to the number of fetches that it took. */
  async function expectAllThrough(origin, rule, count, init) {
    const tab = await browser.openTab();
    await tab.evaluate(createThrottler, origin, rule);
    expect(await tab.evaluate(fetchMany, `${origin}/items`, count, init)).toEqual(allOk(count));
    expect(tab.errors).toEqual([]);
    return tab.evaluate(() => sent);
  }

  async function openTabs(count, origin, rule, options) {
    const site = await browser.openSite(options);
    const tabs = [];
    while (tabs.length < count) tabs.push(await site.openTab());
    for (const tab of tabs) await tab.evaluate(createThrottler, origin, rule, true);
    return tabs;
  }

  const limit = { requests: 10, per: 1000 };
  // The server's window is a little shorter than the page's, since a busy machine can stall it for any time.
  const startStrictApi = () => startApi({ limit: { ...limit, per: 800 }, jitter: [10, 50] });

  test.each([
    ['a secure origin', false],
    ['plain http', true],
  ])('three tabs on %s share one limit', async (_name, insecure) => {
    const api = await startStrictApi();
    const tabs = await openTabs(3, api.origin, { limit }, { insecure });
    const statuses = await Promise.all(tabs.map((tab) => tab.evaluate(fetchMany, `${api.origin}/items`, 12)));
    expect(statuses.flat()).toEqual(allOk(36));
    expect(api.refused).toEqual([]);
  });

  test('requests that wait seconds for a connection do not bunch with later ones', async () => {
    const api = await startStrictApi();
    const [tab] = await openTabs(1, api.origin, { limit });
    expect(await tab.evaluate(fetchMany, `${api.origin}/before`, 10)).toEqual(allOk(10));

    let release;
    const until = new Promise((resolve) => (release = resolve));
    // Other code takes all six connections. The server counts these too, a window before it lets go of them.
    await sleep(limit.per);
    api.script('/hog', ...Array.from({ length: 6 }, () => ({ until })));
    const hog = (url) => [1, 2, 3, 4, 5, 6].forEach(() => fetch(url, { cache: 'no-store' }));
    await tab.evaluate(hog, `${api.origin}/hog`);
    await expect.poll(() => api.calls.length).toBe(16);

    const statuses = tab.evaluate(fetchMany, `${api.origin}/held`, 25);
    await sleep(4500);
    expect(api.calls).toHaveLength(16);
    release();
    expect(await statuses).toEqual(allOk(25));
    expect(api.refused).toEqual([]);
  });

  test("one tab's backlog does not starve another", async () => {
    const api = await startApi();
    const [busy, other] = await openTabs(2, api.origin, { limit });
    await busy.evaluate((url) => Array.from({ length: 500 }, () => throttler.fetch(url)).length, `${api.origin}/busy`);
    await expect.poll(() => api.calls.length).toBeGreaterThanOrEqual(10);
    expect(await other.evaluate(fetchMany, `${api.origin}/other`, 5)).toEqual(allOk(5));
    expect(api.calls.length).toBeLessThan(150);
  });

  test('what was spent is remembered through reloads', async () => {
    const api = await startApi();
    const rule = { limit: { requests: 5, per: 600_000 } };
    const [tab] = await openTabs(1, api.origin, rule);
    expect(await tab.evaluate(fetchMany, `${api.origin}/a`, 3)).toEqual(allOk(3));
    await tab.reload();
    await tab.evaluate(createThrottler, api.origin, rule, true);
    await tab.evaluate((url) => [1, 2, 3, 4].forEach(() => throttler.fetch(url)), `${api.origin}/b`);
    await expect
      .poll(() => tab.evaluate(() => throttler.status()))
      .toMatchObject({ waiting: 2, running: 0, blockedBy: 'limit' });
    expect(api.calls).toHaveLength(5);
  });

  test('slots of requests that were in flight at a reload count, and then come free', async () => {
    const api = await startStrictApi();
    api.script('/old', ...Array.from({ length: 5 }, () => ({ until: new Promise(() => {}) })));
    const [tab] = await openTabs(1, api.origin, { limit });
    const hang = (url) => [1, 2, 3, 4, 5].forEach(() => throttler.fetch(url, { cache: 'no-store' }).catch(() => {}));
    await tab.evaluate(hang, `${api.origin}/old`);
    await expect.poll(() => api.calls.length, { interval: 5 }).toBe(5);
    await tab.reload();
    await tab.evaluate(createThrottler, api.origin, { limit }, true);
    expect(await tab.evaluate(fetchMany, `${api.origin}/new`, 15)).toEqual(allOk(15));
    expect(api.refused).toEqual([]);
  });

  test('a refusal in one tab holds all that wait for its path in another', async () => {
    const api = await startApi();
    api.script('/first', { status: 429, headers: { 'retry-after': '90', ratelimit: '"a";r=0;t=90' } });
    const [first, second] = await openTabs(2, api.origin, {});
    await first.evaluate((url) => void throttler.fetch(url), `${api.origin}/first`);
    await expect.poll(() => first.evaluate(() => throttler.status().blockedBy)).toBe('server');
    await second.evaluate(
      (url) => Array.from({ length: 50 }, () => throttler.fetch(url)).length,
      `${api.origin}/first`,
    );
    await expect
      .poll(() => second.evaluate(() => throttler.status()))
      .toMatchObject({ waiting: 50, blockedBy: 'server' });
    expect(api.calls).toHaveLength(1);
  });

  test('each spelling of a date in Retry-After is read, against the clock of the server', async () => {
    const tab = await browser.openTab();
    const waits = await tab.evaluate(
      (spellings) => {
        async function waitAfter(text) {
          const headers = { date: 'Fri, 01 Jan 2021 12:00:00 GMT', 'retry-after': text, ratelimit: '"a";r=0;t=1' };
          const throttler = sluice.createThrottler({ fetch: async () => new Response(null, { status: 429, headers }) });
          const ticket = throttler.enqueue('/a');
          await new Promise((resolve) => throttler.subscribe(({ blockedBy }) => blockedBy && resolve()));
          return Math.ceil(ticket.eta() / 10_000) * 10;
        }
        return Promise.all(spellings.map(waitAfter));
      },
      [
        'Fri, 01 Jan 2021 12:01:29 GMT',
        'Friday, 01-Jan-21 12:01:29 GMT',
        'Fri Jan  1 12:01:29 2021',
        '2021-01-01T12:01:29Z',
      ],
    );
    expect(waits).toEqual([90, 90, 90, 90]);
  });

  test('quota headers from the HTTP cache are not believed', async () => {
    const api = await startApi();
    const date = new Date(Date.now() - 30_000).toUTCString();
    api.script('/items/0', { headers: { date, 'cache-control': 'max-age=600', ratelimit: '"a";r=0;t=3600' } });
    const tab = await browser.openTab();
    await tab.evaluate((url) => fetch(url).then((response) => response.text()), `${api.origin}/items/0`);
    await tab.evaluate(createThrottler, api.origin, { concurrency: 1 });
    for (let round = 0; round < 2; round++)
      expect(await tab.evaluate(fetchMany, `${api.origin}/items`, 1)).toEqual(allOk(1));
    expect(api.calls, 'the calls that the cache did not answer').toHaveLength(1);
  });

  // More go while the first reply is late, as it can be on a busy machine.
  const roomy = { requests: 50, per: 2000 };

  test.each([
    ['legacy', { legacyHeaders: true }],
    ...['draft-6', 'draft-7', 'draft-8'].map((draft) => [draft, { legacyHeaders: false, standardHeaders: draft }]),
  ])('express-rate-limit with %s headers refuses nothing', async (_name, headers) => {
    const { listener, calls } = expressLimiter(roomy, { headers });
    await expectAllThrough((await serve(listener)).origin, {}, 60);
    expect(refusalsIn(calls)).toBe(0);
  });

  test.each([{}, { enableDraftSpec: true }])('@fastify/rate-limit with %j refuses nothing', async (options) => {
    const { listener, calls } = await fastifyLimiter(roomy, options);
    await expectAllThrough((await serve(listener)).origin, {}, 60);
    expect(refusalsIn(calls)).toBe(0);
  });

  test('express-rate-limit with hidden headers lets all through, and is not hammered', async () => {
    const { listener, calls } = expressLimiter(limit, { expose: false });
    await expectAllThrough((await serve(listener)).origin, {}, 35);
    expect(refusalsIn(calls)).toBeLessThan(45);
  });

  test('a cost of 2 for each write keeps under a limiter that counts preflights', async () => {
    const { listener, calls } = expressLimiter({ ...limit, per: 700 }, { limiterFirst: true, expose: false });
    await expectAllThrough((await serve(listener)).origin, { limit: { cost: 10, per: 1000 }, cost: 2 }, 12, {
      method: 'PUT',
    });
    expect(calls).toHaveLength(24);
    expect(refusalsIn(calls)).toBe(0);
  });

  withNginx(() => {
    const bucket = { ...limit, burst: 8 };
    const start = async () => startNginx(nginxLimiter(bucket, (await startApi()).origin));

    test('limit_req refuses nothing under the same limit', async () => {
      expect(await expectAllThrough((await start()).origin, { limit: bucket }, 30)).toBe(30);
    });

    test("limit_req's 503s teach its rate once isThrottled names them", async () => {
      const { origin } = await start();
      const tab = await browser.openTab();
      await tab.evaluate(createThrottler, origin, {});
      const name503 = (key) => throttler.configure({ [key]: { isThrottled: ({ status }) => status === 503 } });
      await tab.evaluate(name503, origin);
      expect(await tab.evaluate(fetchMany, `${origin}/items`, 35)).toEqual(allOk(35));
      expect(await tab.evaluate(() => sent)).toBeLessThan(70);
    });
  });
});
