// @vitest-environment node
// What an app can say of a request or a reply, in place of its method and status.
import { arrayBatch, createThrottler, pendingWrites } from 'sluice-fetch';
import { describe, expect, test } from 'vitest';
import { advance, API, crash, fateOf, finish, openTab, range, server, sleep, useWorld } from '../storage/world.js';

useWorld();

const open = (rule, options) => openTab({ persist: false, idempotencyKey: false, ...rule }, options);
const READ = { readOnly: true };
const all = (promises) => finish(Promise.all(promises));

const failOnce = (status) => (server.respond = () => (server.calls.length === 1 ? status : 200));

describe('repeating', () => {
  test.for([
    ['POST', {}, 1],
    ['POST', READ, 2],
    ['POST', { idempotent: true }, 2],
    ['PATCH', { idempotent: true }, 2],
    ['POST', { readOnly: true, idempotent: false }, 2],
    ['PUT', {}, 2],
    ['PUT', { readOnly: false }, 2],
    ['PUT', { idempotent: false }, 1],
    ['DELETE', { idempotent: false }, 1],
    ['GET', { idempotent: false }, 1],
  ])('a failed %s with %j is sent %i times, by its own option or its rule', async ([method, options, times]) => {
    for (const status of [500, 502]) {
      for (const [rule, own] of [[options], [{}, options]]) {
        server.calls.length = 0;
        failOnce(status);
        await finish(open(rule).send(`${method} /notes`, undefined, own));
        expect(server.calls).toHaveLength(times);
      }
    }
  });

  test("a call's own option overrules its rule's", async () => {
    failOnce(500);
    expect(await finish(fateOf(open(READ).send('POST /notes', 'a', { readOnly: false })))).toBe(500);
  });

  test('a key makes a write safe to repeat where its method does not', async () => {
    failOnce(500);
    expect(await finish(fateOf(open({ idempotencyKey: true, idempotent: false }).send('PUT /notes', 'a')))).toBe(200);
  });

  test('a stream is never sent twice', async () => {
    failOnce(500);
    const sent = open(READ).send('POST /search', new Blob(['a']).stream(), {}, { duplex: 'half' });
    expect(await finish(fateOf(sent))).toBe(500);
  });

  test('a 503 with Retry-After is waited out by a read-only POST, and not by a PUT that is unsafe', async () => {
    const respond = () => failOnce(new Response(null, { status: 503, headers: { 'retry-after': '2' } }));
    respond();
    expect(await finish(fateOf(open({ idempotent: false }).send('PUT /notes', 'a')))).toBe(503);
    server.calls.length = 0;
    respond();
    const start = Date.now();
    expect(await finish(fateOf(open(READ).send('POST /search', 'a')))).toBe(200);
    expect(Date.now() - start).toBeGreaterThanOrEqual(2000);
  });
});

describe('dedupe', () => {
  const echoes = (replies) => all(replies.map(async (reply) => (await (await reply).json()).echo));

  test('read-only POSTs share a call only if their bodies are the same', async () => {
    const { send } = open({ ...READ, dedupe: true });
    const bodies = ['a', 'b', 'a', 'a ', 'b'];
    expect(await echoes(bodies.map((body) => send('POST /search', body)))).toEqual(bodies);
    expect(server.bodies).toEqual(['a', 'b', 'a ']);
  });

  test.for([
    ['a form', (send, text) => send('POST /search', new URLSearchParams({ text }))],
    ['a blob', (send, text) => send('POST /search', new Blob([`text=${text}`]))],
    ['bytes', (send, text) => send('POST /search', new TextEncoder().encode(`text=${text}`))],
    ['a stream', (send, text) => send('POST /search', new Blob([`text=${text}`]).stream(), {}, { duplex: 'half' })],
    ['a Request', (_, text, fetch) => fetch(new Request(`${API}/search`, { method: 'POST', body: `text=${text}` }))],
  ])('different bodies in %s never share a reply', async ([, ask]) => {
    const { send, fetch } = open({ ...READ, dedupe: true });
    expect(await echoes([ask(send, 'a', fetch), ask(send, 'b', fetch)])).toEqual(['text=a', 'text=b']);
  });

  test.for([{}, { idempotent: true }])('writes with %j are never shared', async (rule) => {
    const { send } = open({ ...rule, dedupe: true });
    await all([send('POST /notes', 'a'), send('POST /notes', 'a')]);
    expect(server.calls).toHaveLength(2);
  });

  test.for([
    ['a write parts', {}, 3],
    ['a read-only POST does not part', READ, 2],
  ])('%s two equal reads', async ([, between, calls]) => {
    const { send } = open({ dedupe: true });
    await all([send('POST /search', 'a', READ), send('POST /other', 'b', between), send('POST /search', 'a', READ)]);
    expect(server.calls).toHaveLength(calls);
  });
});

