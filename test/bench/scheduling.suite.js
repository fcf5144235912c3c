// What the queue itself costs, on a network that answers at once.
import { printTable } from '../support/table.js';
import { byName, call, interleave, liveHeap, ratio, verdict } from './measure.js';

const ours = 'createThrottler';
const peer = 'p-queue';

/** Collects the garbage of the contender before. */
async function callClean(tab, ...args) {
  await liveHeap(tab);
  return call(tab, ...args);
}

/** A row for each load, with our sender and the peer's in turns. */
async function compare(tab, [mine, theirs], loads) {
  const rows = [];
  for (const { label, target, rounds = 7, onNewPage, ...load } of loads) {
    async function measure(name) {
      if (onNewPage) await tab.reload();
      return callClean(tab, 'drain', name, load);
    }
    // A large load follows a small one, which has warmed it up.
    const warmups = load.count > 10_000 || onNewPage ? 0 : 1;
    const times = await interleave(byName([mine, theirs], measure), { rounds, warmups });
    rows.push({
      load: label,
      requests: load.count,
      ...times,
      faster: ratio(times[theirs], times[mine]),
      target: target && verdict(`${target}x`, times[theirs] / times[mine] >= target),
    });
  }
  printTable('Microseconds a request on a new queue, 6 at a time, replies with 8 headers', rows);
}

function coreBesidePeer(tab, quick) {
  const loads = [
    { label: 'one priority', count: 10_000, target: 2 },
    { label: 'one priority', count: 100_000, target: 2, rounds: 3 },
    { label: '100 priorities', priorities: 100, count: 10_000, target: 2 },
    { label: '100 priorities', priorities: 100, count: 100_000, target: 2, rounds: 3 },
    { label: 'half aborted', abortHalf: true, count: 10_000, target: 5 },
    // p-queue scans its queue for each abort, so this round is a long one.
    { label: 'half aborted', abortHalf: true, count: 100_000, target: 5, rounds: 1 },
    { label: 'the first burst on a new page', onNewPage: true, count: 10_000, rounds: 5 },
  ];
  const chosen = loads.filter(({ rounds }) => !quick || rounds !== 1);
  return compare(tab, ['createCore', peer], chosen);
}

const throttlerBesidePeers = (tab) =>
  compare(
    tab,
    [ours, 'p-queue with ky'],
    [
      { label: 'one priority', count: 1000, target: 2 },
      { label: 'one priority', count: 3000, target: 3 },
      { label: 'one priority', count: 10_000, target: 3, rounds: 5 },
      { label: '100 priorities', priorities: 100, count: 10_000, target: 3, rounds: 3 },
    ],
  );

async function besidePlainCase(tab) {
  const spread = (spread, size) => [`${size} ${spread}`, [ours, { spread, size }]];
  const cases = Object.fromEntries([
    ['fetch', [ours]],
    ['enqueue', ['enqueue']],
    ['run', ['run']],
    ['Request inputs', [ours, { asRequests: true }]],
    spread('origins', 1000),
    spread('partitions', 1000),
    spread('rules', 50),
  ]);
  const times = await interleave(
    byName(Object.keys(cases), (label) => {
      const [sender, load] = cases[label];
      return callClean(tab, 'drain', sender, { ...load, count: 20_000 });
    }),
    { rounds: 3 },
  );
  const rows = Object.entries(times).map(([label, time]) => ({
    case: label,
    time,
    'of fetch': ratio(time, times.fetch),
    target: label === 'fetch' ? '' : verdict('within 2x', time <= 2 * times.fetch),
  }));
  printTable('Microseconds a request in other uses, 20,000 requests', rows);
}

async function onIdleQueue(tab) {
  const count = 20_000;
  const cases = {
    'plain fetch': ['plain fetch'],
    [peer]: [peer],
    [`${ours}, defaults`]: [ours, { '*': {} }],
    [`${ours}, concurrency`]: [ours],
    [`${ours}, under a limit`]: [ours, { '*': { limit: { requests: 2 * count, per: 1000 } } }],
  };
  const results = await interleave(
    byName(Object.keys(cases), (label) =>
      callClean(tab, 'oneByOne', cases[label][0], { count, rules: cases[label][1] }),
    ),
    { rounds: 3 },
  );
  const rows = Object.entries(results).map(([label, { time, timers }]) => {
    const added = time - results['plain fetch'].time;
    const target = label.startsWith(ours) ? verdict('under 20, no timer', added < 20 && timers === 0) : '';
    return { sender: label, time, added, 'timers in all': timers, target };
  });
  printTable('Microseconds for one request on an idle queue, 20,000 in turn, replies with 8 headers', rows);
}

async function heapWhileWaiting(tab) {
  const count = 100_000;
  async function measure(name) {
    await tab.evaluate(
      async (name, count) => void (window.backlog = await modules.page.backlog(name, count)),
      name,
      count,
    );
    const before = await liveHeap(tab);
    await tab.evaluate(() => backlog.fill());
    const full = await liveHeap(tab);
    await tab.evaluate(() => backlog.empty());
    return { waiting: (full - before) / count, afterwards: ((await liveHeap(tab)) - before) / count };
  }
  const heaps = await interleave(byName([ours, peer], measure), { rounds: 1 });
  // Under a byte for each request: not even an empty slot of an array is left.
  const met = heaps[ours].waiting < heaps[peer].waiting && heaps[ours].afterwards < 1;
  printTable('Bytes of heap a request, 100,000 waiting', [
    { queue: ours, ...heaps[ours], target: verdict('less, and none left', met) },
    { queue: peer, ...heaps[peer] },
  ]);
}

export default async function scheduling({ openSite, quick }) {
  const site = await openSite({ modules: { page: new URL('scheduling.page.js', import.meta.url) } });
  for (const measure of [coreBesidePeer, throttlerBesidePeers, besidePlainCase, onIdleQueue, heapWhileWaiting]) {
    const tab = await site.openTab();
    await measure(tab, quick);
    await tab.close();
  }
}
