import { createHash } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, inject, onTestFinished, test } from 'vitest';
import { inEachBrowser, serve } from '../support/index.js';
import { openSite } from '../support/site.js';
import { launchWebKit, webKitIsMissing } from '../support/webkit.js';

/** More than the sockets of a loopback connection can buffer. */
const LARGE = 24 * 2 ** 20;

/** Describes each body that it has read. It reads nothing while `isHolding`, until `release()`. */
async function startServer({ isHolding = false } = {}) {
  const uploads = [];
  const held = [];
  const { origin } = await serve((request, response) => {
    const { url, method, headers } = request;
    response.setHeader('access-control-allow-origin', '*');
    for (const name of ['allow-headers', 'allow-methods', 'expose-headers'])
      response.setHeader(`access-control-${name}`, '*');
    if (method === 'OPTIONS' && url.startsWith('/no-preflight')) return response.writeHead(405).end();
    if (method === 'OPTIONS') return response.end();
    const hash = createHash('sha256');
    request.on('data', (chunk) => hash.update(chunk));
    if (isHolding) held.push(request.pause());
    request.on('end', () => {
      uploads.push({
        url,
        type: headers['content-type'],
        size: Number(headers['content-length']),
        hash: hash.digest('hex'),
      });
      if (url === '/moved') response.writeHead(307, { location: '/photos' }).end();
      else if (url === '/empty') response.writeHead(204).end();
      else
        response
          .writeHead(201, 'Made', { 'x-tag': ['a', 'b'], 'content-type': 'x/y' })
          .end(Buffer.from([0xff, 0xfe, 0, 1]));
    });
  });
  function release() {
    isHolding = false;
    for (const request of held) request.resume();
  }
  return { origin, uploads, held, release };
}

const start = (tab, origin, isStored = false) =>
  tab.evaluate(
    (origin, isStored) => {
      window.throttler = sluice.createThrottler({
        use: [sluice.uploadProgress],
        ...(isStored && { storage: sluice.indexedDbStorage({ name: 'app' }), user: () => null }),
        rules: { [origin]: { retry: false, persist: isStored, idempotencyKey: isStored, progress: true } },
      });
      window.photo = (size) => new Blob([new Uint8Array(size).fill(7, 10)], { type: 'image/png' });
      window.upload = (size, init) =>
        throttler.enqueue(`${origin}/photos`, { method: 'PUT', body: photo(size), ...init });
    },
    origin,
    isStored,
  );

