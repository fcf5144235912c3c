import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { build } from 'vite';

// Neither budget is met: docs/benchmarks.md shows where the bytes go. Until they are, the ceilings stop all growth.
export const budgets = [
  { imports: ['createThrottler'], bytes: 12_000, ceiling: 21_000 },
  { imports: ['createThrottler', 'indexedDbStorage', 'odataBatch'], bytes: 20_000, ceiling: 38_000 },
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
