import { bundleLibrary } from './bundle.js';
import { makeTempDirectory, removeDirectory } from './files.js';

/** Vitest's global setup. Each run gets its own bundle, which later edits and other runs cannot touch. */
export default async function setup(project) {
  const directory = await makeTempDirectory();
  await bundleLibrary('src', directory);
  project.provide('library', directory);
  project.onTestsRerun(() => bundleLibrary('src', directory));
  return () => removeDirectory(directory);
}
