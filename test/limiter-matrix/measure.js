import { setImmediate as nextTurn } from 'node:timers/promises';
import { install } from '@sinonjs/fake-timers';
import { seededRandom } from '../support/random.js';
import { API, createServer, START } from '../unit/limits/server.js';

const MOST_STEPS = 20_000;

/** Runs one case on a fake clock. `time` is how long any measured call was open, and `refused` a percentage of all sends. */
export async function measure({ createThrottler }, { name, rule = {}, server: serverOptions, page }, seed) {
  const clock = install({ now: START, toFake: ['Date', 'setTimeout', 'clearTimeout'] });
  Math.random = seededRandom(seed);
  const server = createServer({ ...serverOptions(), seed });
  const throttler = createThrottler({ fetch: server.fetch, rules: { [API]: rule } });
  const fetch = (path, init) => throttler.fetch(API + path, init);
  const run = { failed: 0, time: 0, isOver: false };
  let steps = 0;
  let open = 0;
  let busySince = 0;

  async function get(path) {
    if (!open++) busySince = Date.now();
    const response = await fetch(path).catch(() => undefined);
    if (!response?.ok) run.failed++;
    if (!--open) run.time += Date.now() - busySince;
  }

  void page({ get, fetch }).then(() => (run.isOver = true));
  for (await nextTurn(); !run.isOver; await nextTurn()) {
    if (!clock.countTimers() || ++steps > MOST_STEPS) throw new Error(`"${name}" hangs at ${Date.now() - START} ms.`);
    clock.next();
  }
  clock.uninstall();
  const refused = (100 * server.calls.filter(({ isRefused }) => isRefused).length) / server.calls.length;
  return { refused, time: run.time, failed: run.failed };
}

/** The mean of each figure over the seeds from 1. */
export async function measureMean(sluice, each, seeds) {
  const mean = { refused: 0, time: 0, failed: 0 };
  for (let seed = 1; seed <= seeds; seed++) {
    const figures = await measure(sluice, each, seed);
    for (const name in mean) mean[name] += figures[name] / seeds;
  }
  return mean;
}
