import express from 'express';
import { getSharedIdempotencyService, idempotency } from 'express-idempotency';
import { describe, expect, test } from 'vitest';
import { frameworks, mountOnExpress } from '../servers/bulk/frameworks.js';
import { inEachBrowser, serve, startNginx, withNginx } from '../support/index.js';

const range = (length) => Array.from({ length }, (_, index) => index);

function startClient() {
  const batch = sluice.restBatch({ endpoint: '/api/batch', threshold: 2 });
  window.batched = sluice.createThrottler({ rules: { '/api': { batch, retry: false } } }).fetch;
}

/** Makes a wide range of requests in one tick, through `window[name]`, and gives all that their callers can see. */
function exercise(name) {
  document.cookie = 'theme=dark';
  const bytes = Uint8Array.from({ length: 512 }, (_, index) => index);
  const requests = [
    ['/api/notes/1?fields=a,b&q=Łódź', { headers: { 'x-note': 'é "quoted"' } }],
    ['/api/a', { method: 'POST', headers: { 'content-type': 'application/json' }, body: '{"n":9007199254740993}\n' }],
    ['/api/b', { method: 'PATCH', body: new URLSearchParams({ a: '1 2' }) }],
    ['/api/c', { method: 'DELETE', body: 'why' }],
    ['/api/d', { method: 'SEARCH', body: '{"size":0}\n' }],
    ['/api/e', { method: 'HEAD' }],
    ['/api/bytes', { method: 'PUT', body: new Blob([bytes], { type: 'image/png' }) }],
    ['/api/f?status=204', { method: 'PUT' }],
    ['/api/g?status=404'],
    ['/api/moved', { method: 'POST' }],
    ['/api/large'],
  ];
  return Promise.all(
    requests.map(async ([url, init]) => {
      // Writes that are safe to repeat share a call, whatever their methods.
      const response = await window[name](url, { ...init, throttle: { idempotent: true } });
      const { status, redirected, headers } = response;
      const body = await response.arrayBuffer();
      const content = body.byteLength > 1000 ? body.byteLength : String.fromCharCode(...new Uint8Array(body));
      return {
        status,
        url: response.url,
        redirected,
        type: headers.get('content-type'),
        name: headers.get('x-name'),
        content,
      };
    }),
  );
}

/** Resolves once two requests are answered that share a call with one that the server holds. */
async function readBesideHeld() {
  window.controller = new AbortController();
  window.held = batched('/api/held', { signal: controller.signal }).then(
    ({ status }) => status,
    ({ name }) => name,
  );
  return Promise.all(['a', 'b'].map(async (name) => (await (await batched(`/api/${name}`)).json()).name));
}

