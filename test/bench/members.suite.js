// What it costs to look at and steer a queue, and to use each feature, as the job grows.
import { printTable } from '../support/table.js';
import { call, interleave, ratio, verdict } from './measure.js';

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
    const time = (count) => () => call(tab, 'timeLoad', load, count);
    await time(size)();
    const { usual, large } = await interleave(
      { usual: time(size), large: time(10 * size) },
      { rounds: quick ? 1 : 3, warmups: 0 },
    );
    const target = verdict('within 20x', large.elapsed <= 20 * usual.elapsed);
    rows.push({
      load,
      size,
      ms: usual.elapsed,
      'at ten times the size': large.elapsed,
      growth: ratio(large.elapsed, usual.elapsed),
      'longest block there': large.blocked,
      target,
    });
  }
  printTable('Milliseconds for a whole load', rows);
}

export default async function members({ openSite, quick }) {
  await lookingAtTheQueue(openSite);
  await usingFeatures(openSite, quick);
}
