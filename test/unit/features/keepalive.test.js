// @vitest-environment node
import { getEventListeners } from 'node:events';
import { ReplacedError } from 'sluice-fetch';
import { expect, test, onTestFinished, vi } from 'vitest';
import { advance, bodiesOf, origin, put, range, rig, useFakeClock, watch } from '../rig.js';

useFakeClock();

const onePerSecond = { limit: { requests: 1, per: 1000 } };
const beacon = (body) => ({ method: 'POST', body, keepalive: true });

function openPage() {
  const window = new EventTarget();
  const document = Object.assign(new EventTarget(), { visibilityState: 'visible' });
  vi.stubGlobal('document', document);
  vi.stubGlobal('addEventListener', window.addEventListener.bind(window));
  onTestFinished(() => {
    window.dispatchEvent(new Event('pageshow'));
    vi.unstubAllGlobals();
  });
  return {
    document,
    close: () => window.dispatchEvent(new Event('pagehide')),
    hide() {
      document.visibilityState = 'hidden';
      document.dispatchEvent(new Event('visibilitychange'));
    },
  };
}

test.each(['hide', 'close'])('they queue like others on a visible page, and all go at once on %s', async (action) => {
  const page = openPage();
  const { enqueue, paths } = rig(onePerSecond);
  range(3, (index) => enqueue(`/${index}`, undefined, beacon('bye')));
  enqueue('/ordinary');
  await advance(500);
  expect(paths()).toEqual(['/0']);
  page[action]();
  expect(paths()).toEqual(['/0', '/1', '/2']);
  await advance(10);
  expect(getEventListeners(page.document, 'visibilitychange')).toEqual([]);
});

test('on a hidden page one goes at once, and is counted', async () => {
  openPage().hide();
  const { enqueue, calls } = rig(onePerSecond);
  enqueue('/a');
  await advance(500);
  enqueue('/bye', undefined, { keepalive: true });
  expect(calls).toHaveLength(2);
  enqueue('/b');
  await advance(2000);
  expect(calls[2].time).toBeGreaterThanOrEqual(1500);
});

test('on a hidden page a keepalive PUT replaces the unsent ones that it would overtake', async () => {
  openPage().hide();
  const { throttler, enqueue, calls } = rig();
  throttler.pause();
  const old = watch(enqueue('/doc', undefined, put('old')).result);
  enqueue('/doc', undefined, put('new', { keepalive: true }));
  expect(calls).toHaveLength(1);
  throttler.resume();
  await advance(100);
  expect([await bodiesOf(calls), old]).toEqual([['new'], { error: expect.any(ReplacedError) }]);
});

test('any other keepalive write leaves after the unsent ones before it', async () => {
  openPage().hide();
  const { enqueue, calls } = rig();
  enqueue('/doc', undefined, { method: 'PATCH', body: 'old' });
  enqueue('/doc', undefined, { method: 'PATCH', body: 'new', keepalive: true });
  await advance(100);
  expect(await bodiesOf(calls)).toEqual(['old', 'new']);
});

const patch = (body, init) => ({ method: 'PATCH', body, ...init });
const last = (body = 'last') => patch(body, { keepalive: true });

/** A throttler whose one slot of this second is taken. */
async function busyRig(options) {
  const busy = rig(onePerSecond, options);
  busy.enqueue('/first');
  await advance(100);
  return busy;
}

test('on closing one takes along the unsent writes in its way, and no others', async () => {
  const page = openPage();
  const { enqueue, calls } = await busyRig();
  enqueue('/docs/2', undefined, patch('indirect'));
  enqueue('/docs', undefined, patch('above'));
  enqueue('/other', undefined, patch('unrelated'));
  for (const body of ['one', 'two']) enqueue('/docs/1', undefined, { method: 'POST', body });
  enqueue('/docs/1', undefined, last());
  page.close();
  const sent = calls.slice(1);
  expect(await bodiesOf(sent)).toEqual(['indirect', 'above', 'one', 'two', 'last']);
  expect(sent.filter(({ request }) => !request.keepalive)).toEqual([]);
  await advance(10_000);
  expect(calls).toHaveLength(7);
});

