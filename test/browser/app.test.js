// The React app in demo/app, on its own server. Every list that a tab renders is recorded, through reloads.
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { createThrottler } from 'sluice-fetch';
import { build } from 'vite';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { createServer } from '../../demo/app/server/server.js';
import { makeTempDirectory, projectRoot, removeDirectory, sendText, staticFiles } from '../support/files.js';
import { inEachBrowser, serve } from '../support/index.js';
import { sharedTabIn } from './shared-tab.js';

const demo = {
  root: join(projectRoot, 'demo'),
  configFile: join(projectRoot, 'demo/vite.config.ts'),
  logLevel: 'error',
};
const [DOORS, VALVE, DRAINS] = ['Fire doors, east stairwell', 'Boiler pressure valve', 'Roof drains'];
const PIXEL = Buffer.from('R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7', 'base64');

let outDir;
beforeAll(async () => {
  outDir = await makeTempDirectory();
  const rolldownOptions = { input: join(demo.root, 'app/index.html') };
  await build({ ...demo, cacheDir: join(outDir, '.cache'), build: { outDir, rolldownOptions } });
});
afterAll(() => removeDirectory(outDir));

/** `intercept(request, response, pass)` may take a request to `/api` before the app's server does. */
async function startServer() {
  const files = staticFiles(outDir);
  const app = createServer();
  const self = { writes: [], intercept: undefined, isOffline: false };
  const html = await readFile(join(outDir, 'app/index.html'), 'utf8');
  let isFirstVisit = true;

  /** The page records its lists. On its first visit, Ann is signed in already. */
  async function page(response) {
    const remember = isFirstVisit ? "localStorage.user = 'ann'" : '';
    if (isFirstVisit) response.setHeader('set-cookie', (await signIn()).headers.get('set-cookie'));
    isFirstVisit = false;
    sendText(response, '.html', html.replace('</title>', `</title><script>(${recordLists})(); ${remember}</script>`));
  }

  const { origin } = await serve((request, response) => {
    if (request.url === '/app/') return page(response);
    const pass = () => app(request, response, () => files(request, response));
    if (!request.url.startsWith('/api/')) return pass();
    if (self.isOffline) return request.socket.destroy();
    if (request.method !== 'GET') response.on('finish', () => self.writes.push(request.url));
    return self.intercept ? self.intercept(request, response, pass) : pass();
  });
  // The server's limit counts the page's calls and these together.
  const { fetch } = createThrottler();
  const signIn = () => fetch(`${origin}/api/session`, { method: 'POST', body: new URLSearchParams({ user: 'ann' }) });
  /** With a session of its own, past the page. */
  async function call(path, init) {
    const cookie = (await signIn()).headers.get('set-cookie').split(';')[0];
    return fetch(`${origin}/api/inspections${path}`, { ...init, headers: { cookie } });
  }
  return Object.assign(self, {
    url: `${origin}/app/`,
    call,
    titles: async () => (await (await call('')).json()).map(({ title }) => title),
  });
}

/** Runs in the page. A row that is being edited shows its saved title as the field's default. */
function recordLists() {
  new MutationObserver(() => {
    const list = document.querySelector('.rows');
    if (!list) return;
    const titles = [...list.children].map(
      (row) => row.querySelector('.title')?.textContent ?? row.querySelector('input').defaultValue,
    );
    const lists = JSON.parse(sessionStorage.lists ?? '[]');
    if (JSON.stringify(titles) !== JSON.stringify(lists.at(-1)))
      sessionStorage.lists = JSON.stringify([...lists, titles]);
  }).observe(document, { subtree: true, childList: true, characterData: true });
}

function clickOrSubmit(path, text) {
  const element = document.evaluate(path, document).iterateNext();
  if (!element) return false;
  if (text) Object.assign(element, { value: text }).form.requestSubmit();
  else element.click();
  return true;
}

