// Places other than a page's own scripts.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { bundleModule } from '../support/bundle.js';
import { makeTempDirectory, removeDirectory } from '../support/files.js';
import { inEachBrowser, serve } from '../support/index.js';

inEachBrowser((browser) => {
  test('in a worker that is made from a Blob, a rule’s path is on the page’s origin', async () => {
    const tab = await browser.openTab({ listener: (_request, response) => response.end() });
    const source = `
      import { createThrottler } from '${tab.url()}library/index.js';
      const { enqueue } = createThrottler({ rules: { '/api': { limit: { requests: 1, per: 60_000 } } } });
      const [first, second] = [1, 2].map((id) => enqueue(location.origin + '/api/' + id));
      first.result.then(() => postMessage(second.blockedBy));`;
    const blockedBy = await tab.evaluate((source) => {
      const worker = new Worker(URL.createObjectURL(new Blob([source], { type: 'text/javascript' })), {
        type: 'module',
      });
      return new Promise((resolve) => worker.addEventListener('message', ({ data }) => resolve(data)));
    }, source);
    expect(blockedBy).toBe('limit');
  });
});

inEachBrowser(
  (browser) => {
    test('in a Manifest V3 content script, a keyed write is retried and a quota is kept', async () => {
      const directory = await makeTempDirectory();
      onTestFinished(() => removeDirectory(directory));
      const scripts = [{ matches: ['http://127.0.0.1/*'], js: ['script.js'] }];
      const manifest = { manifest_version: 3, name: 'test', version: '1', content_scripts: scripts };
      await writeFile(join(directory, 'manifest.json'), JSON.stringify(manifest));
      await writeFile(
        join(directory, 'script.js'),
        await bundleModule(new URL('pages/content-script.js', import.meta.url)),
      );
      await browser.puppeteer.installExtension(directory);

      const writes = [];
      const { origin } = await serve(({ url, headers }, response) => {
        if (url === '/api/write' && writes.push(headers) === 1) response.writeHead(500);
        if (url === '/api/spend') response.writeHead(200, { 'x-ratelimit-remaining': 0, 'x-ratelimit-reset': 30 });
        if (url === '/') response.writeHead(200, { 'content-type': 'text/html' });
        response.end();
      });
      const tab = await browser.visit(origin);
      await expect.poll(() => tab.title()).not.toBe('');
      expect(JSON.parse(await tab.title())).toEqual({ statuses: [200, 200], blockedBy: 'server' });
      expect(writes).toMatchObject([{ 'x-app': 'a', 'idempotency-key': expect.any(String) }, writes[0]]);
    });
  },
  // The extension stays installed, so it has a browser of its own.
  { only: 'firefox', launch: {} },
);
