// The Hono recipes of docs/server.md, on each runtime that they name.
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createThrottler, restBatch } from 'sluice-fetch';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { bundleModule } from '../../support/bundle.js';
import { makeTempDirectory, removeDirectory } from '../../support/files.js';
import { startOn } from './runtimes.js';

const markdown = await readFile(new URL('../../../docs/server.md', import.meta.url), 'utf8');
const exampleUnder = (title) => /```\w+\n(.*?)```/s.exec(markdown.split(`### ${title}\n`)[1])[1];
const MOUNT = /^app\.post.+$/m;

let directory;
beforeAll(async () => {
  directory = await makeTempDirectory();
  await writeFile(join(directory, 'modules.js'), await bundleModule(new URL('runtime-modules.js', import.meta.url)));
});
afterAll(() => removeDirectory(directory));

const codeFor = (title, address) => `
${exampleUnder('Hono')
  .replace(/from '.+'/g, "from './modules.js'")
  .replace(MOUNT, MOUNT.exec(exampleUnder(title))[0])}
app.get('/api/address', (c) => c.text(${address}));
app.get('/api/large', (c) => c.text('x'.repeat(1_500_000)));
app.get('/api/slow', (c) => new Promise((resolve) => setTimeout(() => resolve(c.text('slow')), 60_000)));
app.put('/api/notes/:id', async (c) => c.text(await c.req.text(), 200, { 'set-cookie': 'n' + c.req.param('id') + '=1' }));`;

test.each([
  ['Bun', 'Bun', 'c.env.requestIP(c.req.raw).address'],
  ['Deno', 'Hono', 'c.env.remoteAddr.hostname'],
  ['workerd', 'Cloudflare Workers', '(c.executionCtx.waitUntil(Promise.resolve()), c.req.raw.cf.clientIp)'],
])("on %s, items have the client's address, set cookies and stream", async (runtime, title, address) => {
  const origin = await startOn(runtime, directory, codeFor(title, address));
  const network = vi.fn(fetch);
  const rules = { [origin]: { batch: restBatch({ endpoint: `${origin}/api/batch` }) } };
  const throttler = createThrottler({ user: () => null, rules, fetch: network });
  const textOf = async (path, init) => (await throttler.fetch(`${origin}/api/${path}`, init)).text();
  const ids = [...'1234567'];

  const leaving = new AbortController();
  const slow = textOf('slow', { signal: leaving.signal }).catch(({ name }) => name);
  const reads = await Promise.all(ids.flatMap(() => [textOf('address'), textOf('large')]));
  const gists = reads.map((text) => (text.startsWith('x') ? text.length : text.split(':')[0]));
  expect(gists).toEqual(ids.flatMap(() => ['127.0.0.1', 1_500_000]));
  leaving.abort();
  expect(await slow).toBe('AbortError');

  expect(await Promise.all(ids.map((id) => textOf(`notes/${id}`, { method: 'PUT', body: id })))).toEqual(ids);
  expect(network).toHaveBeenCalledTimes(2);
  const { headers } = await network.mock.results[1].value;
  expect(headers.getSetCookie().toSorted()).toEqual(ids.map((id) => `n${id}=1; Path=/api/notes`));
});
