// @vitest-environment node
import { expect, test } from 'vitest';
import { recipeIn } from '../../support/recipes.js';
import { advance, API, MINUTE, server, useWorld } from '../storage/world.js';
import { json, open } from './rig.js';

useWorld();

test("the offline guide's rule without keys delivers each write once, through lost requests and lost replies", async () => {
  const { inspections, throttler } = await import(await recipeIn('offline.md', '1. Store your data routes', API));
  void throttler.close();
  const tab = open({ idempotencyKey: false, ...inspections });
  const rows = [];
  const losses = ['reply', 'request', undefined, 'reply'];
  server.respond = ({ method, path, body }) => {
    if (method === 'GET') return Response.json(rows);
    const loss = losses.shift();
    if (loss === 'request') return 502;
    if (method === 'POST') rows.push({ ...JSON.parse(body), id: rows.length });
    else Object.assign(rows[path.split('/').at(-1)], JSON.parse(body));
    return loss ? 502 : Response.json(rows.at(-1));
  };

  server.isDown = true;
  const [first, second] = [tab.tempId(), tab.tempId()];
  for (const key of [first, second]) tab.queue('POST /api/inspections', json({ key }), { creates: key });
  tab.queue(`PATCH /api/inspections/${first}`, json({ title: 'Lift' }));
  await advance(5000);
  server.isDown = false;
  await advance(MINUTE);

  expect(losses).toEqual([]);
  expect(rows).toEqual([
    { id: 0, key: first, title: 'Lift' },
    { id: 1, key: second },
  ]);
  expect(tab.status()).toMatchObject({ stored: 0, failed: 0 });
  expect(tab.errors).toEqual([]);
});
