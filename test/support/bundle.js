import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'vite';
import manifest from '../../package.json' with { type: 'json' };
import { projectRoot } from './files.js';

/** The package's entry points, each with the URL at which test sites serve it. */
export const entries = Object.entries(manifest.exports).map(([subpath, built]) => {
  const id = subpath.slice(2) || 'index';
  return {
    id,
    name: manifest.name + subpath.slice(1),
    url: `/library/${id}.js`,
    dist: built,
    src: built.replace(/^\.\/dist\/(.+)\.js$/, './src/$1.ts'),
  };
});

function bundle(options, rolldownOptions) {
  return build({
    configFile: false,
    root: projectRoot,
    logLevel: 'error',
    // Test runners set NODE_ENV, and peers must run as they do in production.
    define: { 'process.env.NODE_ENV': '"production"' },
    build: {
      target: 'esnext',
      minify: false,
      modulePreload: false,
      ...options,
      rolldownOptions: { preserveEntrySignatures: 'strict', ...rolldownOptions },
    },
  });
}

/** Writes every entry point, with its dependencies, into `directory`. `from` is `'src'` or `'dist'`. */
export async function bundleLibrary(from, directory) {
  const input = Object.fromEntries(entries.map((entry) => [entry.id, join(projectRoot, entry[from])]));
  await bundle({ outDir: directory }, { input, output: { entryFileNames: '[name].js' } });
}

const bundledModules = new Map();

/**
 * The code of a package (by name) or a file (by URL) with all that it imports. Imports of the library are left pointing
 * at the site's copy, so that a page has only one.
 */
export function bundleModule(source) {
  const input = source instanceof URL ? fileURLToPath(source) : source;
  if (!bundledModules.has(input)) {
    const paths = Object.fromEntries(entries.map(({ name, url }) => [name, url]));
    const options = { input, external: Object.keys(paths), output: { paths, codeSplitting: false } };
    bundledModules.set(
      input,
      bundle({ write: false }, options).then(({ output }) => output[0].code),
    );
  }
  return bundledModules.get(input);
}
