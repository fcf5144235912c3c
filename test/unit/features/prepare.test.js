// @vitest-environment node
import { expect, test } from 'vitest';
import { advance, put, rig, useFakeClock, watch } from '../rig.js';

useFakeClock();

test('an abort frees the slot of a request whose prepare hangs', async () => {
  const prepare = ({ url }) => (url.endsWith('/hung') ? new Promise(() => {}) : undefined);
  const { enqueue, paths } = rig({ concurrency: 1, prepare });
  const hung = enqueue('/hung');
  const aborted = watch(hung.result);
  enqueue('/next');
  await advance(100);
  hung.abort();
  await advance();
  expect([aborted.error.name, paths()]).toEqual(['AbortError', ['/next']]);
});

test.each([
  ['a Request', ({ url }) => new Request(url)],
  ['an object', () => ({ method: 'POST' })],
])('prepare cannot change the method with %s', async (_kind, prepare) => {
  const { enqueue, calls } = rig({ prepare });
  const write = watch(enqueue('/doc', undefined, put('new')).result);
  await advance(100);
  expect(write.error.message).toMatch(/prepare.*the method must be left as PUT/);
  expect(calls).toEqual([]);
});
