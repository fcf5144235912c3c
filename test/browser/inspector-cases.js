// What the panel must do in Chromium, Firefox and WebKit alike.
import { describe, expect, test } from 'vitest';
import { serve } from '../support/index.js';

const never = new Promise(() => {});
const SLOW_RETRY = { minDelay: 60_000, maxDelay: 60_000 };

const sendAll = (tab, paths) => tab.evaluate((paths) => paths.forEach((path) => send(path)), paths);
const storeNotes = (tab, ...texts) =>
  tab.evaluate((texts) => Promise.all(texts.map((text) => store('/notes', { text }))), texts);
const bodiesIn = (tab, list) =>
  tab.evaluate(async (list) => Promise.all((await throttler[list]()).map(({ request }) => request.text())), list);
const note = (text) => JSON.stringify({ text });
const numbered = (length) => Array.from({ length }, (_, index) => `/${index}`);

function testActions(setUp) {
  test('stored writes show their bodies, and a double click on Discard only asks', async () => {
    const { tab, ui } = await setUp({ stores: true, isPaused: true });
    await storeNotes(tab, 'milk', 'eggs');
    await ui.press('Stored');
    await ui.shows('.preview').toEqual([note('milk'), note('eggs')]);

    await tab.mouse.click(...(await ui.locate('button', 'Discard')), { count: 2 });
    await ui.shows('.confirmation').toHaveLength(1);
    await ui.field('Body').toBe(note('milk'));
    await ui.press('Cancel');
    await ui.shows('.confirmation').toEqual([]);
    expect(await bodiesIn(tab, 'stored')).toEqual([note('milk'), note('eggs')]);

    await ui.press('Discard');
    await tab.mouse.click(...(await ui.locate('button', 'Delete')), { count: 2 });
    await ui.shows('.preview').toEqual([note('eggs')]);
    expect(await bodiesIn(tab, 'stored')).toEqual([note('eggs')]);
  });

  test('the second half of a double click on Retry spares the write that has moved under the pointer', async () => {
    const { api, tab, ui } = await setUp({ stores: true });
    api.script('/notes', { status: 422 }, { status: 422 });
    await storeNotes(tab, 'milk', 'eggs');
    await ui.press('Failed');
    await ui.shows('.preview').toEqual([note('milk'), note('eggs')]);
    await ui.click('li button', 'Retry');
    await ui.shows('.preview').toEqual([note('eggs')]);
    // A real second click would race the list, and could land before the next write had moved up.
    await tab.evaluate(() =>
      inspector.shadowRoot.querySelector('li button').dispatchEvent(new MouseEvent('click', { detail: 2 })),
    );

    await tab.evaluate(() => throttler.idle());
    expect(await bodiesIn(tab, 'failed')).toEqual([note('eggs')]);
    await expect.poll(() => api.effects.map(({ body }) => body)).toEqual([note('milk')]);
  });

  test('a failed write that may have run says so, and Retry asks first', async () => {
    const { api, tab, ui } = await setUp({ stores: true, rule: { retry: false } });
    api.script('/notes', { status: 500 });
    await storeNotes(tab, 'milk');
    await ui.press('Failed');
    await ui.shows('li .state').toEqual(['500 out-of-attempts · may have run']);
    await ui.click('li button', 'Retry');
    await ui.shows('.confirmation p').toEqual([expect.stringContaining('twice')]);
    expect(await bodiesIn(tab, 'failed')).toEqual([note('milk')]);
    await ui.press('Send again');
    await expect.poll(() => api.effects.map(({ body }) => body)).toEqual([note('milk')]);
  });

  test('Abort shows a stored write and asks, and the question goes when another is selected', async () => {
    const { tab, ui } = await setUp({ stores: true, isPaused: true });
    await storeNotes(tab, 'milk', 'eggs');
    await ui.click('#line-1');
    await ui.press('Abort');
    await ui.shows('.confirmation p').toEqual([expect.stringContaining(note('milk'))]);
    await ui.click('#line-2');
    await ui.shows('.confirmation').toEqual([]);
    await ui.press('Abort');
    await ui.shows('.confirmation p').toEqual([expect.stringContaining(note('eggs'))]);
    await ui.press('Delete');
    await expect.poll(() => bodiesIn(tab, 'stored')).toEqual([note('milk')]);
  });

  test('a retry that fails again shows the new failure and its code, whoever retried', async () => {
    const { api, tab, ui } = await setUp({ stores: true });
    api.script('/notes', ...[422, 409, 400].map((status) => ({ status, json: { code: status } })));
    await storeNotes(tab, 'milk');
    await ui.press('Failed');
    await ui.click('summary');
    await ui.shows('dd').toContain('{"code":422}');

    await tab.evaluate(async () => (await throttler.failed())[0].retry());
    await ui.shows('li .state').toEqual(['409 rejected']);
    await ui.click('li button', 'Retry');
    await ui.shows('li .state').toEqual(['400 rejected']);
    await ui.shows('li .mark').toEqual(['failed again']);
    // It is a new entry if the list was read while it was on its way.
    await tab.evaluate(() => void (inspector.shadowRoot.querySelector('details').open = true));
    await ui.shows('dd').toContain('{"code":400}');
  });

  test('a press selects the row that was under the pointer, although the queue moves on', async () => {
    const { tab, ui } = await setUp({ rule: { concurrency: 1 } });
    await tab.evaluate((paths) => {
      window.tasks = paths.map((path) => throttler.run(api + path, () => new Promise(() => {})));
      window.finish = async (from, to) => {
        for (const task of tasks.slice(from, to)) task.abort();
      };
      return finish(0, 40);
    }, numbered(100));
    await ui.shows('.chip').toContain('40 aborted');
    await tab.mouse.move(...(await ui.locate('.line', '/42')));
    await tab.mouse.down();
    await tab.evaluate(() => finish(50, 55));
    await ui.shows('.chip').toContain('45 aborted');
    await tab.mouse.up();
    await ui.shows('.details h2').toEqual([expect.stringMatching(/\/42$/)]);
  });

  test("Resume lifts only the panel's own pause, as does removing the panel", async () => {
    const { tab, ui } = await setUp();
    const isPaused = (path) => tab.evaluate((path) => throttler.isPaused(api + path), path);
    await tab.evaluate(() => void throttler.pause());
    await ui.press('Pause');
    await ui.shows('button').not.toContain('Resume all');
    await ui.press('Resume');
    await ui.shows('button').toEqual(expect.arrayContaining(['Resume all', 'Pause']));
    expect(await isPaused('/')).toBe(true);
    await ui.press('Pause');
    await ui.shows('button').toContain('Resume');
    await tab.evaluate(() => throttler.resume());
    await ui.shows('button').toContain('Pause');

    await tab.evaluate(() => {
      throttler.pause(`${api}/held`);
      send('/held');
    });
    await ui.press('Pause');
    await tab.evaluate(() => remount());
    expect([await isPaused('/held'), await isPaused('/other')]).toEqual([true, false]);
    await ui.press('Resume all');
    await ui.shows('.line .state').toEqual(['200']);
  });

  test('Discard warns of a write in flight and of later steps, and a discarded write is no failure', async () => {
    const { api, tab, ui } = await setUp({ stores: true, rule: { sequence: 'steps' } }, { respond: () => never });
    await storeNotes(tab, 'milk', 'eggs');
    await expect.poll(() => api.calls).toHaveLength(1);
    await ui.press('Stored');
    await ui.click('li:last-child:not(:first-child) button', 'Discard');
    await ui.shows('.confirmation p').toEqual([expect.not.stringContaining('may have run')]);
    await ui.press('Cancel');
    await ui.press('Discard');
    await ui.shows('.confirmation p').toEqual([expect.stringMatching(/may have run.*Later steps of its sequence/)]);
    await ui.press('Delete');
    await ui.press('Requests');
    await expect.poll(async () => (await ui.all('.line .state')).sort()).toEqual(['DependencyError', 'discarded']);
    await ui.shows('.chip').toEqual(expect.arrayContaining(['1 aborted', '1 failed']));
  });

  test('while paused the list is in order, and a promoted write says what it cannot overtake', async () => {
    const { tab, ui } = await setUp({ isPaused: true });
    await tab.evaluate(() => {
      send('/read');
      for (const method of ['PUT', 'PATCH']) send('/note', { method });
    });
    await ui.click('.line', 'PATCH');
    await ui.field('Ahead of it').toBe('2');
    await ui.press('Promote');
    await ui.shows('.line .method').toEqual(['PUT', 'PATCH', 'GET']);
    await ui.field('Ahead of it').toBe('1');
    await ui.field('Why it waits').toMatch(/paused\. It must follow PUT \S+\/note and cannot overtake it/);
  });
}

