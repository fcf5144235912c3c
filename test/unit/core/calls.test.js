// @vitest-environment node
import { getEventListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { createThrottler } from 'sluice-fetch';
import { describe, expect, test, vi } from 'vitest';
import { api, outcomeOf, stubbed } from '../stub.js';

const failFirst = (_request, count) => new Response(null, { status: count === 1 ? 503 : 200 });

describe('the wrapped function', () => {
  const spied = (rules) => {
    const fetch = vi.fn(async () => new Response());
    return [createThrottler({ fetch, rules }), fetch];
  };

  test('gets the very arguments of a request that is not throttled', async () => {
    const [throttler, fetch] = spied({ [`${api}/login`]: { bypass: true } });
    const init = { headers: { a: '1' } };
    for (const input of [new URL(`${api}/login`), 'https://other.example.com', '/no/page/here']) {
      await throttler.fetch(input, init);
      expect(fetch.mock.lastCall[0]).toBe(input);
      expect(fetch.mock.lastCall[1]).toBe(init);
    }
  });

  test('gets the members that only it knows, and not ours', async () => {
    const [throttler, fetch] = spied();
    const next = { revalidate: 60 };
    await throttler.fetch(api, { next, priority: 'low', throttle: { cost: 2 } });
    expect(fetch.mock.lastCall[1]).toMatchObject({ next, priority: 'low' });
    expect(fetch.mock.lastCall[1]).not.toHaveProperty('throttle');
  });

  test('gives the caller its own response, unread', async () => {
    const [throttler, fetch] = spied();
    const response = await throttler.fetch(api);
    expect(response).toBe(await fetch.mock.results[0].value);
    expect(response.bodyUsed).toBe(false);
  });

  test('may throw, and the call still only rejects', async () => {
    const error = new Error('Broken');
    const fetch = () => {
      throw error;
    };
    const throttler = createThrottler({ fetch, rules: { [api]: {} } });
    for (const url of [api, 'https://other.example.com']) {
      await expect(throttler.fetch(url, { method: 'POST' })).rejects.toBe(error);
      await expect(throttler.enqueue(url, { method: 'POST' }).result).rejects.toBe(error);
    }
  });
});

describe('priority', () => {
  const priorityOf = (rule, ...call) => stubbed({ [api]: rule }).enqueue(...call).priority;
  const marked = (throttle) => Object.assign(new Request(api), { throttle });

  test('comes from throttle, then the standard option, then the rule', () => {
    expect(priorityOf({}, api)).toBe(0);
    expect(priorityOf({ priority: 3 }, api, { priority: 'auto', throttle: { priority: undefined } })).toBe(3);
    expect(priorityOf({ priority: ({ url }) => url.length }, `${api}/a`)).toBe(api.length + 2);
    expect(priorityOf({ priority: 3 }, api, { priority: 'high' })).toBe(10);
    expect(priorityOf({ priority: 3 }, api, Object.create({ priority: 'low' }))).toBe(-10);
    expect(priorityOf({ priority: 3 }, api, { priority: 'high', throttle: { priority: 0 } })).toBe(0);
  });

  test('is read from the Request unless init has a throttle', () => {
    expect(priorityOf({}, marked({ priority: 4 }), {})).toBe(4);
    expect(priorityOf({}, marked({ priority: 4 }), { throttle: { priority: 5 } })).toBe(5);
  });

  test('may be inherited, like any member of init', () => {
    expect(priorityOf({}, api, { throttle: Object.create({ priority: 4 }) })).toBe(4);
  });
});

describe('an idempotency key', () => {
  test('is the same on every attempt, and the caller’s headers are left alone', async () => {
    const { fetch, sent } = stubbed({ [api]: { idempotencyKey: true } }, { respond: failFirst });
    const headers = new Headers();
    await outcomeOf(fetch(api, { method: 'post', headers }));
    const [first, second] = sent.map((request) => request.headers.get('idempotency-key'));
    expect(first).toMatch(/^"[\da-f-]{36}"$/);
    expect(second).toBe(first);
    expect([...headers]).toEqual([]);
  });

  test('does not make a no-cors write safe to repeat, since browsers drop it', async () => {
    const respond = () => Promise.reject(new TypeError('Lost'));
    const { fetch, sent } = stubbed({ [api]: { idempotencyKey: true } }, { respond });
    await outcomeOf(fetch(api, { method: 'POST', mode: 'no-cors' }));
    expect(sent).toHaveLength(1);
  });
});

test('a GET Request is sent with the headers that it had at the call', async () => {
  const { fetch, sent } = stubbed({ [api]: {} });
  const request = new Request(api, { headers: { 'x-page': '1' } });
  const reply = fetch(request);
  request.headers.set('x-page', '2');
  request.headers.set('x-late', '1');
  await reply;
  expect([...sent[0].headers]).toEqual([['x-page', '1']]);
});

test('a body is still there for a retry after a garbage collection', async () => {
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  const bodies = [];
  const fetch = async (input, init) => failFirst(null, bodies.push(await new Request(input, init).text()));
  const throttler = createThrottler({ fetch, rules: { [api]: { retry: { minDelay: 0 } } } });
  const ticket = throttler.enqueue(api, { method: 'PUT', body: new Blob(['kept']) });
  throttler.on('started', () => throttler.pause());
  await vi.waitUntil(() => bodies.length && ticket.state === 'waiting');
  for (let round = 0; round < 3; round++) await sleep(5, collect());
  throttler.resume();
  await ticket.result;
  expect(bodies).toEqual(['kept', 'kept']);
});

test('a signal that many requests share has one listener of ours, and none afterwards', async () => {
  const throttler = createThrottler({ fetch: async () => new Response() });
  const { signal } = new AbortController();
  const calls = Array.from({ length: 10_000 }, () => throttler.fetch(api, { signal }));
  expect(getEventListeners(signal, 'abort')).toHaveLength(1);
  await Promise.all(calls);
  expect(getEventListeners(signal, 'abort')).toHaveLength(0);
});

test('one abort rejects all who share the signal, and none is sent', async () => {
  const { fetch, sent } = stubbed();
  const controller = new AbortController();
  const calls = Array.from({ length: 100 }, () => fetch(api, { signal: controller.signal }).catch((error) => error));
  controller.abort('Enough');
  expect(new Set(await Promise.all(calls))).toEqual(new Set(['Enough']));
  expect(sent).toEqual([]);
});

test.for([
  ['no input', (throttler) => throttler.fetch()],
  ['an input with no toString', (throttler) => throttler.enqueue(Object.create(null)).result],
  ['no task', (throttler) => throttler.run(api).result],
  ['a promise for a task', (throttler) => throttler.run(api, Promise.resolve(), null).result],
  ['a misspelt option of a task', (throttler) => throttler.run(api, () => 1, { priorty: 1 }).result],
  ['no URL for a task', (throttler) => throttler.run('http://', () => 1).result],
])('a call with %s rejects, and does not throw', async ([, call]) => {
  const throttler = stubbed();
  expect(await outcomeOf(call(throttler))).toBeInstanceOf(TypeError);
  expect(throttler.sent).toEqual([]);
});

test('a task that bypasses the queue gets a signal, and its ticket its result', async () => {
  const ticket = stubbed({ [api]: { bypass: true } }).run(api, ({ signal }) => signal.aborted);
  expect(await ticket.result).toBe(false);
  expect(ticket).toMatchObject({ state: 'done', request: { url: api } });
});

describe('prepare', () => {
  test('may hand back the Request that it was given, or another', async () => {
    const change = (request) => (request.headers.set('x-a', '1'), request);
    const replace = (request) => new Request(`${api}/new`, { method: request.method, body: 'new' });
    const { fetch, sent } = stubbed({ [`${api}/a`]: { prepare: change }, [`${api}/b`]: { prepare: replace } });
    for (const path of ['/a', '/b']) await fetch(api + path, { method: 'POST', body: 'old' });
    expect([sent[0].headers.get('x-a'), await sent[0].text()]).toEqual(['1', 'old']);
    expect([sent[1].url, await sent[1].text()]).toEqual([`${api}/new`, 'new']);
  });

  test('gives a new form its own boundary', async () => {
    const formWith = (value) => {
      const form = new FormData();
      form.set('id', value);
      return form;
    };
    const { fetch, sent } = stubbed({ [api]: { prepare: () => ({ body: formWith('new') }) } });
    await fetch(api, { method: 'POST', body: formWith('old') });
    expect((await sent[0].formData()).get('id')).toBe('new');
  });
});
