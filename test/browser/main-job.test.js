import { expect, test } from 'vitest';
import { inEachBrowser, startApi } from '../support/index.js';

const range = (length) => Array.from({ length }, (_, index) => index);

inEachBrowser((browser) => {
  test('an urgent request behind a backlog takes the next slot, and the server refuses nothing', async () => {
    const limit = { requests: 4, per: 1000 };
    const api = await startApi({ limit, jitter: [10, 50] });
    const tab = await browser.openTab();

    const { sent, sentBeforeUrgent, statuses } = await tab.evaluate(
      async (origin, limit) => {
        const sent = [];
        const throttler = sluice.createThrottler({
          rules: { [origin]: { limit } },
          // Requests that leave together arrive in any order, so the order is noted as they leave.
          fetch: (input, init) => {
            sent.push(new URL(input.url ?? input).pathname);
            return fetch(input, init);
          },
        });
        const backlog = Array.from({ length: 15 }, (_, id) => throttler.fetch(`${origin}/items/${id}`));
        await backlog[0];
        const sentBeforeUrgent = sent.length;
        const responses = await Promise.all([...backlog, throttler.fetch(`${origin}/urgent`, { priority: 'high' })]);
        return { sent, sentBeforeUrgent, statuses: responses.map(({ status }) => status) };
      },
      api.origin,
      limit,
    );

    expect(sentBeforeUrgent).toBeLessThan(15);
    expect(sent.indexOf('/urgent')).toBe(sentBeforeUrgent);
    expect(statuses).toEqual(Array(16).fill(200));
    expect(api.refused).toEqual([]);
    expect(api.calls).toHaveLength(16);
    expect(tab.errors).toEqual([]);
  });

  test('writes stored while paused all arrive after a reload, once each and in order', async () => {
    // Jitter would shuffle writes that were sent side by side.
    const api = await startApi({ jitter: [0, 20] });
    const tab = await browser.openTab();
    const start = (paused) =>
      tab.evaluate(
        (origin, paused) => {
          window.throttler = sluice.createThrottler({
            storage: sluice.indexedDbStorage({ name: 'notes' }),
            user: () => null,
            rules: { [origin]: { persist: true, idempotencyKey: true } },
          });
          if (paused) throttler.pause();
        },
        api.origin,
        paused,
      );
    const notes = range(20).map((id) => `note ${id}`);

    await start(true);
    await tab.evaluate(
      async (url, notes) => {
        await Promise.all(notes.map((body) => throttler.enqueue(url, { method: 'POST', body }).persisted));
      },
      `${api.origin}/notes`,
      notes,
    );
    await tab.reload();
    expect(api.calls).toEqual([]);

    await start(false);
    await tab.evaluate(() => throttler.idle());
    expect(api.effects.map(({ body }) => body)).toEqual(notes);

    await tab.reload();
    await start(false);
    await tab.evaluate(() => throttler.idle());
    expect(api.effects).toHaveLength(notes.length);
    expect(await tab.evaluate(async () => [await throttler.stored(), await throttler.failed()])).toEqual([[], []]);
    expect(tab.errors).toEqual([]);
  });

  test('a lone read goes alone and at once, and 100 go in a handful of calls, each with its own reply', async () => {
    const limit = { requests: 2, per: 1000 };
    const api = await startApi({ limit });
    const tab = await browser.openTab();

    const lone = await tab.evaluate(
      async (origin, limit) => {
        let calls = 0;
        window.throttler = sluice.createThrottler({
          rules: { [origin]: { limit, batch: sluice.odataBatch({ endpoint: `${origin}/$batch` }) } },
          fetch: (input, init) => {
            calls++;
            return fetch(input, init);
          },
        });
        // Set first, this timer fires before any that the library could set.
        const callsBeforeAnyTimer = new Promise((resolve) => setTimeout(() => resolve(calls)));
        const response = await throttler.fetch(`${origin}/items/lone`);
        return { callsBeforeAnyTimer: await callsBeforeAnyTimer, path: (await response.json()).path };
      },
      api.origin,
      limit,
    );
    expect(lone).toEqual({ callsBeforeAnyTimer: 1, path: '/items/lone' });
    expect(api.calls).toMatchObject([{ method: 'GET', path: '/items/lone' }]);

    const paths = range(100).map((id) => `/items/${id}`);
    const answered = await tab.evaluate(
      (origin, paths) =>
        Promise.all(paths.map(async (path) => (await (await throttler.fetch(origin + path)).json()).path)),
      api.origin,
      paths,
    );
    expect(answered).toEqual(paths);
    expect(api.calls.slice(1).length).toBeLessThanOrEqual(7);
    expect(api.requests).toHaveLength(101);
    expect(api.refused).toEqual([]);
    expect(tab.errors).toEqual([]);
  });
});
