// @vitest-environment node
// The fixture is what format version 1 left on a disk. It is never regenerated: every release must open it.
import { readFileSync } from 'node:fs';
import { beforeEach, expect, test } from 'vitest';
import { writeDatabase } from './platform.js';
import { advance, API, finish, openTab, server, session, useWorld } from './world.js';

useWorld();

const fixture = readFileSync(new URL('../../fixtures/storage-v1.json', import.meta.url), 'utf8');

beforeEach(() =>
  finish(
    writeDatabase(JSON.parse(fixture, (_key, value) => (value?.bytes ? new Uint8Array(value.bytes).buffer : value))),
  ),
);

const pathOf = ({ request }) => request.url.slice(API.length);

test('the requests of version 1 are listed as they were stored', async () => {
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
