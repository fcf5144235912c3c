// @vitest-environment node
import 'fake-indexeddb/auto';
import { causeOf, createThrottler, indexedDbStorage, pendingWrites } from 'sluice-fetch';
import { proxy } from 'svelte/internal/client';
import { expect, onTestFinished, test } from 'vitest';
import { ref } from 'vue';
import { origin } from '../rig.js';

test.each([
  ['Vue', (value) => ref(value).value],
  ['Svelte', proxy],
])('a throttler, its tickets, their requests and pending writes work in %s’s state', async (name, watched) => {
  const throttler = watched(
    createThrottler({
      fetch: async (_url, { body }) => new Response(body),
      storage: indexedDbStorage({ name }),
      user: () => null,
      use: [pendingWrites],
      rules: { [origin]: { persist: true } },
    }),
  );
  onTestFinished(throttler.close);
  throttler.pause();
  const meta = watched({ tags: ['a'] });
  const save = (body) => throttler.enqueue(`${origin}/notes/1`, watched({ method: 'PUT', body, throttle: { meta } }));
  const [first, second] = watched([save('first'), save('second')]);
  await second.persisted;

  expect([first.state, first.meta]).toEqual(['waiting', { tags: ['a'] }]);
  expect(watched(first.request).headers).toBeInstanceOf(Headers);
  expect(watched(causeOf(second)).request.body).toBe('first');
  const writes = watched(throttler.pending());
  expect(writes.map((write) => write.meta)).toEqual([{ tags: ['a'] }, { tags: ['a'] }]);
  await writes[1].discard();
  throttler.resume();
  expect(await (await first.result).text()).toBe('first');
  expect(second.state).toBe('failed');
});
