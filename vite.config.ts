import { availableParallelism } from 'node:os';
import { basename } from 'node:path';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';
import manifest from './package.json' with { type: 'json' };

/** The source file behind each name in the manifest's `exports`: `./dist/x.js` is built from `./src/x.ts`. */
const entries = Object.entries(manifest.exports).map(([subpath, built]) => ({
  name: manifest.name + subpath.slice(1),
  source: fileURLToPath(new URL(built.replace(/^\.\/dist\/(.+)\.js$/, './src/$1.ts'), import.meta.url)),
}));

/** Lets tests and the demo import the package by name and get its source. */
export const alias = entries.map(({ name, source }) => ({ find: new RegExp(`^${name}$`), replacement: source }));

const testsIn = (name: string): { name: string; include: string[] } => ({
  name,
  include: [`test/${name}/**/*.test.{js,ts}`],
});

/** Unit files that watch the garbage collector, or patch built-ins in a way that slows the process for good. */
const needOwnProcess = ['core/calls', 'core/scheduling', 'features/streams', 'storage/growth'].map(
  (name) => `test/unit/${name}.test.js`,
);

const cores = availableParallelism();

/** Short files that run for long. With no earlier run to go by, vitest would start them last. */
const longRunning = ['chaos', 'clients', 'django', 'inspector-webkit', 'service-worker', 'storage-upgrade'];

class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number =>
      longRunning.includes(basename(moduleId, '.test.js')) ? 0 : 1;
    return (await super.sort(files)).toSorted((a, b) => rank(a) - rank(b));
  }
}

export default defineConfig({
  resolve: { alias },
  build: {
    target: 'es2023',
    minify: false,
    sourcemap: true,
    lib: { entry: entries.map(({ source }) => source), formats: ['es'] },
    rolldownOptions: {
      external: Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies }).map(
        (name) => new RegExp(`^${name}(/|$)`),
      ),
      output: {
        // One file for each module, so that an app's bundler can drop whole files.
        preserveModules: true,
        preserveModulesRoot: 'src',
        entryFileNames: '[name].js',
        // An app's bundler joins the files with `var`, and can then fold no constant. Names and comments are kept.
        topLevelVar: false,
        minify: {
          compress: { joinVars: false, sequences: false },
          mangle: false,
          codegen: { removeWhitespace: false },
        },
      },
    },
  },
  test: {
    maxWorkers: cores + 1,
    sequence: { sequencer: LongestFirst },
    projects: [
      {
        extends: true,
        test: {
          ...testsIn('unit'),
          exclude: needOwnProcess,
          environment: 'happy-dom',
          isolate: false,
          setupFiles: 'test/support/clean-slate.js',
          // Inlined, they run anew for each file that imports them, and give it an empty IndexedDB.
          server: { deps: { inline: [/fake-indexeddb\/(auto|build\/esm\/fakeIndexedDB)/] } },
          testTimeout: 60_000,
        },
      },
      { extends: true, test: { name: 'unit-alone', include: needOwnProcess, testTimeout: 60_000 } },
      { extends: true, test: { ...testsIn('servers'), testTimeout: 60_000, hookTimeout: 60_000 } },
      {
        extends: true,
        test: {
          ...testsIn('browser'),
          globalSetup: 'test/support/bundle-library.js',
          // These mostly wait, so more run than there are cores. A worker keeps its browsers from file to file.
          maxWorkers: cores + 2,
          isolate: false,
          sequence: { groupOrder: 1 },
          testTimeout: 60_000,
          hookTimeout: 90_000,
          expect: { poll: { timeout: 20_000 } },
        },
      },
      {
        extends: true,
        test: {
          ...testsIn('package'),
          globalSetup: 'test/package/pack.js',
          testTimeout: 60_000,
          hookTimeout: 300_000,
        },
      },
    ],
  },
});