function appIn(tab) {
  const texts = (selector) =>
    tab.evaluate(
      (selector) => [...document.querySelectorAll(selector)].map(({ textContent }) => textContent),
      selector,
    );
  const row = (title) => `//li[.//span[@class="title"]="${title}"]`;
  /** Clicks the element once it is there, or submits a text in it. */
  const actOn = (path, text) =>
    expect.poll(() => tab.evaluate(clickOrSubmit, path, text), { interval: 10, message: path }).toBe(true);
  const press = (label, title) => actOn(`${title ? row(title) : ''}//button[.="${label}"]`);
  const submit = (label, text) => actOn(`//input[@aria-label="${label}"]`, text);
  const self = {
    tab,
    press,
    submit,
    shows: (selector) => expect.poll(() => texts(selector)),
    badge: () => expect.poll(async () => (await texts('.badge'))[0]),
    add: (title) => submit('What needs inspecting?', title),
    rename: (title, next) => press('Edit', title).then(() => submit('Title', next)),
    remove: (title) => press('Delete', title).then(() => press('Delete for good?', title)),
    async reconnect(server) {
      server.isOffline = false;
      await tab.evaluate(() => ['offline', 'online'].forEach((type) => dispatchEvent(new Event(type))));
    },
    signOut: () => Promise.all([tab.waitForNavigation(), press('Sign out')]),
    attach: async (title, path) =>
      (await tab.waitForSelector(`::-p-xpath(${row(title)}//input[@type="file"])`)).uploadFile(path),
    photos: () =>
      expect.poll(() =>
        tab.$$eval('img.photo', (all) =>
          all.filter(({ naturalWidth }) => naturalWidth).map(({ src }) => src.slice(0, 4)),
        ),
      ),
    signIn: (user) => Promise.all([tab.waitForNavigation(), submit('Your name', user)]),
    /** Every list since the first that had rows. */
    lists: () => tab.evaluate(() => JSON.parse(sessionStorage.lists).filter((list, index) => index || list.length)),
    /** The page has the server's own rows, with no write laid over them. */
    async settles(titles) {
      await self.badge().toBe('All saved');
      await self.shows('.title').toEqual(titles);
      await self.shows('.rows small').toEqual(titles.map(() => expect.stringMatching(/^Saved · No\. \d+$/)));
    },
  };
  return self;
}

async function fileOf(name, bytes) {
  const path = join(outDir, name);
  await writeFile(path, bytes);
  return path;
}