inEachBrowser((browser) => {
  describe.each(Object.entries(frameworks))('under %s', (_, startApp) => {
    async function open() {
      const app = startApp();
      const tab = await browser.openTab({ listener: app.listener });
      await tab.evaluate(startClient);
      return { app, tab };
    }

    test("each caller gets what it would alone, and each item passes the app's middleware", async () => {
      const { app, tab } = await open();
      const alone = await tab.evaluate(exercise, 'fetch');
      const passedAlone = app.passed.splice(0);
      app.calls.length = 0;
      expect(await tab.evaluate(exercise, 'batched')).toEqual(alone);
      expect(app.calls).toEqual(['POST /api/batch', 'POST /api/batch', 'GET /api/target']);
      expect(app.passed.toSorted()).toEqual(passedAlone.toSorted());
      expect(tab.errors).toEqual([]);
    });

    test('a slow item holds up no other', async () => {
      const { app, tab } = await open();
      expect(await tab.evaluate(readBesideHeld)).toEqual(['a', 'b']);
      app.release();
      expect(await tab.evaluate(() => held)).toBe(200);
      expect(app.calls).toEqual(['POST /api/batch']);
    });

    test('a read is cancelled on the server when the last caller gives up', async () => {
      const { app, tab } = await open();
      await tab.evaluate(readBesideHeld);
      expect(await tab.evaluate(() => (controller.abort(), held))).toBe('AbortError');
      await expect.poll(() => app.cancelled).toEqual(['held']);
    });

    test('a sequence runs in order and stops at its failure', async () => {
      const { app, tab } = await open();
      const outcomes = await tab.evaluate(() => {
        const step = (path) => batched(`/api/${path}`, { method: 'POST', throttle: { sequence: 'steps' } });
        const gist = (reply) => reply.then(({ status }) => status).catch(({ name }) => name);
        return Promise.all(['login', 'one', 'two', 'three?status=422', 'four'].map(step).map(gist));
      });
      expect(outcomes).toEqual([200, 200, 200, 422, 'DependencyError']);
      expect(app.effects).toEqual(['one', 'two']);
    });

    test('a cookie that an item sets reaches the browser, and no script', async () => {
      const { app, tab } = await open();
      const seen = await tab.evaluate(async () => {
        const [, login] = await Promise.all(['a', 'login'].map((name) => batched(`/api/${name}`, { method: 'PUT' })));
        const { cookie } = await (await fetch('/api/me')).json();
        return { sent: cookie, visible: JSON.stringify([document.cookie, ...login.headers, await login.text()]) };
      });
      expect(seen.sent).toContain('session=secret');
      expect(seen.visible).not.toContain('secret');
      expect(app.calls).toEqual(['POST /api/batch', 'GET /api/me']);
    });

    test('a form on another origin cannot call the endpoint', async () => {
      const app = startApp();
      const { origin } = await serve(app.listener);
      const tab = await browser.openTab();
      const text = await tab.evaluate(async (action) => {
        const head = JSON.stringify({ method: 'POST', url: './transfer', headers: {}, size: 3 });
        document.body.innerHTML = `<iframe name="sink"></iframe>
          <form method="post" enctype="text/plain" target="sink" action="${action}"><input></form>`;
        document.querySelector('input').name = `${head}\n`;
        document.forms[0].submit();
        return head;
      }, `${origin}/api/batch`);
      await expect.poll(() => app.calls).toEqual(['POST /api/batch']);
      // The same item does run when it comes with the type that no form can send.
      const headers = { 'content-type': 'application/x-sluice-batch' };
      await (await fetch(`${origin}/api/batch`, { method: 'POST', headers, body: `${text}\n=\r\n` })).text();
      expect(app.effects).toEqual(['transfer']);
    });

    withNginx(() => {
      test('with its default buffering passes each reply on as it comes', async () => {
        const app = startApp();
        const site = await browser.openSite({ listener: app.listener });
        const proxy = await startNginx({ http: 'gzip on;', server: `location / { proxy_pass ${site.origin}; }` });
        const tab = await browser.visit(proxy.origin);
        await tab.evaluate(startClient);
        expect(await tab.evaluate(readBesideHeld)).toEqual(['a', 'b']);
        app.release();
        expect(await tab.evaluate(() => held)).toBe(200);
        expect(app.calls).toEqual(['POST /api/batch']);
      });
    });
  });

  test('60 stored writes have 60 effects, in order, through replies that are cut and lost', async () => {
    const effects = [];
    const app = express();
    const cuts = [0, 7, 0, 12];
    /** Drops the connection in place of a reply's nth piece, until `cuts` is used up. */
    function cutReplies(req, res, next) {
      let piecesLeft = cuts.shift() ?? Infinity;
      const { write } = res;
      res.write = (...args) => (piecesLeft-- > 0 ? write.apply(res, args) : (req.socket.destroySoon(), true));
      next();
    }
    app.use('/api/batch', cutReplies);
    mountOnExpress(app);
    app.post('/api/notes', express.json(), idempotency(), (req, res) => {
      if (getSharedIdempotencyService().isHit(req)) return;
      effects.push(req.body.step);
      res.status(201).json(req.body);
    });

    const tab = await browser.openTab({ listener: app });
    const result = await tab.evaluate(async () => {
      const batch = sluice.restBatch({ endpoint: '/api/batch' });
      const throttler = sluice.createThrottler({
        storage: sluice.indexedDbStorage({ name: 'notes' }),
        user: () => null,
        rules: { '/api': { batch, persist: true, idempotencyKey: true, retry: { minDelay: 1, maxDelay: 20 } } },
      });
      const init = { method: 'POST', headers: { 'content-type': 'application/json' } };
      const save = async (_, step) =>
        (await throttler.fetch('/api/notes', { ...init, body: JSON.stringify({ step }) })).json();
      const steps = (await Promise.all(Array.from({ length: 60 }, save))).map(({ step }) => step);
      return { steps, failed: (await throttler.failed()).length };
    });
    expect(cuts).toEqual([]);
    expect(effects).toEqual(range(60));
    expect(result).toEqual({ steps: range(60), failed: 0 });
  });
});
