// Whether a `keepalive` save arrives that is called as its tab closes. Firefox may end the tab's process first.
import { setTimeout as sleep } from 'node:timers/promises';
import { printTable } from '../support/table.js';
import { call, median } from './measure.js';

export const browser = 'firefox';

export default async function keepalive({ openSite, quick }) {
  const arrived = new Map();
  function listener(request, response) {
    const query = new URL(request.url, 'http://site.invalid').searchParams;
    if (query.has('id')) arrived.set(query.get('id'), Number(query.get('after')));
    response.end();
  }
  const site = await openSite({ modules: { page: new URL('keepalive.page.js', import.meta.url) }, listener });
  const cases = (await call(await site.openTab(), 'names')).map((sender) => ({ sender, ids: [] }));
  for (let round = 0; round < (quick ? 10 : 20); round++) {
    for (const { sender, ids } of cases) {
      const tab = await site.openTab();
      ids.push(crypto.randomUUID());
      await call(tab, 'saveOnClosing', sender, ids.at(-1));
      await tab.close();
      await sleep(200);
    }
  }
  await sleep(2000);
  const rows = cases.map(({ sender, ids }) => {
    const times = ids.flatMap((id) => arrived.get(id) ?? []);
    return { sender, called: ids.length, arrived: times.length, 'ms to the send': median(times) };
  });
  printTable('Saves that are called in pagehide', rows);
}
