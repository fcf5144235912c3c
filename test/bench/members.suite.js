// What it costs to look at and steer a queue, short and long.
import { printTable } from '../support/table.js';
import { interleave, ratio, verdict } from './measure.js';

const FRAME = 16_000;

export default async function members({ openSite }) {
  const site = await openSite({ modules: { page: new URL('members.page.js', import.meta.url) } });
  const tab = await site.openTab();
  const time = (waiting) => () => tab.evaluate((waiting) => modules.page.timeMembers(waiting), waiting);
  const { short, long } = await interleave({ short: time(100), long: time(100_000) }, { rounds: 3 });
  const rows = Object.keys(short).map((member) => ({
    member,
    '100 waiting': short[member],
    '100,000 waiting': long[member],
    growth: ratio(long[member], short[member]),
    target: member.startsWith('1,000') ? verdict('a frame', long[member] < FRAME) : '',
  }));
  printTable('Microseconds a use', rows);
}
