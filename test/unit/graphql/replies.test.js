// @vitest-environment node
import { arrayBatch, graphql, tempIds } from 'sluice-fetch';
import { describe, expect, test } from 'vitest';
import { advance, API, crash, finish, openTab, range, reasonsOf, server, useWorld } from '../storage/world.js';

useWorld();

const QUERY = 'query { notes { id } }';
const MUTATION = 'mutation { addNote { id } }';

function open(rule, options) {
  const tab = openTab({ ...graphql, persist: false, idempotencyKey: false, ...rule }, options);
  const headers = { 'content-type': 'application/json' };
  const ask = (query, variables, throttle) =>
    tab.queue('POST /graphql', JSON.stringify({ query, variables }), throttle, { headers });
  return { ...tab, ask };
}

/** The first call gets this reply, and later ones succeed. Returns the times of the calls. */
function answerOnce(json, init) {
  const times = [];
  server.respond = () => (times.push(Date.now()) === 1 ? Response.json(json, init) : Response.json({ data: { a: 1 } }));
  return times;
}

const coded = (code, path) => ({ message: 'No', path, extensions: { code } });

describe('throttling', () => {
  test.for([QUERY, MUTATION])('Shopify is asked again once its bucket holds the cost of %s', async (query) => {
    const throttleStatus = { maximumAvailable: 1000, currentlyAvailable: 52, restoreRate: 50 };
    const times = answerOnce({
      errors: [coded('THROTTLED')],
      extensions: { cost: { requestedQueryCost: 202, throttleStatus } },
    });
    const response = await finish(open().ask(query).result);
    expect(await response.json()).toEqual({ data: { a: 1 } });
    expect(times[1] - times[0]).toBeGreaterThanOrEqual(3000);
    expect(times[1] - times[0]).toBeLessThan(4500);
  });

  test.for(['RATE_LIMITED', 'RATE_LIMIT'])("GitHub's %s is waited out until the reset in its headers", async (type) => {
    const reset = Date.now() + 5000;
    const headers = { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': `${reset / 1000}` };
    const times = answerOnce({ errors: [{ type, message: 'API rate limit exceeded' }] }, { headers });
    await finish(open().ask(MUTATION).result);
    expect(times[1]).toBeGreaterThanOrEqual(reset);
  });

  test.for([
    ['a refusal without its cost', { errors: [coded('THROTTLED')], extensions: { cost: { requestedQueryCost: 9 } } }],
    ['its only field refused', { data: { addNote: null }, errors: [coded('RATE_LIMITED', ['addNote'])] }],
    ["a limiter's own JSON under a 429", { errors: [{ detail: 'Slow down' }] }, 429],
    ['text for errors under a 429', { errors: 'Slow down' }, 429],
  ])('a mutation goes again after %s', async ([, json, status]) => {
    const times = answerOnce(json, { status });
    await finish(open().ask(MUTATION).result);
    expect(times).toHaveLength(2);
  });

  test('a query goes again when a refused field has wiped out its data', async () => {
    const times = answerOnce({ data: null, errors: [coded('RATE_LIMITED', ['notes'])] });
    await finish(open().ask(QUERY).result);
    expect(times).toHaveLength(2);
  });

  test.for([
    ['another field has a value', { data: { a: false, b: null }, errors: [coded('THROTTLED', ['b'])] }, 429],
    ['another field gave null with no error', { data: { a: null, b: null }, errors: [coded('THROTTLED', ['b'])] }, 200],
    ['the error lies below its field', { data: { a: null }, errors: [coded('THROTTLED', ['a', 'author'])] }, 429],
    ['a refused field has wiped out the others', { data: null, errors: [coded('THROTTLED', ['b'])] }, 429],
    ['it was one of a list', [{ errors: [coded('THROTTLED')] }, { data: { a: 1 } }], 429],
    ['another error has another cause', { errors: [coded('THROTTLED'), coded('INTERNAL_SERVER_ERROR')] }, 200],
  ])('a mutation is not repeated if %s', async ([, json, status]) => {
    const times = answerOnce(json, { status });
    const response = await finish(open().ask(MUTATION).result);
    expect(await response.json()).toEqual(json);
    expect(times).toHaveLength(1);
  });
});

describe('signing out', () => {
  test.for([
    [2, { errors: [coded('UNAUTHENTICATED')] }, 200],
    [2, { data: null, errors: [coded('UNAUTHENTICATED', ['addNote'])] }, 200],
    [2, { errors: [{ message: 'Who are you?' }] }, 401],
    [1, { data: null, errors: [coded('UNAUTHENTICATED', ['addNote', 'author'])] }, 401],
    [1, { data: null, errors: [coded('UNAUTHENTICATED', ['aLaterField'])] }, 200],
    [1, { errors: [coded('FORBIDDEN')] }, 200],
  ])('a mutation is sent %i times after %j under a %i', async ([sent, json, status]) => {
    const times = answerOnce(json, { status });
    let refreshes = 0;
    await finish(open({ reauthenticate: () => refreshes++ }).ask(MUTATION).result);
    expect([times.length, refreshes]).toEqual([sent, sent - 1]);
  });
});

describe('errors under a 200', () => {
  const partial = { data: { a: 1, b: null }, errors: [coded('NOT_FOUND', ['b'])] };

  test.for([
    ['a mutation with errors fails its sequence', MUTATION, partial, 1],
    ['a mutation with an empty list of errors does not', MUTATION, { data: { a: 1 }, errors: [] }, 2],
    ['a mutation with a field named errors does not', MUTATION, { data: { a: { errors: ['x'] } } }, 2],
    ['a query with errors does not', QUERY, partial, 2],
  ])('%s, and its caller gets the reply', async ([, query, json, sent]) => {
    const times = answerOnce(json);
    const { ask } = open({ sequence: 'edits' });
    const [first] = await finish(Promise.allSettled([ask(query).result, ask(MUTATION).result]));
    expect(await first.value.json()).toEqual(json);
    expect(times).toHaveLength(sent);
  });

  test.for(['application/graphql-response+json; charset=utf-8', 'Application/JSON'])(
    'a restored mutation that is refused in %s is kept in failed()',
    async (type) => {
      const rule = { persist: true, idempotent: true };
      const tab = open(rule);
      tab.pause();
      await finish(tab.ask(MUTATION).persisted);
      await crash();
      answerOnce(partial, { headers: { 'content-type': type } });
      const reloaded = open(rule);
      await advance(2000);
      expect(await reasonsOf(reloaded)).toEqual(['rejected']);
    },
  );

  test.for(['multipart/mixed; boundary="-"', 'text/event-stream'])('a reply in %s is not waited for', async (type) => {
    server.respond = () => new Response(new ReadableStream(), { headers: { 'content-type': type } });
    expect((await finish(open().ask(QUERY).result, 100)).status).toBe(200);
  });

  test('a body that breaks off fails only for the caller who reads it', async () => {
    const body = new ReadableStream({ pull: (controller) => controller.error(new TypeError('terminated')) });
    server.respond = () => new Response(body, { headers: { 'content-type': 'application/json' } });
    const { ask, errors } = open();
    await expect((await finish(ask(QUERY).result)).json()).rejects.toThrow('terminated');
    expect(errors).toEqual([]);
  });
});

test('queries share calls through arrayBatch, each with its own result, and mutations never do', async () => {
  const run = ({ variables }) => ({ data: variables });
  server.respond = ({ body }) => Response.json(body[0] === '[' ? JSON.parse(body).map(run) : run(JSON.parse(body)));
  const { ask } = open({ batch: arrayBatch({ endpoint: `${API}/graphql` }) });
  const tickets = range(40).map((n) => ask(n < 20 ? QUERY : MUTATION, { n }));
  const results = await finish(Promise.all(tickets.map(async ({ result }) => (await result).json())));

  expect(results).toEqual(range(40).map((n) => ({ data: { n } })));
  const batches = server.bodies.filter((body) => body[0] === '[');
  const batched = batches.flatMap((body) => JSON.parse(body)).map(({ query }) => query);
  expect(new Set(batched)).toEqual(new Set([QUERY]));
  expect(batched.length).toBeGreaterThan(10);
});

describe('a temporary id in variables', () => {
  const rule = { persist: true, idempotent: true, idOf: async (response) => (await response.json()).data.addNote.id };

  async function createThenRenameAndReload(reply) {
    const tab = open(rule, { use: [tempIds] });
    const id = tab.tempId();
    tab.pause();
    tab.ask(MUTATION, {}, { creates: id });
    await finish(tab.ask('mutation ($input: Rename!) { rename(input: $input) }', { input: { id } }).persisted);
    await crash();
    answerOnce(reply);
    const reloaded = open(rule, { use: [tempIds] });
    await advance(2000);
    return reloaded;
  }

  test('is replaced by what idOf finds', async () => {
    await createThenRenameAndReload({ data: { addNote: { id: 'Tm90ZTo3' } } });
    expect(server.bodies.map((body) => JSON.parse(body).variables)).toEqual([{}, { input: { id: 'Tm90ZTo3' } }]);
  });

  test('is never sent if its create has errors', async () => {
    const tab = await createThenRenameAndReload({ data: null, errors: [coded('BAD_USER_INPUT', ['addNote'])] });
    expect(await reasonsOf(tab)).toEqual(['rejected', 'dependency-failed']);
    expect(server.calls).toHaveLength(1);
    expect(tab.errors).toEqual([]);
  });
});
