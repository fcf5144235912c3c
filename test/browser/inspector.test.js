import { expect, test } from 'vitest';
import { inEachBrowser, serve } from '../support/index.js';
import { testPanel } from './inspector-cases.js';
import { entry, inspectorIn, settingUpIn } from './inspector-driver.js';

inEachBrowser((browser) => {
  const setUp = settingUpIn(() => browser.puppeteer);

  testPanel(setUp);

  test('pause holds requests, promote and abort act on the selected one, and resume lets the rest go', async () => {
    const { api, tab, ui } = await setUp({ rule: { concurrency: 1 } });
    await ui.press('Pause');
    await tab.evaluate(() => ['/a', '/b', '/c'].forEach((path) => send(path)));
    await ui.shows('.line .state').toEqual(['paused', 'paused', 'paused']);

    await ui.click('.line', '/c');
    await ui.press('Promote');
    await ui.shows('.mark').toEqual(['↑1']);
    await ui.click('.line', '/b');
    await ui.press('Abort');
    await ui.shows('.line .state').toEqual(['aborted', 'paused', 'paused']);
    expect(api.calls).toEqual([]);

    await ui.press('Resume');
    await expect.poll(() => tab.evaluate(() => outcomes)).toEqual({ '/a': 200, '/b': 'AbortError', '/c': 200 });
    expect(api.calls.map(({ path }) => path)).toEqual(['/c', '/a']);
    await ui.paths().toEqual(['/b', '/c', '/a']);
    await ui.press('Clear');
    await ui.paths().toEqual([]);
  });

  test('waits have the colour of their reason, budgets have gauges, and a backoff can be cut short', async () => {
    const rule = { retry: { minDelay: 60_000, maxDelay: 60_000 } };
    const { api, tab, ui } = await setUp({ rule, rules: { '/scarce': { limit: { requests: 1, per: 60_000 } } } });
    api.script('/flaky', { status: 500 });
    await tab.evaluate(() => ['/flaky', '/scarce/1', '/scarce/2'].forEach((path) => send(path)));
    await expect.poll(async () => (await ui.all('.line .state')).sort()).toEqual(['200', 'backoff', 'rate limit']);
    expect(await ui.all('.track i', 'data-phase')).toEqual(expect.arrayContaining(['failed', 'backoff', 'limit']));
    expect(await ui.all('[role=meter][aria-label$=scarce]', 'aria-valuenow')).toEqual(['100']);
    expect(await ui.all('.chip')).toEqual(expect.arrayContaining(['1 rate limit', '1 backoff', '1 done']));
    const colors = await tab.$$eval('sluice-inspector >>> .wait:last-child', (bars) =>
      bars.map((bar) => getComputedStyle(bar).backgroundColor),
    );
    expect(colors).toEqual(['rgb(228, 103, 176)', 'rgb(233, 168, 32)']);

    await ui.press('Retry now');
    await expect.poll(() => tab.evaluate(() => outcomes['/flaky'])).toBe(200);
    await ui.press('rate limit');
    await ui.paths().toEqual(['/scarce/2']);
    await ui.press('rate limit');
    await ui.click('input');
    await tab.keyboard.type('get FLAKY');
    await ui.paths().toEqual(['/flaky']);
  });

  test('the requests of a bulk call are grouped, and the keyboard folds and selects them', async () => {
    const { tab, ui } = await setUp({ batch: true });
    await ui.press('Pause');
    await tab.evaluate(() => [...'12345678'].forEach((id) => send(`/${id}`)));
    await ui.press('Resume');
    await ui.paths().toEqual(['Bulk call of 8', ...[...'12345678'].map((id) => `/${id}`)]);
    await ui.shows('.saving').toEqual(['87% of calls saved']);

    await tab.focus('sluice-inspector >>> .list');
    for (const key of ['End', 'ArrowUp']) await tab.keyboard.press(key);
    await ui.shows('.details h2').toEqual([expect.stringMatching(/^GET .*\/7$/)]);
    await tab.keyboard.press('Escape');
    await ui.shows('.details').toEqual([]);
    for (const key of ['Home', 'Enter']) await tab.keyboard.press(key);
    await ui.paths().toEqual(['Bulk call of 8']);
  });

  test('stored requests are marked after a reload, and can be discarded or, once failed, retried', async () => {
    const { api, tab, ui, start } = await setUp({ stores: true, isPaused: true });
    await tab.evaluate(() => Promise.all(['/unwanted', '/bad', '/hopeless'].map((path) => store(path, { n: 1 }))));
    await ui.shows('.mark').toEqual(['stored', 'stored', 'stored']);
    await tab.reload();
    await start();
    await ui.shows('.mark').toEqual(['restored', 'restored', 'restored']);

    await ui.press('Stored');
    await ui.shows('li').toHaveLength(3);
    await ui.press('Discard');
    await ui.press('Delete');
    await ui.shows('li').toHaveLength(2);
    api.script('/bad', { status: 422 });
    api.script('/hopeless', { status: 422, json: { error: 'no title' } });
    await ui.press('Resume');
    await ui.press('Failed');
    await ui.shows('li .state').toEqual(['422 rejected', '422 rejected']);
    await ui.click('summary', '/hopeless');
    await ui.shows('dd').toEqual(expect.arrayContaining(['{"n":1}', '{"error":"no title"}']));

    await ui.click('li:has([title$=bad]) button', 'Retry');
    await ui.shows('li').toHaveLength(1);
    await ui.press('Discard');
    await ui.press('Delete');
    await ui.shows('.note').toEqual(['No stored request has failed.']);
    await expect.poll(() => api.effects.map(({ path }) => path)).toEqual(['/bad']);
  });

  test("markup stays text, credentials stay hidden, and the caller's body stays unread", async () => {
    const markup = '<img src=x id=injected>';
    const respond = () => ({ body: 'for the caller', headers: { 'x-note': markup, 'x-session': 'SECRET' } });
    const { tab, ui } = await setUp({ stores: true }, { respond });
    await tab.evaluate(async (markup) => {
      const init = {
        headers: { authorization: 'Basic SECRET', 'x-note': markup },
        throttle: { meta: { token: 'SECRET' } },
      };
      window.response = await throttler.fetch(`${api}/read?api_key=SECRET`, init);
      throttler.pause();
      await store('/write', { text: markup, password: 'SECRET' });
    }, markup);
    await ui.click('.line', '/read?api_key=•••');
    await expect.poll(async () => (await ui.all('dd')).filter((text) => text === markup)).toHaveLength(2);
    await ui.press('Stored');
    await ui.click('summary');
    await ui.shows('dd').toContain(JSON.stringify({ text: markup, password: '•••' }));

    expect(await ui.markup()).not.toMatch(/SECRET|<img/);
    expect(await tab.evaluate(() => response.text())).toBe('for the caller');
  });

  test("nothing of one user's is left on screen once another has signed in", async () => {
    const { tab, ui } = await setUp({ stores: true });
    await tab.evaluate(async () => {
      await send('/private/read');
      throttler.pause();
      await store('/private/write', {});
    });
    await ui.click('.line', '/private/read');
    await ui.shows('.details h2').toHaveLength(1);
    await ui.press('Stored');
    await ui.shows('li').toHaveLength(1);
    await tab.evaluate(() => (window.user = 'second'));
    await expect.poll(ui.markup).not.toContain('private');
  });

  test('10,000 requests take a screenful of elements, and the view follows the queue until it is scrolled', async () => {
    const { tab, ui } = await setUp({ isPaused: true, options: { history: 500 } });
    await tab.evaluate(() => {
      for (let id = 0; id < 10_000; id++) throttler.run(`${api}/${id}`, () => id);
    });
    await ui.shows('.chip').toContain('10,000 paused');
    expect((await ui.all('.line')).length).toBeLessThan(25);
    await tab.$eval('sluice-inspector >>> .list', (list) => (list.scrollTop = list.scrollHeight / 2));
    await ui.paths().toContain('/5001');
    await ui.press('Follow the queue');
    await ui.paths().toContain('/0');

    await ui.press('Resume');
    await ui.shows('.chip').toContain('10,000 done');
    await ui.shows('.unlisted').toEqual(['9,500 oldest not listed']);
    await ui.paths().toContain('/9999');
    await ui.press('Stored');
    await ui.shows('.line').toEqual([]);
    await tab.evaluate(() =>
      Promise.all(Array.from({ length: 50 }, (_, id) => throttler.run(`${api}/late-${id}`, () => id).result)),
    );
    await ui.press('Requests');
    await ui.paths().toContain('/late-49');
  });

  test('a scroll that comes right after a resize is still the reader’s', async () => {
    const { tab, ui } = await setUp({ isPaused: true });
    await tab.evaluate(() => {
      for (let id = 0; id < 200; id++) throttler.run(`${api}/${id}`, () => id);
    });
    await ui.shows('.chip').toContain('200 paused');
    await tab.$eval('sluice-inspector >>> .list', (list) => {
      new ResizeObserver(() => (list.scrollTop = list.scrollHeight / 2)).observe(list);
      list.style.marginBottom = '10px';
    });
    await ui.paths().toContain('/101');
  });

  test("positions, times and attempts agree with the server's log", async () => {
    const DELAY = 200;
    const rule = { limit: { requests: 1, per: 300 }, retry: { minDelay: 1, maxDelay: 1 } };
    const { api, tab, ui } = await setUp(
      { rule, isPaused: true },
      { delay: ({ path }) => (path === '/c' ? DELAY : 0) },
    );
    const paths = ['/a', '/b', '/c', '/urgent'];
    const inspect = (path) => ui.click('.line', path).then(() => ui.shows('h2').toEqual([`GET ${api.origin}${path}`]));
    const milliseconds = (text) => parseFloat(text) * (/^[\d.]+ s/.test(text) ? 1000 : 1);
    api.script('/c', { status: 500 }, { status: 429, headers: { 'retry-after': '0' } });
    await tab.evaluate(
      (paths) => paths.forEach((path) => send(path, path === '/urgent' ? { priority: 'high' } : {})),
      paths,
    );
    const foretold = [];
    for (const path of paths) {
      await inspect(path);
      foretold[await ui.read('Ahead of it')] = path;
    }
    await ui.paths().toEqual(foretold);
    await inspect('/c');
    await ui.press('Resume');
    await ui.field('Goes').toMatch(/^In about/);
    const promisedAt = performance.now() + milliseconds((await ui.read('Goes')).replace('In about ', ''));
    await ui.shows('.chip').toContain('4 done');

    expect([...new Set(api.calls.map(({ path }) => path))]).toEqual(foretold);
    // The panel rounds to a tenth of a second, and reading it takes a moment.
    expect(Math.abs(api.calls[3].time - promisedAt)).toBeLessThan(400);
    for (const path of paths) {
      await inspect(path);
      const calls = api.calls.filter((call) => call.path === path);
      const spans = await ui.all('section:nth-child(2) dd');
      const attempts = spans.filter((span) => span.includes('→'));
      expect(await ui.read('Attempts')).toBe(`${calls.length}`);
      expect(attempts.map((span) => Number(span.split('→')[1]))).toEqual(calls.map(({ status }) => status));
      expect(milliseconds(attempts.at(-1))).toBeGreaterThanOrEqual(path === '/c' ? DELAY - 5 : 0);
      const between = spans.slice(spans.indexOf(attempts[0]), -1).reduce((sum, span) => sum + milliseconds(span), 0);
      expect(Math.abs(between - (calls.at(-1).time - calls[0].time))).toBeLessThan(300);
    }
  });

  test('attempts are counted through a reload, and from before it was mounted', async () => {
    const rule = { retry: { minDelay: 60_000, maxDelay: 60_000 } };
    const { api, tab, ui, start } = await setUp({ stores: true, rule }, { respond: () => ({ status: 500 }) });
    const attemptsAre = async (count) => {
      await ui.click('.line', 'backoff');
      await ui.field('Attempts').toBe(`${count}`);
      expect(api.calls).toHaveLength(count);
    };
    await tab.evaluate(() => store('/notes', {}));
    await attemptsAre(1);
    await tab.evaluate(() => remount());
    await attemptsAre(1);
    await tab.reload();
    await start();
    await attemptsAre(2);
    expect(await ui.all('section:nth-child(2) dt')).toContain('earlier');
  });

  test('the filter finds a refused attempt, an accented path and the 101st stored write', async () => {
    const { api, tab, ui } = await setUp({ stores: true });
    api.script('/busy', { status: 429, headers: { 'retry-after': '0' } });
    await tab.evaluate(async () => {
      await Promise.all(['/busy', '/café'].map((path) => send(path)));
      throttler.pause();
      await Promise.all(Array.from({ length: 101 }, (_, n) => store('/notes', { text: n < 100 ? 'milk' : 'eggs' })));
    });
    await ui.filter('429');
    await ui.paths().toEqual(['/busy']);
    await ui.filter('CAFÉ');
    await ui.paths().toEqual(['/café']);
    await ui.keys('Escape');
    await ui.press('Stored');
    await ui.shows('.note').toEqual(['and 1 more, which the filter finds']);
    await ui.filter('eggs');
    await ui.shows('.preview').toEqual(['{"text":"eggs"}']);
  });

  test('a GraphQL request is named by its operation, also after a reload', async () => {
    const { tab, ui, start } = await setUp({ stores: true, isPaused: true });
    await tab.evaluate(() => {
      send('/graphql', { method: 'POST', body: JSON.stringify({ query: 'query Notes { notes { id } }' }) });
      return store('/graphql', { operationName: 'AddNote', query: 'mutation AddNote { add }' });
    });
    await ui.shows('.mark').toEqual(['Notes', 'AddNote stored']);
    await ui.filter('addnote');
    await ui.shows('.mark').toEqual(['AddNote stored']);
    await tab.reload();
    await start();
    await ui.shows('.mark').toEqual(['AddNote restored']);
    await ui.press('Stored');
    await ui.shows('.preview').toEqual([expect.stringMatching(/^AddNote · /)]);
  });

  test('one line mounts it behind a button, under a strict content security policy', async () => {
    const site = await browser.openSite();
    const policy = "default-src 'none'; script-src 'self'; require-trusted-types-for 'script'";
    const script = `
      import { createThrottler } from '/library/index.js';
      import { mountInspector } from '/library/devtools.js';
      window.violations = [];
      addEventListener('securitypolicyviolation', (event) => violations.push(event.violatedDirective));
      window.throttler = createThrottler();
      window.unmount = mountInspector(throttler);
      throttler.run('/task', () => {});`;
    const strict = await serve(async ({ url }, response) => {
      const headers = { 'content-type': url === '/' ? 'text/html' : 'text/javascript' };
      response.writeHead(200, { ...headers, 'content-security-policy': `${policy}; img-src data:` });
      if (url === '/')
        response.end('<!doctype html><link rel=icon href="data:,"><script type=module src=/app.js></script>');
      else response.end(url === '/app.js' ? script : await (await fetch(site.origin + url)).text());
    });
    const tab = await browser.visit(strict.origin);
    const shown = (selector) => expect.poll(() => inspectorIn(tab).all(selector));
    const click = (selector) => tab.click(`sluice-inspector >>> ${selector}`);

    await shown('button').toEqual(['sluice']);
    await click('.launcher');
    await shown('.line .url').toEqual(['/task']);
    expect(await tab.$eval('sluice-inspector >>> .attempt', (bar) => bar.offsetHeight)).toBe(12);
    await click('.close');
    await shown('button').toEqual(['sluice']);
    expect(await tab.evaluate(() => (unmount(), [document.body.children.length, violations]))).toEqual([0, []]);
    expect(tab.errors).toEqual([]);
  });

  test('an element that got its throttler before it was defined shows what already waits', async () => {
    const tab = await browser.openTab({ modules: { page: entry } });
    await tab.evaluate(() => {
      const throttler = sluice.createThrottler();
      throttler.pause();
      throttler.fetch('/early');
      document.body.appendChild(document.createElement('sluice-inspector')).throttler = throttler;
      modules.page.defineInspector();
    });
    await inspectorIn(tab).paths().toEqual(['/early']);
  });
});