inEachBrowser((browser) => {
  const visit = sharedTabIn(browser);

  async function openTab(url, open = browser.visit) {
    const tab = await open(url);
    onTestFinished(() => expect(tab.errors).toEqual([]));
    return appIn(tab);
  }

  async function start() {
    const server = await startServer();
    const app = await openTab(server.url, visit);
    await app.settles([DOORS, VALVE, DRAINS]);
    server.writes.length = 0;
    return { server, app };
  }

  test('the list only moves forward, through offline edits, a reload and reconnecting', async () => {
    const { server, app } = await start();
    server.isOffline = true;
    await app.add('Lift');
    await app.rename('Lift', 'Lift cables');
    await app.rename(DOORS, 'Doors');
    await app.remove(VALVE);
    await app.badge().toBe('Offline · 4 to send');
    await app.tab.reload();
    await app.rename('Lift cables', 'Lift brakes');
    await app.badge().toBe('Offline · 5 to send');
    await app.reconnect(server);

    await app.settles(['Doors', DRAINS, 'Lift brakes']);
    expect(await server.titles()).toEqual(['Doors', DRAINS, 'Lift brakes']);
    expect(await app.lists()).toEqual([
      [DOORS, VALVE, DRAINS],
      [DOORS, VALVE, DRAINS, 'Lift'],
      [DOORS, VALVE, DRAINS, 'Lift cables'],
      ['Doors', VALVE, DRAINS, 'Lift cables'],
      ['Doors', DRAINS, 'Lift cables'],
      ['Doors', DRAINS, 'Lift brakes'],
    ]);
  });

  test('delivered writes stay on screen while the list cannot be read again, also after a reload', async () => {
    const { server, app } = await start();
    server.intercept = (request, response, pass) => (request.method === 'GET' ? response.writeHead(400).end() : pass());
    await app.remove(VALVE);
    await app.add('Lift');
    await app.shows('.rows li:last-child small').toEqual(['Saved']);
    await app.badge().toBe('Not up to date');
    await app.shows('.stale p').toEqual([expect.stringContaining('may be out of date')]);
    await app.tab.reload();
    await app.shows('.title').toEqual([DOORS, DRAINS, 'Lift']);
    expect(await app.lists()).toEqual([
      [DOORS, VALVE, DRAINS],
      [DOORS, DRAINS],
      [DOORS, DRAINS, 'Lift'],
    ]);
  });

  test('a create whose reply is lost shows once, though the list has it, and takes edits by either id', async () => {
    const { server, app } = await start();
    let lost = 0;
    function loseReply(response) {
      lost++;
      response.destroy();
    }
    server.intercept = (request, response, pass) => {
      if (request.method === 'POST') response.end = response.write = () => loseReply(response);
      pass();
    };
    await app.add('Lift');
    await app.rename('Lift', 'Lift cables');
    await expect.poll(() => lost).toBeGreaterThan(0);
    await app.badge().toMatch(/2 to send/);
    await app.tab.reload();
    await app.shows('.rows li:last-child small').toEqual([expect.stringMatching(/^Not sent yet · No\. \d+$/)]);
    await app.rename('Lift cables', 'Lift brakes');
    server.intercept = undefined;

    await app.settles([DOORS, VALVE, DRAINS, 'Lift brakes']);
    expect(await server.titles()).toEqual([DOORS, VALVE, DRAINS, 'Lift brakes']);
    expect((await app.lists()).map((titles) => titles.slice(3))).toEqual([
      [],
      ['Lift'],
      ['Lift cables'],
      ['Lift brakes'],
    ]);
  });

  test("a second tab shows the first one's writes, edits them, and hears that they have arrived", async () => {
    const { server, app } = await start();
    server.isOffline = true;
    await app.add('Lift');
    await app.badge().toBe('Offline · 1 to send');
    const other = await openTab(server.url);
    await other.rename('Lift', 'Lift cables');
    await app.shows('.title').toContain('Lift cables');
    await other.remove(VALVE);
    await app.shows('.title').not.toContain(VALVE);
    await app.reconnect(server);

    const lists = [
      [DOORS, VALVE, DRAINS, 'Lift'],
      [DOORS, VALVE, DRAINS, 'Lift cables'],
      [DOORS, DRAINS, 'Lift cables'],
    ];
    for (const each of [app, other]) await each.settles(lists.at(-1));
    expect(await app.lists()).toEqual([[DOORS, VALVE, DRAINS], ...lists]);
    expect(await other.lists()).toEqual(lists);
  });

  test('60 offline creates arrive in order, in at most 3 calls, and the long list hides no notice and no focus', async () => {
    const { server, app } = await start();
    server.isOffline = true;
    await app.press('Add 60');
    await app.badge().toBe('Offline · 60 to send');
    const titles = (await app.lists()).at(-1);
    await app.reconnect(server);

    await app.settles(titles);
    expect(server.writes.length).toBeLessThanOrEqual(3);
    expect(titles).toHaveLength(63);
    expect(await server.titles()).toEqual(titles);

    await app.press('End the session');
    await app.shows('.notice p').toHaveLength(1);
    const hidden = await app.tab.evaluate(() => {
      const isHidden = (element) => {
        const { x, y, width } = element.getBoundingClientRect();
        return document.elementFromPoint(x + width / 2, y + 2) !== element;
      };
      const notice = document.querySelector('.notice button');
      return [...document.querySelectorAll('.rows button')].toReversed().filter((button) => {
        button.focus();
        return isHidden(button) || isHidden(notice);
      }).length;
    });
    expect(hidden).toBe(0);
  });

  test('a refused row stays as it looks now, and a later change settles its failure', async () => {
    const { server, app } = await start();
    const last = (selector) => app.tab.$eval(`.rows li:last-child ${selector}`, (element) => element.click());
    async function renameLast(title) {
      await last('.actions button');
      await app.submit('Title', title);
    }
    server.isOffline = true;
    await app.add(DRAINS);
    await renameLast('Renamed while it waited');
    await app.add(DRAINS);
    await renameLast('Deleted while it waited');
    await app.remove('Deleted while it waited');
    await app.add(DRAINS);
    await renameLast(VALVE);
    await last('[type=checkbox]');
    await app.badge().toBe('Offline · 8 to send');
    await app.reconnect(server);
    await app.shows('.rows li:has(.failure):has(:checked) .title').toEqual([VALVE]);
    await app.shows('.failure p').toEqual(['Not added. Another inspection has that title.']);
    await app.badge().toMatch(/^\d not saved$/);
    await renameLast('Corrected');
    await app.shows('.failure').toEqual([]);
    await app.badge().toBe('All saved');
    await app.shows('.rows li:has(:checked) .title').toEqual(['Corrected']);

    await app.rename(DOORS, DRAINS);
    await app.rename(VALVE, 'x'.repeat(81));
    await app.badge().toBe('2 not saved');
    await app.rename(DRAINS, 'Doors');
    await app.remove('x'.repeat(81));
    await app.badge().toBe('All saved');
    const titles = ['Corrected', 'Doors', 'Renamed while it waited', DRAINS];
    await app.settles(await server.titles());
    expect((await server.titles()).sort()).toEqual(titles);
  });

  test('a create that may have run is looked for on the server, and is sent again only when asked', async () => {
    const { server, app } = await start();
    const statuses = [500, 403, 500, 403];
    const bodies = [];
    server.intercept = async (request, response, pass) => {
      if (request.method !== 'POST' || !statuses.length) return pass();
      bodies.push(await text(request));
      response.writeHead(statuses.shift()).end();
    };
    for (const title of ['Arrived', 'Lost']) {
      await app.add(title);
      await app.shows('.rows li:last-child .failure p').toEqual([expect.stringContaining('may have been added')]);
    }
    await app.rename('Arrived', 'Arrived and renamed');
    await app.badge().toBe('3 not saved');
    await server.call('', { method: 'POST', body: bodies[0] });
    await app.press('Check the server');
    await app.badge().toBe('1 not saved');
    expect(await server.titles()).toEqual([DOORS, VALVE, DRAINS, 'Arrived and renamed']);
    await app.press('Send again');
    await app.settles([DOORS, VALVE, DRAINS, 'Arrived and renamed', 'Lost']);
  });

  test('a double click deletes nothing, and many failures are discarded at once', async () => {
    const { server, app } = await start();
    const doubleClick = () => app.tab.click('.rows .actions button:last-child', { count: 2 });
    await doubleClick();
    await app.shows('.danger').toEqual(['Delete for good?']);
    await app.shows('.title').toEqual([DOORS, VALVE, DRAINS]);
    // Elsewhere, or the browser would count on to a third and a fourth click.
    await app.tab.click('.danger', { count: 2, offset: { x: 10, y: 10 } });
    await app.settles([VALVE, DRAINS]);

    for (let count = 0; count < 6; count++) await app.add(VALVE);
    await app.badge().toBe('6 not saved');
    await app.press('Discard all');
    await app.press('Discard all for good?');
    await app.settles([VALVE, DRAINS]);
    expect(await server.titles()).toEqual([VALVE, DRAINS]);
  });

  test('Go offline shows with nothing to send, is for this browser alone, and can be undone after signing out', async () => {
    const { server, app } = await start();
    // Cookies ignore ports, so this one would reach the next test.
    onTestFinished(() => app.tab.evaluate(() => void (document.cookie = 'inspections-offline=; path=/')));
    await app.press('Go offline');
    await app.badge().toBe('Offline');
    expect(await server.titles()).toHaveLength(3);
    await app.signOut();
    await app.press('Go online');

    server.intercept = (request, response, pass) => (request.method === 'GET' ? response.writeHead(400).end() : pass());
    await app.signIn('ann');
    await app.shows('.stale p, .empty').toEqual(['The list could not be loaded.']);
    await app.badge().toBe('Not up to date');
    server.intercept = undefined;
    await app.press('Try again');
    await app.settles([DOORS, VALVE, DRAINS]);
  });

  test('30 thumbnails all load, within the rate limit', async () => {
    const { server, app } = await start();
    const rows = Array.from({ length: 30 }, (_, id) => ({
      id,
      key: `${id}`,
      title: `${id}`,
      photo: { url: `/api/inspections/${id}/photo` },
    }));
    const arrivals = [];
    server.intercept = (request, response) => {
      if (request.url === '/api/inspections') return response.end(JSON.stringify(rows));
      arrivals.push(performance.now());
      return response.writeHead(200, { 'content-type': 'image/gif' }).end(PIXEL);
    };
    await app.tab.reload();
    await app.photos().toEqual(Array(30).fill('blob'));
    expect(arrivals).toHaveLength(30);
    expect(arrivals.slice(20).filter((time, index) => time - arrivals[index] < 2000)).toEqual([]);
  });

  test('a photo of a new row shows its progress, a refused one can be swapped, and one that waits has a preview', async () => {
    const { server, app } = await start();
    await app.add('Lift');
    const held = new Promise((resolve) => {
      server.intercept = (request, _response, pass) => (request.method === 'PUT' ? resolve(pass) : pass());
    });
    await app.attach('Lift', await fileOf('notes.txt', Buffer.alloc(16_000_000)));
    const pass = await held;
    const share = () => app.tab.$eval('progress', ({ position }) => position).catch(() => 0);
    await expect.poll(share).toBeGreaterThan(0);
    expect(await share()).toBeLessThan(1);
    server.intercept = undefined;
    pass();

    await app.shows('.failure p').toEqual([expect.stringContaining('A photo must be')]);
    server.isOffline = true;
    await app.attach('Lift', await fileOf('lift.gif', PIXEL));
    await app.photos().toEqual(['data']);
    await app.reconnect(server);
    await app.photos().toEqual(['blob']);
    await app.badge().toBe('All saved');
  });

  test("writes wait out an expired session, and are not another user's to see", async () => {
    const { app } = await start();
    await app.press('End the session');
    await app.shows('.notice p').toEqual([expect.stringContaining('Your session has ended')]);
    await app.add('Lift');
    await app.badge().toBe('1 to send');

    await app.signOut();
    await app.signIn('bob');
    await app.settles([DOORS, VALVE, DRAINS]);
    await app.signOut();
    await app.signIn('ann');
    await app.settles([DOORS, VALVE, DRAINS, 'Lift']);

    await app.press('End the session');
    await app.shows('.notice').toHaveLength(1);
    await app.remove('Lift');
    await app.press('Sign in again');
    await app.settles([DOORS, VALVE, DRAINS]);
    await app.shows('.notice').toEqual([]);
  });
});
