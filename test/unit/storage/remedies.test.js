// @vitest-environment node
import { pendingWrites, tempIds } from 'sluice-fetch';
import { expect, test } from 'vitest';
import { advance, finish, NO_KEYS, openTab, server, useWorld } from './world.js';

useWorld();

test('a correction to a write whose create is still failed goes with that create’s retry', async () => {
  const tab = openTab({}, { use: [tempIds] });
  const id = tab.tempId();
  server.respond = () => 422;
  tab.queue('POST /notes', 'a', { creates: id });
  tab.queue(`PATCH /notes/${id}`, 'old');
  await advance(2000);
  const [create, edit] = await finish(tab.failed());
  await finish(edit.retry({ body: 'new' }));
  server.respond = () => Response.json({ id: 7 });
  await finish(create.retry());
  await finish(tab.idle());
  expect(server.calls.map(({ body }) => body)).toEqual(['a', 'a', 'new']);
});

test.for(['failed', 'pending'])('an item of %s() from before a lost reply repeats no POST', async (view) => {
  const [first, second] = [openTab(NO_KEYS), openTab(NO_KEYS, { use: [pendingWrites] })];
  server.respond = () => 422;
  first.queue('POST /notes', 'a');
  await advance(2000);
  const [stale] = await finish(Promise.resolve(second[view]()));
  server.respond = () => Promise.reject(new TypeError('Failed to fetch'));
  await finish((await finish(first.failed()))[0].retry());
  await advance(2000);
  const error = await finish(stale.retry().catch((caught) => caught));
  await advance(60_000);
  expect([error.name, server.calls.length]).toEqual(['StorageError', 2]);

  server.respond = () => 201;
  await finish((await finish(Promise.resolve(second[view]())))[0].retry());
  await advance(60_000);
  expect(server.calls).toHaveLength(3);
});

test('a stored reply keeps its Location without a signature', async () => {
  const tab = openTab();
  const location = 'https://files.example.com/1';
  server.respond = () => new Response('', { status: 422, headers: { location: `${location}?X-Amz-Signature=a` } });
  tab.queue('POST /notes', 'a');
  await advance(2000);
  const [{ response }] = await finish(tab.failed());
  expect(response.headers.get('location')).toBe(location);
});
