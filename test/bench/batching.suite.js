import { setTimeout as sleep } from 'node:timers/promises';
import { bursts, mean, merge, stream } from '../support/arrivals.js';
import { seededRandom } from '../support/random.js';
import { printTable } from '../support/table.js';
import { interleave, median, percentile, ratio, verdict } from './measure.js';

const LIMIT = { requests: 10, per: 1000 };
const LATENCY = 30;
const OURS = 'sluice-fetch';
const FLOOR = 'plain fetch';
const STAGGER = 130;
const IDLE_ROUNDS = 3;

const random = seededRandom(1);
const loads = {
  idle: stream(random, 1.5, 0, 12_000),
  steady: stream(random, 60, 0, 5000),
  burst: bursts(random, 200, 2000, [200, 60, 400, 120, 600, 300]),
  mixed: merge(stream(random, 2, 0, 14_000), stream(random, 60, 2000, 3000), bursts(random, 200, 6000, [100, 300, 50])),
};

/** These run under a limit that has no room for a burst, so that every call waits for the one before. */
const EVEN_LIMIT = { requests: 1, per: 100 };
/** A window of exactly 100 ms falls behind that limit, which needs a margin for jitter. */
const EVEN_WINDOW = 'batshit 120 ms';
const evenLoads = { steady: stream(random, 60, 0, 6000), 'burst of 500': Array(500).fill(0) };

function respond({ path }) {
  const records = path.match(/-?\d+/g).map((id) => ({ id: Number(id) }));
  return { json: path.includes('?') ? records : records[0] };
}

/** Every call is full at once, so batshit's window makes no difference. Its limiter does, and may be refused. */
async function measureOData(tab, startApi, quick) {
  const names = await tab.evaluate(() => modules.page.odataNames);
  const refused = Object.fromEntries(names.map((name) => [name, 0]));
  async function run(name) {
    const api = await startApi({ limit: EVEN_LIMIT, delay: LATENCY, respond, http2: true });
    const load = [name, api.origin, EVEN_LIMIT, evenLoads['burst of 500']];
    const waits = await tab.evaluate((...args) => modules.page.measure(...args), ...load);
    refused[name] += api.refused.length;
    return mean(waits);
  }
  const means = await interleave(Object.fromEntries(names.map((name) => [name, () => run(name)])), {
    rounds: quick ? 1 : 5,
  });
  const [ours, ...peers] = names;
  const best = Math.min(...peers.map((name) => means[name]));
  printTable(
    `Mean milliseconds for 500 reads by OData, 50 to a call, at one call per ${EVEN_LIMIT.per} ms`,
    names.map((name) => ({
      name,
      mean: Math.round(means[name]),
      '/ best peer': ratio(means[name], best),
      refused: refused[name],
    })),
  );
  console.log(verdict('Within 1.15x of the best, with none refused', means[ours] <= 1.15 * best && !refused[ours]));
}

export default async function ({ openSite, startApi, quick }) {
  const site = await openSite({ modules: { page: new URL('batching.page.js', import.meta.url) } });
  const tab = await site.openTab();
  const allNames = await tab.evaluate(() => modules.page.names);
  const names = allNames.filter((name) => name !== EVEN_WINDOW && (!quick || name !== 'DataLoader'));

  /** The contenders run side by side, each against its own server, so that a slow spell hits them alike. */
  async function measure(load, name, turn, limit = LIMIT, times = loads[load]) {
    const api = await startApi({ limit, delay: LATENCY, respond, http2: true });
    await sleep(turn * STAGGER);
    const waits = await tab.evaluate((...args) => modules.page.measure(...args), name, api.origin, limit, times);
    const [calls, refused] = [api.calls.length - 1, api.refused.length];
    return { load, requests: waits.length, name, mean: mean(waits), p95: percentile(waits, 0.95), calls, refused };
  }

  const round = (load, entrants) => Promise.all(entrants.map((name, turn) => measure(load, name, turn)));

  /**
   * The idle load has so few requests that one stall of the machine moves its mean, so each contender's median round
   * counts. A short one goes first and is dropped, since the browser is still starting up.
   */
  async function measureIdle(entrants) {
    await Promise.all(entrants.map((name, turn) => measure('idle', name, turn, LIMIT, loads.idle.slice(0, 3))));
    const all = [];
    for (let count = 0; count < (quick ? 1 : IDLE_ROUNDS); count++) all.push(...(await round('idle', entrants)));
    return entrants.map((name) => {
      const own = all.filter((row) => row.name === name);
      const middle = median(own.map((row) => row.mean));
      return own.find((row) => row.mean === middle);
    });
  }

  const rows = [];
  for (const load of Object.keys(loads)) {
    rows.push(...(await (load === 'idle' ? measureIdle([...names, FLOOR]) : round(load, names))));
  }
  const oursOn = (load) => rows.find((row) => row.load === load && row.name === OURS).mean;
  printTable(
    `Milliseconds from call to result, at ${LIMIT.requests} calls a second with replies after ${LATENCY} ms`,
    rows.map((row) => ({
      ...row,
      mean: Math.round(row.mean),
      p95: Math.round(row.p95),
      'mean / ours': ratio(row.mean, oursOn(row.load)),
    })),
  );

  const peers = rows.filter(({ name }) => name !== OURS && name !== FLOOR);
  const isNearBest = peers.every((row) => oursOn(row.load) <= 1.1 * row.mean);
  const losesSomewhere = ({ name }) => peers.some((row) => row.name === name && row.mean >= 3 * oursOn(row.load));
  console.log(verdict('Within 1.1x of the best window on each load', isNearBest));
  console.log(verdict('Every window at least 3x slower on some load', peers.every(losesSomewhere)));

  for (const [load, target] of [
    ['steady', 1.1],
    ['burst of 500', 1.15],
  ]) {
    // Under a stream, a window of 10 ms only falls further and further behind.
    const windows = allNames.filter(
      (name) => name.startsWith('batshit') && (load !== 'steady' || name !== 'batshit 10 ms'),
    );
    // A burst keeps the page busy, so there the contenders take turns.
    const run = async (name, turn = 0) => (await measure(load, name, turn, EVEN_LIMIT, evenLoads[load])).mean;
    const entrants = [OURS, ...windows];
    const means =
      load === 'steady'
        ? Object.fromEntries((await Promise.all(entrants.map(run))).map((wait, turn) => [entrants[turn], wait]))
        : await interleave(Object.fromEntries(entrants.map((name) => [name, () => run(name)])), {
            rounds: quick ? 1 : 3,
          });
    const best = Math.min(...windows.map((name) => means[name]));
    printTable(
      `Mean milliseconds from call to result at one call per ${EVEN_LIMIT.per} ms: ${load}`,
      entrants.map((name) => ({ name, mean: Math.round(means[name]), '/ best window': ratio(means[name], best) })),
    );
    console.log(verdict(`Within ${target}x of the best window`, means[OURS] <= target * best));
  }
  await measureOData(tab, startApi, quick);
}
