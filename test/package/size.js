// Prints what each import and each feature costs. --brief leaves out the features, and with --src needs no build.
// --modules lists what each module costs.
import { SourceMap } from 'node:module';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import { projectRoot } from '../support/files.js';
import { printTable } from '../support/table.js';
import { budgets, bundleImports, gzippedSize } from './budgets.js';

/** A module's gzipped cost is what the bundle would lose without it. */
function measureModules({ code, map }) {
  const sourceMap = new SourceMap(map);
  const characters = code.split('\n').flatMap((text, line) =>
    `${text}\n`.split('').map((character, column) => ({
      character,
      source: sourceMap.findEntry(line, column).originalSource ?? '(bundler)',
    })),
  );
  const total = gzippedSize(code);
  return [...new Set(characters.map(({ source }) => source))]
    .map((module) => {
      const others = characters.filter(({ source }) => source !== module).map(({ character }) => character);
      return {
        module: module.replace(/^(\.\.\/)+/, ''),
        minified: characters.length - others.length,
        gzipped: total - gzippedSize(others.join('')),
      };
    })
    .sort((a, b) => b.gzipped - a.gzipped);
}

const options = { src: { type: 'boolean' }, modules: { type: 'boolean' }, brief: { type: 'boolean' } };
const { values: flags } = parseArgs({ options });
const bundle = (imports, entry) =>
  bundleImports(imports, projectRoot, flags.src ? `src/${entry}.ts` : `dist/${entry}.js`);
const sizeOf = async (imports) => gzippedSize((await bundle(imports, 'core')).code);

async function measureImports() {
  const rows = [];
  for (const { entry, imports, ceiling } of budgets) {
    const chunk = await bundle(imports, entry);
    const minified = Buffer.byteLength(chunk.code);
    rows.push({ imports: imports.join(', '), minified, gzipped: gzippedSize(chunk.code), ceiling });
    if (flags.modules) printTable(imports.join(', '), measureModules(chunk));
  }
  return rows;
}

/** What each feature adds to the core, with the features that it includes. */
async function measureFeatures() {
  const { CATALOGUE } = await import(pathToFileURL(join(projectRoot, 'dist/catalogue.js')));
  const core = await sizeOf(['createCore']);
  const rows = [{ feature: '(the core)', gzipped: core }];
  for (const name of Object.keys(CATALOGUE))
    rows.push({ feature: name, gzipped: (await sizeOf(['createCore', name])) - core });
  return rows;
}

printTable('Bytes, with dependencies', await measureImports());
if (!flags.brief) printTable('Bytes that each feature adds', await measureFeatures());