function testWords(setUp) {
  test('a bulk call keeps its size when it is filtered, folded or has an item sent again', async () => {
    const { api, tab, ui } = await setUp({ batch: true, isPaused: true, rule: { retry: SLOW_RETRY } });
    api.script('/3', { status: 500 });
    await sendAll(tab, numbered(10));
    await ui.press('Resume');
    await ui.shows('.chip').toEqual(expect.arrayContaining(['9 done', '1 backoff']));
    await ui.press('Retry now');
    await ui.shows('.chip').toContain('10 done');
    await ui.shows('[data-kind=group] .mark').toEqual(['9 here']);
    await ui.click('.line', 'Bulk call');
    await ui.paths().toEqual(['Bulk call of 10', '/3']);

    await ui.filter('/7');
    await ui.paths().toEqual(['Bulk call of 10', '/7']);
    await ui.shows('.mark').toEqual(['1 here']);
  });

  test('the filter finds ids and marks, and takes no number for a piece of the host', async () => {
    const { api, tab, ui } = await setUp({ isPaused: true });
    await sendAll(tab, ['/items/27', '/items/3']);
    await tab.evaluate(() => void throttler.run('/own/4', () => {}));
    await ui.filter('27');
    await ui.paths().toEqual(['/items/27']);
    await ui.filter(api.origin);
    await ui.paths().toEqual(['/items/27', '/items/3']);
    await ui.filter(await tab.evaluate(() => `${location.origin}/own`));
    await ui.paths().toEqual(['/own/4']);

    await ui.filter('↑1');
    await ui.paths().toEqual([]);
    await tab.evaluate(() => throttler.tickets()[1].setPriority(1));
    await ui.paths().toEqual(['/items/3']);
  });

  test('secrets stay hidden however they are wrapped', async () => {
    const { tab, ui } = await setUp({
      stores: true,
      isPaused: true,
      options: { mask: ['birthday'], unmask: ['sort_key'] },
    });
    await tab.evaluate(() =>
      store('/notes?user[ssn]=SECRET&user[birthday]=SECRET', {
        payload: JSON.stringify({ password: 'SECRET' }),
        log: ['token: SECRET', 'token="SECRET"'],
        fields: [{ value: 'SECRET', name: 'password' }],
        codeVerifier: 'SECRET',
        mfa_code: 'SECRET',
        pair: { access: 'SECRET', refresh: 'SECRET' },
        card: { number: 'SECRET' },
        link: '/in?password=a SECRET',
        sortKey: 'in clear',
      }),
    );
    await ui.click('.line');
    await ui.press('Abort');
    await ui.shows('.confirmation').toHaveLength(1);
    await ui.press('Stored');
    await ui.click('summary');
    await ui.field('Body').toContain('in clear');
    expect(await ui.markup()).not.toContain('SECRET');
  });

  test('a wait that nothing has measured yet is called unknown', async () => {
    const { tab, ui } = await setUp({ rule: { concurrency: 1 } }, { respond: () => never });
    await sendAll(tab, numbered(3));
    await ui.click('#line-3');
    await ui.field('Why it waits').toMatch(/^The concurrency of 1 on \S+ is used up\.$/);
    await ui.field('Ahead of it').toBe('1');
    await ui.field('Goes').toBe('Not known yet');
  });

  test('a write behind an offline one is promised no time', async () => {
    const { api, tab, ui } = await setUp({ stores: true });
    await api.close();
    await storeNotes(tab, 'milk');
    await ui.shows('.line .state').toEqual(['offline']);
    await storeNotes(tab, 'eggs');
    await ui.click('#line-2');
    await ui.field('Goes').toMatch(/^Not (until something changes|known yet)$/);
  });

  test('a promoted request in backoff is not said to be next', async () => {
    const { api, tab, ui } = await setUp({ rule: { retry: SLOW_RETRY } });
    api.script('/flaky', { status: 500 });
    await sendAll(tab, ['/flaky']);
    await ui.click('.line', 'backoff');
    await tab.evaluate(() => void throttler.run(`${api}/rival`, () => new Promise(() => {})));
    await ui.press('Promote');
    await ui.field('Priority').toBe('1');
    await ui.field('Why it waits').toContain('no priority shortens');
    await ui.field('Goes').toMatch(/^In about [\d.]+ s$/);
    expect(await ui.all('dt')).not.toContain('Ahead of it');
  });

  test('an aborted or replaced request is no failure', async () => {
    const { tab, ui } = await setUp({ isPaused: true });
    await tab.evaluate(() => {
      throttler.enqueue(`${api}/unwanted`).abort();
      for (const query of ['a', 'ab']) send(`/search?q=${query}`, { throttle: { replace: 'search' } });
    });
    await ui.shows('.line .state').toEqual(['aborted', 'replaced', 'paused']);
    await ui.shows('.chip').toEqual(expect.arrayContaining(['2 aborted', '0 failed']));
  });

  test('a read that rides on another says so, and counts as a call saved', async () => {
    let answer;
    const reply = new Promise((resolve) => (answer = resolve));
    const { tab, ui } = await setUp({ isPaused: true }, { respond: () => reply });
    await tab.evaluate(() => [1, 2].forEach(() => send('/same', { throttle: { dedupe: true } })));
    await ui.click('#line-2');
    await ui.field('Why it waits').toContain('identical read');
    await ui.press('Resume');
    await ui.shows('.line .state').toEqual(['in flight', 'shared']);
    answer({ body: 'once' });
    await ui.shows('.line .state').toEqual(['200', '200']);
    await ui.shows('.mark').toEqual(['shared']);
    await ui.field('Attempts').toContain('None of its own');
    await ui.shows('.saving').toEqual(['50% of calls saved']);
  });

  test('the counts include what no longer fits the history, and successes push out no failure', async () => {
    const { api, tab, ui } = await setUp({ options: { history: 3 } });
    api.script('/missing', { status: 404 });
    await tab.evaluate(() => send('/missing'));
    await sendAll(tab, numbered(10));
    await ui.shows('.chip').toContain('10 done');
    await ui.shows('[data-tab=requests]').toEqual(['Requests 11']);
    await ui.shows('.unlisted').toEqual(['7 oldest not listed']);
    await ui.press('1 failed');
    await ui.paths().toEqual(['/missing']);
    await ui.press('Clear');
    await ui.shows('.chip').toContain('0 done');
  });

  test('a failed write whose reply was too large to store is shown without it', async () => {
    const { api, tab, ui } = await setUp({ stores: true });
    api.script('/notes', { status: 422, body: 'x'.repeat(9 * 2 ** 20) });
    await storeNotes(tab, 'milk');
    await ui.press('Failed');
    await ui.click('summary');
    await ui.shows('dd').toEqual(expect.arrayContaining([note('milk'), expect.stringContaining('too large')]));
    expect(await ui.all('.alert')).toEqual([]);
  });
}

