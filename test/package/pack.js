import { cp, symlink } from 'node:fs/promises';
import { join, relative } from 'node:path';
import manifest from '../../package.json' with { type: 'json' };
import { makeTempDirectory, projectRoot, removeDirectory } from '../support/files.js';
import { run } from './run.js';

const generated = new Set(['.git', 'node_modules', 'dist']);

/** Vitest's global setup. Commits a copy of the working tree and packs it, which runs `prepare` and so builds it. */
export default async function setup(project) {
  const checkout = await makeTempDirectory();
  try {
    await cp(projectRoot, checkout, { recursive: true, filter: (path) => !generated.has(relative(projectRoot, path)) });
    await run('git init --quiet && git add .', checkout);
    await run('git -c user.name=test -c user.email= commit --quiet --no-gpg-sign --message Snapshot', checkout);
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
