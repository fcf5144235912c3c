import { recipeIn } from '../../support/recipes.js';

/** The examples under these headings of a guide, as a site's `workers`. */
export async function examplesOf(page, headings, origin, atEnd) {
  const sources = await Promise.all(headings.map((heading) => recipeIn(page, heading, origin, atEnd)));
  return Object.fromEntries(sources.map((source, index) => [`example-${index}`, source]));
}

/** Runs the examples in order, and makes their exports global. */
export async function runExamples(tab, examples) {
  for (const name in examples)
    await tab.evaluate(`import('/${name}.js').then((all) => void Object.assign(window, all))`);
}