/** A server of another origin, which leaves all but preflights to `listener`. */
const serveAcross = (listener) =>
  serve((request, response) => {
    response.setHeader('access-control-allow-origin', '*').setHeader('access-control-allow-headers', '*');
    if (request.method === 'OPTIONS') response.end();
    else listener(request, response);
  });

function testWaits(setUp) {
  test('a pause names its route, and the refusal as its evidence', async () => {
    const { api, tab, ui } = await setUp();
    api.script('/export', { status: 429, headers: { 'retry-after': '100' } });
    await sendAll(tab, ['/export']);
    await ui.click('.line', 'server');
    await ui
      .field('Why it waits')
      .toBe('GET requests to /export are paused, because the server has turned requests away there.');
  });

  test('under nested limits, a wait names the one that is used up', async () => {
    const limit = [
      { requests: 5, per: 1000 },
      { requests: 1, per: 60_000 },
    ];
    const { tab, ui } = await setUp({ rule: { limit: { requests: 9, per: 1000 } }, rules: { '/search': { limit } } });
    await sendAll(tab, ['/search/1', '/search/2']);
    await ui.click('.line', 'rate limit');
    await ui.field('Why it waits').toMatch(/^The limit of 1 in 60 s on \S+\/search is used up\.$/);
  });

  test('a pause that has widened names the prefix', async () => {
    const refusal = { status: 429, headers: { 'retry-after': '100' } };
    const { tab, ui } = await setUp({ stores: true, rule: { concurrency: 1 } }, { respond: () => refusal });
    await sendAll(
      tab,
      numbered(14).map((path) => `/items${path}`),
    );
    await ui.shows('.chip').toContain('14 server');
    await ui.filter('/items/13');
    await ui.click('.line', '/items/13');
    await ui.field('Why it waits').toMatch(/^GET requests under \/items\/ are paused/);
  });

  test('a spent quota is told apart from a refusal', async () => {
    const { api, tab, ui } = await setUp();
    api.script('/search', {
      headers: { 'ratelimit-limit': '1', 'ratelimit-remaining': '0', 'ratelimit-reset': '100' },
    });
    await tab.evaluate(() => send('/search'));
    await sendAll(tab, ['/search']);
    await ui.click('.line', 'server');
    await ui.field('Why it waits').toMatch(/^GET requests to \/search are held back, because the server's quota/);
  });

  test('each open breaker is named, with what would close it', async () => {
    const respond = ({ path }) => ({ status: { '/photos': 502, '/lists': 401 }[path] ?? 201 });
    const { api, tab, ui } = await setUp({ stores: true, rule: { retry: SLOW_RETRY } }, { respond });
    await tab.evaluate(() => Promise.all(['/photos', '/lists', '/notes'].map((path) => store(path, {}))));
    await ui.click('.line', 'offline');
    await ui
      .field('Why it waits')
      .toMatch(/^The breaker of \S+\/photos is open, after an outage\. One write at a time/);
    await ui.shows('.breakers').toEqual([expect.stringMatching(/\/lists is open, after a sign-out\. Sign in/)]);
    await ui.shows('.chip').toContain('1 done');
    // A breaker is still open while one of its writes is on trial.
    api.script('/photos', { until: never });
    await ui.press('Retry now');
    await ui.shows('.chip').toEqual(expect.arrayContaining(['0 offline', '1 in flight', '1 sign-in']));
    expect((await ui.all('.breakers'))[0].match(/\/\w+ is open/g).sort()).toEqual([
      '/lists is open',
      '/photos is open',
    ]);
  });

  test('a probe and a reconcile are marked, and named by the write that waits for them', async () => {
    const { api, tab, ui } = await setUp({ stores: true, rule: { idempotencyKey: false }, reconciles: true });
    api.script('/health', { status: 503 });
    api.script('POST /notes', { status: 500 });
    await storeNotes(tab, 'milk');
    await ui.shows('.breakers').toEqual([expect.stringMatching(/Once \S+\/health gives a 2xx/)]);
    await ui.click('.line', 'backoff');
    await ui.field('Why it waits').toMatch(/may have run, so its rule's reconcile is asked/);
    await ui.shows('.breakers').toEqual(['']);
    await tab.evaluate(() => {
      // Ten seconds pass, which the throttler notices at its next timer.
      const { now } = Date;
      Date.now = () => now() + 10_000;
      send('/tick', { throttle: { delay: 1 } });
    });
    await ui.field('Result').toBe('200');
    await ui.field('Attempts').toBe('1');
    await ui.shows('.mark').toEqual(expect.arrayContaining(['probe ↑1', 'reconcile ↑1']));
  });

  test('a write that needs a temporary id names it', async () => {
    const { tab, ui } = await setUp({ stores: true, use: ['tempIds'] }, { respond: () => never });
    const id = await tab.evaluate(async () => {
      const list = throttler.tempId();
      await throttler.enqueue(`${api}/lists`, { method: 'PUT', throttle: { persist: true, creates: list } }).persisted;
      const headers = { 'content-type': 'application/json' };
      send('/notes', { method: 'POST', headers, body: JSON.stringify({ list }), throttle: { persist: true } });
      return list;
    });
    await ui.click('.line', '/notes');
    await ui.field('Why it waits').toBe(`It needs the real id for ${id}, whose create has not succeeded yet.`);
  });

  test('an upload shows how much of it has been sent, until it is answered', async () => {
    let reply;
    const { origin } = await serveAcross((request, response) => request.resume().on('end', () => (reply = response)));
    const { tab, ui } = await setUp({ origin, use: ['uploadProgress'] });
    await tab.evaluate(
      () =>
        void send('/photo', {
          method: 'POST',
          body: new Blob([new Uint8Array(2_000_000)], { type: 'image/png' }),
          throttle: { progress: true },
        }),
    );
    await ui.click('.line', '/photo');
    await ui.shows('.mark').toEqual(['100% sent']);
    await ui.field('Uploaded').toBe('2,000,000 of 2,000,000 bytes');
    await expect.poll(() => reply).toBeDefined();
    reply.end();
    await ui.shows('.line .state').toEqual(['200']);
    await ui.shows('.mark').toEqual([]);
  });

  test('an open stream is shown as one, and named only to a request that waits for its slot', async () => {
    const open = [];
    const { origin } = await serveAcross(({ url }, response) => {
      if (url.startsWith('/slow')) return;
      response.writeHead(200, { 'content-type': 'text/event-stream' }).write('data: hello\n\n');
      open.push(response);
    });
    const rules = { '/live': { concurrency: { max: 1, until: 'body' } }, '/slow': { concurrency: 1 } };
    const { tab, ui } = await setUp({ origin, use: ['streams'], rules });
    await tab.evaluate(() =>
      ['a', 'b'].forEach((id) => throttler.fetch(`${api}/live/${id}`).then((reply) => reply.text())),
    );
    await ui.shows('.line .state').toEqual(['streaming', 'concurrency']);
    await ui.click('.line', '/b');
    await ui.field('Why it waits').toMatch(/\/live is used up, with open streams holding 1\.$/);
    await sendAll(tab, ['/slow/1', '/slow/2']);
    await ui.click('.line', '/slow/2');
    await ui.field('Why it waits').toMatch(/\/slow is used up\.$/);
    await ui.filter('/live');
    open[0].end();
    await ui.shows('.line .state').toEqual(['200', 'streaming']);
    open[1].end();
    await ui.shows('.line .state').toEqual(['200', '200']);
  });

  test("an abort with the app's own reason is no failure, in the queue or in flight", async () => {
    const { tab, ui } = await setUp({ rule: { concurrency: 1 } }, { respond: () => never });
    await tab.evaluate(() => {
      window.leaving = new AbortController();
      send('/sent', { signal: leaving.signal });
      window.ticket = throttler.enqueue(`${api}/waiting`);
    });
    await ui.shows('.line .state').toEqual(['in flight', 'concurrency']);
    await tab.evaluate(() => {
      ticket.abort(new Error('Not needed'));
      leaving.abort('The route has changed');
    });
    await ui.shows('.line .state').toEqual(['aborted', 'aborted']);
    await ui.shows('.chip').toEqual(expect.arrayContaining(['2 aborted', '0 failed']));
  });
}

function testSurroundings(setUp) {
  test('the focus stays in the panel after each action, and Enter twice deletes nothing', async () => {
    const { tab, ui } = await setUp({ stores: true, isPaused: true });
    await sendAll(tab, ['/read']);
    await storeNotes(tab, 'milk', 'eggs');
    await ui.click('.line', '/read');
    await ui.shows('.details').toHaveLength(1);
    await ui.keys('Tab');
    await ui.focus().toBe('Promote');
    await ui.keys('Tab', 'Enter');
    await ui.shows('.line .state').toContain('aborted');
    await ui.focus().toBe('Abort');

    await ui.press('Stored');
    await ui.shows('.preview').toHaveLength(2);
    await tab.evaluate(() => inspector.shadowRoot.querySelector('summary').focus());
    await ui.keys('Tab');
    await ui.focus().toBe('Discard');
    await ui.keys('Enter');
    await ui.focus().toBe('Cancel');
    await ui.keys('Enter');
    await ui.focus().toBe('Discard');
    await ui.keys('Enter', 'Escape');
    await ui.focus().toBe('Discard');
    expect(await bodiesIn(tab, 'stored')).toHaveLength(2);
    await ui.keys('Enter');
    await tab.evaluate(() => inspector.shadowRoot.querySelector('li .danger').focus());
    await ui.keys('Enter');
    await ui.shows('li').toHaveLength(1);
    await ui.focus().toContain('eggs');

    await ui.press('Requests');
    await ui.click('.line', 'paused');
    await ui.press('Promote');
    await tab.evaluate(() => void (window.user = 'second'));
    await ui.focus().toBe('Requests');
  });

  test("keys in the panel do not reach the page's shortcuts", async () => {
    const { tab, ui } = await setUp();
    await tab.evaluate(() => {
      window.heard = { bubbling: [], capturing: [] };
      for (const type of ['keydown', 'keypress', 'keyup']) {
        document.addEventListener(type, ({ key }) => heard.bubbling.push(key));
        document.addEventListener(type, ({ key }) => heard.capturing.push(key), true);
      }
    });
    await sendAll(tab, ['/jk', '/other']);
    await ui.filter('jk');
    await ui.paths().toEqual(['/jk']);
    expect(await tab.evaluate(() => heard.capturing)).toEqual([]);
    await ui.click('.line');
    await ui.keys('ArrowDown');
    expect(await tab.evaluate(() => heard.bubbling)).toEqual([]);

    await tab.evaluate(() => inspector.shadowRoot.activeElement.blur());
    await ui.keys('x');
    expect(await tab.evaluate(() => heard.bubbling)).toContain('x');
  });

  test('at 390 px the list keeps four lines beside the details, and the selected one in view', async () => {
    const { tab, ui } = await setUp({ isPaused: true });
    await tab.evaluate(() => void (inspector.style.width = '390px'));
    await sendAll(tab, numbered(30));
    await ui.click('#line-9');
    await ui.shows('.details h2').toEqual([expect.stringMatching(/\/8$/)]);
    await ui.locate('.line[aria-selected=true]');
    expect(await tab.evaluate(() => inspector.shadowRoot.querySelector('.list').clientHeight)).toBeGreaterThan(4 * 24);
  });

  test('a user() that throws is reported in the panel, until it works again', async () => {
    const { tab, ui } = await setUp();
    await tab.evaluate(() => {
      window.user = new Error('no store yet');
      remount();
    });
    await ui.shows('.alert').toEqual([expect.stringContaining('no store yet')]);
    await tab.evaluate(() => void (window.user = 'first'));
    await ui.shows('.alert').toEqual([]);
    await sendAll(tab, ['/a']);
    await ui.paths().toEqual(['/a']);
    await tab.evaluate(() => void (window.user = new Error('signed out badly')));
    await ui.shows('.alert').toEqual([expect.stringContaining('signed out badly')]);
  });

  test.for(['the page', 'a shadow root'])(
    'it works over a modal dialog in %s, keeps Escape to itself, and outlasts new content with its rows and its place',
    async (place) => {
      const { tab, ui } = await setUp({ isFloating: true });
      await tab.evaluate(async (paths) => {
        await Promise.all(paths.map((path) => throttler.run(api + path, () => {}).result));
        await send('/before');
      }, numbered(50));
      await ui.click('.launcher');
      await ui.paths().toContain('/before');
      await tab.evaluate((place) => {
        window.owner = document.body.appendChild(document.createElement('div'));
        window.dialog = document.createElement('dialog');
        dialog.style.cssText = 'transform: scale(0.9); overflow: hidden';
        dialog.append(document.createElement('input'));
        (place === 'the page' ? owner : owner.attachShadow({ mode: 'open' })).append(dialog);
        dialog.showModal();
      }, place);
      await ui.click('.line', '/before');
      await ui.shows('.details').toHaveLength(1);
      await ui.keys('Escape');
      await ui.shows('.details').toEqual([]);
      await tab.evaluate(() => dialog.replaceChildren(document.createElement('input')));
      await ui.filter('x');
      await ui.keys('Escape');
      await ui.paths().toContain('/before');
      await ui.keys('Escape');
      await ui.focus().toBe('sluice');
      expect(await tab.evaluate(() => dialog.open)).toBe(true);

      await tab.evaluate(() => owner.remove());
      await ui.click('.launcher');
      await tab.evaluate(() => void (document.body = document.createElement('body')));
      await ui.press('Pause');
      await ui.shows('button').toContain('Resume');
      await ui.paths().toContain('/before');
    },
  );
}

export function testPanel(setUp) {
  describe('acting', () => testActions(setUp));
  describe('what it says', () => testWords(setUp));
  describe('why it waits', () => testWaits(setUp));
  describe('in a page', () => testSurroundings(setUp));
}
