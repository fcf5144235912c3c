// The differential simulator: one seed gives a page and its servers, which are run under plain fetch and in each mode.
import { violationsOf } from './guarantees.js';
import { plainFetch } from './modes.js';
import { generatePage } from './pages.js';
import { generateTrouble } from './troubles.js';
import { visit } from './visit.js';

/** `sluice` has the exports of the main and the server entry points. Gives one result for each of `modes`. */
export async function simulate(sluice, seed, modes) {
  const page = generatePage(seed);
  const setting = { sluice, page, trouble: generateTrouble(page) };
  const plain = await visit(setting, plainFetch);
  const results = [];
  for (const [mode, setUp] of Object.entries(modes)) {
    const record = await visit(setting, setUp);
    results.push({ mode, record, plain, violations: violationsOf(record, plain) });
  }
  return results;
}
