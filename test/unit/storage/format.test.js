// @vitest-environment node
// The fixtures are what earlier releases left on a disk. They are never regenerated: every release must open them.
import { readFileSync } from 'node:fs';
import { pendingWrites, tempIds } from 'sluice-fetch';
import { expect, test } from 'vitest';
import { writeDatabase } from './platform.js';
import { advance, API, finish, openTab, server, session, useWorld } from './world.js';

useWorld();

async function putOnDisk(name) {
  const text = readFileSync(new URL(`../../fixtures/${name}.json`, import.meta.url), 'utf8');
  await finish(
    writeDatabase(JSON.parse(text, (_key, value) => (value?.bytes ? new Uint8Array(value.bytes).buffer : value))),
  );
  return text;
}

const pathOf = ({ request }) => request.url.slice(API.length);

test('the requests of version 1 are listed as they were stored', async () => {
  await putOnDisk('storage-v1');
  const tab = openTab();
  tab.pause();
  const stored = await finish(tab.stored());
  const [patch, photo] = ['/notes/1', '/photos/1'].map((path) => stored.find((one) => pathOf(one) === path));
  expect([patch.meta, patch.request.credentials, await patch.request.json()]).toEqual([
    { draft: 7 },
    'include',
    { title: 'Grüße' },
  ]);
  expect([...new Uint8Array(await photo.request.arrayBuffer())]).toEqual([0, 127, 128, 255]);
});

test('the requests of version 1 are delivered, or reported', async () => {
  const fixture = await putOnDisk('storage-v1');
  const tab = openTab({ prepare() {} });
  const heard = new Map();
  tab.onResult(async ({ meta, response }) => void heard.set(meta, [response.status, await response.json()]));
  await finish(tab.idle());

  const sent = server.calls.map(({ method, path }) => `${method} ${path}`);
  expect(sent.toSorted()).toEqual(['DELETE /private/1', 'PATCH /notes/1', 'POST /notes', 'PUT /photos/1']);
  expect(sent.indexOf('POST /notes')).toBeLessThan(sent.indexOf('PATCH /notes/1'));
  for (const { key } of server.calls) expect(fixture).toContain(JSON.stringify(key));
  expect(heard.get('unheard')).toEqual([201, { echo: 'answered' }]);
  expect((await finish(tab.failed())).map((one) => [pathOf(one), one.reason, one.response?.status])).toEqual([
    ['/orders', 'rejected', 422],
    ['/payments', 'dependency-failed', undefined],
    ['/events', 'unknown-outcome', undefined],
    ['/uploads', 'unreadable', undefined],
  ]);
  expect(tab.errors).toEqual([]);

  session.user = 'bob';
  await advance(2000);
  expect(server.bodies.slice(4)).toEqual(['another user’s']);
});

test('what 0.2.0 stored is delivered, reported, and can be retried with all that failed with it', async () => {
  const fixture = await putOnDisk('storage-0.2.0');
  const tab = openTab({ prepare: () => ({ headers: { authorization: 'new' } }) }, { use: [pendingWrites, tempIds] });
  const heard = [];
  const sent = () => server.calls.splice(0).map(({ method, path, body }) => `${method} ${path} ${body}`.trim());
  tab.onResult(({ meta, response }) => void heard.push([meta, response.status]));
  await finish(tab.restored());
  const done = tab.pending(undefined, 0).filter(({ state }) => state === 'done');
  expect(done.map(({ meta }) => meta)).toEqual(['POST /folders', 'POST /comments']);
  await finish(tab.idle());

  for (const { key } of server.calls) if (key) expect(fixture).toContain(JSON.stringify(key));
  expect(sent().toSorted()).toEqual([
    'DELETE /notes/9',
    'DELETE /private/1',
    'PATCH /folders/7 {"title":"Grüße","parent":7}',
    'POST /likes no key',
    'POST /notes hang',
    'POST /routers {"password":"stored then"}',
    'PUT /photos/1 \0\x7f\ufffd\ufffd',
  ]);
  expect(heard).toEqual(
    expect.arrayContaining([
      ['POST /comments', 201],
      [{ draft: 7 }, 200],
    ]),
  );
  const failed = await finish(tab.failed());
  expect(failed.map((one) => [pathOf(one), one.reason, one.mayHaveRun])).toEqual([
    ['/tags', 'rejected', false],
    ['/items/5', 'dependency-failed', false],
    ['/items/5', 'dependency-failed', false],
    ['/orders', 'rejected', false],
    ['/payments', 'dependency-failed', false],
    ['/events', 'unknown-outcome', true],
    ['/drafts/1', 'aborted', false],
  ]);

  server.respond = () => Response.json({ id: 8 });
  for (const index of [0, 3]) await finish(failed[index].retry({ body: '{}' }).then(tab.idle));
  expect(sent()).toEqual([
    'POST /tags {}',
    'PATCH /items/5 {"tag":8}',
    'PATCH /items/5 newer',
    'POST /orders {}',
    'POST /payments pay',
  ]);
  expect(tab.errors).toEqual([]);
  session.user = 'bob';
  await advance(2000);
  expect(sent()).toEqual(['POST /notes another user’s']);
});
