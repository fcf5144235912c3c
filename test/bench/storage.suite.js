// Storing and delivering 1 KB writes, beside Workbox Background Sync. Each sample starts on a new page and database.
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { printTable } from '../support/table.js';
import { byName, call, interleave, liveHeap, ratio, verdict } from './measure.js';

const ours = 'sluice-fetch';
const peer = 'Workbox';
const BODY_BYTES = 1024;
const LONG_TASK = 50;

const compared = (times, target) => ({
  ...times,
  faster: ratio(times[peer], times[ours]),
  target: target && verdict(`${target}x`, times[peer] / times[ours] >= target),
});

async function startEmpty(tab, name, count, bytes = BODY_BYTES) {
  await tab.reload();
  await call(tab, 'deleteDatabases');
  await call(tab, 'prepare', name, count, bytes);
}

/** Microseconds a write. Leaves the backlog to a new page. */
async function store(tab, name, count, pace = 'all at once') {
  await startEmpty(tab, name, count);
  const elapsed = await call(tab, 'store', pace);
  await call(tab, 'checkStored', count);
  await tab.reload();
  return (elapsed * 1000) / count;
}

async function storing(tab) {
  const rows = [];
  for (const [pace, count, target] of [
    ['all at once', 2000, 10],
    ['one at a time', 300, 1.5],
  ]) {
    const times = await interleave(
      byName([ours, peer], (name) => store(tab, name, count, pace)),
      { rounds: 3, warmups: 0 },
    );
    rows.push({ calls: pace, writes: count, ...compared(times, target) });
  }
  printTable('Microseconds to store a write: ours with strict durability, Workbox with relaxed', rows);
}

async function delivering(tab, server) {
  const rows = [];
  for (const { network, count, delay = 0, isStubbed } of [
    { network: 'stub', count: 2000, isStubbed: true },
    { network: 'loopback', count: 500 },
    { network: 'loopback, 20 ms a reply', count: 60, delay: 20 },
  ]) {
    server.delay = delay;
    const contenders = byName([ours, 'with onResult', peer], async (name) => {
      await store(tab, name, count);
      server.received = 0;
      const elapsed = await call(tab, 'deliver', name, count, isStubbed);
      if (server.received !== (isStubbed ? 0 : count)) throw new Error(`The server got ${server.received} writes.`);
      return (elapsed * 1000) / count;
    });
    if (!isStubbed) contenders['fetch alone'] = async () => ((await call(tab, 'sendUnstored', count)) * 1000) / count;
    rows.push({ network, writes: count, ...compared(await interleave(contenders, { rounds: 3, warmups: 0 }), 4) });
  }
  printTable('Microseconds to deliver an independent write: ours six at a time, Workbox one by one', rows);
}

async function startWithBacklog(tab, count) {
  const before = await liveHeap(tab);
  const startUp = await call(tab, 'startUp', count);
  return { startUp, heap: ((await liveHeap(tab)) - before) / count };
}

/** If start-up loaded the bodies, the heap would grow with them. */
async function asBodiesGrow(tab) {
  const count = 1000;
  const rows = [];
  for (const bytes of [BODY_BYTES, 16 * BODY_BYTES]) {
    await startEmpty(tab, ours, count, bytes);
    await call(tab, 'store', 'all at once');
    await tab.reload();
    rows.push({ body: bytes, heap: (await startWithBacklog(tab, count)).heap });
  }
  rows[1].target = verdict('within 1.5x', rows[1].heap <= 1.5 * rows[0].heap);
  printTable('Bytes a write after start-up, 1,000 stored', rows);
}

async function largeBodies(tab) {
  const [count, bytes] = [200, 1_000_000];
  await startEmpty(tab, ours, 0);
  const before = await liveHeap(tab);
  await call(tab, 'storeLarge', count, bytes);
  const megabytes = ((await liveHeap(tab)) - before) / 1e6;
  printTable('Megabytes of memory with 200 MB of stored bodies waiting', [
    { megabytes, target: verdict('under 40', megabytes < 40) },
  ]);
}

async function firstRead(tab) {
  await startEmpty(tab, ours, 99_000, 50);
  await call(tab, 'store', 'all at once');
  const read = () => tab.reload().then(() => call(tab, 'firstRead'));
  const { wait } = await interleave({ wait: read }, { rounds: 3, warmups: 0 });
  printTable('Milliseconds from start-up to the reply to a read, with 99,000 writes stored', [
    { wait, target: verdict('under 100', wait < 100) },
  ]);
}

