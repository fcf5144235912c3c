// How much of a limit is used and how much is refused, as the server saw it. Each contender has a server of its own.
import { setTimeout as sleep } from 'node:timers/promises';
import { expressLimiter } from '../servers/limiters/express.js';
import { nginxLimiter } from '../servers/limiters/nginx.js';
import { printTable } from '../support/table.js';
import { verdict } from './measure.js';

const ours = 'sluice-fetch';
const everyone = [ours, 'p-queue', 'p-throttle', 'Bottleneck'];
const tenPerSecond = { requests: 10, per: 1000 };
const unknownLimit = { requests: 20, per: 2000 };
const COUNT = 300;
const RELOAD_AFTER = [3100, 4700, 2300, 5900, 3500, 4200, 2800];

const percent = (share) => `${(100 * share).toFixed(1)}%`;

function scenarios({ startApi, startNginx, serve }) {
  // Over HTTP/1.1 a browser keeps only 6 slow requests in flight.
  const strict = (delay) => () => startApi({ limit: tenPerSecond, jitter: [10, 50], delay, http2: delay > 0 });
  const express = (options) => async () => {
    const { listener, calls } = expressLimiter(unknownLimit, options);
    return { ...(await serve(listener)), calls };
  };
  const bucket = { ...tenPerSecond, burst: 10 };
  async function nginx() {
    const { origin, calls } = await startApi();
    return { ...(await startNginx(nginxLimiter(bucket, origin))), calls, isBehindProxy: true };
  }
  const known = { limit: tenPerSecond, mostRefused: 0, leastUsed: 0.95 };
  const unknown = { mostRefused: 0, mostTime: 1.1 };
  const standard = { standardHeaders: 'draft-8', legacyHeaders: false };
  return [
    { ...known, label: 'strict window, 1 tab', start: strict() },
    { ...known, label: 'strict window, 3 tabs', start: strict(), tabCount: 3 },
    { ...known, label: 'strict window, 120 requests, 1 tab', start: strict(), count: 120 },
    { ...known, label: 'strict window, 120 requests, 3 tabs', start: strict(), count: 120, tabCount: 3 },
    { ...known, label: 'strict window, 7 reloads', start: strict(), reloads: RELOAD_AFTER },
    { ...known, label: 'strict window, 3 s replies', start: strict(3000), mostRefused: 0.001, leastUsed: 0.9 },
    { ...known, label: 'nginx, burst of 10', start: nginx, limit: bucket },
    { ...unknown, label: 'express, draft 8 headers', start: express({ headers: standard }) },
    { ...unknown, label: 'express, legacy headers', start: express() },
    { label: 'express, headers hidden', start: express({ expose: false }), mostRefused: 0.1, mostTime: 1.3 },
  ];
}

/** What a server's log shows. A last window that was only begun is left out of the share used. */
function summarize({ calls, isBehindProxy }, { requests, per }, fetches) {
  const times = calls.filter(({ status }) => status !== 429).map(({ time }) => time);
  const windows = Math.floor(times.length / requests);
  const span = times.toSorted((a, b) => a - b)[windows * requests - 1] - Math.min(...times);
  return {
    refused: 1 - times.length / (isBehindProxy ? fetches : calls.length),
    used: ((windows - 1) * per) / span,
  };
}

async function setUp(openSite, scenario) {
  const { start, limit, tabCount = 1 } = scenario;
  // p-throttle can do nothing without a limit.
  const names = everyone.filter((name) => limit || name !== 'p-throttle');
  const servers = await Promise.all(names.map(() => start()));
  const site = await openSite({ modules: { page: new URL('limits.page.js', import.meta.url) } });
  const tabs = await Promise.all(Array.from({ length: tabCount }, () => site.openTab()));
  return { ...scenario, names, servers, site, tabs };
}

async function measure({ label, limit, count = COUNT, reloads = [], names, servers, tabs, ...target }) {
  const origins = Object.fromEntries(names.map((name, index) => [name, servers[index].origin]));
  const run = (tab, calls) => tab.evaluate((...args) => modules.page.run(...args), origins, limit, calls);

  for (const time of reloads) {
    // The reload ends the run.
    run(tabs[0], COUNT).catch(() => {});
    await sleep(time);
    await tabs[0].reload();
  }
  const results = await Promise.all(tabs.map((tab) => run(tab, reloads.length ? 40 : count / tabs.length)));

  return names.map((name, index) => {
    const failed = results.reduce((sum, perTab) => sum + perTab[index].failed, 0);
    const fetches = results.reduce((sum, perTab) => sum + perTab[index].fetches, 0);
    const { refused, used } = summarize(servers[index], limit ?? unknownLimit, fetches);
    const { mostRefused, leastUsed, mostTime } = target;
    const speed = limit ? `${percent(used)} of the limit` : failed ? '' : `${(1 / used).toFixed(2)}x the ideal time`;
    const isMet = refused <= mostRefused && !failed && used >= (leastUsed ?? 1 / mostTime);
    const aim = `${percent(mostRefused)}, ${limit ? percent(leastUsed) : `${mostTime}x`}`;
    return {
      server: label,
      library: name,
      refused: percent(refused),
      'callers failed': reloads.length ? '' : failed,
      speed,
      target: name === ours ? verdict(aim, isMet) : '',
    };
  });
}

export default async function ({ openSite, quick, ...starters }) {
  // A quick run has only the short rows.
  const all = scenarios(starters).filter(({ count }) => !quick || count);
  const rows = [];
  // One row at a time: another's tabs and reloads would add jitter of their own.
  for (const scenario of all) {
    const row = await setUp(openSite, scenario);
    rows.push(...(await measure(row)));
    await row.site.close();
  }
  printTable(`About ${COUNT} requests under a limit`, rows);
}
