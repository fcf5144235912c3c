// Every TypeScript example in the docs compiles, as a module of its own, against the built package's declarations.
import { mkdir, readdir, readFile, symlink, writeFile } from 'node:fs/promises';
import { dirname, join, posix } from 'node:path';
import { expect, inject, onTestFinished, test } from 'vitest';
import { entries } from '../support/bundle.js';
import { makeTempDirectory, projectRoot, removeDirectory } from '../support/files.js';
import { run } from './run.js';

async function pagesIn(directory) {
  const names = await readdir(join(projectRoot, directory));
  return names.filter((name) => name.endsWith('.md')).map((name) => posix.join(directory, name));
}

/** Blank lines stand in for the prose above an example, so that an error's line is the page's. */
function examplesIn(page, markdown) {
  return [...markdown.matchAll(/^( *)```(?:ts|typescript)\r?\n(.*?)^\1```/gms)].map(({ 2: code, index }) => {
    const line = markdown.slice(0, index).split('\n').length;
    return { file: `${page.replace('/', '-')}-${line}.ts`, code: '\n'.repeat(line) + code };
  });
}

/** What tsc says of the examples: nothing if they are right. */
async function errorsIn(examples, lib) {
  const directory = await makeTempDirectory();
  onTestFinished(() => removeDirectory(directory));
  const compilerOptions = {
    target: 'ES2023',
    module: 'ESNext',
    moduleResolution: 'bundler',
    moduleDetection: 'force',
    lib: ['ES2023', ...lib],
    types: [],
    strict: true,
    exactOptionalPropertyTypes: true,
    jsx: 'react-jsx',
    skipLibCheck: true,
    noEmit: true,
    paths: Object.fromEntries(
      entries.map(({ name, dist }) => [name, [join(inject('checkout'), dist.replace(/\.js$/, '.d.ts'))]]),
    ),
  };
  await symlink(join(projectRoot, 'node_modules'), join(directory, 'node_modules'), 'junction');
  await writeFile(join(directory, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
  for (const { file, code } of examples) {
    await mkdir(dirname(join(directory, file)), { recursive: true });
    await writeFile(join(directory, file), code);
  }
  return run('npx tsc', directory).catch(({ message }) => message);
}

const inPage = ['DOM', 'DOM.Iterable'];
const isForWorker = ({ code }) => /ServiceWorkerGlobalScope|lib="webworker"/i.test(code);

test('every example in the README and the docs type-checks', async () => {
  const pages = [...(await pagesIn('.')), ...(await pagesIn('docs'))];
  const examples = [];
  for (const page of pages) examples.push(...examplesIn(page, await readFile(join(projectRoot, page), 'utf8')));
  const forWorkers = examples.filter(isForWorker);
  const forPages = examples.filter((example) => !isForWorker(example));

  expect(forPages.length).toBeGreaterThan(0);
  expect(await errorsIn(forPages, inPage)).toBe('');
  if (forWorkers.length) expect(await errorsIn(forWorkers, ['WebWorker', 'WebWorker.Iterable'])).toBe('');
});

async function appFiles() {
  const app = join(projectRoot, 'demo/app');
  const files = (await readdir(app, { recursive: true })).filter((file) => /^(?!server).*\.tsx?$/.test(file));
  return Promise.all(files.map(async (file) => ({ file, code: await readFile(join(app, file), 'utf8') })));
}

// It has a program of its own, since it gives `meta` a type.
test("the demo's React app type-checks in the same way", async () => {
  expect(await errorsIn(await appFiles(), inPage)).toBe('');
});

test('the offline guide quotes that app word for word', async () => {
  const unindented = (code) => code.replace(/^ +|\r/gm, '');
  const guide = await readFile(join(projectRoot, 'docs/offline.md'), 'utf8');
  const source = unindented((await appFiles()).map(({ code }) => code).join(''));
  const quotes = [...guide.matchAll(/^```tsx\r?\n(.*?)^```/gms)].flatMap(([, code]) => unindented(code).split('\n\n'));
  expect(quotes.length).toBeGreaterThan(0);
  expect(quotes.filter((quote) => !source.includes(quote))).toEqual([]);
});

test("that app's code for syncing stays within 45 lines", async () => {
  const { code } = (await appFiles()).find(({ file }) => file === 'sync.ts');
  expect(code.trimEnd().split('\n').length).toBeLessThanOrEqual(45);
});

test('a wrong example is reported at its line, and cannot lean on another', async () => {
  const markdown = [
    'Prose.',
    '```ts',
    "import { createThrottler } from 'sluice-fetch';",
    "const throttler = createThrottler({ rules: { '*': { limt: false } } });",
    '```',
    '```ts',
    'throttler.pause();',
    '```',
  ].join('\n');
  const errors = await errorsIn(examplesIn('page.md', markdown), inPage);
  expect(errors).toMatch(/page\.md-2\.ts\(4,.*'limt'/);
  expect(errors).toMatch(/page\.md-6\.ts\(7,.*'throttler'/);
});