test('on a page that is only hidden, the ordinary writes in its way keep their order and their limit', async () => {
  const page = openPage();
  const { enqueue, calls } = await busyRig();
  for (const body of ['one', 'two']) enqueue('/doc', undefined, put(body));
  enqueue('/doc', undefined, last());
  page.hide();
  expect(calls).toHaveLength(1);
  await advance(5000);
  expect(await bodiesOf(calls.slice(1))).toEqual(['one', 'two', 'last']);
  expect(calls[2].time - calls[1].time).toBeGreaterThanOrEqual(1000);
});

test('a write that is taken along leaves the allowance to those that asked for it', async () => {
  const page = openPage();
  const { enqueue, calls } = await busyRig();
  enqueue('/doc', undefined, patch('x'.repeat(60_000)));
  enqueue('/doc', undefined, last('x'.repeat(10_000)));
  page.close();
  expect(calls.slice(1).map(({ request }) => request.keepalive)).toEqual([false, true]);
});

test('it overtakes a paused write only when the page closes, and never in a sequence', async () => {
  const page = openPage();
  const { throttler, enqueue, calls } = rig();
  throttler.pause();
  for (const [path, sequence] of [['/doc'], ['/steps', 'steps']]) {
    enqueue(path, { sequence }, patch('paused'));
    enqueue(path, { sequence }, last(path));
  }
  page.hide();
  expect(calls).toEqual([]);
  page.close();
  expect(await bodiesOf(calls)).toEqual(['/doc']);
});

test('closing sends no ordinary steps of a sequence together, since each depends on the one before', async () => {
  const page = openPage();
  const { enqueue, paths } = await busyRig();
  enqueue('/debit', { sequence: 'transfer' }, patch('debit'));
  enqueue('/credit', { sequence: 'transfer' }, last('credit'));
  page.close();
  expect(paths()).toEqual(['/first']);
});

test('nothing goes in the name of a user who has signed out', async () => {
  const page = openPage();
  let user = 'ann';
  const { enqueue, paths } = await busyRig({ user: () => user });
  watch(enqueue('/doc', undefined, patch('old')).result);
  watch(enqueue('/doc', undefined, last()).result);
  user = 'bob';
  page.close();
  expect(paths()).toEqual(['/first']);
});

test.each([
  ['text', (size) => 'x'.repeat(size)],
  ['a Blob', (size) => new Blob([new Uint8Array(size)])],
])('bodies of %s that pass the browser’s allowance go as ordinary requests', async (_kind, bodyOf) => {
  const { throttler, enqueue, calls } = rig({}, { latency: 1000 });
  range(4, (index) => enqueue(`/${index}`, undefined, beacon(bodyOf(30_000))));
  await vi.waitUntil(() => calls.length === 4);
  expect(calls.filter(({ request }) => request.keepalive)).toHaveLength(2);
  await advance(3000);
  expect(throttler.status().running).toBe(0);
  enqueue('/later', undefined, beacon(bodyOf(60_000)));
  await vi.waitUntil(() => calls.length === 5);
  expect(calls[4].request.keepalive).toBe(true);
});

test.each([
  ['a Blob', (url) => [url, beacon(new Blob([new Uint8Array(20_000)]))]],
  ['a Request', (url) => [new Request(url, beacon('x'.repeat(20_000)))]],
])('eight bodies of 20 kB in %s all go when the page is hidden, within the allowance', async (_kind, argumentsFor) => {
  const page = openPage();
  const { throttler, calls } = rig(onePerSecond, { latency: 60_000 });
  throttler.pause();
  range(8, (index) => throttler.fetch(...argumentsFor(`${origin}/${index}`)));
  await advance();
  page.hide();
  await vi.waitUntil(() => calls.length === 8, { interval: 1 });
  expect(calls.filter(({ request }) => request.keepalive)).toHaveLength(3);
});

test('a request whose body is still being measured goes when the page closes', async () => {
  const page = openPage();
  const read = vi.spyOn(Request.prototype, 'blob').mockReturnValue(new Promise(() => {}));
  onTestFinished(() => read.mockRestore());
  const { throttler, calls } = rig();
  page.hide();
  void throttler.fetch(new Request(`${origin}/bye`, beacon('bye')));
  await advance();
  expect(calls).toEqual([]);
  page.close();
  await advance();
  expect(calls.map(({ request }) => request.keepalive)).toEqual([true]);
});
