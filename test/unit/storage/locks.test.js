// @vitest-environment node
import { expect, test, vi } from 'vitest';
import { advance, finish, NO_KEYS, openTab, reasonsOf, server, sleep, useWorld } from './world.js';

useWorld();

const heldLocks = async () => (await navigator.locks.query()).held.length;

test('a tab holds its lock only while it has work', async () => {
  const tab = openTab();
  await advance();
  expect(await heldLocks()).toBe(0);
  tab.pause();
  tab.queue('POST /notes', 'a');
  await advance(5000);
  expect(await heldLocks()).toBe(1);
  tab.resume();
  await advance(2000);
  expect(await heldLocks()).toBe(0);
});

test('a tab that hears late of a lock’s release leaves alone the write that its holder has made since', async () => {
  const { request } = navigator.locks;
  vi.spyOn(navigator.locks, 'request').mockImplementation((name, options, task) =>
    request(name, options, task && ((lock) => sleep(2000).then(() => task(lock)))),
  );
  const [tab, other] = [openTab(NO_KEYS), openTab(NO_KEYS)];
  await finish(tab.send('POST /notes', 'a'));
  await advance(1500);
  server.respond = ({ body }) => (body === 'b' ? sleep(5000) : undefined);
  tab.queue('POST /notes', 'b');
  await advance(3000);
  expect(await reasonsOf(other)).toEqual([]);
});
