// @vitest-environment node
import { describe, expect, test } from 'vitest';
import { advance, origin, range, rig, useFakeClock, watch } from '../rig.js';

useFakeClock();

const CHUNK = new TextEncoder().encode('chunk');

/** Identical reads, each with a signal of its own. */
function readers(count, rule, options) {
  const world = rig({ dedupe: true, ...rule }, options);
  const controllers = range(count, () => new AbortController());
  const replies = controllers.map(({ signal }) => watch(world.throttler.fetch(`${origin}/a`, { signal })));
  return { ...world, controllers, replies };
}

describe('before the headers', () => {
  test.for([
    ['its signal', ({ controller }) => controller.abort()],
    ['its ticket', ({ first }) => first.abort()],
    ['newer reads', ({ enqueue }) => range(2, () => enqueue('/newer', { replace: 'search' }))],
  ])('the call goes on for the others when the first is ended by %s', async ([, end]) => {
    const { enqueue, calls } = rig({ dedupe: true, limit: { requests: 1, per: 60_000 } });
    const controller = new AbortController();
    const first = enqueue('/a', { replace: 'search' }, { signal: controller.signal });
    const second = watch(enqueue('/a').result);
    await advance(5);
    end({ controller, first, enqueue });
    await expect(first.result).rejects.toThrow(/abort|replaced/);
    expect(first.state).toBe('failed');
    await advance(5);
    expect(calls).toHaveLength(1);
    expect(await second.value.text()).toBe('/a');
    expect(first.state).toBe('failed');
  });

  test.for([
    ['abort', 'failed'],
    ['resolve', 'done'],
  ])('a first read that is ended by %s is neither listed nor counted while its call goes on', async ([end, state]) => {
    const { throttler, enqueue } = rig({ dedupe: true }, { latency: 1000 });
    const [first, second] = [enqueue('/a'), enqueue('/a')];
    await advance(5);
    expect(throttler.status()).toMatchObject({ waiting: 1, running: 1 });
    first[end]();
    expect(first.state).toBe(state);
    expect(throttler.tickets().map(({ id }) => id)).toEqual([second.id]);
    expect(throttler.status()).toMatchObject({ waiting: 1, running: 0 });
    await advance(1000);
    expect(throttler.status()).toMatchObject({ waiting: 0, running: 0 });
  });

  test.for([[[0]], [[0, 1]], [[1, 0]]])('the call is cut once all have aborted, in the order %j', async ([order]) => {
    const { throttler, calls, controllers } = readers(order.length, {}, { latency: 1000 });
    await advance(5);
    for (const index of order) {
      expect(calls[0].signal.aborted).toBe(false);
      controllers[index].abort();
    }
    expect(calls[0].signal.aborted).toBe(true);
    await advance(5000);
    expect(calls).toHaveLength(1);
    expect(throttler.status()).toMatchObject({ waiting: 0, running: 0 });
  });

  test('a call that fails after its first caller has left is retried for the others', async () => {
    const statuses = [503, 200];
    const respond = () => new Response('ok', { status: statuses.shift() });
    const { calls, controllers, replies } = readers(3, {}, { respond });
    await advance(5);
    controllers[0].abort('stop');
    await advance(5000);
    expect(replies).toMatchObject([{ error: 'stop' }, { value: { status: 200 } }, { value: { status: 200 } }]);
    expect(calls).toHaveLength(2);
  });
});

describe('while the body arrives', () => {
  function downloading(count) {
    const body = { isOpen: true };
    function respond({ signal }) {
      function start(out) {
        for (let index = 0; index < 100; index++) out.enqueue(CHUNK);
        body.end = () => out.close();
        signal.addEventListener('abort', () => ((body.isOpen = false), out.error(signal.reason)));
      }
      const stream = new ReadableStream({ start, cancel: () => void (body.isOpen = false) });
      return new Response(stream, { headers: { 'content-length': 100 * CHUNK.length } });
    }
    return { ...readers(count, {}, { respond }), body };
  }

  test('the first caller’s abort fails its own body, and the others get theirs from the same call', async () => {
    const { calls, controllers, replies, body } = downloading(3);
    await advance(10);
    controllers[0].abort('stop');
    await expect(replies[0].value.text()).rejects.toBe('stop');
    await advance(100);
    expect(calls).toHaveLength(1);
    body.end();
    await advance();
    for (const { value } of replies.slice(1)) expect(await value.text()).toBe('chunk'.repeat(100));
  });

  test.for([1, 3])('the download stops once all %i have aborted', async (count) => {
    const { calls, controllers, body } = downloading(count);
    await advance(10);
    for (const controller of controllers) controller.abort();
    await advance(100);
    expect(body.isOpen).toBe(false);
    expect(calls).toHaveLength(1);
  });
});

test('a body that has arrived can be read after an abort, and keeps its own errors', async () => {
  const { controllers, replies } = readers(2);
  await advance(20);
  controllers[0].abort();
  await expect(replies[0].value.json()).rejects.toThrow(SyntaxError);
});

test('a reply whose body the wrapped fetch has read still reaches a caller with a signal', async () => {
  const response = new Response('read', { status: 201 });
  await response.text();
  const { throttler, replies } = readers(1, {}, { respond: () => response });
  const errors = [];
  throttler.on('error', (event) => errors.push(event));
  await advance(100);
  expect(replies[0].value).toBe(response);
  expect(errors).toEqual([]);
});

test('the queue has an eta while a read whose caller has left backs off for the others', async () => {
  const respond = () => new Response(null, { status: 500 });
  const { throttler, controllers } = readers(2, { retry: { minDelay: 5000 } }, { respond });
  await advance(5);
  controllers[0].abort();
  await advance(10);
  expect(throttler.eta(`${origin}/a`)).toBeGreaterThan(1000);
});

test.each([0, 1])('reader %i, who cancels and asks again, does not join the older call', async (index) => {
  const { throttler, calls, controllers, replies } = readers(2, {}, { latency: 1000 });
  await advance(500);
  controllers[index].abort();
  const again = watch(throttler.fetch(`${origin}/a`));
  await advance(500);
  expect([replies[1 - index].value.status, again]).toEqual([200, {}]);
  await advance(500);
  expect([again.value.status, calls.length]).toEqual([200, 2]);
});
