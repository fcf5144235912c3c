import express from 'express';
import { getSharedIdempotencyService, idempotency } from 'express-idempotency';
import cors from 'cors';
import { describe, expect, test } from 'vitest';
import { inEachBrowser, serve, startApi } from '../support/index.js';
import { bodiesOf, gate, idle, list, never, openApp, pause, range, store } from './storage-site.js';

/** What a server can tell of a body. Each form has a boundary of its own, which must be the one in its header. */
function contentOf({ headers, bytes }) {
  const type = headers['content-type'] ?? '';
  const boundary = /boundary=(.+)/.exec(type)?.[1];
  return [type, bytes.toString('latin1')].map((text) => (boundary ? text.replaceAll(boundary, 'BOUNDARY') : text));
}

inEachBrowser((browser) => {
  test('a replay that is answered 401, 429 or 500, or cut off by a reload, is still stored', async () => {
    const { api, openTab, restart } = await openApp(browser, { rule: { retry: { minDelay: 60_000 } } });
    const tab = await openTab();
    await pause(tab);
    await store(tab, ['POST /notes', 'a']);
    for (const reply of [
      { status: 401 },
      { status: 500 },
      { until: never },
      { status: 429, headers: { 'retry-after': '2' } },
    ]) {
      const { length } = api.calls;
      api.script('POST /notes', reply);
      await restart(tab);
      await expect.poll(() => api.calls.length).toBeGreaterThan(length);
      if (reply.status) await expect.poll(() => tab.evaluate(() => throttler.status().running)).toBe(0);
      if (reply.status !== 429) expect(await list(tab, 'stored')).toEqual([['a', null]]);
    }
    await restart(tab);
    await idle(tab);
    expect(bodiesOf(api.effects)).toEqual(['a']);
  });

  describe.each([false, true])('with insecure: %s', (insecure) => {
    test('a write on the wire at a reload goes again with its key, and one with no key is in failed()', async () => {
      const { api, site } = await openApp(browser, { insecure });
      const tab = await site.openTab();
      const start = () =>
        tab.evaluate((origin) => {
          modules.page.start(origin);
          throttler.configure({
            [origin]: { persist: true, probe: '/health' },
            [`${origin}/keyed`]: { idempotencyKey: true },
          });
        }, api.origin);
      api.script(({ method }) => method === 'POST', { run: true, until: never }, { run: true, until: never });
      await start();
      expect(await tab.evaluate(() => 'locks' in navigator)).toBe(!insecure);
      await store(tab, ['POST /keyed', 'keyed'], ['POST /plain', 'plain']);
      await expect.poll(() => api.effects).toHaveLength(2);
      await tab.reload();
      await start();
      await expect.poll(() => list(tab, 'stored')).toEqual([]);
      const keys = api.calls.filter(({ path }) => path === '/keyed').map(({ headers }) => headers['idempotency-key']);
      expect(keys.length).toBeGreaterThan(1);
      expect([...new Set(keys)]).toEqual([expect.stringMatching(/^"[\da-f-]{36}"$/)]);
      expect(await list(tab, 'failed')).toEqual([['plain', 'unknown-outcome']]);
      expect([api.effects.length, tab.errors]).toEqual([2, []]);
    });
  });

  test('express-idempotency runs a write once across a reload, and its 409 means still running', async () => {
    const work = gate();
    const orders = [];
    const statuses = [];
    const app = express().use(cors(), express.text(), (request, response, next) => {
      response.on('finish', () => request.method === 'POST' && statuses.push(response.statusCode));
      next();
    });
    app.post('/orders', idempotency(), async (request, response) => {
      if (getSharedIdempotencyService().isHit(request)) return;
      orders.push(request.body);
      await work.until;
      response.status(201).json({ order: orders.length });
    });
    app.use((error, _request, response, _next) => response.send(error.message));
    const rule = { retry: { attempts: 1000, minDelay: 100, maxDelay: 100 } };
    const { openTab, restart } = await openApp(browser, { api: await serve(app), rule });
    const tab = await openTab();
    await store(tab, ['POST /orders', 'one book']);
    await expect.poll(() => orders).toHaveLength(1);
    await restart(tab);
    await expect.poll(() => statuses).toContain(409);
    work.open();
    const reply = await tab.evaluate(
      () => new Promise((resolve) => throttler.onResult(({ response }) => response.json().then(resolve))),
    );
    expect([reply, orders, await list(tab, 'failed')]).toEqual([{ order: 1 }, ['one book'], []]);
  });

  test('an order that timed out before it left, and is placed again after a reload, is one order', async () => {
    const { api, openTab, restart } = await openApp(browser);
    const tab = await openTab();
    const fate = await tab.evaluate(async () => {
      const client = new AbortController();
      throttler.pause();
      const ticket = queue('POST /orders', 'one book', {}, { signal: client.signal });
      await ticket.persisted;
      client.abort(new DOMException('Too slow', 'TimeoutError'));
      return modules.page.fateOf(ticket.result);
    });
    await restart(tab);
    await store(tab, ['POST /orders', 'one book']);
    await idle(tab);
    expect(fate).toBe('TimeoutError');
    expect(bodiesOf(api.calls)).toEqual(['one book']);
    expect(await list(tab, 'failed')).toEqual([['one book', 'aborted']]);
  });

  test('after a reload, a write is not sent without a header that was kept off the disk', async () => {
    const { api, site } = await openApp(browser);
    const tab = await site.openTab();
    const start = () => tab.evaluate((origin) => modules.page.start(origin, { prepare() {} }), api.origin);
    await start();
    await pause(tab);
    await store(tab, ['PUT /files/1', 'a', {}, { headers: { 'x-object-key': 'photos/1' } }]);
    await tab.reload();
    await start();
    await expect.poll(() => tab.evaluate(() => errors)).toEqual([expect.stringContaining('"x-object-key"')]);
    expect(api.calls).toEqual([]);
  });

  test('every kind of body arrives after a reload as fetch would have sent it', async () => {
    const { api, openTab, restart } = await openApp(browser);
    const tab = await openTab();
    const kinds = await tab.evaluate(async (origin) => {
      throttler.pause();
      for (const [kind, argumentsFor] of Object.entries(modules.page.bodyKinds)) {
        await fetch(...argumentsFor(`${origin}/direct/${kind}`));
        await throttler.enqueue(...argumentsFor(`${origin}/stored/${kind}`)).persisted;
      }
      return Object.keys(modules.page.bodyKinds);
    }, api.origin);
    await restart(tab);
    await idle(tab);
    expect(api.effects).toHaveLength(2 * kinds.length);
    const arrived = (path) => contentOf(api.effects.find((effect) => effect.path === path));
    for (const kind of kinds) expect(arrived(`/stored/${kind}`), kind).toEqual(arrived(`/direct/${kind}`));
    expect(arrived('/stored/form')[1]).toMatch(/^--BOUNDARY\r\n[^]{200000,}--BOUNDARY--\r\n$/);
  });

  test('a body of gigabytes is refused at the call, without being read', async () => {
    const tab = await (await openApp(browser)).openTab();
    const messages = await tab.evaluate(() => {
      const part = new Blob([new Uint8Array(2 ** 20)]);
      const huge = new Blob(Array.from({ length: 3000 }, () => part));
      const form = new FormData();
      form.append('video', huge);
      // Reading a body takes at least a task.
      const late = new Promise((resolve) => setTimeout(resolve, 0, 'late'));
      const refusals = [huge, form].map((body) => queue('POST /videos', body).result.catch(({ message }) => message));
      return Promise.all(refusals.map((refusal) => Promise.race([refusal, late])));
    });
    expect(messages).toEqual(range(2).map(() => expect.stringContaining('has 3145728000 bytes, and the most is')));
  });

  test('writes made in the tick of a reload are all delivered, in order', async () => {
    const { api, openTab, start } = await openApp(browser);
    const tab = await openTab();
    await idle(tab);
    await Promise.all([
      tab.waitForNavigation(),
      tab.evaluate(() => {
        throttler.pause();
        queue('POST /files', new Blob(['read too late']));
        for (let n = 0; n < 20; n++) queue('PUT /notes/1', `${n}`);
        location.reload();
      }),
    ]);
    await start(tab);
    await idle(tab);
    expect(bodiesOf(api.effects.filter(({ method }) => method === 'PUT'))).toEqual(range(20).map(String));
    // The blob was either read in time or is reported.
    expect(api.effects.length + (await list(tab, 'failed')).length).toBe(21);
  });

  test('a write added during a replay goes behind the stored ones', async () => {
    const { api, openTab, restart } = await openApp(browser);
    const tab = await openTab();
    await pause(tab);
    await store(tab, ...range(5).map((n) => ['PUT /notes/1', `${n}`]));
    const first = gate();
    api.script('PUT /notes/1', { run: true, until: first.until });
    await restart(tab);
    await store(tab, ['PUT /notes/1', '5', { priority: 10 }]);
    first.open();
    await idle(tab);
    expect(bodiesOf(api.calls)).toEqual(range(6).map(String));
  });

  test('a write that gets 500 for ever delays only its successors, and is in failed() after a reload', async () => {
    const api = await startApi({ respond: ({ body }) => (body === 'bad' ? { status: 500 } : undefined) });
    const { openTab, restart } = await openApp(browser, { api });
    const tab = await openTab();
    await store(tab, ['PUT /notes/1', 'bad'], ['POST /notes/1/tags', 'behind'], ['PUT /notes/2', 'beside']);
    await idle(tab);
    await restart(tab);
    expect(bodiesOf(api.calls).filter((body) => body !== 'beside')).toEqual([...range(10).map(() => 'bad'), 'behind']);
    expect([bodiesOf(api.effects), await list(tab, 'failed')]).toEqual([
      ['beside', 'behind'],
      [['bad', 'out-of-attempts']],
    ]);
  });

  test('a handler that is registered later gets the reply of a write that finished after a reload', async () => {
    const { openTab, restart } = await openApp(browser);
    const tab = await openTab();
    await pause(tab);
    await store(tab, ['POST /notes', 'a', { meta: { draft: 7 } }]);
    await restart(tab);
    await idle(tab);
    await restart(tab);
    const heard = await tab.evaluate(
      () =>
        new Promise((resolve) =>
          throttler.onResult(async ({ meta, response }) => resolve([meta, await response.json()])),
        ),
    );
    expect(heard).toEqual([{ draft: 7 }, { method: 'POST', path: '/notes', body: 'a' }]);
  });

  test('an update of a temporary id is rewritten once its create has been answered', async () => {
    const { api, openTab } = await openApp(browser);
    const tab = await openTab();
    api.script('POST /notes', { status: 201, json: { id: '42' } });
    await pause(tab);
    await store(
      tab,
      ['POST /notes', 'a', { meta: 'temp' }],
      ['PATCH /notes/temp', new URLSearchParams({ a: 'b' }).toString()],
    );
    await tab.reload();
    await tab.evaluate((origin) => {
      const ids = {};
      modules.page.start(origin, { prepare: ({ url }) => ({ url: url.replace('temp', ids.temp) }) });
      throttler.onResult(async ({ meta, response }) => void (ids[meta] = (await response.json()).id));
      return throttler.idle();
    }, api.origin);
    expect(api.calls).toMatchObject([{ path: '/notes' }, { path: '/notes/42', body: 'a=b' }]);
  });

  test('of ten unsent saves with one replace key, nine callers are told and one request goes after a reload', async () => {
    const { api, openTab, restart } = await openApp(browser);
    const tab = await openTab();
    const fates = await tab.evaluate(async () => {
      throttler.pause();
      const tickets = Array.from({ length: 10 }, (_, n) => queue('PUT /draft', `${n}`, { replace: 'draft' }));
      await tickets.pop().persisted;
      return Promise.all(tickets.map(({ result }) => modules.page.fateOf(result)));
    });
    await restart(tab);
    await idle(tab);
    expect([fates, bodiesOf(api.calls)]).toEqual([range(9).map(() => 'ReplacedError'), ['9']]);
  });

  test('after another user signs in, the first one’s writes are neither sent nor shown', async () => {
    const { api, openTab, restart } = await openApp(browser);
    const tab = await openTab();
    await pause(tab);
    await store(tab, ['POST /notes', 'ann’s']);
    await tab.evaluate(() => (localStorage.user = 'bob'));
    await restart(tab);
    await store(tab, ['POST /notes', 'bob’s']);
    await idle(tab);
    expect([bodiesOf(api.calls), await list(tab, 'stored')]).toEqual([['bob’s'], []]);
    await tab.evaluate(() => (localStorage.user = 'ann'));
    await expect.poll(() => bodiesOf(api.calls)).toEqual(['bob’s', 'ann’s']);
  });
});
