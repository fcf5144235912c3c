// Refusals and time against models of limiters: node test/limiter-matrix/run.js [--seeds 3] [--only TEXT] [--library DIRECTORY]
// To judge a heuristic, run it with and without. `--library` takes a built `dist`, such as an earlier release's.
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import { bundleLibrary } from '../support/bundle.js';
import { makeTempDirectory, removeDirectory } from '../support/files.js';
import { printTable } from '../support/table.js';
import { cases } from './cases.js';
import { measureMean } from './measure.js';

const { values } = parseArgs({
  options: {
    seeds: { type: 'string', default: '3' },
    only: { type: 'string', default: '' },
    library: { type: 'string' },
  },
});
if (!/^[1-9]\d*$/.test(values.seeds))
  throw new Error(`--seeds must be a whole number above 0, but was "${values.seeds}".`);

const load = (directory) => import(pathToFileURL(join(directory, 'index.js')));

async function loadSource() {
  const directory = await makeTempDirectory();
  try {
    await bundleLibrary('src', directory);
    return await load(directory);
  } finally {
    await removeDirectory(directory);
  }
}

const sluice = await (values.library ? load(resolve(values.library)) : loadSource());
globalThis.location = new URL('https://app.example.com/');
const rows = [];
for (const each of cases.filter(({ name }) => name.includes(values.only))) {
  const { refused, time, failed } = await measureMean(sluice, each, Number(values.seeds));
  rows.push({ case: each.name, '% refused': refused, seconds: time / 1000, failed });
}
printTable(`Means of ${values.seeds} seeds`, rows);
