// The manual's recipes for server rendering and for Svelte, together in a production build. SvelteKit is installed here
// and not with the other test tools, since it asks for an older TypeScript.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { cp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, inject, onTestFinished, test } from 'vitest';
import lockfile from '../../package-lock.json' with { type: 'json' };
import { makeTempDirectory, removeDirectory } from '../support/files.js';
import { inEachBrowser, startApi } from '../support/index.js';
import { recipeIn } from '../support/recipes.js';
import { run } from './run.js';

const versionOf = (name) => lockfile.packages[`node_modules/${name}`].version;

/** Builds the app for this API, serves it, and gives its URL. */
async function startApp(api) {
  const directory = await makeTempDirectory();
  onTestFinished(() => removeDirectory(directory));
  await cp(new URL('sveltekit', import.meta.url), directory, { recursive: true });
  await cp(await recipeIn('recipes.md', 'Server rendering', api), join(directory, 'src/lib/throttler.ts'));
  await cp(await recipeIn('recipes.md', 'Svelte', api), join(directory, 'src/lib/queue-store.ts'));
  const dependencies = {
    '@sveltejs/kit': '2.70.4',
    '@sveltejs/vite-plugin-svelte': '7.4.0',
    'sluice-fetch': pathToFileURL(inject('tarball')).href,
    svelte: versionOf('svelte'),
    vite: versionOf('vite'),
  };
  await writeFile(join(directory, 'package.json'), JSON.stringify({ type: 'module', dependencies }));
  await run('npm install --prefer-offline --no-audit --no-fund && npx vite build', directory);
  const server = fork('preview.js', { cwd: directory, env: { ...process.env, NODE_ENV: 'production' } });
  onTestFinished(() => void server.kill());
  const [url] = await once(server, 'message');
  return `${url}?api=${api}`;
}

inEachBrowser(
  (browser) => {
    test(
      'a SvelteKit app renders on its server, then shows and sends a stored write',
      { timeout: 300_000 },
      async () => {
        const api = await startApi();
        const url = await startApp(api.origin);
        const rendered = await fetch(url);
        expect([rendered.status, await rendered.text()]).toEqual([200, expect.stringContaining('/notes []')]);

        const tab = await browser.visit(url);
        const label = () =>
          expect.poll(() => tab.$eval('button', ({ textContent }) => textContent), { timeout: 20_000 });
        await label().toBe('/notes [kept] POST');
        await tab.click('button');
        await label().toBe('/notes [] POST');
        expect(api.effects).toMatchObject([{ method: 'POST', path: '/notes', body: 'a' }]);
        expect(tab.errors).toEqual([]);
      },
    );
  },
  { only: 'chromium' },
);
