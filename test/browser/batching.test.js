import { expect, test } from 'vitest';
import { inEachBrowser, startApi } from '../support/index.js';

const range = (length) => Array.from({ length }, (_, index) => index);

/** Makes `window.throttler`, which stores every write and batches under a limit. */
function startOutbox(origin, limit) {
  window.user ??= 'ann';
  window.throttler = sluice.createThrottler({
    storage: sluice.indexedDbStorage({ name: 'notes' }),
    user: () => user,
    rules: {
      [origin]: {
        limit,
        persist: true,
        idempotencyKey: true,
        retry: { minDelay: 1, maxDelay: 20 },
        batch: sluice.odataBatch({ endpoint: `${origin}/$batch`, keepsOrder: true, threshold: 2 }),
        prepare: (_request, { user }) => ({ headers: { authorization: `Bearer ${user}` } }),
      },
    },
  });
}

async function store(origin, writes) {
  const headers = { 'content-type': 'application/json' };
  const enqueue = ([method, path, step]) => throttler.enqueue(origin + path, { method, headers, body: `${step}` });
  await Promise.all(writes.map((write) => enqueue(write).persisted));
}

const stepsOf = (requests) => requests.map(({ body }) => Number(body));
const leftovers = async () => [(await throttler.stored()).length, (await throttler.failed()).length];

