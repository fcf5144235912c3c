import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { readFile } from 'node:fs/promises';
import { build } from 'vite';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { createApi } from '../../demo/backend/routes.js';
import { makeTempDirectory, projectRoot, removeDirectory, sendText, staticFiles } from '../support/files.js';
import { inEachBrowser } from '../support/index.js';
import { serve } from '../support/serve.js';
import { closePages, openPage } from '../support/site.js';
import { inspectorIn } from './inspector-driver.js';
import { sharedTabIn } from './shared-tab.js';

const demoPath = (path) => fileURLToPath(new URL(`../../demo/${path}`, import.meta.url));

// Most tests load a bundle of the page, which is much quicker than its hundred modules.
let outDir;
beforeAll(async () => {
  outDir = await makeTempDirectory();
  await build({ root: demoPath(''), configFile: demoPath('vite.config.ts'), logLevel: 'error', build: { outDir } });
});
afterAll(() => removeDirectory(outDir));

/** The settings under which a load ends soonest. */
const QUICK = { limit: 20, latency: 0 };
const SLOW = { limit: 20, latency: 400 };

const containing = (text) => [expect.stringContaining(text)];

/**
 * Runs in the page, which cannot miss the moment as a busy driver can. Starts a race, and resolves to the first count of
 * plain calls that it shows. If `isRestarted`, a second race starts right then.
 */
async function raceUntilCounted(isRestarted) {
  const [run, calls] = ['#run', '#plain [data-figure=calls]'].map((selector) => document.querySelector(selector));
  run.click();
  while (!Number(calls.textContent)) await new Promise((resolve) => setTimeout(resolve, 10));
  const count = Number(calls.textContent);
  if (isRestarted) run.click();
  return count;
}

/** Tests that overlap must give the `expect` of their own context. */
function demoIn(tab, { poll } = expect) {
  const texts = (selector) =>
    tab.evaluate(
      (selector) => [...document.querySelectorAll(selector)].map(({ textContent }) => textContent),
      selector,
    );
  return {
    tab,
    texts,
    shows: (selector) => poll(() => texts(selector), { timeout: 40_000 }),
    marks: () => inspectorIn(tab).shows('.mark'),
    raceEnds: () => poll(() => texts('#race[data-state=finished] h1')).toHaveLength(1),
    ready: (scene) => poll(() => texts(`[data-scene=${scene}] h2`), { interval: 10 }).toHaveLength(1),
    figures: (root) =>
      tab.$$eval(`${root} [data-figure]`, (all) =>
        Object.fromEntries(all.map(({ dataset, textContent }) => [dataset.figure, Number(textContent)])),
      ),
    async press(label) {
      await tab.evaluate(
        (label) =>
          [...document.querySelectorAll('button, nav a')].find(({ textContent }) => textContent === label).focus(),
        label,
      );
      await tab.keyboard.press('Enter');
    },
    /** Needs no keyboard, which only the tab in front has. */
    set: (name, value) =>
      tab.$eval(
        `#${name}`,
        (slider, value) => Object.assign(slider, { value }).dispatchEvent(new Event('change')),
        value,
      ),
    start: () => tab.$eval('#actions button:last-child', (button) => button.click()),
    async slide(name, key) {
      await tab.focus(`#${name}`);
      await tab.keyboard.press(key);
    },
  };
}

