// The README's example of a stored write, as written, in an app of its own.
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { completeReply, createService } from '../support/api/service.js';
import { makeTempDirectory, projectRoot, removeDirectory } from '../support/files.js';
import { inEachBrowser } from '../support/index.js';

/** How much faster the page's clock runs during the outage. Set it to 1 to sit the three minutes out. */
const SPEED = Number(process.env.OUTAGE_SPEED ?? 60);
const OUTAGE = 180_000;

async function example() {
  const readme = await readFile(join(projectRoot, 'README.md'), 'utf8');
  const code = readme.split(/^```(?:ts)?\n/m).find((part) => part.includes('persist: true'));
  const directory = await makeTempDirectory();
  onTestFinished(() => removeDirectory(directory));
  const file = join(directory, 'main.ts');
  await writeFile(file, code.replace('const throttler =', 'const throttler = globalThis.throttler ='));
  return pathToFileURL(file);
}

function speedUp(speed) {
  const { now } = Date;
  const start = now();
  const { setTimeout } = window;
  Date.now = () => start + (now() - start) * speed;
  window.setTimeout = (run, delay) => setTimeout(run, delay / speed);
  throttler.retryNow();
}

inEachBrowser((browser) => {
  test(
    'every write arrives once through being offline, a reload, three minutes of 502 and an expired session',
    { timeout: 60_000 + OUTAGE / SPEED },
    async () => {
      const service = createService(() => ({ body: 'ok' }));
      const turnedAway = new Set();
      let trouble;
      const site = await browser.openSite({
        workers: { main: await example() },
        async listener(request, response) {
          const { method, url: path, headers } = request;
          const body = await text(request);
          if (trouble && method === 'POST') turnedAway.add(trouble);
          if (trouble === 'offline') return request.socket.destroy();
          const reply = await completeReply(
            trouble ? { status: trouble } : await service.run({ method, path, headers, body }),
          );
          response.writeHead(reply.status).end(reply.body);
        },
      });
      const tab = await site.openTab();
      // Offline, the example's own read fails, as it would with plain fetch.
      const load = () => tab.evaluate(`import('/main.js').then(() => {}, () => {})`);
      const blockedBy = () => tab.evaluate(() => throttler.status().blockedBy);
      const save = (body) =>
        tab.evaluate(async (body) => {
          throttler.fetch('/api/notes', { method: 'POST', body }).catch(() => {});
          await throttler.stored();
        }, body);

      await tab.evaluate(() => localStorage.setItem('user', 'ann'));
      await load();
      trouble = 'offline';
      await save('offline');
      await expect.poll(blockedBy).toBe('offline');
      await tab.reload();
      await load();
      await save('after the reload');

      trouble = 502;
      await tab.evaluate(speedUp, SPEED);
      await save('during the outage');
      await sleep(OUTAGE / SPEED);

      trouble = 401;
      await save('signed out');
      await expect.poll(blockedBy).toBe('auth');
      trouble = undefined;
      await save('signed in');

      await tab.evaluate(() => throttler.idle());
      expect(service.effects.map(({ body }) => body)).toEqual([
        'Buy milk',
        'offline',
        'after the reload',
        'during the outage',
        'signed out',
        'signed in',
      ]);
      expect([...turnedAway]).toEqual(['offline', 502, 401]);
      expect(await tab.evaluate(async () => (await throttler.failed()).length)).toBe(0);
    },
  );
});