inEachBrowser((browser) => {
  const limit = { requests: 5, per: 1000 };

  test('1,000 writes stored offline drain in bulk after a reload, once each and in the order that they need', async () => {
    const api = await startApi({ limit, jitter: [0, 20] });
    const tab = await browser.openTab();
    // Each of 20 lists is created, and then has its items written by turns with the others'.
    const writes = range(1000).map((step) =>
      step < 20 ? ['PUT', `/lists/${step}`, step] : ['PATCH', `/lists/${step % 20}/items/${step % 3}`, step],
    );
    await api.down();
    await tab.evaluate(startOutbox, api.origin, limit);
    await tab.evaluate(store, api.origin, writes);
    await tab.reload();
    await api.up();

    await tab.evaluate(startOutbox, api.origin, limit);
    await tab.evaluate(() => throttler.idle());
    expect(api.effects).toHaveLength(1000);
    for (const item of new Set(writes.slice(20).map(([, path]) => path))) {
      const isOnTheWay = (path) => `${item}/`.startsWith(`${path}/`);
      const expected = writes.filter(([, path]) => isOnTheWay(path)).map(([, , step]) => step);
      expect(stepsOf(api.effects.filter(({ path }) => isOnTheWay(path)))).toEqual(expected);
    }
    expect(api.calls.length).toBeLessThanOrEqual(25);
    expect(api.refused).toEqual([]);
    expect(await tab.evaluate(leftovers)).toEqual([0, 0]);
    expect(tab.errors).toEqual([]);
  });

  test('a stored chain keeps its order through a lost reply, a throttled write and a rejected one', async () => {
    const api = await startApi({ maxBatchSize: 60 });
    api.script('POST /$batch', { status: 502, run: true }, { status: 502, run: true });
    api.script(({ body }) => body === '70', { status: 429, headers: { 'retry-after': '0' } });
    api.script(({ body }) => body === '120', { status: 422 });
    const tab = await browser.openTab();
    await tab.evaluate(startOutbox, api.origin, false);
    await tab.evaluate(() => throttler.pause());
    await tab.evaluate(
      store,
      api.origin,
      range(200).map((step) => ['POST', '/notes', step]),
    );
    await tab.reload();

    await tab.evaluate(startOutbox, api.origin, false);
    await tab.evaluate(() => throttler.idle());
    expect(stepsOf(api.effects)).toEqual(range(200).filter((step) => step !== 120));
    expect(api.calls.length).toBeLessThan(40);
    const failed = await tab.evaluate(async () =>
      Promise.all((await throttler.failed()).map(async ({ reason, request }) => [reason, await request.text()])),
    );
    expect(failed).toEqual([['rejected', '120']]);
    expect(tab.errors).toEqual([]);
  });

  test("each user's stored writes go in their own batch, when that user is signed in", async () => {
    const api = await startApi();
    const tab = await browser.openTab();
    await tab.evaluate(startOutbox, api.origin, limit);
    await tab.evaluate(() => throttler.pause());
    for (const [user, steps] of [
      ['ann', [0, 1, 2]],
      ['bob', [3, 4]],
    ]) {
      await tab.evaluate((name) => (window.user = name), user);
      await tab.evaluate(
        store,
        api.origin,
        steps.map((step) => ['POST', '/notes', step]),
      );
    }
    for (const user of ['bob', 'ann']) {
      await tab.reload();
      await tab.evaluate((name) => (window.user = name), user);
      await tab.evaluate(startOutbox, api.origin, limit);
      await tab.evaluate(() => throttler.idle());
    }
    expect(api.calls.map(({ headers, items }) => [headers.authorization, stepsOf(items)])).toEqual([
      ['Bearer bob', [3, 4]],
      ['Bearer ann', [0, 1, 2]],
    ]);
  });

  test('a stored write goes alone when match throws', async () => {
    const api = await startApi();
    const tab = await browser.openTab();
    const status = await tab.evaluate(async (origin) => {
      const batch = sluice.odataBatch({ endpoint: `${origin}/$batch`, match: () => JSON.parse('broken') });
      const storage = sluice.indexedDbStorage({ name: 'notes' });
      const { fetch } = sluice.createThrottler({
        storage,
        user: () => null,
        rules: { '*': { persist: true, idempotencyKey: true, batch } },
      });
      return (await fetch(`${origin}/notes`, { method: 'POST' })).status;
    }, api.origin);
    expect(status).toBe(200);
    expect(api.calls.filter(({ method }) => method === 'POST')).toMatchObject([{ path: '/notes' }]);
  });

  test('a bulk reply that never ends is dropped, and its callers are told', async () => {
    const megabyte = Buffer.alloc(2 ** 20, ' ');
    const stream = { isClosed: false };
    const listener = (request, response) => {
      const pour = () => response.write(megabyte);
      response.on('drain', pour).on('close', () => (stream.isClosed = true));
      response.writeHead(200, { 'content-type': 'application/json', 'cache-control': 'no-store' });
      pour();
    };
    const tab = await browser.openTab({ listener });
    const errors = await tab.evaluate(() => {
      const { fetch } = sluice.createThrottler({
        rules: { '/api': { batch: sluice.odataBatch({ endpoint: '/api/$batch', threshold: 2 }) } },
      });
      return Promise.all(
        [1, 2].map(() => fetch('/api/notes', { method: 'POST' }).catch(({ name, cause }) => [name, cause.name])),
      );
    });
    expect(errors).toEqual(Array(2).fill(['BatchError', 'RangeError']));
    await expect.poll(() => stream.isClosed).toBe(true);
  });

  test('the connection closes when every caller of a bulk call has aborted', async () => {
    const call = { hasArrived: false, isClosed: false };
    const listener = (request, response) => {
      call.hasArrived ||= request.url === '/api/$batch';
      response.on('close', () => (call.isClosed ||= request.url === '/api/$batch'));
    };
    const tab = await browser.openTab({ listener });
    await tab.evaluate(() => {
      const { enqueue } = sluice.createThrottler({
        rules: { '/api': { batch: sluice.odataBatch({ endpoint: '/api/$batch', threshold: 2 }) } },
      });
      window.tickets = [enqueue('/api/a'), enqueue('/api/b')];
      window.names = Promise.all(tickets.map(({ result }) => result.catch(({ name }) => name)));
    });
    await expect.poll(() => call.hasArrived).toBe(true);
    expect(await tab.evaluate(() => (tickets.forEach((ticket) => ticket.abort()), names))).toEqual([
      'AbortError',
      'AbortError',
    ]);
    await expect.poll(() => call.isClosed).toBe(true);
    expect(tab.errors).toEqual([]);
  });
});
