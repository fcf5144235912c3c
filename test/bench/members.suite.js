// What it costs to look at and steer a queue, and to use each feature, as the job grows.
import { printTable } from '../support/table.js';
import { call, interleave, liveHeap, ratio, verdict } from './measure.js';

const FRAME = 16_000;

async function lookingAtTheQueue(openSite) {
  const site = await openSite({ modules: { page: new URL('members.page.js', import.meta.url) } });
  const tab = await site.openTab();
  const time = (waiting) => () => call(tab, 'timeMembers', waiting);
  const { short, long } = await interleave({ short: time(100), long: time(100_000) }, { rounds: 3, warmups: 0 });
  const rows = Object.keys(short).map((member) => ({
    member,
    '100 waiting': short[member],
    '100,000 waiting': long[member],
    growth: ratio(long[member], short[member]),
    target: member.startsWith('1,000') ? verdict('a frame', long[member] < FRAME) : '',
  }));
  printTable('Microseconds a use', rows);
  await site.close();
}

async function usingFeatures(openSite, quick) {
  const site = await openSite({
    modules: { page: new URL('features.page.js', import.meta.url) },
    listener: (request, response) => request.resume().on('end', () => response.writeHead(204).end()),
  });
  const tab = await site.openTab();
  const rows = [];
  for (const [load, size] of await call(tab, 'usualSizes')) {
    const time = (count) => async () => {
      const times = await call(tab, 'timeLoad', load, count);
      await call(tab, 'closeLoad');
      return times;
    };
    // This also warms the code up.
    const before = await liveHeap(tab);
    await call(tab, 'timeLoad', load, 10 * size);
    const kept = (await liveHeap(tab)) - before;
    await call(tab, 'closeLoad');
    const { usual, large } = await interleave(
      { usual: time(size), large: time(10 * size) },
      { rounds: quick ? 1 : 2, warmups: 0 },
    );
    const target = verdict('within 20x', large.elapsed <= 20 * usual.elapsed);
    rows.push({
      load,
      size,
      ms: usual.elapsed,
      'at ten times the size': large.elapsed,
      growth: ratio(large.elapsed, usual.elapsed),
      'longest block there': large.blocked,
      'KB kept after it': Math.round(kept / 1000),
      target,
    });
  }
  printTable('Milliseconds for a whole load', rows);
}

export default async function members({ openSite, quick }) {
  await lookingAtTheQueue(openSite);
  await usingFeatures(openSite, quick);
}
