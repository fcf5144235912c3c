import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { inEachBrowser, startApi } from '../support/index.js';

const notes = ['one', 'two', 'three'];
const bodiesOf = (requests) => requests.map(({ body }) => body);
const keyOf = ({ headers }) => headers['idempotency-key'];
const never = new Promise(() => {});

inEachBrowser((browser) => {
  async function openApp(changes) {
    const api = await startApi();
    const session = { api: api.origin, user: 'ada', ...changes };
    const told = [];
    const site = await browser.openSite({
      modules: { worker: new URL('pages/service-worker-page.js', import.meta.url) },
      workers: { sw: new URL('pages/service-worker.js', import.meta.url) },
      async listener(request, response) {
        if (request.url === '/told') told.push(await text(request));
        response.end(JSON.stringify(session));
      },
    });

    async function openPage(options) {
      const tab = await site.openTab();
      await tab.evaluate((...args) => modules.worker.start(...args), api.origin, options);
      return tab;
    }

    /** Stores the notes in a paused page, which stays until the worker has been woken. */
    async function storeNotes(options) {
      const tab = await openPage({ ...options, isPaused: true, wakesWorker: true });
      await tab.evaluate((notes) => modules.worker.store(notes), notes);
      await expect.poll(() => told).not.toEqual([]);
      return tab;
    }

    const leaveNotes = async (options) => (await storeNotes(options)).close();

    /** Opens a page that sends whatever the worker lets it have. */
    async function finishInPage(options) {
      const tab = await openPage(options);
      await expect.poll(() => tab.evaluate(async () => (await throttler.stored()).length)).toBe(0);
      return tab;
    }

    return { api, session, told, site, openPage, storeNotes, leaveNotes, finishInPage };
  }

  test('writes that a page leaves behind arrive in order with no page open, and a later page hears the replies', async () => {
    const { api, told, storeNotes, openPage } = await openApp();
    const tab = await storeNotes();
    expect(told[0]).toBe(browser.name === 'chromium' ? 'sync sluice-fetch' : 'message sluice-fetch');
    await sleep(500);
    expect(api.calls).toEqual([]);

    await tab.close();
    await expect.poll(() => bodiesOf(api.effects)).toEqual(notes);

    const later = await openPage();
    await later.evaluate(() => {
      window.heard = [];
      throttler.onResult(async ({ response }) => heard.push((await response.json()).body));
    });
    await expect.poll(() => later.evaluate(() => heard)).toEqual(notes);
    expect(api.calls).toHaveLength(notes.length);
  });

  test('a worker that starts for any reason delivers what it finds', async () => {
    const { api, told, site, openPage } = await openApp({ hasHandler: true });
    const tab = await openPage({ isPaused: true });
    await tab.evaluate((notes) => modules.worker.store(notes), notes);
    await tab.close();

    await (await site.openTab()).evaluate(() => modules.worker.register());
    await expect.poll(() => told).toEqual(notes.map(() => 'result 200'));
    expect(bodiesOf(api.effects)).toEqual(notes);
  });

  test('the worker repeats a write under its key after a dropped connection and a server error', async () => {
    const { api, leaveNotes } = await openApp();
    api.script('POST /notes', { drop: true }, { status: 500 });
    await leaveNotes();
    await expect.poll(() => bodiesOf(api.effects)).toEqual(notes);
    expect(new Set(api.requests.filter(({ body }) => body === 'one').map(keyOf)).size).toBe(1);
  });

  test('the worker reconciles a write with no key that its page had on the wire', async () => {
    const { api, told, openPage } = await openApp({ canReconcile: true, hasHandler: true });
    api.script('POST /notes', { run: true, until: never });
    const tab = await openPage({ hasKeys: false, wakesWorker: true });
    await tab.evaluate((notes) => modules.worker.store(notes), notes);
    await expect.poll(() => api.effects.length && told.length).toBeGreaterThan(0);
    await tab.close();
    await expect.poll(() => bodiesOf(api.effects), { timeout: 20_000 }).toEqual(notes);
    expect(api.calls.map(({ path }) => path)).toContain('/notes/latest');
  });

  test("the worker's prepare supplies the credentials", async () => {
    const { api, leaveNotes } = await openApp({ hasPrepare: true, token: 'of the worker' });
    await leaveNotes({ token: 'of the page' });
    await expect.poll(() => bodiesOf(api.effects)).toEqual(notes);
    expect(api.effects.map(({ headers }) => headers.authorization)).toEqual(notes.map(() => 'of the worker'));
  });

  test.for([
    ['cannot tell the user', { user: undefined, hasPrepare: true, token: 'of the worker' }],
    ['has another user', { user: 'bo', hasPrepare: true, token: 'of the worker' }],
    ['has no prepare', {}],
    ['has a prepare that fails', { hasPrepare: true }],
  ])('a worker that %s leaves the requests to a page', async ([, session]) => {
    const { api, leaveNotes, finishInPage } = await openApp(session);
    await leaveNotes({ token: 'of the page' });
    await sleep(1500);
    expect(api.calls).toEqual([]);

    await finishInPage({ token: 'of the page' });
    expect(bodiesOf(api.effects)).toEqual(notes);
    expect(api.calls.map(({ headers }) => headers.authorization)).toEqual(notes.map(() => 'of the page'));
  });

  test('after a 401 the worker hands the requests back', async () => {
    const { api, leaveNotes, finishInPage } = await openApp({ hasPrepare: true, token: 'stale' });
    api.script(({ headers }) => headers.authorization === 'stale', ...Array(100).fill({ status: 401 }));
    await leaveNotes({ token: 'fresh' });
    await expect.poll(() => api.calls).not.toEqual([]);

    await finishInPage({ token: 'fresh' });
    expect(bodiesOf(api.effects)).toEqual(notes);
  });

  test('when the user changes during a delivery, the rest is not sent, and does not fail', async () => {
    // The worker keeps the rest until its time is nearly up, which by default is as long as the page's poll waits.
    const { api, session, leaveNotes, finishInPage } = await openApp({ timeLimit: 12_000 });
    let answer;
    api.script('POST /notes', { run: true, until: new Promise((resolve) => (answer = resolve)) });
    const posts = () => api.calls.filter(({ method }) => method === 'POST');
    await leaveNotes({ hasKeys: false });
    await expect.poll(posts).toHaveLength(1);
    session.user = 'bo';
    answer();
    await sleep(1500);
    expect(posts()).toHaveLength(1);

    await finishInPage();
    expect(bodiesOf(api.effects)).toEqual(notes);
  });

  test('at its time limit the worker lets go, even of a request that hangs', async () => {
    const { api, session, leaveNotes, finishInPage } = await openApp({ timeLimit: 4000 });
    api.script('POST /notes', { run: true, until: never });
    await leaveNotes();
    await expect.poll(() => api.calls).toHaveLength(1);
    // Keeps a later delivery from doing the page's part.
    session.user = undefined;

    await finishInPage();
    expect(bodiesOf(api.effects)).toEqual(notes);
  });

  test('deliverInBackground refuses a page, and names a wrong option', async () => {
    const tab = await (await openApp()).site.openTab();
    await expect(tab.evaluate(() => modules.worker.deliverInBackground({}))).rejects.toThrow('in a service worker');

    const callAsWorker = (options) =>
      tab.evaluate((options) => {
        window.clients = {};
        modules.worker.deliverInBackground({
          storage: sluice.indexedDbStorage({ name: 'notes' }),
          user: () => null,
          ...options,
        });
      }, options);
    await expect(callAsWorker({ user: 'ada' })).rejects.toThrow('user must be a function');
    await expect(callAsWorker({ timeLimit: 0 })).rejects.toThrow('timeLimit must be');
  });

  test('wakeWorker does nothing where there are no service workers', async () => {
    const api = await startApi();
    const modules = { worker: new URL('pages/service-worker-page.js', import.meta.url) };
    const tab = await browser.openTab({ modules, insecure: true });
    await tab.evaluate((api) => window.modules.worker.start(api, { wakesWorker: true }), api.origin);
    await tab.evaluate((notes) => window.modules.worker.store(notes), notes);
    await expect.poll(() => bodiesOf(api.effects)).toEqual(notes);
    expect(tab.errors).toEqual([]);
  });

  if (browser.name !== 'chromium') return;

  test('a sync that leaves requests fails, and a later one starts the stopped worker with no page open', async () => {
    const { api, session, site, leaveNotes } = await openApp({ hasPrepare: true });
    // DevTools needs some page, so it gets one of another site.
    const devtools = await (await browser.openTab()).createCDPSession();
    const log = [];
    let registrationId;
    devtools.on('ServiceWorker.workerRegistrationUpdated', ({ registrations }) => {
      registrationId ??= registrations.find(({ scopeURL }) => scopeURL === `${site.origin}/`)?.registrationId;
    });
    devtools.on('BackgroundService.backgroundServiceEventReceived', ({ backgroundServiceEvent: event }) => {
      if (event.origin.startsWith(site.origin)) log.push(event.eventName);
    });
    await devtools.send('ServiceWorker.enable');
    await devtools.send('BackgroundService.startObserving', { service: 'backgroundSync' });
    await devtools.send('BackgroundService.setRecording', { service: 'backgroundSync', shouldRecord: true });

    await leaveNotes({ token: 'of the page' });
    await expect.poll(() => log, { timeout: 40_000 }).toContain('sync event failed');
    await devtools.send('ServiceWorker.stopAllWorkers');
    expect(api.calls).toEqual([]);

    session.token = 'of the worker';
    const sync = { origin: site.origin, registrationId, tag: 'sluice-fetch', lastChance: false };
    await devtools.send('ServiceWorker.dispatchSyncEvent', sync);
    await expect.poll(() => bodiesOf(api.effects)).toEqual(notes);
  });
});
