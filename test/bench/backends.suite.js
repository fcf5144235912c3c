// GraphQL under a real limiter beside Apollo's own links, and how the work of reading bodies and checking writes grows.
import { graphqlApi } from '../browser/backends/graphql-servers.js';
import { printTable } from '../support/table.js';
import { call, interleave, ratio, verdict } from './measure.js';

const QUERIES = 200;
const LIMIT = { limit: 10, windowMs: 5000 };
const page = (name) => ({ page: new URL(`${name}.page.js`, import.meta.url) });

/** The contenders mostly wait, so they run side by side, each with a server of its own. */
async function queriesUnderALimit(openSite) {
  const rows = [];
  for (const [load, gap] of [
    ['all at once', 0],
    ['one every 10 ms', 10],
  ]) {
    const contenders = [];
    for (const client of ['sluice-fetch', 'RetryLink, BatchHttpLink', 'the same, 100 to a batch']) {
      const api = await graphqlApi('Apollo Server', LIMIT);
      const tab = await (await openSite({ listener: api.app, modules: page('apollo') })).openTab();
      contenders.push(async () => {
        const { failed, meanWait, elapsed } = await call(tab, 'ask', client, QUERIES, gap);
        const refused = api.calls.filter(({ status }) => status === 429).length;
        await tab.close();
        return {
          load,
          client,
          failed,
          calls: api.calls.length,
          refused,
          'mean wait, ms': meanWait,
          'all settled, ms': elapsed,
        };
      });
    }
    rows.push(...(await Promise.all(contenders.map((run) => run()))));
  }
  printTable(`${QUERIES} Apollo Client queries, where express-rate-limit allows 10 calls in 5 s`, rows);
}

async function growth(openSite, quick) {
  const tab = await (await openSite({ modules: page('backends') })).openTab();
  const rows = [];
  for (const [work, count, largeCount] of await call(tab, 'usualCounts')) {
    const time = (requests, bytes) => () => call(tab, 'timeWork', work, requests, bytes);
    await time(count, 1000)();
    const { usual, many, large, huge } = await interleave(
      {
        usual: time(count, 1000),
        many: time(10 * count, 1000),
        large: time(largeCount, 20_000),
        huge: time(largeCount, 200_000),
      },
      { rounds: quick ? 1 : 3, warmups: 0 },
    );
    rows.push({
      work,
      requests: count,
      'of 1 kB': usual,
      'ten times as many': many,
      growth: ratio(many, usual),
      'large requests': largeCount,
      'of 20 kB': large,
      'of 200 kB': huge,
      'growth by size': ratio(huge, large),
      target: verdict('within 20x', many <= 20 * usual && huge <= 20 * large),
    });
  }
  printTable('Milliseconds for a whole load, with a network that answers at once', rows);
}

export default async function backends({ openSite, quick }) {
  await growth(openSite, quick);
  await queriesUnderALimit(openSite);
}
