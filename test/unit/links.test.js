// @vitest-environment node
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { projectRoot } from '../support/files.js';

const proseOf = (file) => readFileSync(file, 'utf8').replace(/^```.*?^```/gms, '');

/** As GitHub makes them. */
const anchorsIn = (file) =>
  [...proseOf(file).matchAll(/^#+ (.+)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

function resolves(page, link) {
  const [path, anchor] = link.split('#');
  const target = path ? join(dirname(page), path) : page;
  return existsSync(target) && (!anchor || anchorsIn(target).includes(anchor));
}

const pagesIn = (directory) =>
  readdirSync(directory)
    .filter((name) => name.endsWith('.md'))
    .map((name) => join(directory, name));

test('every link in the manual leads to a file, and to a heading that is there', () => {
  const links = [...pagesIn(projectRoot), ...pagesIn(join(projectRoot, 'docs'))].flatMap((page) =>
    [...proseOf(page).matchAll(/\]\((?!https?:)(.+?)\)/g)].map(([, link]) => [page, link]),
  );
  expect(links.length).toBeGreaterThan(0);
  expect(links.filter(([page, link]) => !resolves(page, link))).toEqual([]);
});