async function asBacklogGrows(tab) {
  async function measure(count) {
    const storing = await store(tab, ours, count);
    const { startUp, heap } = await startWithBacklog(tab, count);
    await tab.reload();
    const delivering = ((await call(tab, 'deliver', ours, count, true)) * 1000) / count;
    return {
      'storing, µs a write': storing,
      'delivering to a stub, µs a write': delivering,
      'start-up, µs a write': (startUp * 1000) / count,
      'heap after start-up, bytes a write': heap,
    };
  }
  const { small, large } = await interleave(
    { small: () => measure(1000), large: () => measure(10_000) },
    { rounds: 3, warmups: 0 },
  );
  const rows = Object.keys(small).map((cost) => ({
    cost,
    '1,000 stored': small[cost],
    '10,000 stored': large[cost],
    growth: ratio(large[cost], small[cost]),
    target: verdict('within 1.5x', large[cost] <= 1.5 * small[cost]),
  }));
  printTable('Our costs as the backlog grows', rows);
}

/** The longest task of the page's main thread, by the clock and by the processor time that it got. */
async function longestTask(tab, work) {
  // Collects what the page before has left.
  await liveHeap(tab);
  await tab.tracing.start({ categories: ['-*', 'toplevel', '__metadata'] });
  await work();
  const { traceEvents } = JSON.parse(new TextDecoder().decode(await tab.tracing.stop()));
  const threadOf = ({ pid, tid }) => `${pid} ${tid}`;
  const mainThreads = new Set(traceEvents.filter(({ args }) => args?.name === 'CrRendererMain').map(threadOf));
  const tasks = traceEvents.filter((event) => event.name.endsWith('RunTask') && mainThreads.has(threadOf(event)));
  if (tasks.length === 0) throw new Error('The trace holds no task of a page.');
  const longest = (field) => tasks.reduce((most, task) => Math.max(most, task[field] ?? 0), 0) / 1000;
  return { clock: longest('dur'), processor: longest('tdur') };
}

async function blocking(tab) {
  const count = 10_000;
  const inOneTask = "storing, all calls in one task (with the caller's loop)";
  const unstored = 'floor: the same calls in one task, unstored';
  const whileStoring = (pace) => async () => {
    await startEmpty(tab, ours, count);
    return longestTask(tab, async () => {
      await call(tab, 'store', pace);
      await call(tab, 'queued', count);
    });
  };
  async function floor(...work) {
    await startEmpty(tab, 'unstored', count);
    return longestTask(tab, () => call(tab, ...work));
  }
  const longest = await interleave(
    {
      'storing, 100 calls in each task': whileStoring('100 in each task'),
      [inOneTask]: whileStoring('all at once'),
      [unstored]: () => floor('store', 'all at once'),
      'floor: adding the bodies to IndexedDB, with no library': () => floor('addBodies'),
      async 'starting up and draining'() {
        await store(tab, ours, count);
        return longestTask(tab, () => call(tab, 'deliver', ours, count, true));
      },
    },
    { rounds: 3, warmups: 0 },
  );
  function targetOf(work, { clock }) {
    if (work === inOneTask) return verdict('2x unstored', clock <= 2 * longest[unstored].clock);
    return work.startsWith('floor') ? undefined : verdict(`under ${LONG_TASK}`, clock < LONG_TASK);
  }
  const rows = Object.entries(longest).map(([work, times]) => ({
    work,
    ...times,
    target: targetOf(work, times),
  }));
  printTable('Milliseconds of the longest task, 10,000 writes', rows);
}

export default async function storage({ openSite, quick }) {
  const server = { received: 0, delay: 0 };
  const site = await openSite({
    modules: { page: new URL('storage.page.js', import.meta.url) },
    async listener(request, response) {
      if ((await buffer(request)).length === BODY_BYTES) server.received++;
      if (server.delay) await sleep(server.delay);
      response.writeHead(204).end();
    },
  });
  for (const measure of [
    storing,
    delivering,
    asBodiesGrow,
    ...(quick ? [] : [largeBodies, firstRead, asBacklogGrows, blocking]),
  ]) {
    const tab = await site.openTab();
    await measure(tab, server);
    await tab.close();
  }
}
