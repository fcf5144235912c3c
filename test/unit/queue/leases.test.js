// @vitest-environment node
import { expect, test, vi } from 'vitest';
import { advance, rig, useFakeClock } from './rig.js';

useFakeClock();

const poll = ({ path }) => (path === '/poll' ? new Promise(() => {}) : undefined);

test.each([
  ['an unknown server', false],
  ['a quick server', true],
])('long polls to %s keep no timer going once their slots have stopped waiting', async (_name, isKnown) => {
  const { enqueue } = rig({ limit: { requests: 10, per: 1000 } }, { respond: poll });
  if (isKnown) enqueue('/quick');
  await advance(5000);
  enqueue('/poll');
  enqueue('/poll');
  await advance(11_000);
  expect(vi.getTimerCount()).toBe(0);
});