describe('replace', () => {
  test.for([
    ['cuts off a read-only POST', READ, 'ReplacedError'],
    ['spares a write', { idempotent: true }, 200],
  ])('%s while it is in flight', async ([, rule, fate]) => {
    server.respond = () => sleep(1000);
    const { send } = open({ ...rule, replace: 'search' });
    const older = fateOf(send('POST /search', 'a'));
    await advance(500);
    expect(await all([older, fateOf(send('POST /search', 'ab'))])).toEqual([fate, 200]);
  });

  test('is refused for a PATCH only if that is a write', async () => {
    const { send } = open({ replace: 'draft' });
    const fates = [fateOf(send('PATCH /preview', 'a')), fateOf(send('PATCH /preview', 'a', READ))];
    expect(await all(fates)).toEqual(['TypeError', 200]);
  });
});

describe('order, keys and storage', () => {
  test.for([
    ['two writes go in turn', {}, {}, 1],
    ['a read-only PUT waits for no write', {}, READ, 2],
    ['a read-only PUT holds up no write', READ, {}, 2],
  ])('at one URL, %s', async ([, first, second, inFlight]) => {
    server.respond = () => sleep(1000);
    const { send } = open();
    const both = [send('PUT /notes/1', 'a', first), send('PUT /notes/1', 'b', second)];
    await advance(500);
    expect(server.calls).toHaveLength(inFlight);
    await all(both);
  });

  test('a rule gives a key to a write, and none to a read-only POST', async () => {
    const { send } = open({ idempotencyKey: true });
    await all([send('POST /notes', 'a'), send('POST /search', 'b', READ)]);
    expect(server.calls.map(({ key }) => key)).toEqual([expect.any(String), undefined]);
  });

  test.for([true, () => true])('a rule with persist: %s stores no read-only POST', async (persist) => {
    const tab = open({ persist, idempotent: true });
    tab.pause();
    tab.queue('POST /search', 'read', READ);
    await finish(tab.queue('POST /notes', 'write').persisted);
    await crash();
    open({ persist, idempotent: true });
    await advance(2000);
    expect(server.bodies).toEqual(['write']);
  });

  test('a read-only POST waits for no stored write at its URL', async () => {
    server.respond = ({ body }) => (body === 'write' ? 502 : 200);
    const tab = open({ persist: true, idempotent: true });
    tab.queue('POST /graphql', 'write');
    await advance(1000);
    expect(await finish(fateOf(tab.send('POST /graphql', 'read', READ)), 100)).toBe(200);
  });

  test.for([
    [{}, 'superseded'],
    [READ, 'rejected'],
    [{ ...READ, persist: true }, 'rejected'],
  ])('after a PUT with %j, a failed write to its URL is %s', async ([options, reason]) => {
    failOnce(422);
    const tab = open();
    tab.queue('PUT /notes/1', 'a', { persist: true });
    await advance();
    await finish(tab.send('PUT /notes/1', 'b', options));
    await advance();
    expect(await finish(tab.failed())).toMatchObject([{ reason }]);
  });

  test('a read-only POST that its call has stored is no pending write', async () => {
    const tab = open({ persist: true, idempotent: true }, { use: [pendingWrites] });
    tab.pause();
    await all([
      tab.queue('POST /report', 'a', { ...READ, persist: true }).persisted,
      tab.queue('POST /notes').persisted,
    ]);
    expect(await finish(tab.stored())).toHaveLength(2);
    expect(tab.pending(API).map(({ request }) => request.url)).toEqual([`${API}/notes`]);
  });

  test('a stored POST whose call said idempotent goes again after its page died mid-attempt', async () => {
    server.respond = () => (server.calls.length === 1 ? new Promise(() => {}) : 200);
    open({ persist: true }).queue('POST /notes', 'a', { idempotent: true });
    await advance(500);
    await crash();
    open({ persist: true });
    await advance(15_000);
    expect(server.bodies).toEqual(['a', 'a']);
  });
});

