import { readFile, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { onTestFinished } from 'vitest';
import { makeTempDirectory, projectRoot, removeDirectory } from './files.js';

/** The first example under a heading of a page in docs/, as a module for a site. Its API is at `origin`. */
export async function recipeIn(page, heading, origin, atEnd = onTestFinished) {
  const markdown = await readFile(join(projectRoot, 'docs', page), 'utf8');
  const section = markdown.split(/^## /m).find((text) => text.startsWith(heading));
  const [, code] = /^```ts\r?\n(.*?)^```/ms.exec(section);
  const directory = await makeTempDirectory();
  atEnd(() => removeDirectory(directory));
  await symlink(join(projectRoot, 'node_modules'), join(directory, 'node_modules'), 'junction');
  const file = join(directory, 'recipe.ts');
  await writeFile(file, code.replaceAll('https://api.example.com', origin));
  return pathToFileURL(file);
}
