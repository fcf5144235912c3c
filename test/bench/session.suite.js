// One visit to an app. A tab reads a screenful while its user clicks. The API goes out of reach, the user writes notes
// and reloads, and opens a second tab. The API comes back, and both tabs read and click while the notes are delivered.
import { setTimeout as sleep } from 'node:timers/promises';
import { seededRandom } from '../support/random.js';
import { printTable } from '../support/table.js';
import { call, median, percentile, ratio, verdict } from './measure.js';
import { sessionApi } from './session.server.js';

const OURS = 'sluice-fetch';
/** These two make three visits each, and the other clients one. */
const MAIN = [OURS, 'glue, limit split among tabs'];
/** A bulk call holds 20 requests, as Microsoft Graph's does, and counts as one. */
const API = { limit: { requests: 10, per: 1000 }, maxSize: 20 };
const READS = 300;
const WRITES = 60;
const CLICKS = 4;
/** Clicks come while the reads still wait, so they do not set the time to finish. */
const CLICK_SPAN = 1000;
const OFFLINE = 1100;

/** The least time in which the limit lets so many requests through, in full bulk calls. */
const leastTime = (requests) => (Math.ceil(requests / API.maxSize / API.limit.requests) - 1) * API.limit.per;
const FLOOR = leastTime(READS + CLICKS) + leastTime(2 * (READS + CLICKS) + WRITES);

const modules = { page: new URL('session.page.js', import.meta.url) };
const sum = (values) => values.reduce((total, value) => total + value, 0);

async function timed(work) {
  const start = performance.now();
  const result = await work();
  return [performance.now() - start, result];
}

async function visit({ openSite, serve }, name, seed) {
  const random = seededRandom(seed);
  const { listener, counts, notes } = sessionApi(API);
  const server = await serve(listener);
  const site = await openSite({ modules });
  const tabs = [await site.openTab(), await site.openTab()];
  const open = (tab, tabCount) => call(tab, 'open', name, { ...API, origin: server.origin }, tabCount);
  const clickTimes = () => Array.from({ length: CLICKS }, () => random() * CLICK_SPAN);
  const browse = (tab) => call(tab, 'browse', READS, clickTimes());

  await open(tabs[0], 1);
  const [alone, first] = await timed(() => browse(tabs[0]));

  await server.down();
  const outage = sleep(OFFLINE);
  await call(tabs[0], 'write', WRITES);
  await tabs[0].reload();
  for (const tab of tabs) await open(tab, tabs.length);
  await outage;
  await server.up();

  const [together, later] = await timed(() =>
    Promise.all(
      tabs.map(async (tab) => {
        await call(tab, 'goOnline');
        const browsed = await browse(tab);
        await call(tab, 'delivered');
        return browsed;
      }),
    ),
  );
  await site.close();

  const screens = [first, ...later];
  const distinct = new Set(notes()).size;
  return {
    alone,
    together,
    waits: screens.flatMap(({ waits }) => waits),
    failed: sum(screens.map(({ failed }) => failed)),
    lost: WRITES - distinct,
    doubled: notes().length - distinct,
    ...counts,
  };
}

function summarize(client, visits) {
  const all = (field) => visits.flatMap((one) => one[field]);
  return {
    client,
    visits: visits.length,
    finish: median(visits.map(({ alone, together }) => alone + together)),
    'one tab': median(all('alone')),
    'back online': median(all('together')),
    'click, median': median(all('waits')),
    'click, p95': percentile(all('waits'), 0.95),
    calls: sum(all('calls')),
    refused: sum(all('refused')),
    'callers failed': sum(all('failed')),
    lost: sum(all('lost')),
    doubled: sum(all('doubled')),
  };
}

export default async function session({ quick, ...starters }) {
  const site = await starters.openSite({ modules });
  const names = await (await site.openTab()).evaluate(() => modules.page.names);
  await site.close();

  const rounds = quick ? 1 : 3;
  const visits = names.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const turn of names.keys()) {
      const index = (round + turn) % names.length;
      if (round === 0 || MAIN.includes(names[index])) visits[index].push(await visit(starters, names[index], round));
    }
  }

  const rows = names.map((name, index) => summarize(name, visits[index]));
  const ours = rows.find(({ client }) => client === OURS);
  printTable(
    `${3 * READS} reads, ${3 * CLICKS} clicks and ${WRITES} writes. Milliseconds while online, and counts over all visits`,
    rows.map((row) => ({ ...row, 'finish / ours': ratio(row.finish, ours.finish) })),
  );
  const best = Math.min(...rows.filter(({ client }) => client.startsWith('glue')).map(({ finish }) => finish));
  console.log(`\nThe limit alone takes ${FLOOR} ms.`);
  console.log(verdict('0.4 of the best glue’s time above that', ours.finish - FLOOR <= 0.4 * (best - FLOOR)));
  console.log(verdict('None refused, lost or doubled', ours.refused + ours.lost + ours.doubled === 0));
}