describe('body', () => {
  test("a rule's function gets a string as it is, and nothing for any other body", async () => {
    const seen = [];
    const { send, fetch } = open({ readOnly: ({ body }) => void seen.push(body) });
    const bodies = ['é\r\n', '', undefined, new Blob(['a']), new URLSearchParams('a=1')];
    await all(bodies.map((body) => send('POST /notes', body)));
    await finish(fetch(new Request(`${API}/notes`, { method: 'POST', body: 'a' })));
    await finish(fetch(new Request(`${API}/notes`), { method: 'POST', body: 'b', cache: 'no-store' }));
    expect(seen).toEqual(['é\r\n', '', undefined, undefined, undefined, undefined, 'b']);
  });

  test("a batch adapter's match can keep a request out by its body", async () => {
    server.respond = ({ body }) => new Response(body);
    const batch = arrayBatch({ endpoint: `${API}/events`, match: ({ body }) => !body.includes('alone') });
    const { send } = open({ batch });
    await all(range(20).map((n) => send('POST /events', n === 7 ? '{"alone":true}' : `{"n":${n}}`)));
    expect(server.bodies).toContain('{"alone":true}');
    expect(server.bodies.length).toBeLessThan(10);
  });
});

describe('the tests of a reply', () => {
  const HOOKS = ['isThrottled', 'isSignedOut', 'isTransient', 'isRejected'];

  test.for([
    [200, undefined, 4],
    [200, 'isRejected', 4],
    [200, 'isTransient', 3],
    [200, 'isSignedOut', 2],
    [200, 'isThrottled', 1],
    [422, undefined, 3],
    [500, undefined, 3],
    [401, undefined, 2],
    [429, undefined, 1],
  ])('about a %i, with a yes from %s, the first %i are asked in order', async ([status, saysYes, count]) => {
    server.respond = () => status;
    const asked = [];
    const hook =
      (name) =>
      async (response, { method, body }) => {
        asked.push([name, (await response.json()).echo, method, body]);
        return name === saysYes || undefined;
      };
    const rule = Object.fromEntries(HOOKS.toReversed().map((name) => [name, hook(name)]));
    const response = await finish(open({ ...rule, retry: false }).send('POST /notes', 'a'));
    expect(asked).toEqual(HOOKS.slice(0, count).map((name) => [name, 'a', 'POST', 'a']));
    expect(await response.json()).toEqual({ echo: 'a' });
  });

  test('a rejected 200 is not repeated, reaches its caller, and fails the steps behind it', async () => {
    const { send } = open({ isRejected: () => true, sequence: 'edits' });
    const fates = [send('PUT /notes/1', 'a'), send('PUT /notes/2', 'b')].map(fateOf);
    expect(await all(fates)).toEqual([200, 'DependencyError']);
    expect(server.bodies).toEqual(['a']);
  });

  test('a stored write with a rejected 200 is kept with its reply, and may have run', async () => {
    const tab = open({ isRejected: () => true, persist: true, idempotent: true });
    tab.queue('POST /notes', 'a');
    await advance(1000);
    const [failed] = await finish(tab.failed());
    expect(failed).toMatchObject({ reason: 'rejected', mayHaveRun: true });
    expect(await failed.response.json()).toEqual({ echo: 'a' });
  });

  test('each item of a batch is judged by itself', async () => {
    server.respond = ({ body }) => new Response(body);
    const tab = open({
      batch: arrayBatch({ endpoint: `${API}/events` }),
      isRejected: async (response) => (await response.json()).n === 7,
    });
    const first = range(20).map((n) => tab.send('POST /events', `{"n":${n}}`, { sequence: `row ${n}` }));
    const next = range(20).map((n) => fateOf(tab.send('PUT /rows', '{}', { sequence: `row ${n}` })));
    await all(first);
    expect(await all(next)).toEqual(range(20).map((n) => (n === 7 ? 'DependencyError' : 200)));
    expect(server.bodies.some((body) => body.includes('{"n":7},'))).toBe(true);
  });

  test('an isRejected that throws is reported, and has no say', async () => {
    const tab = open({ isRejected: () => JSON.parse('<'), sequence: 'edits' });
    expect(await all([tab.send('PUT /notes/1'), tab.send('PUT /notes/2')].map(fateOf))).toEqual([200, 200]);
    expect(tab.errors.map(({ name }) => name)).toEqual(['SyntaxError', 'SyntaxError']);
  });
});

describe('wrong values', () => {
  test.for(['readOnly', 'idempotent', 'isRejected'])('a rule with %s: "yes" is refused by name', (name) => {
    expect(() => createThrottler({ rules: { [API]: { [name]: 'yes' } } })).toThrow(new RegExp(`${name}.*"yes"`));
  });

  test.for(['readOnly', 'idempotent'])('a call is not sent if %s is no boolean, such as a promise', async (name) => {
    await expect(open().send('POST /notes', 'a', { [name]: 'false' })).rejects.toThrow(name);
    await expect(open({ [name]: async () => false }).send('POST /notes', 'a')).rejects.toThrow(name);
    await advance();
    expect(server.calls).toEqual([]);
  });
});
