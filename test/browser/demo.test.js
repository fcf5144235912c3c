import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { readFile } from 'node:fs/promises';
import { build } from 'vite';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { createApi } from '../../demo/api/routes.js';
import { makeTempDirectory, projectRoot, removeDirectory, staticFiles } from '../support/files.js';
import { inEachBrowser, serve } from '../support/index.js';

const demoPath = (path) => fileURLToPath(new URL(`../../demo/${path}`, import.meta.url));

// Most tests load a bundle of the page, which is much quicker than its hundred modules.
let outDir;
beforeAll(async () => {
  outDir = await makeTempDirectory();
  await build({ root: demoPath(''), configFile: demoPath('vite.config.ts'), logLevel: 'error', build: { outDir } });
});
afterAll(() => removeDirectory(outDir));

function demoIn(tab) {
  const texts = (selector) => tab.$$eval(selector, (all) => all.map(({ textContent }) => textContent));
  return {
    tab,
    shows: (selector) => expect.poll(() => texts(selector), { timeout: 40_000 }),
    ready: (scene) => tab.waitForSelector(`[data-scene=${scene}]`),
    figures: (root) =>
      tab.$$eval(`${root} [data-figure]`, (all) =>
        Object.fromEntries(all.map(({ dataset, textContent }) => [dataset.figure, Number(textContent)])),
      ),
    async press(label) {
      const button = await tab.evaluateHandle(
        (label) => [...document.querySelectorAll('button, nav a')].find(({ textContent }) => textContent === label),
        label,
      );
      await button.focus();
      await tab.keyboard.press('Enter');
    },
    async slide(name, key) {
      await tab.focus(`#${name}`);
      await tab.keyboard.press(key);
    },
  };
}

inEachBrowser((browser) => {
  /** Each test gets an origin of its own, and so its own settings and storage. */
  async function openDemo(scene) {
    const api = createApi();
    const page = staticFiles(outDir);
    const { origin } = await serve((request, response) => api(request, response, () => page(request, response)));
    const demo = demoIn(await browser.visit(scene ? `${origin}/#${scene}` : origin));
    await demo.ready(scene ?? 'priority');
    return { ...demo, origin };
  }

  test('npm run demo serves a working page and its API at the given host and port', async () => {
    const { port, origin, close } = await serve(() => {});
    await close();
    const args = ['run', 'demo', '--', '--port', port, '--host', '127.0.0.1'];
    // In a process group of its own, so that vite ends with npm.
    const demo = spawn('npm', args, { cwd: projectRoot, detached: true, stdio: 'ignore' });
    onTestFinished(() => (process.kill(-demo.pid), once(demo, 'exit')));

    const item = await vi.waitFor(() => fetch(`${origin}/v1/a/items/7`), { timeout: 40_000, interval: 200 });
    expect(await item.json()).toEqual({ id: 7 });
    await demoIn(await browser.visit(origin))
      .shows('#plain [data-figure=calls]')
      .toEqual(['50']);
  });

  test('on opening, the burst is refused through plain fetch and answered through the throttler', async () => {
    const { tab, figures, origin } = await openDemo();
    await tab.waitForSelector('#race[data-state=finished]');
    const [plain, sluice] = [await figures('#plain'), await figures('#sluice')];
    expect(plain).toMatchObject({ calls: 50, answered: 50 - plain.refused });
    expect(plain.refused).toBeGreaterThanOrEqual(20);
    expect(sluice).toMatchObject({ answered: 50, calls: 50, refused: 0 });

    const origins = await tab.evaluate(() =>
      performance.getEntriesByType('resource').map(({ name }) => new URL(name).origin),
    );
    expect(new Set(origins)).toEqual(new Set([origin]));
    expect(tab.errors).toEqual([]);
  });

  test('the checkout overtakes the thumbnails', async () => {
    const { tab, press, shows } = await openDemo('priority');
    await press('Load 80 thumbnails');
    await press('Check out');
    await shows('#outcome').toEqual([expect.stringMatching(/^Checkout: 200 in .*ahead of [4-7]\d thumbnails/)]);
    await tab.type('sluice-inspector >>> input', 'checkout');
    await shows('sluice-inspector >>> .mark').toEqual(['↑10']);
    expect(tab.errors).toEqual([]);
  });

  test('notes saved offline are still there after a reload, and arrive in order once online', async () => {
    const { tab, press, shows, ready } = await openDemo('offline');
    const notes = ['<b>first</b>', 'second', 'third'];
    await press('Go offline');
    for (const note of notes) {
      await tab.$eval('form input', (input) => (input.focus(), input.select()));
      await tab.keyboard.type(`${note}\n`);
    }
    await shows('#stored-notes li').toEqual(notes);
    await Promise.all([tab.waitForNavigation(), press('Reload the page')]);
    await ready('offline');
    await shows('#stored-notes li').toEqual(notes);
    await shows('sluice-inspector >>> .mark').toEqual(['restored', 'restored', 'restored']);
    await shows('#server-notes li').toEqual([]);

    await tab.focus('#offline');
    await tab.keyboard.press(' ');
    await shows('#server-notes li').toEqual(notes);
    await shows('#stored-notes li').toEqual([]);
    expect(tab.errors).toEqual([]);
  });

  test('one item takes one call, and two hundred take twenty', async () => {
    const { press, shows, figures } = await openDemo('batching');
    await press('Load one');
    await shows('#scenes [data-figure=calls]').toEqual(['1']);
    await press('Load 200 items');
    await shows('#outcome').toEqual([expect.stringContaining('200 of 200 answered')]);
    await expect.poll(async () => (await figures('#scenes')).calls).toBeGreaterThanOrEqual(21);
    expect((await figures('#scenes')).calls).toBeLessThan(25);
  });

  test('two tabs that send at once stay under one limit', async () => {
    const first = await openDemo('tabs');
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
  });

  test('with no limit given, every item is answered after a few refusals', async () => {
    const { press, shows, figures } = await openDemo('learning');
    await press('Load 80 items');
    await shows('#outcome').toEqual([expect.stringContaining('80 of 80 answered')]);
    const { refused } = await figures('#scenes');
    expect(refused).toBeGreaterThan(0);
    expect(refused).toBeLessThan(30);
  });

  test('the sliders reach the server and the throttler', async () => {
    const { tab, press, shows, slide, ready } = await openDemo('batching');
    await slide('latency', 'End');
    await slide('limit', 'End');
    await shows('output').toEqual(['20', '400', '0']);
    await ready('batching');
    await press('Load one');
    await shows('#outcome').toEqual([expect.stringMatching(/^1 of 1 answered in (?!0\.[0-3])/)]);

    await slide('latency', 'Home');
    await slide('failureRate', 'End');
    await press('Send the burst');
    await shows('#plain [data-figure=calls]').toEqual(['50']);
    await shows('#plain .waiting').toEqual([]);
    // Of the 20 or more that pass the limit, each fails half of the time.
    const { answered, refused } = await demoIn(tab).figures('#plain');
    expect(refused).toBeLessThanOrEqual(30);
    expect(answered + refused).toBeLessThan(50);
  });

  test('every scene shows lines of its own module, and fits 390 pixels in both themes', async () => {
    const { tab, press, ready } = await openDemo('learning');
    await tab.setViewport({ width: 390, height: 800 });
    const backgrounds = new Set();
    for (const name of ['Priority', 'Offline', 'Batching', 'Tabs', 'Learning']) {
      await press(name);
      await ready(name.toLowerCase());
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
