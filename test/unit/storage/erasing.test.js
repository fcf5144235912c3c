// @vitest-environment node
import { expect, test } from 'vitest';
import { readDatabase, textOf } from './platform.js';
import { advance, bodiesOf, crash, finish, openTab, range, server, useWorld } from './world.js';

useWorld();

const disk = async () => textOf(await finish(readDatabase()));

test.each([
  [300, 1],
  [20, 250],
])('%i delivered bodies leave the disk, and %i failed ones in the same packs stay', async (delivered, failed) => {
  const tab = openTab();
  const kept = range(failed).map((n) => `refused ${n}`);
  server.respond = ({ body }) => new Response('no', { status: body.startsWith('refused') ? 422 : 200 });
  for (const n of range(Math.max(delivered, failed))) {
    if (n < delivered) tab.queue(`PUT /notes/${n}`, 'DELIVERED');
    if (n < failed) tab.queue(`PUT /drafts/${n}`, kept[n]);
  }
  await finish(tab.idle());
  expect(await disk()).not.toContain('DELIVERED');
  await crash();
  expect(await bodiesOf(openTab().failed())).toEqual(kept);
});

test('a body that is discarded or corrected leaves the disk', async () => {
  const tab = openTab();
  server.respond = () => new Response('no', { status: 422 });
  for (const body of ['DISCARDED', 'CORRECTED', 'stays']) tab.queue('POST /notes', body);
  await advance();
  const [discarded, corrected] = await finish(tab.failed());
  await finish(discarded.discard());
  expect(await disk()).not.toContain('DISCARDED');
  await finish(corrected.retry({ body: 'new' }));
  await advance();
  expect(await disk()).not.toContain('CORRECTED');
  expect(await bodiesOf(tab.failed())).toEqual(['stays', 'new']);
});
