// @vitest-environment node
// What the core does about a 429 without the feature `refusals`.
import { createCore, retries } from 'sluice-fetch/core';
import { describe, expect, test } from 'vitest';
import { advance, origin, range, useFakeClock, watch } from '../rig.js';

useFakeClock();

const refusal = (seconds) => new Response(null, { status: 429, headers: seconds ? { 'retry-after': seconds } : {} });

describe.each([
  ['the bare core', []],
  ['the core with retries', [retries]],
])('%s', (_name, use) => {
  function open(respond) {
    const start = Date.now();
    const sent = [];
    const fetch = async (url) => {
      sent.push([new URL(url).pathname, Date.now() - start]);
      return respond(Date.now() - start, sent.length) ?? new Response();
    };
    const core = createCore({ use, fetch });
    return { core, sent, call: (path, init) => watch(core.fetch(origin + path, init)) };
  }

  test('holds a collection for the wait that is named, and no other', async () => {
    const { sent, call } = open((_time, count) => (count === 1 && refusal(5)) || undefined);
    call('/api/notes/1');
    await advance(1000);
    call('/api/notes/2');
    call('/api/users/1');
    await advance(5000);
    expect(sent).toEqual([
      ['/api/notes/1', 0],
      ['/api/users/1', 1000],
      ['/api/notes/1', 5000],
      ['/api/notes/2', 5000],
    ]);
  });

  test('gets a backlog through a limit that names no wait', async () => {
    const used = new Map();
    const { call } = open((time) => {
      const second = Math.floor(time / 1000);
      return used.set(second, (used.get(second) ?? 0) + 1).get(second) > 10 ? refusal() : undefined;
    });
    const replies = range(60, (index) => call(`/items/${index}`));
    await advance(120_000);
    expect(replies.map(({ value }) => value.status)).toEqual(range(60, () => 200));
  });

  test('sends a lone login that is always refused three times', async () => {
    const { sent, call } = open(() => refusal());
    const reply = call('/login', { method: 'POST' });
    await advance(5000);
    expect([reply.value.status, sent.length]).toEqual([429, 3]);
  });

  test('answers a backlog that is always refused', async () => {
    const { call } = open(() => refusal());
    const replies = range(5, (index) => call(`/items/${index}`));
    await advance(150_000);
    expect(replies.map(({ value }) => value.status)).toEqual(range(5, () => 429));
  });

  test('answers at once when an hour is named, and still sends a later call', async () => {
    const { call } = open((time) => (time < 20_000 ? refusal(3600) : undefined));
    const early = range(3, (index) => call(`/items/${index}`));
    await advance();
    expect(early.map(({ value }) => value.status)).toEqual([429, 429, 429]);
    await advance(20_000);
    const later = call('/items/3');
    await advance();
    expect(later.value.status).toBe(200);
  });

  test('ends the pause on retryNow', async () => {
    const { core, call } = open((_time, count) => (count === 1 ? refusal(60) : undefined));
    const reply = call('/items/1');
    await advance(1000);
    core.retryNow();
    await advance();
    expect(reply.value.status).toBe(200);
  });
});
