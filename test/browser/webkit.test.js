// The main job and the principal promises of stored requests, in Safari's engine.
import { afterAll, beforeAll, describe, expect, inject, onTestFinished, test } from 'vitest';
import { startApi } from '../support/index.js';
import { openSite } from '../support/site.js';
import { launchWebKit, webKitIsMissing } from '../support/webkit.js';
import { bodiesOf } from './storage-site.js';

const range = (length) => Array.from({ length }, (_, index) => index);
const notes = range(10).map((id) => `note ${id}`);
const never = new Promise(() => {});

const isSkipped = webKitIsMissing && !process.env.CI;
if (isSkipped) process.stderr.write(`Skipping tests: ${webKitIsMissing}\n`);

describe.skipIf(isSkipped)('webkit', () => {
  let browser;
  beforeAll(async () => {
    browser = await launchWebKit();
  });
  afterAll(() => browser?.close());

  async function newSite() {
    const site = await openSite(browser, inject('library'));
    const tabs = [];
    onTestFinished(async () => {
      for (const tab of tabs) if (!tab.isClosed()) await tab.close();
      await site.close();
      expect(tabs.flatMap(({ errors }) => errors)).toEqual([]);
    });
    return async () => {
      tabs.push(await site.openTab());
      return tabs.at(-1);
    };
  }

  const newTab = async () => (await newSite())();

  const start = (tab, api, { isPaused = false, user = 'ada', ...rule } = {}) =>
    tab.evaluate(
      (origin, rule, user, isPaused) => {
        window.throttler = sluice.createThrottler({
          storage: sluice.indexedDbStorage({ name: 'notes' }),
          user: () => user,
          rules: { [origin]: { persist: true, idempotencyKey: true, ...rule } },
        });
        window.post = (body) => throttler.enqueue(`${origin}/notes`, { method: 'POST', body }).persisted;
        if (isPaused) throttler.pause();
      },
      api.origin,
      rule,
      user,
      isPaused,
    );

  const store = (tab, bodies) => tab.evaluate((bodies) => Promise.all(bodies.map((body) => post(body))), bodies);
  const countStored = (tab) => tab.evaluate(async () => (await throttler.stored()).length);

  async function reloadAndDrain(tab, api, options) {
    await tab.reload();
    await start(tab, api, options);
    await tab.evaluate(() => throttler.idle());
  }

  test('an urgent request overtakes a backlog, and the server refuses nothing', async () => {
    const limit = { requests: 4, per: 1000 };
    const api = await startApi({ limit, jitter: [10, 50] });
    const tab = await newTab();
    await start(tab, api, { limit });

    await tab.evaluate(async (origin) => {
      const backlog = Array.from({ length: 15 }, (_, id) => throttler.fetch(`${origin}/items/${id}`));
      await backlog[0];
      await Promise.all([...backlog, throttler.fetch(`${origin}/urgent`, { priority: 'high' })]);
    }, api.origin);

    expect(api.calls.findIndex(({ path }) => path === '/urgent')).toBeLessThan(2 * limit.requests);
    expect(api.calls).toHaveLength(16);
    expect(api.refused).toEqual([]);
  });

  test('100 reads go in a handful of calls, each with its own reply', async () => {
    const limit = { requests: 2, per: 1000 };
    const api = await startApi({ limit });
    const paths = range(100).map((id) => `/items/${id}`);

    const tab = await newTab();
    const answered = await tab.evaluate(
      (origin, limit, paths) => {
        const batch = sluice.odataBatch({ endpoint: `${origin}/$batch` });
        const { fetch } = sluice.createThrottler({ rules: { [origin]: { limit, batch } } });
        return Promise.all(paths.map(async (path) => (await (await fetch(origin + path)).json()).path));
      },
      api.origin,
      limit,
      paths,
    );

    expect(answered).toEqual(paths);
    expect(api.calls.length).toBeLessThanOrEqual(7);
    expect(api.refused).toEqual([]);
  });

  test('stored writes arrive after a reload, once each and in order', async () => {
    const api = await startApi({ jitter: [0, 20] });
    const tab = await newTab();
    await start(tab, api, { isPaused: true });
    await store(tab, notes);
    expect(api.calls).toEqual([]);

    await reloadAndDrain(tab, api);
    await reloadAndDrain(tab, api);
    expect(bodiesOf(api.calls)).toEqual(notes);
    expect(await countStored(tab)).toBe(0);
  });

  test('a form with a file keeps its bytes and its boundary through a reload', async () => {
    const api = await startApi();
    const bytes = range(256);
    const tab = await newTab();
    await start(tab, api, { isPaused: true });
    await tab.evaluate((bytes) => {
      const form = new FormData();
      form.set('title', 'Café');
      form.set('photo', new File([new Uint8Array(bytes)], 'photo.png', { type: 'image/png' }));
      return post(form);
    }, bytes);

    await reloadAndDrain(tab, api);
    const [call] = api.effects;
    const form = await new Response(call.bytes, {
      headers: { 'content-type': call.headers['content-type'] },
    }).formData();
    expect(form.get('title')).toBe('Café');
    expect([...new Uint8Array(await form.get('photo').arrayBuffer())]).toEqual(bytes);
  });

  test('a Request that holds a form with a file, which WebKit cannot read back, is still sent', async () => {
    const api = await startApi();
    const tab = await newTab();
    await start(tab, api);
    const status = await tab.evaluate(async (url) => {
      const body = new FormData();
      body.set('photo', new File(['pixels'], 'photo.png'));
      return (await throttler.fetch(new Request(url, { method: 'POST', body }))).status;
    }, `${api.origin}/notes`);

    expect(status).toBe(200);
    expect(bodiesOf(api.effects)).toEqual([expect.stringContaining('pixels')]);
  });

  test.for([
    ['is sent again with its key', { idempotencyKey: true }, 2, []],
    ['with no key is in failed()', { idempotencyKey: false, probe: '/health' }, 1, ['unknown-outcome']],
  ])('a write that is on the wire during a reload %s', async ([, rule, calls, reasons]) => {
    const api = await startApi();
    api.script('POST /notes', { run: true, until: never });
    const tab = await newTab();
    await start(tab, api, rule);
    await store(tab, ['note']);
    await expect.poll(() => api.effects).toHaveLength(1);

    await reloadAndDrain(tab, api, rule);
    await expect.poll(() => countStored(tab)).toBe(0);
    expect(await tab.evaluate(async () => (await throttler.failed()).map(({ reason }) => reason))).toEqual(reasons);
    expect(api.requests.filter(({ path }) => path === '/notes')).toHaveLength(calls);
    expect(api.effects).toHaveLength(1);
  });

  test('when a tab closes, two others deliver its writes once between them', async () => {
    const api = await startApi();
    const openTab = await newSite();
    for (const other of [await openTab(), await openTab()]) await start(other, api);
    const tab = await openTab();
    await start(tab, api, { isPaused: true });
    await store(tab, notes);
    expect(api.calls).toEqual([]);

    await tab.close();
    await expect.poll(() => bodiesOf(api.calls)).toEqual(notes);
  });

  test('writes wait out a server that cannot be reached, without using attempts', async () => {
    const api = await startApi();
    const tab = await newTab();
    await start(tab, api, { idempotencyKey: true, retry: { attempts: 2 } });
    await api.down();
    await store(tab, notes);
    await expect.poll(() => tab.evaluate(() => throttler.status().blockedBy)).toBe('offline');

    await api.up();
    await expect.poll(() => bodiesOf(api.effects)).toEqual(notes);
  });

  test("one user's writes are neither sent as nor shown to the next", async () => {
    const api = await startApi();
    const tab = await newTab();
    await start(tab, api, { isPaused: true });
    await store(tab, notes);

    await reloadAndDrain(tab, api, { user: 'bo' });
    expect(await countStored(tab)).toBe(0);
    expect(api.calls).toEqual([]);

    await reloadAndDrain(tab, api);
    expect(bodiesOf(api.effects)).toEqual(notes);
  });

  test('a handler that is registered after a reload hears a reply that no caller got', async () => {
    const api = await startApi();
    const tab = await newTab();
    await start(tab, api, { isPaused: true });
    await store(tab, ['note']);
    await reloadAndDrain(tab, api);
    await reloadAndDrain(tab, api);

    const heard = await tab.evaluate(
      () => new Promise((resolve) => throttler.onResult(({ response }) => resolve(response.json()))),
    );
    expect(heard).toMatchObject({ body: 'note' });
  });
});
