// The examples of docs/cookies-and-no-keys.md, as written, against Django REST Framework.
import { createHash } from 'node:crypto';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { inEachBrowser, seededRandom, withDjango } from '../support/index.js';
import { launchBrowser } from '../support/launch.js';
import { openDjangoApp } from './backends/django-app.js';

const TITLES = Array.from({ length: 500 }, (_, index) => `Row ${index}`);
const IMPORT_TIMEOUT = 180_000;

const until = (condition) => vi.waitUntil(condition, { timeout: IMPORT_TIMEOUT, interval: 100 });
const creates = ({ network }) => network.calls.filter(({ method, status }) => method === 'POST' && status === 201);

/** Loses one call in ten, half of them after they have run, and reloads the page twice. */
async function importThroughTrouble(atEnd) {
  const puppeteer = await launchBrowser(process.env.TEST_BROWSER ?? 'chromium', { networkEnabled: false });
  atEnd(() => puppeteer.close());
  const app = await openDjangoApp(puppeteer, atEnd);
  const random = seededRandom(1);
  app.network.lose = () => ['request', 'reply'][Math.floor(random() * 20)];
  await app.tab.evaluate((titles) => importRows(titles).then(() => {}), TITLES);
  for (const created of [100, 300]) {
    await until(() => creates(app).length >= created);
    await app.reload();
  }
  await until(() => app.tab.evaluate(async () => !(await throttler.stored()).length));
  return app;
}

withDjango(() => {
  // The import mostly waits, so it runs in a browser of its own while the other tests do.
  const cleanUps = [];
  let importing;
  beforeAll(() => {
    importing = importThroughTrouble((cleanUp) => cleanUps.push(cleanUp));
    importing.catch(() => {});
  });
  afterAll(async () => {
    for (const cleanUp of cleanUps.toReversed()) await cleanUp();
  });

  inEachBrowser((browser) => {
    test('writes outlive an expired session and a reload, and go with the new CSRF token', async () => {
      const app = await openDjangoApp(browser.puppeteer, onTestFinished);
      const { tab } = app;
      const token = () => tab.evaluate(() => /csrftoken=(\w+)/.exec(document.cookie)[1]);
      await tab.evaluate(() => importRows(['First']).then(() => throttler.idle()));
      const oldToken = await token();

      await app.expireSessions();
      const statuses = await tab.evaluate(async () => {
        const photo = new File([Uint8Array.from({ length: 200_000 }, (_, index) => index)], 'photo.jpg');
        const replies = [
          await http.post('/rows/', { ref: 'b', title: 'Second' }),
          await attach(1, photo),
          await http.post('/rows/', { ref: 'c', title: '' }),
        ];
        return replies.map(({ status }) => status);
      });
      expect(statuses).toEqual([202, 202, 202]);
      const waitsForSignIn = () => expect.poll(() => tab.evaluate(() => throttler.status().blockedBy)).toBe('auth');
      await waitsForSignIn();
      await app.reload();
      await waitsForSignIn();
      await app.signIn();

      await expect.poll(app.stored).toBe(0);
      expect(await token()).not.toBe(oldToken);
      const photo = Uint8Array.from({ length: 200_000 }, (_, index) => index);
      expect(await app.rows()).toMatchObject([
        { title: 'First', photo_digest: createHash('sha256').update(photo).digest('hex') },
        { title: 'Second' },
      ]);
      expect(await app.failures()).toEqual(['rejected']);
      expect(tab.errors).toEqual([]);
    });

    test('an edit goes ahead of an import, and is repeated when its reply is lost', async () => {
      const app = await openDjangoApp(browser.puppeteer, onTestFinished);
      const edits = () => app.network.calls.filter(({ method }) => method === 'PATCH');
      await app.tab.evaluate(() => importRows(['First']).then(() => throttler.idle()));
      app.network.lose = ({ method }) => (method === 'PATCH' && !edits().length ? 'reply' : undefined);
      await app.tab.evaluate(async (titles) => {
        await importRows(titles);
        await http.patch('/rows/1/', { title: 'Urgent' });
      }, TITLES);

      await expect.poll(() => edits().map(({ status }) => status)).toEqual([200, 200]);
      expect(creates(app).length).toBeLessThan(TITLES.length / 2);
    });
  });

  test('500 rows are imported through two reloads and 10% loss', { timeout: IMPORT_TIMEOUT }, async () => {
    const app = await importing;
    const { calls } = app.network;
    const rows = await app.rows();
    expect(new Set(rows.map(({ title }) => title))).toEqual(new Set(TITLES));
    // Rows can be doubled only by the browser, which resends under the same mark.
    expect(new Set(creates(app).map(({ attempt }) => attempt)).size).toBe(TITLES.length);
    expect(rows).toHaveLength(creates(app).length);
    expect(calls.filter(({ status }) => status >= 400)).toEqual([]);
    expect(await app.failures()).toEqual([]);
    expect(creates(app).filter(({ lost }) => lost).length).toBeGreaterThan(10);
    expect(calls.filter(({ url }) => url.includes('?ref=')).length).toBeGreaterThan(20);
  });
});
