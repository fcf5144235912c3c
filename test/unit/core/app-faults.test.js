// @vitest-environment node
// What the app's own functions and features get wrong harms at most the request that it was about.
import { createCore, retries } from 'sluice-fetch/core';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { advance, origin, rig, useFakeClock, watch } from '../rig.js';

useFakeClock();

const fault = new Error('a fault of the app’s');
const featureWith = (seams) => ({ name: 'mine', setUp: () => seams });

function throwOnce() {
  return vi.fn().mockImplementationOnce(() => {
    throw fault;
  });
}

function meterWith(parts) {
  const meter = { key: 'mine', blockedBy: 'limit', initial: () => ({}), readyAt: () => 0, usage: () => 0 };
  return { plan: (plan) => ({ ...plan, meters: [...plan.meters, { ...meter, take() {}, observe() {}, ...parts }] }) };
}

/** Sends two requests through one slot, and closes. */
async function sendTwo(seams) {
  const { throttler } = rig({ concurrency: 1 }, { use: [featureWith(seams)] });
  const errors = [];
  throttler.on('error', ({ error }) => errors.push(error));
  const [first, second] = ['/first', '/second'].map((path) => watch(throttler.fetch(origin + path)));
  await advance(100);
  await throttler.close();
  return { first, second, errors };
}

describe('a feature that has no say stops nothing, and its error is reported', () => {
  const listeners = ['onMove', 'onSend', 'onVerdict', 'onAnswer', 'onLeave', 'onChange', 'settle'];
  test.each([
    ...listeners.map((seam) => [seam, { [seam]: throwOnce() }]),
    ['a settle that rejects', { settle: vi.fn().mockRejectedValueOnce(fault) }],
    ...['take', 'observe'].map((part) => [`a meter’s ${part}`, meterWith({ [part]: throwOnce() })]),
  ])('%s', async (_name, seams) => {
    const { first, second, errors } = await sendTwo(seams);
    expect(first.value.ok).toBe(true);
    expect(second.value.ok).toBe(true);
    expect(errors).toEqual([fault]);
  });
});

test('a meter’s retryNow that throws stops nothing', async () => {
  const { throttler } = rig({ concurrency: 1 }, { use: [featureWith(meterWith({ retryNow: throwOnce() }))] });
  const errors = [];
  throttler.on('error', ({ error }) => errors.push(error));
  const reply = watch(throttler.fetch(origin));
  throttler.retryNow();
  await advance(100);
  expect(reply.value.ok).toBe(true);
  expect(errors).toEqual([fault]);
});

test('a settle that returns no promise holds nobody', async () => {
  const { first } = await sendTwo({ settle: () => true });
  expect(first.value.ok).toBe(true);
});

test('a meter that cannot say when there is room rejects only that request', async () => {
  const readyAt = throwOnce().mockReturnValue(0);
  const { first, second } = await sendTwo(meterWith({ readyAt }));
  expect(first.error).toBe(fault);
  expect(second.value.ok).toBe(true);
});

test.each([() => {}, async () => {}])('a judge that returns nothing leaves the verdict as it is', async (judge) => {
  const { first } = await sendTwo({ judge });
  expect(first.value.ok).toBe(true);
});

test('where no feature hears errors, they go to the console', async () => {
  const logged = vi.spyOn(console, 'error').mockImplementation(() => {});
  onTestFinished(() => logged.mockRestore());
  await createCore({ use: [featureWith({ onSend: throwOnce() })], fetch: async () => new Response() }).fetch(origin);
  expect(logged).toHaveBeenCalledExactlyOnceWith(fault);
});

test('a misspelt seam, or a setUp that returns nothing, is named', () => {
  expect(() => createCore({ use: [featureWith({ onVerdit() {} })] })).toThrow(/mine: a seam must be .*"onVerdit"/);
  expect(() => createCore({ use: [featureWith()] })).toThrow('mine: what setUp returns must be an object');
});

test.each([
  ['throws', null],
  ['says something else', { id: 'other' }],
])('a refused request waits in its own partition, though the function now %s', async (_change, later) => {
  let account = { id: 'first' };
  const refusal = new Response(null, { status: 429, headers: { 'retry-after': '60' } });
  const respond = () => (calls.length === 1 ? refusal : undefined);
  const { throttler, calls } = rig({ partition: () => account.id }, { respond });
  const reply = watch(throttler.fetch(origin));
  await advance(5);
  account = later;
  await advance(59_000);
  expect(calls).toHaveLength(1);
  await advance(2000);
  expect(reply.value.ok).toBe(true);
});

test('a call whose signal a rule’s function aborts is not sent', async () => {
  const controller = new AbortController();
  const fetch = vi.fn();
  function priority() {
    controller.abort(fault);
    return 0;
  }
  const core = createCore({ use: [retries], fetch, rules: { [origin]: { priority } } });
  await expect(core.fetch(origin, { signal: controller.signal })).rejects.toBe(fault);
  await advance(100);
  expect(fetch).not.toHaveBeenCalled();
});
