import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { inEachBrowser } from '../support/index.js';
import { bodiesOf, idle, list, openApp, pause, range, store } from './storage-site.js';

const readDisk = (tab) => tab.evaluate(() => modules.page.readDisk());

/** What `persisted` and `result` come to for a new write. */
const fatesOf = (tab, body) =>
  tab.evaluate((body) => {
    const { persisted, result } = queue('POST /notes', body);
    return Promise.all([persisted, result].map(modules.page.fateOf));
  }, body);

inEachBrowser((browser) => {
  test('no credential is on the disk while a request waits or after it has failed, and clear leaves nothing', async () => {
    const { api, site } = await openApp(browser);
    const tab = await site.openTab();
    api.script('POST /notes', { status: 422, body: 'the reply', headers: { 'x-refresh-token': 'SECRET' } });
    await tab.evaluate((origin) => {
      modules.page.start(origin, {
        limit: { requests: 10, per: 1000 },
        partition: () => 'SECRET',
        prepare: () => ({ headers: { authorization: 'Bearer SECRET' } }),
      });
      throttler.pause();
      const headers = {
        Authorization: 'SECRET',
        'X-Api-Key': 'SECRET',
        'X-CSRF-Token': 'SECRET',
        'X-Note': 'a header',
      };
      const referrer = `${location.origin}/?token=SECRET`;
      return throttler.enqueue(new Request(`${origin}/notes`, { method: 'POST', body: 'the note', headers, referrer }))
        .persisted;
    }, api.origin);
    const waiting = await readDisk(tab);
    await tab.evaluate(() => (throttler.resume(), throttler.idle()));
    const failed = await readDisk(tab);
    for (const kept of ['a header', 'the note']) expect(waiting).toContain(kept);
    expect(failed).toContain('the reply');
    expect(waiting + failed).not.toContain('SECRET');
    expect(api.calls[0].headers).toMatchObject({ authorization: 'Bearer SECRET', 'x-api-key': 'SECRET' });
    await tab.evaluate(() => throttler.clear({ user: 'ann' }));
    expect(await readDisk(tab)).not.toMatch(/the note|the reply|a header/);
  });

  test('a password in a form or a Request is refused, and is never on the disk', async () => {
    const { api, openTab } = await openApp(browser);
    const tab = await openTab();
    const fates = await tab.evaluate((url) => {
      const form = new FormData();
      form.append('user[password]', 'SECRET');
      const calls = [form, '{"password":"SECRET"}'].flatMap((body) => [
        throttler.fetch(url, { method: 'POST', body }),
        throttler.fetch(new Request(url, { method: 'POST', body })),
      ]);
      return Promise.all(calls.map(modules.page.fateOf));
    }, `${api.origin}/login`);
    expect([fates, api.calls, await list(tab, 'failed')]).toEqual([range(4).map(() => 'StorageError'), [], []]);
    expect(await readDisk(tab)).not.toContain('SECRET');
  });

  // One browser will do, since it keeps a core busy for that long.
  test.runIf(browser.name === 'chromium')(
    'a page that stalls for six seconds while the database opens still stores its write',
    async () => {
      const { api, site } = await openApp(browser);
      const tab = await site.openTab();
      const fate = await tab.evaluate(async (origin) => {
        modules.page.start(origin);
        const { persisted } = queue('POST /notes', 'a');
        // The database is asked for a few microtasks after the call.
        for (let turns = 0; turns < 20; turns++) await Promise.resolve();
        for (const until = Date.now() + 6000; Date.now() < until;);
        return modules.page.fateOf(persisted);
      }, api.origin);
      expect([fate, await tab.evaluate(() => errors)]).toEqual(['ok', []]);
    },
  );

  test('a connection that closes under a running page is reopened', async () => {
    const { api, site, start } = await openApp(browser);
    const tab = await site.openTab();
    await tab.evaluate(() => {
      const { transaction } = IDBDatabase.prototype;
      IDBDatabase.prototype.transaction = function (...args) {
        window.connection = this;
        return transaction.apply(this, args);
      };
    });
    await start(tab);
    await pause(tab);
    await store(tab, ['POST /notes', 'a']);
    await tab.evaluate(() => connection.close());
    await store(tab, ['POST /notes', 'b']);
    await tab.evaluate(() => (throttler.resume(), throttler.idle()));
    expect([bodiesOf(api.calls), await tab.evaluate(() => errors)]).toEqual([['a', 'b'], []]);
  });

  test('a database that is deleted under a running page is reported, and its write still goes', async () => {
    const { api, openTab } = await openApp(browser);
    const tab = await openTab();
    await pause(tab);
    await store(tab, ['POST /notes', 'a']);
    await tab.evaluate(async () => {
      await throttler.stored();
      await new Promise((resolve) => (indexedDB.deleteDatabase(modules.page.DATABASE).onsuccess = resolve));
      throttler.resume();
    });
    expect(await fatesOf(tab, 'b')).toEqual(['ok', 200]);
    expect([bodiesOf(api.calls), await tab.evaluate(() => errors)]).toEqual([
      ['a', 'b'],
      [expect.stringContaining('deleted')],
    ]);
  });

  test('a newer release can upgrade the database under a running page, which says so and leaves it alone', async () => {
    const { openTab } = await openApp(browser);
    const tab = await openTab();
    await idle(tab);
    await tab.evaluate(
      () => new Promise((resolve) => (indexedDB.open(modules.page.DATABASE, 2).onsuccess = () => resolve())),
    );
    const before = await readDisk(tab);
    expect(await fatesOf(tab, 'a')).toEqual(['StorageError', 200]);
    expect([await readDisk(tab), await tab.evaluate(() => errors[0])]).toEqual([
      before,
      expect.stringContaining('newer release'),
    ]);
  });

  test('start-up with 200 stored requests reads none of their bodies', async () => {
    const { api, openTab } = await openApp(browser);
    const tab = await openTab();
    await pause(tab);
    await store(tab, ...range(200).map((n) => [`PUT /notes/${n}`, 'BODY'.repeat(250)]));
    await tab.reload();
    const read = await tab.evaluate(async (origin) => {
      const { get } = Object.getOwnPropertyDescriptor(IDBRequest.prototype, 'result');
      let seen = '';
      Object.defineProperty(IDBRequest.prototype, 'result', {
        get() {
          seen += JSON.stringify(get.call(this));
          return get.call(this);
        },
      });
      modules.page.start(origin);
      throttler.pause();
      await new Promise((resolve) => throttler.subscribe(({ waiting }) => waiting === 200 && resolve()));
      return { entries: seen.includes('/notes/199'), bodies: seen.includes('BODY') };
    }, api.origin);
    expect(read).toEqual({ entries: true, bodies: false });
  });

  // Only Chromium's driver can set a quota.
  test.runIf(browser.name === 'chromium')(
    'a write past the quota is sent unstored, and a small one is stored',
    async () => {
      const { api, site, start } = await openApp(browser);
      const tab = await site.openTab();
      await (
        await tab.createCDPSession()
      ).send('Storage.overrideQuotaForOrigin', { origin: site.origin, quotaSize: 500_000 });
      await start(tab);
      const fates = await tab.evaluate(() => {
        const noise = Array.from({ length: 40 }, () => crypto.getRandomValues(new Uint8Array(50_000)));
        const { persisted, result } = queue('POST /files', new Blob(noise));
        return Promise.all([persisted, result].map(modules.page.fateOf));
      });
      expect([fates, await fatesOf(tab, 'small')]).toEqual([
        ['StorageError', 200],
        ['ok', 200],
      ]);
      expect(await tab.evaluate(() => errors[0])).toContain('QuotaExceededError');
      expect([api.effects.length, await list(tab, 'stored'), await list(tab, 'failed')]).toEqual([2, [], []]);
    },
  );

  test.runIf(browser.name === 'chromium')('a reply past the quota is stored without its body', async () => {
    const { api, site, start } = await openApp(browser);
    const tab = await site.openTab();
    const session = await tab.createCDPSession();
    await session.send('Storage.overrideQuotaForOrigin', { origin: site.origin, quotaSize: 500_000 });
    await start(tab);
    api.script('POST /notes', { status: 201, body: randomBytes(2_000_000).toString('base64') });
    const heard = await tab.evaluate(async () => {
      const replies = [];
      throttler.onResult(async ({ response }) =>
        replies.push([
          response.status,
          await response.text().then(
            () => true,
            () => false,
          ),
        ]),
      );
      queue('POST /notes', 'long');
      queue('POST /notes', 'short');
      await throttler.idle();
      return replies;
    });
    expect([heard, api.requests.length]).toEqual([
      [
        [201, false],
        [200, true],
      ],
      2,
    ]);
  });
});
