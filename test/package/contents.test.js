import { readFile } from 'node:fs/promises';
import { publint } from 'publint';
import { formatMessage } from 'publint/utils';
import { expect, inject, test } from 'vitest';
import { budgets, bundleImports, gzippedSize } from './budgets.js';

const bundle = (imports, entry = 'index') => bundleImports(imports, inject('checkout'), `dist/${entry}.js`);

test('publint finds nothing in the tarball', async () => {
  const { buffer } = new Uint8Array(await readFile(inject('tarball')));
  const { messages, pkg } = await publint({ pack: { tarball: buffer }, strict: true });
  expect(messages.map((message) => formatMessage(message, pkg))).toEqual([]);
});

test.for(budgets)('a bundle stays under $ceiling bytes, minified and gzipped', async ({ entry, imports, ceiling }) => {
  expect(gzippedSize((await bundle(imports, entry)).code)).toBeLessThanOrEqual(ceiling);
});

test('createThrottler alone brings in no storage, batching, GraphQL or inspector', async () => {
  const { moduleIds } = await bundle(['createThrottler']);
  expect(moduleIds.filter((path) => path.includes('dist/features/'))).not.toEqual([]);
  expect(moduleIds.filter((path) => /dist\/(storage|batch|graphql|devtools)\/|node_modules\/idb\//.test(path))).toEqual(
    [],
  );
});

test('the offline features come only with their imports', async () => {
  const offlineIn = async (imports) =>
    (await bundle(['createThrottler', 'indexedDbStorage', ...imports])).moduleIds.filter((path) =>
      /\/(pending-writes|temp-ids)\/|upload-progress\/(?!progress)|\/react\//.test(path),
    );
  expect(await offlineIn(['tempIds'])).not.toEqual([]);
  expect(await offlineIn([])).toEqual([]);
});

test('createCore alone brings in no feature', async () => {
  const { moduleIds } = await bundle(['createCore'], 'core');
  expect(moduleIds.filter((path) => path.includes('dist/core/'))).not.toEqual([]);
  expect(moduleIds.filter((path) => /dist\/(features|storage|batch|graphql)\/|node_modules\//.test(path))).toEqual([]);
});