inEachBrowser((browser) => {
  const visit = sharedTabIn(browser);

  /**
   * Each test gets an origin of its own, and so its own storage. `settings` are those of an earlier visit. A test that
   * overlaps others gives its `context`, and gets a tab of its own too. `plainApi` answers plain fetch's half of the race.
   */
  async function openDemo(scene, settings = {}, context = undefined, plainApi = undefined) {
    let api = createApi();
    const files = staticFiles(outDir);
    const remember = `<script>localStorage['sluice-demo'] ??= '${JSON.stringify(settings)}'</script>`;
    // It runs as the body is parsed, and so before any module.
    const noteTheme = '<script>window.firstTheme = document.documentElement.dataset.theme</script>';
    const html = (await readFile(`${outDir}/index.html`, 'utf8'))
      .replace('</title>', `</title>${remember}`)
      .replace('<body>', `<body>${noteTheme}`);
    const page = (request, response) =>
      request.url === '/' ? sendText(response, '.html', html) : files(request, response);
    const calls = [];
    const server = await serve((request, response) => {
      if (request.url.startsWith('/v1/')) calls.push(request.url);
      const answer = (request.url.includes('/plain-') && plainApi) || api;
      answer(request, response, () => page(request, response));
    });
    const { origin } = server;
    const url = scene ? `${origin}/#${scene}` : origin;
    const tab = await (context ? openPage(browser.puppeteer, url) : visit(url));
    if (context) context.onTestFinished(() => closePages([tab]).then(server.close));
    else onTestFinished(server.close);
    const demo = demoIn(tab, context?.expect);
    await demo.ready(scene ?? 'priority');

    function startNewServer() {
      api = createApi();
      return server.up();
    }
    return { ...demo, origin, calls, stopServer: server.down, startNewServer };
  }

  const NEVER_REFUSED = 'the throttler is never refused at $limit a second with replies of $latency ms';

  async function expectNoRefusal(conditions, context) {
    const { expect } = context;
    const { figures, shows } = await openDemo(undefined, conditions, context);
    // At the lowest limit the whole burst takes half a minute, most of it long after the flood is over.
    const enough = conditions.limit === 2 ? 12 : 50;
    await shows('#plain [data-figure=calls]').toEqual(['50']);
    await expect.poll(async () => (await figures('#sluice')).calls).toBeGreaterThanOrEqual(enough);
    expect((await figures('#sluice')).refused).toBe(0);
  }

  // Six connections only just keep under this limit, so it runs alone: five busy tabs would add their own jitter.
  test.for([{ limit: 16, latency: 400 }])(NEVER_REFUSED, expectNoRefusal);

  // These mostly wait for a rate limit, so they overlap.
  describe.concurrent('under way', () => {
    test.for([
      { limit: 2, latency: 400 },
      { limit: 2, latency: 0 },
      { limit: 20, latency: 0 },
    ])(NEVER_REFUSED, expectNoRefusal);

    test('a slow race is counted as it runs, says why plain fetch is spared, keeps its conditions, and has no refusal', async (context) => {
      const { expect } = context;
      const { tab, figures, shows, set, texts, raceEnds } = await openDemo('tabs', SLOW, context);
      expect(await tab.evaluate(raceUntilCounted, false)).toBeLessThan(50);
      await shows('#race-note').toEqual(containing('Plain fetch was never refused'));
      await set('limit', 2);
      expect(await texts('#race-note')).toEqual([expect.stringMatching(/limit of 20 a second.*Send the burst again/)]);
      expect(await figures('#plain')).toMatchObject({ refused: 0, calls: 50 });
      await raceEnds();
      expect(await figures('#sluice')).toMatchObject({ refused: 0, calls: 50 });
    });

    test('on opening, the burst is refused through plain fetch and answered through the throttler', async (context) => {
      const { expect } = context;
      // On a stopped clock the burst falls in one window, however slowly a busy machine sends it.
      const { tab, figures, origin, raceEnds } = await openDemo(undefined, {}, context, createApi({ now: () => 0 }));
      await raceEnds();
      const [plain, sluice] = [await figures('#plain'), await figures('#sluice')];
      expect(plain).toMatchObject({ calls: 50, answered: 10, refused: 40 });
      expect(sluice).toMatchObject({ answered: 50, calls: 50, refused: 0 });

      const origins = await tab.evaluate(() =>
        performance.getEntriesByType('resource').map(({ name }) => new URL(name).origin),
      );
      expect(new Set(origins)).toEqual(new Set([origin]));
      expect(tab.errors).toEqual([]);
    });

    test('a running load follows Limit down and up with no refusal, and no race starts', async (context) => {
      const { expect } = context;
      const { tab, start, shows, set, figures, texts } = await openDemo('tabs', { limit: 4, latency: 0 }, context);
      await start();
      await shows('#scenes [data-figure=calls]').not.toEqual(['0']);
      await set('limit', 2);
      await shows('#counted-since').toEqual(containing('set to 2 a second'));
      await shows('#scenes [data-figure=peak]').toEqual(['2']);
      expect((await figures('#scenes')).refused).toBe(0);

      await set('limit', 20);
      await shows('#outcome').toEqual(containing('30 of 30 answered'));
      await expect.poll(async () => (await figures('#scenes')).peak).toBeGreaterThan(2);
      expect((await figures('#scenes')).refused).toBe(0);
      expect(await texts('#race-note')).toEqual(['The burst has not been sent yet.']);
      expect(tab.errors).toEqual([]);
    });

    test('a second race at once does not wait behind the requests of the first', async (context) => {
      const { expect } = context;
      const { tab, calls } = await openDemo('tabs', SLOW, context);
      await tab.evaluate(raceUntilCounted, true);
      const servicesOf = (lane) => calls.flatMap((url) => url.match(`${lane}-\\w+`) ?? []);
      await expect.poll(() => new Set(servicesOf('plain')).size).toBe(2);
      const [first] = servicesOf('plain');
      expect(servicesOf('plain').filter((name) => name === first).length).toBeLessThan(50);
    });
  });

  test('with no limit given, every item is answered after a few refusals', async () => {
    const { start, shows, figures } = await openDemo('learning', { limit: 20 });
    await start();
    await shows('#outcome').toEqual([expect.stringContaining('80 of 80 answered')]);
    const { refused } = await figures('#scenes');
    expect(refused).toBeGreaterThan(0);
    expect(refused).toBeLessThan(30);
  });

  test('a race with failures counts every request, and draws a failure unlike a refusal', async () => {
    const { tab, figures, texts, shows } = await openDemo(undefined, { ...QUICK, failureRate: 50 });
    await shows('#plain [role=status]').toEqual(containing('of 50 answered'));
    await shows('#plain [data-figure=calls]').toEqual(['50']);
    // Of the 20 or more that pass the limit, each fails half of the time.
    const { answered, refused, failed } = await figures('#plain');
    expect(failed).toBeGreaterThan(0);
    expect(refused).toBeLessThanOrEqual(30);
    expect(answered + refused + failed).toBe(50);
    expect(await texts('#plain .failed')).toHaveLength(failed);
    expect(await texts('#plain .refused')).toHaveLength(refused);
    expect(await texts('#plain [role=status]')).toEqual(containing(`${failed} got a server error.`));

    expect(await texts('.legend .keys span')).toEqual(['waiting', 'answered', 'refused', 'failed']);
    const looks = await tab.$$eval('.legend .cell', (cells) => cells.map((cell) => getComputedStyle(cell).background));
    expect(new Set(looks).size).toBe(4);
  });

  test('the checkout overtakes the thumbnails', async () => {
    const { tab, press, shows, marks } = await openDemo('priority');
    await press('Load 80 thumbnails');
    await press('Check out');
    await shows('#outcome p').toContainEqual(expect.stringMatching(/^The checkout was answered .*ahead of [4-7]\d of/));
    await tab.type('sluice-inspector >>> input', 'checkout');
    await marks().toEqual(['↑10']);
    expect(tab.errors).toEqual([]);
  });

  test('notes saved offline are still there after a reload, and arrive in order once online', async () => {
    const { tab, press, shows, ready, marks } = await openDemo('offline');
    const notes = ['<b>first</b>', 'second', 'third'];
    await press('Go offline');
    for (const note of notes) await tab.type('form input', `${note}\n`);
    await shows('#stored-notes li').toEqual(notes);
    await press('Reload the page');
    await expect.poll(() => tab.evaluate(() => performance.getEntriesByType('navigation')[0].type)).toBe('reload');
    await ready('offline');
    expect(await tab.evaluate(() => document.activeElement.textContent)).toBe('Reload the page');
    await shows('#stored-notes li').toEqual(notes);
    await marks().toEqual(['restored', 'restored', 'restored']);
    await shows('#server-notes li').toEqual([]);

    await tab.focus('#is-offline');
    await tab.keyboard.press(' ');
    await shows('#server-notes li').toEqual(notes);
    await shows('#stored-notes li').toEqual([]);
    expect(tab.errors).toEqual([]);
  });

  test('one item takes one call, and two hundred take twenty', async () => {
    const { press, shows, figures } = await openDemo('batching', QUICK);
    await press('Load one');
    await shows('#scenes [data-figure=calls]').toEqual(['1']);
    await press('Load 200 items');
    await shows('#outcome').toEqual([expect.stringContaining('200 of 200 answered')]);
    await expect.poll(async () => (await figures('#scenes')).calls).toBeGreaterThanOrEqual(21);
    expect((await figures('#scenes')).calls).toBeLessThan(25);
  });

  test('two tabs that send at once stay under one limit, and both forget the peak when it is lowered', async () => {
    const first = await openDemo('tabs', QUICK);
    const before = await browser.puppeteer.pages();
    await first.press('Open a second tab');
    const newTab = async () => (await browser.puppeteer.pages()).find((page) => !before.includes(page));
    const second = demoIn(await vi.waitUntil(newTab, { timeout: 20_000 }));
    onTestFinished(() => second.tab.close());
    await second.shows('[data-scene=tabs] #scene-title').toHaveLength(1);
    await second.press('Send 30 from every tab');
    for (const demo of [first, second]) await demo.shows('#outcome').toEqual([expect.stringContaining('30 of 30')]);
    await expect.poll(async () => (await second.figures('#scenes')).calls).toBeGreaterThanOrEqual(60);
    expect((await second.figures('#scenes')).refused).toBe(0);

    await second.slide('limit', 'Home');
    for (const demo of [first, second]) {
      await demo.shows('#counted-since').toEqual(containing('set to 2 a second'));
      expect(await demo.figures('#scenes')).toEqual({ calls: 0, refused: 0, peak: 0 });
    }
  });

  test('the sliders reach the server and the scene', async () => {
    const { press, shows, slide } = await openDemo('batching');
    await slide('latency', 'End');
    await slide('limit', 'End');
    await shows('output').toEqual(['20', '400', '0']);
    await shows('#outcome').toEqual(containing('200 items need at least 9 s'));
    await press('Load one');
    await shows('#outcome').toEqual([expect.stringMatching(/^1 of 1 answered in (?!0\.[0-3])/)]);
  });

  test('an unsaved note outlasts a new limit, another scene and a reload', async () => {
    const { tab, press, shows, slide, ready } = await openDemo('offline');
    const draft = () => tab.$eval('form input', ({ value }) => value);
    await tab.type('form input', 'half a th');
    await slide('limit', 'End');
    await shows('#counted-since').toEqual(containing('set to 20 a second'));
    expect(await draft()).toBe('half a th');

    await press('Tabs');
    await ready('tabs');
    await press('Offline');
    await ready('offline');
    await tab.reload();
    await ready('offline');
    expect(await draft()).toBe('half a th');
  });

  test('a remembered Offline is named as the reason why the race fails, until it is turned off', async () => {
    const { tab, figures, shows, texts } = await openDemo(undefined, { ...QUICK, isOffline: true });
    await shows('#plain [role=status]').toEqual(containing('50 failed because Offline was on.'));
    expect(await figures('#plain')).toEqual({ answered: 0, refused: 0, failed: 50, calls: 0 });
    expect(await texts('#race-note')).toEqual(containing('Offline is on'));
    await tab.click('#is-offline');
    expect(await texts('#race-note')).not.toEqual(containing('Offline is on'));
  });

  test('the front page is dark before its module runs, shows its curves on a laptop, and keeps an open scene', async () => {
    const { tab, press, shows, texts } = await openDemo(undefined, { ...QUICK, theme: 'dark' });
    expect(await tab.evaluate(() => firstTheme)).toBe('dark');
    for (const [width, height] of [
      [1280, 720],
      [1536, 730],
    ]) {
      await tab.setViewport({ width, height });
      const boxOf = (selector) => tab.$eval(selector, (element) => element.getBoundingClientRect().toJSON());
      const [plot, bar] = [await boxOf('#race .plot'), await boxOf('#conditions')];
      expect(plot.bottom).toBeLessThanOrEqual(Math.min(bar.top, height));
    }

    await press('Check out');
    await shows('#outcome').toEqual(containing('The checkout was answered'));
    await tab.evaluate(
      () => void (window.changed = new Promise((done) => addEventListener('hashchange', () => done()))),
    );
    await press('Priority');
    await tab.evaluate(() => changed);
    expect(await texts('#outcome')).toEqual(containing('The checkout was answered'));
  });

  test('every note is counted and in sight, on the device and then on the server', async () => {
    const { tab, press, shows, texts } = await openDemo('offline', { ...QUICK, isOffline: true });
    const hiddenHeight = (list) => tab.$eval(`${list} ol`, (element) => element.scrollHeight - element.clientHeight);
    await tab.$eval('#sample', (button) => Array.from({ length: 8 }, () => button.click()));
    await shows('#stored-notes h3').toEqual(['On this device: 8']);
    expect(await hiddenHeight('#stored-notes')).toBe(0);
    const notes = await texts('#stored-notes li');

    await press('Go online');
    await shows('#server-notes li').toEqual(notes);
    expect(await texts('#server-notes h3')).toEqual(['On the server: 8']);
    expect(await hiddenHeight('#server-notes')).toBe(0);
  });

  test('a note that the server rejects is told of, also after a reload', async () => {
    const { tab, press, shows, ready } = await openDemo('offline', QUICK);
    const tooLong = 'a'.repeat(201);
    async function saveTooLong() {
      await tab.$eval('form input', (input, text) => (input.value = text), tooLong);
      await tab.$eval('form', (form) => form.dispatchEvent(new Event('submit', { cancelable: true })));
    }
    await saveTooLong();
    await shows('#outcome').toEqual([expect.stringMatching(/was not accepted.*200 characters at most/)]);

    await press('Go offline');
    await saveTooLong();
    await shows('#stored-notes li').toEqual([tooLong]);
    await tab.reload();
    await ready('offline');
    await press('Go online');
    await shows('#failed-notes li').toContain(tooLong);
  });

  test('notes typed one after another are saved as typed, and no sample repeats after a reload', async () => {
    const { tab, press, shows, texts, ready } = await openDemo('offline', QUICK);
    await tab.type('form input', 'one\ntwo\n');
    await press('Save a sample');
    await shows('#server-notes li').toEqual(['one', 'two', expect.any(String)]);
    await tab.reload();
    await ready('offline');
    await press('Save a sample');
    await shows('#server-notes li').toHaveLength(4);
    expect(new Set(await texts('#server-notes li')).size).toBe(4);
  });

  test('a line tells of a load until the last request of it has ended', async () => {
    const { tab, press, shows, texts } = await openDemo('batching', QUICK);
    await tab.$eval('sluice-inspector', ({ throttler }) => throttler.pause());
    await press('Load one');
    await press('Load one');
    expect(await texts('#outcome p')).toContain('Loading 2…');
    await tab.$eval('sluice-inspector', ({ throttler }) => {
      throttler.tickets()[0].abort();
      throttler.resume();
    });
    await shows('#outcome p').toContainEqual(expect.stringMatching(/^1 of 2 answered .* 1 ended without a reply\.$/));
  });

  test('the thumbnails and an offline checkout each end in plain words', async () => {
    const { tab, press, shows } = await openDemo('priority', { ...QUICK, isOffline: true });
    await press('Check out');
    await shows('#outcome').toEqual(['The checkout failed because Offline was on.']);

    await tab.click('#is-offline');
    await press('Load 80 thumbnails');
    await tab.$eval('sluice-inspector', ({ throttler }) => throttler.tickets().forEach((ticket) => ticket.abort()));
    await shows('#outcome p').toContainEqual(expect.stringMatching(/^\d+ of 80 answered/));
  });

  test('an idle page says on screen that the server is down, and gives a new server its conditions', async () => {
    const { tab, press, shows, stopServer, startNewServer } = await openDemo('batching', QUICK);
    await press('Load one');
    await shows('#scenes [data-figure=calls]').toEqual(['1']);
    await tab.evaluate(() => scrollTo(0, document.body.scrollHeight));
    await stopServer();
    const banner = await tab.waitForSelector('#server-down', { visible: true });
    expect(await banner.isIntersectingViewport({ threshold: 0.9 })).toBe(true);

    await startNewServer();
    await tab.waitForSelector('#server-down', { hidden: true });
    await shows('#scenes [data-figure=calls]').toEqual(['0']);
    await shows('#counted-since').toEqual(containing('set to 20 a second'));
  });

  test('on a phone every control is 44 pixels high, and every plot has a caption and a key', async () => {
    const { tab } = await openDemo('offline');
    await tab.setViewport({ width: 390, height: 800 });
    const tooLow = await tab.$$eval('a, button, input:not([type=checkbox]), .switch', (controls) =>
      controls.filter(({ offsetHeight }) => offsetHeight < 44).map(({ outerHTML }) => outerHTML),
    );
    expect(tooLow).toEqual([]);
    const captions = await tab.$$eval('.plot', (plots) =>
      plots.map((plot) => plot.closest('figure')?.querySelector('figcaption').innerText),
    );
    const caption = expect.stringMatching(/^Calls in the last second[^]*limit$/);
    expect(captions).toEqual([caption, caption]);
  });

  test('every scene leaves the focus on its link, shows lines of its own module, and fits 390 pixels in both themes', async () => {
    const { tab, press, ready } = await openDemo('learning');
    await tab.setViewport({ width: 390, height: 800 });
    const backgrounds = new Set();
    for (const name of ['Priority', 'Offline', 'Batching', 'Tabs', 'Learning']) {
      await press(name);
      await ready(name.toLowerCase());
      expect(await tab.$(':target')).toBeNull();
      expect(await tab.evaluate(() => document.activeElement.textContent)).toBe(name);
      await tab.$eval('#theme', (toggle) => toggle.click());
      const page = await tab.evaluate(() => ({
        code: document.querySelector('#scenes code').textContent,
        overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
        background: getComputedStyle(document.body).backgroundColor,
      }));
      const source = await readFile(demoPath(`scenes/${name.toLowerCase()}.ts`), 'utf8');
      expect(page.code).toMatch(/createThrottler\([^]*throttler\.(fetch|enqueue)\(/);
      for (const line of page.code.split('\n')) expect(source).toContain(line);
      expect(page.overflow).toBe(0);
      backgrounds.add(page.background);
    }
    expect(backgrounds.size).toBe(2);
    expect(tab.errors).toEqual([]);
  });
});

inEachBrowser(
  (browser) => {
    test('npm run demo serves the page, the app and their APIs at the given host and port', async () => {
      const { port, origin, close } = await serve(() => {});
      await close();
      const args = ['run', 'demo', '--', '--port', port, '--host', '127.0.0.1'];
      // In a process group of its own, so that vite ends with npm.
      const demo = spawn('npm', args, { cwd: projectRoot, detached: true, stdio: 'ignore' });
      onTestFinished(() => (process.kill(-demo.pid), once(demo, 'exit')));

      const item = await vi.waitFor(() => fetch(`${origin}/v1/a/items/7`), { timeout: 40_000, interval: 200 });
      expect(await item.json()).toEqual({ id: 7 });
      const { tab, shows } = demoIn(await browser.visit(origin));
      await shows('#plain [data-figure=calls]').toEqual(['50']);

      await tab.goto(`${origin}/app`);
      await shows('.sign-in').toHaveLength(1);
      await Promise.all([tab.waitForNavigation(), tab.type('input', 'ann\n')]);
      await shows('.rows li').toHaveLength(3);
      await tab.type('form input', 'Lift\n');
      await shows('.rows li:last-child .about').toEqual([expect.stringMatching(/^LiftSaved · No\. \d+$/)]);
    });
  },
  { only: 'chromium' },
);
