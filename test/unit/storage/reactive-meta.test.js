// @vitest-environment node
import { proxy } from 'svelte/internal/client';
import { expect, test } from 'vitest';
import { reactive } from 'vue';
import { advance, crash, finish, openTab, retryFirst, server, useWorld } from './world.js';

useWorld();

const note = () => ({
  tags: [{ name: 'a' }],
  at: new Date(5),
  byId: new Map([[1, { n: 1 }]]),
  seen: new Set([{ n: 2 }]),
});

test.each([
  ['Vue', reactive],
  ['Svelte', proxy],
])('%s state in meta is stored as plain data, as it was at the call or the retry', async (_, makeReactive) => {
  const tab = openTab();
  const state = makeReactive(note());
  expect(() => structuredClone(state)).toThrow('could not be cloned');
  server.respond = () => 422;
  tab.queue('POST /notes', 'a', { meta: { state } });
  state.tags.push('later');
  await advance();
  expect((await finish(tab.failed()))[0].meta).toEqual({ state: note() });
  tab.pause();
  await retryFirst(tab, { meta: state.tags });
  await crash();
  const next = openTab();
  next.pause();
  expect((await finish(next.stored()))[0].meta).toEqual([{ name: 'a' }, 'later']);
});
