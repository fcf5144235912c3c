// What the queue itself costs, on a network that answers at once.
import { printTable } from '../support/table.js';
import { interleave, liveHeap, ratio, verdict } from './measure.js';

const ours = 'sluice-fetch';
const peer = 'p-queue';
const sizes = [10_000, 100_000];

const byName = (names, measure) => Object.fromEntries(names.map((name) => [name, () => measure(name)]));

/** Calls an export of the page's module, after collecting the garbage of the contender before. */
async function call(tab, name, ...args) {
  await liveHeap(tab);
  return tab.evaluate((name, args) => modules.page[name](...args), name, args);
}

async function besidePeer(tab, quick) {
  const loads = [
    { label: 'one priority', target: 2 },
    { label: '100 priorities', priorities: 100, target: 2 },
    { label: 'one priority, half aborted', abortHalf: true, target: 5 },
    { label: '100 priorities, half aborted', priorities: 100, abortHalf: true, target: 5 },
  ];
  const rows = [];
  for (const { label, target, ...load } of loads) {
    // p-queue scans for each abort, which takes minutes at the large size.
    for (const count of quick && load.abortHalf ? sizes.slice(0, 1) : sizes) {
      const contenders = byName([ours, peer], (name) => call(tab, 'drain', name, { ...load, count }));
      // The large size follows the small one, which has warmed it up.
      const times = await interleave(contenders, count === sizes[0] ? { rounds: 9 } : { rounds: 3, warmups: 0 });
      rows.push({
        load: label,
        requests: count,
        ...times,
        faster: ratio(times[peer], times[ours]),
        target: verdict(`${target}x`, times[peer] / times[ours] >= target),
      });
    }
  }
  printTable('Microseconds a request, 6 at a time', rows);
}

/** Two cases that the table above leaves out, and that are harder on us. */
async function atWorst(tab) {
  const count = 10_000;
  async function onNewPage(name) {
    await tab.reload();
    return call(tab, 'drain', name, { count });
  }
  const loads = {
    'the first on a new page, before the code is compiled': onNewPage,
    'replies with 8 headers': (name) => call(tab, 'drain', name, { count, withHeaders: true }),
  };
  const rows = [];
  for (const [load, measure] of Object.entries(loads)) {
    const times = await interleave(byName([ours, peer], measure), { rounds: 9 });
    rows.push({ load, ...times, faster: ratio(times[peer], times[ours]) });
  }
  printTable('Microseconds a request, 10,000 of one priority', rows);
}

async function besidePlainCase(tab) {
  const spread = (spread, sizes) => sizes.map((size) => [`${size} ${spread}`, [ours, { spread, size }]]);
  const cases = Object.fromEntries([
    ['fetch', [ours]],
    ['enqueue', ['enqueue']],
    ['run', ['run']],
    ['Request inputs', [ours, { asRequests: true }]],
    ...spread('origins', [10, 1000]),
    ...spread('partitions', [10, 1000]),
    ...spread('rules', [5, 50]),
  ]);
  const times = await interleave(
    byName(Object.keys(cases), (label) => {
      const [sender, load] = cases[label];
      return call(tab, 'drain', sender, { ...load, count: 50_000 });
    }),
    { rounds: 5 },
  );
  const rows = Object.entries(times).map(([label, time]) => ({
    case: label,
    time,
    'of fetch': ratio(time, times.fetch),
    target: label === 'fetch' ? '' : verdict('within 2x', time <= 2 * times.fetch),
  }));
  printTable('Microseconds a request in other uses, 50,000 requests', rows);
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
    byName(Object.keys(cases), (label) => call(tab, 'oneByOne', cases[label][0], { count, rules: cases[label][1] })),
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
  const heaps = await interleave(byName([ours, peer], measure), { rounds: 3 });
  // Under a byte for each request: not even an empty slot of an array is left.
  const met = heaps[ours].waiting < heaps[peer].waiting && heaps[ours].afterwards < 1;
  printTable('Bytes of heap a request, 100,000 waiting', [
    { queue: ours, ...heaps[ours], target: verdict('less, and none left', met) },
    { queue: peer, ...heaps[peer] },
  ]);
}

export default async function scheduling({ openSite, quick }) {
  const site = await openSite({ modules: { page: new URL('scheduling.page.js', import.meta.url) } });
  for (const measure of [besidePeer, atWorst, besidePlainCase, onIdleQueue, heapWhileWaiting]) {
    const tab = await site.openTab();
    await measure(tab, quick);
    await tab.close();
  }
}
