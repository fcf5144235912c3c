import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { build } from 'vite';

/** What apps import. Each ceiling is at most 2% above the measured size, and only ever goes down. */
export const budgets = [
  { entry: 'core', imports: ['createCore', 'retries'], ceiling: 13_770 },
  { entry: 'core', imports: ['createCore', 'retries', 'sharedLimits'], ceiling: 18_120 },
  { entry: 'index', imports: ['createThrottler'], ceiling: 34_728 },
  { entry: 'index', imports: ['createThrottler', 'indexedDbStorage', 'odataBatch'], ceiling: 62_840 },
  { entry: 'index', imports: ['graphql'], ceiling: 983 },
];

export const gzippedSize = (code) => gzipSync(code, { level: 9 }).length;

/** What vite's production build adds to an app that uses these names from `entry`, a file under `root`. */
export async function bundleImports(imports, root, entry) {
  const names = imports.join(', ');
  const app = `import { ${names} } from ${JSON.stringify(join(root, entry))}; console.log(${names});`;
  const { output } = await build({
    configFile: false,
    root,
    logLevel: 'error',
    plugins: [
      {
        name: 'app',
        resolveId: (id) => (id === 'app' ? '\0app' : null),
        load: (id) => (id === '\0app' ? app : null),
      },
    ],
    build: {
      write: false,
      sourcemap: 'hidden',
      modulePreload: false,
      // Lazily loaded code counts too.
      rolldownOptions: { input: 'app', output: { codeSplitting: false } },
    },
  });
  return output[0];
}
