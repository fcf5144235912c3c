import { cp, symlink, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import manifest from '../../package.json' with { type: 'json' };
import { makeTempDirectory, projectRoot, removeDirectory } from '../support/files.js';
import { run } from './run.js';

const generated = new Set(['.git', 'node_modules', 'dist']);

/**
 * To install from a git URL, npm first installs every devDependency and builds. Ours are 900 packages that only tests use,
 * so the commit lists just those that the build needs. `npm ci` has already installed the whole list and built with it.
 */
const buildTools = ['@types/react', 'typescript', 'vite', 'vitest'];

async function commit(checkout) {
  const path = join(checkout, 'package.json');
  const devDependencies = Object.fromEntries(buildTools.map((name) => [name, manifest.devDependencies[name]]));
  await writeFile(path, JSON.stringify({ ...manifest, devDependencies }));
  await run('git init --quiet && git add .', checkout);
  await run('git -c user.name=test -c user.email= commit --quiet --no-gpg-sign --message Snapshot', checkout);
  await cp(join(projectRoot, 'package.json'), path);
}

/** Vitest's global setup. Commits a copy of the working tree and packs it, which runs `prepare` and so builds it. */
export default async function setup(project) {
  const checkout = await makeTempDirectory();
  try {
    await cp(projectRoot, checkout, { recursive: true, filter: (path) => !generated.has(relative(projectRoot, path)) });
    await commit(checkout);
    await symlink(join(projectRoot, 'node_modules'), join(checkout, 'node_modules'), 'junction');
    await run('npm pack', checkout);
  } catch (error) {
    await removeDirectory(checkout);
    throw error;
  }
  project.provide('checkout', checkout);
  project.provide('tarball', join(checkout, `${manifest.name}-${manifest.version}.tgz`));
  return () => removeDirectory(checkout);
}
