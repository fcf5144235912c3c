// Prints the byte budgets. --src measures the source without a build, and --modules lists what each module costs.
import { SourceMap } from 'node:module';
import { parseArgs } from 'node:util';
import { verdict } from '../bench/measure.js';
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

const { values: flags } = parseArgs({ options: { src: { type: 'boolean' }, modules: { type: 'boolean' } } });
const rows = [];
for (const { imports, bytes, ceiling } of budgets) {
  const chunk = await bundleImports(imports, projectRoot, flags.src ? 'src/index.ts' : 'dist/index.js');
  const gzipped = gzippedSize(chunk.code);
  const minified = Buffer.byteLength(chunk.code);
  rows.push({ imports: imports.join(', '), minified, gzipped, ceiling, budget: verdict(bytes, gzipped <= bytes) });
  if (flags.modules) printTable(imports.join(', '), measureModules(chunk));
}
printTable('Bytes, with dependencies', rows);
