// The code of docs/offline.md, pasted together as a reader would, against a server without idempotency keys.
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { projectRoot } from '../support/files.js';
import { inEachBrowser } from '../support/index.js';
import { recipeIn } from '../support/recipes.js';

// The site's copy of `sluice-fetch/react` has a React of its own, so the hook is bundled with the app.
const IMPORTS = `
import { QueryClient, QueryClientProvider, useQuery } from '@tanstack/react-query';
import { createElement, useEffect } from 'react';
import { createRoot } from 'react-dom/client';
import { usePending } from ${JSON.stringify(join(projectRoot, 'src/react/index.ts'))};`;

const SCREEN = `
export async function show() {
  await throttler.restored();
  const client = new QueryClient({ defaultOptions: { queries: { retry: false, networkMode: 'always' } } });
  const Titles = () => (globalThis.rows = useInspections('ann').rows).map(({ title }) => title).join();
  createRoot(document.body.appendChild(document.createElement('main')))
    .render(createElement(QueryClientProvider, { client }, createElement(Titles)));
}`;

async function app() {
  const file = await recipeIn('offline.md', '1. Store your data routes', '');
  const guide = await readFile(join(projectRoot, 'docs/offline.md'), 'utf8');
  const steps = [...guide.matchAll(/^```tsx?\r?\n(.*?)^```/gms)].map(([, code]) => code);
  await writeFile(file, [IMPORTS, ...steps, SCREEN].join('\n'));
  return file;
}

inEachBrowser((browser) => {
  test('a row that is made and edited offline shows through a reload, and is saved once', async () => {
    const saved = [{ id: 0, key: '0', title: 'Roof' }];
    let isDown = false;
    const site = await browser.openSite({
      modules: { app: await app() },
      async listener(request, response) {
        const body = await text(request);
        if (isDown) return response.writeHead(502).end();
        if (request.method === 'GET') return response.end(JSON.stringify(saved));
        if (request.method === 'POST') saved.push({ ...JSON.parse(body), id: saved.length });
        else Object.assign(saved[request.url.split('/').at(-1)], JSON.parse(body));
        response.end(JSON.stringify(saved.at(-1)));
      },
    });
    const tab = await site.openTab();
    const show = () => tab.evaluate(() => modules.app.show());
    const screen = () => tab.evaluate(() => document.querySelector('main').textContent);
    await show();
    await expect.poll(screen).toBe('Roof');

    // The page opens offline. A create sent just after a reply would wait ten seconds for `reconcile`.
    isDown = true;
    await tab.reload();
    await show();
    await tab.evaluate(() => modules.app.add('Lift'));
    await expect.poll(screen).toBe('Roof,Lift');
    await tab.evaluate(async () => {
      const { id, key } = rows[1];
      modules.app.save('PATCH', `/${id}`, { type: 'edit', key, fields: { title: 'Stairs' } });
      await modules.app.throttler.stored();
    });
    await tab.reload();
    await show();
    await expect.poll(screen).toBe('Roof,Stairs');

    isDown = false;
    await tab.evaluate(() => (modules.app.throttler.retryNow(), modules.app.throttler.idle()));
    expect(saved).toMatchObject([{ title: 'Roof' }, { id: 1, title: 'Stairs' }]);
    await expect.poll(() => tab.evaluate(() => rows.map(({ id }) => id))).toEqual([0, 1]);
    expect(await screen()).toBe('Roof,Stairs');
  });
});