function declareTests(openTab) {
  async function open(options) {
    const server = await startServer(options);
    const tab = await openTab();
    await start(tab, server.origin, options?.isStored);
    return { server, tab };
  }

  const loadedIn = (tab) => expect.poll(() => tab.evaluate(() => throttler.tickets()[0]?.progress?.loaded ?? 0));

  test('a ticket tells how much has been sent, from nothing to all', async () => {
    const { server, tab } = await open({ isHolding: true });
    await tab.evaluate((size) => {
      window.ticket = upload(size);
      window.seen = [];
      throttler.subscribe(() => ticket.progress && seen.push(ticket.progress.loaded));
    }, LARGE);
    await loadedIn(tab).toBeGreaterThan(0);
    await loadedIn(tab).toBeLessThan(LARGE);
    server.release();

    expect(await tab.evaluate(() => ticket.result.then(() => ticket.progress))).toEqual({
      loaded: LARGE,
      total: LARGE,
    });
    const seen = await tab.evaluate(() => seen);
    expect(seen).toEqual(seen.toSorted((a, b) => a - b));
  });

  test.each(['/photos', '/moved', '/empty'])(
    'the server and the caller of %s get what fetch gives them',
    async (path) => {
      const { server, tab } = await open();
      const { plain, ours, total } = await tab.evaluate(async (url) => {
        const init = { method: 'POST', body: photo(100_000) };
        async function describe(response) {
          const { status, statusText, url, redirected, type, headers } = response.clone();
          const bytes = [...new Uint8Array(await response.arrayBuffer())];
          const isReal = response instanceof Response;
          return { isReal, status, statusText, url, redirected, type, bytes, tag: headers.get('x-tag') };
        }
        const plain = await describe(await fetch(url, init));
        const ticket = throttler.enqueue(url, init);
        return { plain, ours: await describe(await ticket.result), total: ticket.progress.total };
      }, server.origin + path);

      expect(total).toBe(100_000);
      expect(ours).toEqual(plain);
      expect(server.uploads.at(-1)).toEqual(server.uploads[server.uploads.length / 2 - 1]);
    },
  );

  test('a form with a file goes with its boundary', async () => {
    const { server, tab } = await open();
    const total = await tab.evaluate(async () => {
      const body = new FormData();
      body.append('photo', photo(100_000));
      const ticket = upload(0, { body });
      await ticket.result;
      return ticket.progress.total;
    });
    expect(total).toBeGreaterThan(100_000);
    expect(server.uploads).toMatchObject([
      { size: total, type: expect.stringMatching(/^multipart\/form-data; boundary=/) },
    ]);
  });

  test.each([
    ['an upload that does not ask for progress', { throttle: { progress: false } }],
    ['a request that must not follow redirects', { redirect: 'error' }],
  ])('%s goes by fetch', async (_, init) => {
    const { tab } = await open();
    const outcome = await tab.evaluate(async (init) => {
      const ticket = upload(100_000, init);
      return { status: (await ticket.result).status, progress: ticket.progress };
    }, init);
    expect(outcome).toEqual({ status: 201, progress: null });
  });

  test('by default a large form goes through the wrappers of the global fetch, and needs no preflight', async () => {
    const { server, tab } = await open();
    const status = await tab.evaluate(async (url) => {
      const platform = fetch;
      window.fetch = (input, init) => platform(`${input}?csrf=1`, init);
      const body = new FormData();
      body.append('photo', photo(100_000));
      return (await sluice.createThrottler({ use: [sluice.uploadProgress] }).fetch(url, { method: 'POST', body }))
        .status;
    }, `${server.origin}/no-preflight`);
    expect([status, server.uploads[0].url]).toEqual([201, '/no-preflight?csrf=1']);
  });

  test("the browser's own timeout is a TypeError", async () => {
    const { tab } = await open({ isHolding: true });
    const outcome = await tab.evaluate((size) => {
      // A connection that times out ends with the same events, but takes minutes.
      window.XMLHttpRequest = class extends XMLHttpRequest {
        constructor() {
          super();
          this.timeout = 1;
        }
      };
      const hung = new Promise((resolve) => setTimeout(resolve, 10_000, 'hung'));
      return Promise.race([upload(size).result.catch(({ name }) => name), hung]);
    }, 100_000);
    expect(outcome).toBe('TypeError');
  });

  test('a form with a file can go to a temporary id', async () => {
    const { server, tab } = await open();
    await tab.evaluate((origin) => {
      const { fetch, tempId } = sluice.createThrottler({
        use: [sluice.tempIds],
        rules: { [origin]: { idOf: () => 7 } },
      });
      const [creates, body] = [tempId(), new FormData()];
      body.append('photo', photo(1000));
      void fetch(`${origin}/notes`, { method: 'POST', throttle: { creates } });
      return fetch(`${origin}/notes/${creates}`, { method: 'PUT', body }).then(({ ok }) => ok);
    }, server.origin);
    expect(server.uploads[1]).toMatchObject({ url: '/notes/7', type: expect.stringMatching(/^multipart/) });
    expect(server.uploads[1].size).toBeGreaterThan(1000);
  });

  test('stallTimeout cuts off an upload that has stopped moving', async () => {
    const { server, tab } = await open({ isHolding: true });
    const error = await tab.evaluate(
      (size) => upload(size, { throttle: { stallTimeout: 300 } }).result.catch(String),
      LARGE,
    );
    expect(error).toMatch(/^AttemptTimeoutError: .*nothing was sent or received for 300 ms/);
    expect(server.uploads).toEqual([]);
  });

  test("an abort cuts the upload, and rejects with the caller's reason", async () => {
    const { server, tab } = await open({ isHolding: true });
    await tab.evaluate((size) => {
      window.controller = new AbortController();
      window.fate = upload(size, { signal: controller.signal }).result.catch((reason) => reason);
    }, LARGE);
    await expect.poll(() => server.held).toHaveLength(1);
    expect(await tab.evaluate(() => (controller.abort('enough'), fate))).toBe('enough');
    server.release();
    await expect.poll(() => server.held[0].destroyed).toBe(true);
    expect(server.uploads).toEqual([]);
  });

  test('a network error is a TypeError', async () => {
    const tab = await openTab();
    await start(tab, (await serve((request) => request.socket.destroy())).origin);
    expect(await tab.evaluate(() => upload(100_000).result.catch(({ name }) => name))).toBe('TypeError');
  });

  test('an upload that an earlier page stored has progress', async () => {
    const { server, tab } = await open({ isHolding: true, isStored: true });
    await tab.evaluate((size) => (throttler.pause(), upload(size).persisted), LARGE);
    await tab.reload();
    await start(tab, server.origin, true);
    await loadedIn(tab).toBeGreaterThan(0);
    server.release();
    await expect.poll(() => server.uploads).toMatchObject([{ size: LARGE, type: 'image/png' }]);
  });
}

inEachBrowser((browser) => declareTests(() => browser.openTab()));

describe.skipIf(webKitIsMissing && !process.env.CI)('webkit', () => {
  let browser;
  beforeAll(async () => {
    browser = await launchWebKit();
  });
  afterAll(() => browser?.close());

  declareTests(async () => {
    const site = await openSite(browser, inject('library'));
    onTestFinished(() => site.close());
    return site.openTab();
  });
});
