import { setTimeout as sleep } from 'node:timers/promises';
import { seededRandom } from '../support/random.js';
import { audit } from './audit.js';
import { mishapsIn } from './mishaps.js';
import { startFaultyApi } from './server.js';
import { between, pick, randomWrite } from './writes.js';

const TABS = 3;
const BACKLOG = 100;
const DEATHS = ['reload', 'close', 'crash'];
const TROUBLES = ['outages', 'gatewayOutages', 'signInWalls'];
const LIMIT = { requests: 40, per: 1000 };
// Shorter than the silence after which any tab is adopted from, so that a missed death shows.
const STUCK_AFTER = 30_000;

export const chaosSite = { modules: { page: new URL('page.js', import.meta.url) } };

/** Waits until nothing is stored, or no write has ended for a long time. */
async function drained(tab) {
  let least = Infinity;
  let progressAt;
  for (;;) {
    const { stored } = await tab.evaluate(() => modules.page.status());
    if (stored < least) [least, progressAt] = [stored, performance.now()];
    if (!stored || performance.now() > progressAt + STUCK_AFTER) return;
    await sleep(100);
  }
}

/**
 * Has three tabs of a `chaosSite` write until `goal.writes` are stored and `goal.deaths` pages have died. The seed
 * fixes what each tab does and suffers; how the tabs interleave is up to the machine. If `isBesideOld`,
 * one of the tabs runs release 0.2.0. `hasReconcile` adds writes that it settles, each after a wait of ten seconds.
 */
export async function runChaos({
  browserName,
  site,
  seed,
  goal,
  isLimited,
  isIcy,
  isBesideOld,
  hasReconcile,
  onProgress,
}) {
  const limit = isLimited ? LIMIT : undefined;
  const api = await startFaultyApi(seededRandom(seed), limit);
  const mishaps = mishapsIn(browserName);
  const counts = { stored: 0, notStored: 0, deaths: 0, reload: 0, close: 0, crash: 0, freeze: 0 };
  const writes = [];
  const tabs = [];
  const largestBurst = Math.ceil((0.6 * goal.writes) / goal.deaths);
  let time = 0;
  let isBroken = false;
  let mustSignIn = false;

  const hasMetAll = () => TROUBLES.every((kind) => api.counts[kind]);
  const isOver = () => isBroken || (counts.stored >= goal.writes && counts.deaths >= goal.deaths && hasMetAll());

  async function load(tab, hasHandler, isOld) {
    if (!tab || tab.isClosed()) tabs.push((tab = await site.openTab()));
    await tab.evaluate((options) => modules.page.start(options), {
      origin: api.origin,
      limit,
      hasHandler,
      isOld,
    });
    return tab;
  }

  async function writeBurst(tab, page, random) {
    const burst = Array.from({ length: between(random, 1, largestBurst) }, () => {
      const calledAt = ++time;
      return { ...randomWrite(random, calledAt, hasReconcile), page, calledAt };
    });
    writes.push(...burst);
    if (mustSignIn) {
      mustSignIn = false;
      await tab.evaluate(() => modules.page.signIn());
    }
    const answers = await tab.evaluate((burst) => modules.page.write(burst), burst);
    for (const [index, isStored] of answers.entries()) {
      if (isStored) burst[index].storedAt = ++time;
      counts[isStored ? 'stored' : 'notStored']++;
    }
  }

  async function suffer(mishap, ...args) {
    await mishaps[mishap](...args);
    counts[mishap]++;
  }

  /** Short freezes in a row, which catch a tab as it adopts, claims and sends. */
  async function shiver(tab, random) {
    for (let count = 0; count < 3; count++) {
      await sleep(between(random, 0, 80));
      await suffer('freeze', tab, between(random, 50, 300));
    }
  }

  /** One page's life. Its last burst is still being stored or sent when it dies. */
  async function live(tab, random, life) {
    const page = ++time;
    for (let burst = 0; burst < 3; burst++) {
      await writeBurst(tab, page, random);
      // Writes that piled up until the end would be sent with no tab dying.
      if (counts.stored - api.effects.length > BACKLOG + counts.stored / 10) await sleep(300);
      if (isIcy) await shiver(tab, random);
      else if (burst === 1 && life % 3 === 1) await suffer('freeze', tab, between(random, 50, 800));
      else await sleep(between(random, 0, 150));
    }
    writeBurst(tab, page, random).catch(() => {});
    await sleep(pick(random, [0, 2, 10, 40, 150]));
    await suffer(DEATHS[(life + Math.floor(life / 3)) % DEATHS.length], tab);
    counts.deaths++;
    onProgress?.(counts);
  }

  async function runTab(index) {
    const random = seededRandom(seed + 1000 * (index + 1));
    const isOld = isBesideOld && index === 1;
    let tab = await load(undefined, false, isOld);
    for (let life = index; !isOver(); life++) {
      await live(tab, random, life);
      tab = await load(tab, random() < 0.5, isOld);
    }
    return tab;
  }

  async function runNetwork() {
    const random = seededRandom(-seed);
    for (let count = 0; !isOver(); count++) {
      const kind = TROUBLES[count % TROUBLES.length];
      await sleep(between(random, 300, count < TROUBLES.length ? 1000 : 4000));
      await api.suffer(kind, between(random, 50, 800));
      mustSignIn ||= kind === 'signInWalls';
    }
  }

  try {
    const [survivor] = await Promise.all([...Array.from({ length: TABS }, (_, index) => runTab(index)), runNetwork()]);
    counts.effectsAmidDeaths = api.effects.length;
    const signIn = () => survivor.evaluate(() => modules.page.outbox().then(modules.page.signIn));
    await signIn();
    // Release 0.2.0 misses a sign-in if a 401 is still on its way to it.
    if (isBesideOld) await sleep(2000).then(signIn);
    await drained(survivor);
    // A new page sees only what is on disk, and would send anything that was left there by mistake.
    const witness = await load(undefined, true);
    await sleep(500);
    const outbox = await witness.evaluate(() => modules.page.outbox());
    for (const [, reason] of outbox.failed) counts[`failed: ${reason}`] = (counts[`failed: ${reason}`] ?? 0) + 1;
    counts.aborted = outbox.aborts.length;
    counts.reconciled = writes.filter(({ isReconciled }) => isReconciled).length;
    counts.identical = writes.filter(({ path }) => path === '/likes').length;
    const uncaught = tabs
      .flatMap(({ errors }) => errors.map((error) => `uncaught: ${error.stack ?? error}`))
      // Firefox logs a dropped connection as a CORS error of the page, even when the page handles it.
      .filter((fault) => !fault.includes('Cross-Origin Request Blocked'))
      // It does the same when a write's signal times out while its reply is being read.
      .filter((fault) => !fault.includes('Failed to read data from the ReadableStream: “TimeoutError'));
    return {
      faults: [
        ...audit({
          writes,
          effects: api.effects,
          lastSentAt: api.lastSentAt,
          log: api.log,
          isBatched: isLimited,
          isBesideOld,
          ...outbox,
        }),
        ...uncaught,
      ],
      counts: { writes: writes.length, ...api.counts, effects: api.effects.length, ...counts },
    };
  } finally {
    isBroken = true;
    await api.close();
  }
}
