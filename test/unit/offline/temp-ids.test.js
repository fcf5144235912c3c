// @vitest-environment node
import { DependencyError, WaitTimeoutError } from 'sluice-fetch';
import { beforeEach, describe, expect, test } from 'vitest';
import { readDatabase, textOf } from '../storage/platform.js';
import {
  advance,
  API,
  crash,
  DAY,
  fateOf,
  finish,
  range,
  reasonsOf,
  server,
  session,
  skip,
  sleep,
  useWorld,
} from '../storage/world.js';
import { effects, json, numberCreates, open } from './rig.js';

useWorld();
beforeEach(() => numberCreates());

const asJson = { headers: { 'content-type': 'application/json' } };

function create(tab, fields = {}, throttle, path = '/notes') {
  const id = tab.tempId();
  tab.queue(`POST ${path}`, json(fields), { creates: id, ...throttle });
  return id;
}

const retryFirst = async (tab, changes) => finish((await finish(tab.failed()))[0].retry(changes));

describe.each([
  ['stored', () => open()],
  ['not stored', () => open({ persist: false })],
  ['with no storage', () => open({ persist: false }, { storage: undefined })],
])('%s', (_, openOne) => {
  test('a request waits for the create, whatever its priority, and goes with the real id', async () => {
    const tab = openOne();
    const id = create(tab);
    const ticket = tab.queue('PUT /pins/1', json({ note: id }), { priority: 9 });
    expect(ticket.blockedBy).toBe('sequence');
    expect(tab.realId(id)).toBeUndefined();
    await finish(ticket.result);
    expect(effects()).toEqual(['POST /notes {}', 'PUT /pins/1 {"note":100}']);
    expect(tab.realId(id)).toBe(100);
  });

  test('so does a read, and a Request with a JSON body', async () => {
    const tab = openOne();
    const id = create(tab);
    const request = new Request(`${API}/pins/1`, { method: 'PUT', body: json([id]), ...asJson });
    await finish(Promise.all([tab.send(`GET /notes/${id}`), tab.fetch(request)]));
    expect(server.calls.map(({ path, body }) => path + body).toSorted()).toEqual([
      '/notes/100',
      '/notes{}',
      '/pins/1[100]',
    ]);
  });

  test.each([
    ['URLSearchParams', false],
    ['URLSearchParams', true],
    ['FormData', false],
    ['FormData', true],
  ])('so does a field of %s (in a Request: %s), and the rest of the form stays as it is', async (kind, isWrapped) => {
    const tab = openOne();
    const id = create(tab);
    const bytes = Uint8Array.from(range(256));
    const body = new globalThis[kind]();
    if (kind === 'FormData') body.append('photo', new File([bytes, id], 'é.png'));
    for (const value of [id, `see ${id}`, id]) body.append('note', value);
    const { fetch } = server;
    let form;
    server.fetch = async (input, init) => {
      const request = new Request(input, init);
      if (request.method === 'PUT') form = await request.clone().formData();
      return fetch(request);
    };
    const call = [`${API}/pins/1`, { method: 'PUT', body }];
    await finish(isWrapped ? tab.fetch(new Request(...call)) : tab.fetch(...call));
    expect(form.getAll('note')).toEqual(['100', `see ${id}`, '100']);
    if (kind === 'FormData')
      expect(await form.get('photo').arrayBuffer()).toEqual(await new Blob([bytes, id]).arrayBuffer());
  });

  test('an edit by the real id does not overtake a slow one by the temporary id', async () => {
    const tab = openOne();
    const id = tab.tempId();
    const created = tab.send('POST /notes', '{}', { creates: id });
    tab.queue(`PUT /notes/${id}`, 'older');
    const { respond } = server;
    server.respond = (call) => (call.body === 'older' ? sleep(3000) : respond(call));
    await finish(created);
    await finish(tab.send('PUT /notes/100', 'newer'));
    await advance(5000);
    expect(effects().slice(1)).toEqual(['PUT /notes/100 older', 'PUT /notes/100 newer']);
  });

  test('a request fails unsent if its create is refused, is aborted or was never made', async () => {
    const tab = openOne();
    const [refused, aborted, unmade] = range(3).map(tab.tempId);
    void tab.send('POST /a', json('bad'), { creates: refused });
    const ticket = tab.queue('POST /b', '{}', { creates: aborted });
    const fates = [refused, aborted, unmade].map((id) => fateOf(tab.send(`PUT /notes/${id}`, '{}')));
    ticket.abort();
    expect(await finish(Promise.all(fates))).toEqual(range(3).map(() => DependencyError.name));
    expect(server.calls.map(({ path }) => path)).toEqual(['/a']);
  });

  test('a create that is called later is not waited for', async () => {
    const tab = openOne();
    const id = tab.tempId();
    const fate = fateOf(tab.send(`PUT /notes/${id}`, '{}'));
    const created = tab.send('POST /notes', '{}', { creates: id });
    expect(await finish(fate)).toBe('DependencyError');
    expect((await finish(created)).status).toBe(201);
  });

  test('two requests cannot create one id', async () => {
    const tab = openOne();
    const id = create(tab);
    await expect(tab.send('POST /notes', '{}', { creates: id })).rejects.toThrow('no other request creates');
    await advance();
    await expect(tab.send('POST /notes', '{}', { creates: id })).rejects.toThrow('no other request creates');
  });
});

describe('the real id', () => {
  async function sentWith(reply, rule) {
    numberCreates(reply);
    const tab = open(rule);
    const id = create(tab);
    await finish(tab.send(`PUT /notes/${id}`, json({ id })));
    return effects()[1];
  }
  const at =
    (location, status = 201) =>
    () =>
      new Response(null, { status, headers: { location } });

  test.each([
    ['a number', () => Response.json({ id: 0 }), 'PUT /notes/0 {"id":0}'],
    ['a string of digits', () => Response.json({ id: '7' }), 'PUT /notes/7 {"id":"7"}'],
    ['a string to escape', () => Response.json({ id: 'a/b?"$&' }), 'PUT /notes/a%2Fb%3F%22%24%26 {"id":"a/b?\\"$&"}'],
    [
      'a long number',
      () => new Response('{"id":9007199254740993}'),
      'PUT /notes/9007199254740993 {"id":9007199254740993}',
    ],
    ['under the name ID', () => Response.json({ ID: 31 }), 'PUT /notes/31 {"id":31}'],
    ['an OData key', at('/odata/Sites(31)'), 'PUT /notes/31 {"id":31}'],
    ['a named OData key', at(`${API}/odata/Sites(Code=%27a%27)`), 'PUT /notes/a {"id":"a"}'],
    ['a number in another collection', at('/v2/items/31'), 'PUT /notes/31 {"id":"31"}'],
    ['the end of Location', at('/notes/a%20b/?v=1'), 'PUT /notes/a%20b {"id":"a b"}'],
  ])('may be %s', async (_, reply, expected) => expect(await sentWith(reply)).toBe(expected));

  test('may be nested, for idOf to find', async () => {
    const idOf = async (response) => (await response.json()).data.note.id;
    const reply = (id) => Response.json({ id: 'envelope', data: { note: { id } } });
    expect(await sentWith(reply, { idOf })).toBe('PUT /notes/100 {"id":100}');
  });

  test.each([
    ['none', () => Response.json({ data: { id: 1 } })],
    ['an object', () => Response.json({ id: {} })],
    ['two dots', () => Response.json({ id: '..' })],
    ['an OData key of two parts', at('/odata/Lines(Order=1,Line=2)')],
    ['the Location of a page', at('/notes/31/edit')],
    ['the Location of the collection', at('/notes/')],
    ['the status page of a 202', at('/jobs/7', 202)],
  ])('is missing if the reply has %s: both requests are kept, and an error says why', async (_, reply) => {
    numberCreates(reply);
    const tab = open();
    tab.queue(`PUT /notes/${create(tab)}`, '{}');
    await advance();
    expect(await reasonsOf(tab)).toEqual(['unknown-outcome', 'dependency-failed']);
    expect(tab.errors.map(String)).toEqual([expect.stringMatching(/POST .*\/notes: .*its reply has no id.*idOf/)]);
    expect(server.calls).toHaveLength(1);
  });

  test('is found by a retry once idOf is mended, with no second create', async () => {
    numberCreates((id) => Response.json({ noteId: id }));
    const old = open();
    old.queue(`PUT /notes/${create(old)}`, 'text');
    await advance();
    await crash();
    await retryFirst(open({ idOf: async (response) => (await response.json()).noteId }));
    await advance();
    expect(effects()).toEqual(['POST /notes {}', 'PUT /notes/100 text']);
  });

  test("is the caller's to read too", async () => {
    const tab = open();
    const response = await finish(tab.send('POST /notes', '{}', { creates: tab.tempId() }));
    expect(await response.json()).toEqual({ id: 100 });
  });
});

describe('what is replaced', () => {
  async function sent(target, body, init) {
    const tab = open();
    const id = create(tab);
    await finish(tab.send(target.replaceAll('ID', id), body?.replaceAll('ID', id), {}, init));
    const { path, body: text } = server.calls.find(({ method }) => method !== 'POST');
    return `${path} ${text}`.trim().replaceAll(id, 'ID');
  }

  test.each([
    ['/notes/ID/tags', '/notes/100/tags'],
    ["/Notes('ID')", "/Notes('100')"],
    ['/tags?note=ID&also=ID', '/tags?note=100&also=100'],
    ['/notes?id=eq.ID', '/notes?id=eq.100'],
    ['/notes?id=in.%28ID%2CID%29', '/notes?id=in.%28100%2C100%29'],
    ['/search?q=about+ID', '/search?q=about+ID'],
    ['/search?q=https%3A%2F%2Fapp%2FID', '/search?q=https%3A%2F%2Fapp%2FID'],
  ])('in the URL %s', async (path, expected) => expect(await sent(`GET ${path}`)).toBe(expected));

  test.each([
    ['{"a":[{"b":"ID"}],"n":9007199254740993, "f":1.0}', '{"a":[{"b":100}],"n":9007199254740993, "f":1.0}'],
    ['{"ID" : "ID"}', '{"100" : 100}'],
    ['["\\\\","ID"]', '["\\\\",100]'],
  ])('in the JSON %s', async (body, expected) => expect(await sent('PUT /x', body, asJson)).toBe(`/x ${expected}`));

  test.each([
    ['{"text":"see ID"}', asJson],
    ['{"text":"ID "}', asJson],
    ['{"text":"say \\"ID"}', asJson],
    ['{"text":"{\\"id\\":\\"ID\\"}"}', asJson],
    ['{"text":"tmp-1"}', asJson],
    ['ID', {}],
    ['"ID"', {}],
    ['He wrote "ID" on it', {}],
  ])('nothing in the text %s', async (body, init) => expect(await sent('PUT /x', body, init)).toBe(`/x ${body}`));

  test("nothing of a create's own id", async () => {
    const tab = open();
    const id = tab.tempId();
    await finish(tab.send(`POST /notes/${id}`, json({ id }), { creates: id }));
    expect(effects()).toEqual([`POST /notes/${id} {"id":"${id}"}`]);
  });
});

describe('when a create fails', () => {
  test('its retry brings back all that needed it, called before or after, in order', async () => {
    const tab = open();
    const parent = create(tab, 'bad');
    const child = create(tab, { parent }, {}, '/tags');
    tab.queue(`PUT /tags/${child}`, 'first');
    await advance();
    tab.queue(`PUT /tags/${child}`, 'second');
    await advance();
    expect(await reasonsOf(tab)).toEqual(['rejected', ...range(3).map(() => 'dependency-failed')]);

    await crash();
    const next = open();
    await retryFirst(next, { body: '{}' });
    await advance(2000);
    expect(effects()).toEqual([
      'POST /notes {}',
      'POST /tags {"parent":100}',
      'PUT /tags/101 first',
      'PUT /tags/101 second',
    ]);
    expect(await reasonsOf(next)).toEqual([]);
  });

  test.each([
    [0, 1],
    [1, 0],
  ])('a request that needs two keeps its place when they are retried as %i, %i', async (...order) => {
    const tab = open();
    const [tag, note] = [create(tab, 'bad', {}, '/tags'), create(tab, 'bad')];
    tab.queue(`PUT /notes/${note}`, json({ tag }));
    tab.queue(`PUT /notes/${note}`, json({ tag: null }));
    await advance();
    const failed = await finish(tab.failed());
    for (const index of order) await finish(failed[index].retry({ body: '{}' }).then(() => sleep(1000)));
    expect(server.bodies.slice(4)).toEqual([json({ tag: tab.realId(tag) }), json({ tag: null })]);
  });

  test('a sign-in page is not taken for a reply without an id', async () => {
    const tab = open();
    numberCreates(() => new Response('<!doctype html><html></html>', { headers: { 'content-type': 'text/html' } }));
    tab.queue(`PUT /notes/${create(tab)}`, 'text');
    await advance();
    expect(await reasonsOf(tab)).toEqual([]);
    numberCreates();
    tab.retryNow();
    await advance();
    expect(effects().at(-1)).toBe('PUT /notes/100 text');
  });

  test('its retry cannot put an older edit over a newer, since that fails with it and comes back too', async () => {
    const tab = open();
    tab.queue('PATCH /notes/5', json({ tag: create(tab, 'bad', {}, '/tags') }));
    tab.queue('PATCH /notes/5', 'newer');
    await advance();
    tab.queue('PATCH /notes/5', 'newest');
    await advance();
    await retryFirst(tab, { body: '{}' });
    await advance();
    expect(effects().slice(1)).toEqual(['PATCH /notes/5 {"tag":100}', 'PATCH /notes/5 newer', 'PATCH /notes/5 newest']);
  });

  test('so does an edit by a real id that a list gave away before its create had the reply', async () => {
    const tab = open();
    const { respond } = server;
    server.respond = async (call) => (await sleep(call.body === '"slow"' ? 3000 : 0), respond(call));
    const tag = create(tab, 'bad', {}, '/tags');
    tab.queue(`PATCH /notes/${create(tab, 'slow')}`, json({ tag }));
    await advance(1000);
    tab.queue('PATCH /notes/100', 'newer');
    await advance(5000);
    await retryFirst(tab, { body: '{}' });
    await advance();
    expect(effects().slice(2)).toEqual(['PATCH /notes/100 {"tag":101}', 'PATCH /notes/100 newer']);
  });

  test('once it is discarded, what needed it stops no later write', async () => {
    const tab = open();
    tab.queue('PATCH /notes/5', json({ tag: create(tab, 'bad', {}, '/tags') }));
    await advance();
    await finish(tab.pending()[0].discard());
    await finish(tab.send('PATCH /notes/5', 'newer'));
    expect(await reasonsOf(tab)).toEqual(['dependency-failed']);
  });

  test('a tab that has not heard of its retry does not fail a new edit', async () => {
    const [tab, other] = [open(), open()];
    const id = create(tab, 'bad');
    await advance();
    await finish(
      tab
        .pending()[0]
        .retry({ body: '{}' })
        .then(() => other.queue(`PUT /notes/${id}`, 'text')),
    );
    await advance();
    expect(effects()).toEqual(['POST /notes {}', 'PUT /notes/100 text']);
  });

  test('unrelated writes go on', async () => {
    const tab = open();
    tab.queue(`PUT /notes/${create(tab, 'bad')}`, '{}');
    await finish(tab.send('PUT /notes/5', 'other'));
    expect(effects()).toEqual(['PUT /notes/5 other']);
  });
});

describe('an edit by a real id that a list gave away', () => {
  const edits = () => effects().filter((effect) => !effect.startsWith('POST'));

  /** The create runs but its reply is cut off, so it fails with the edit that needs it. */
  async function loseCreate(tab, target) {
    const { respond } = server;
    const controller = new AbortController();
    const id = tab.tempId();
    server.respond = (call) => sleep(call.method === 'POST' ? 1000 : 0).then(() => respond(call));
    tab.queue('POST /notes', '{}', { creates: id }, { signal: controller.signal });
    tab.queue(target.replace('ID', id), 'older');
    await advance();
    controller.abort();
    await advance(1000);
    return id;
  }

  test.each([
    ['PUT /notes/ID', true],
    ['PATCH /notes/ID', true],
    ['PATCH /notes/ID', false],
    ['PATCH /notes?id=eq.ID', true],
  ])('is not undone by an older %s that comes back with its create (stored: %s)', async (target, persist) => {
    const tab = open();
    await loseCreate(tab, target);
    await finish(tab.send(target.replace('ID', 100), 'newer', { persist }));
    await crash();
    const next = open();
    await retryFirst(next);
    await advance(3000);
    expect(edits()).toEqual([`${target.replace('ID', 100)} newer`]);
    expect(await reasonsOf(next)).toEqual(['superseded']);
  });

  test('is not undone if it still waits when the create is retried', async () => {
    const tab = open();
    await loseCreate(tab, 'PUT /notes/ID');
    tab.pause(`${API}/notes/100`);
    tab.queue('PUT /notes/100', 'newer');
    await retryFirst(tab);
    await advance(3000);
    tab.resume();
    await advance(3000);
    expect(edits()).toEqual(['PUT /notes/100 newer']);
  });

  test('is not undone by an older one that still waits in the sequence of its create', async () => {
    const tab = open();
    const { respond } = server;
    server.respond = async (call) => (await sleep(call.method === 'POST' ? 3000 : 0), respond(call));
    tab.queue(`PUT /notes/${create(tab, {}, { sequence: 'note' })}`, 'older', { sequence: 'note' });
    await advance(1000);
    tab.queue('PUT /notes/100', 'newer');
    await advance(5000);
    expect(edits()).toEqual(['PUT /notes/100 newer']);
  });

  test('stops neither a later edit by the temporary id, nor the older one’s own retry', async () => {
    const tab = open();
    const id = await loseCreate(tab, 'PATCH /notes/ID');
    await finish(tab.send('PATCH /notes/100', 'newer'));
    tab.queue(`PATCH /notes/${id}`, 'newest');
    await advance();
    await retryFirst(tab);
    await advance(3000);
    await retryFirst(tab);
    await advance();
    expect(server.applied.slice(1)).toEqual(['newer', 'newest', 'older']);
  });

  test('stops no edit of another thing, and puts no unstored query on disk', async () => {
    const tab = open();
    await loseCreate(tab, 'PUT /notes/ID');
    await finish(tab.send('PUT /notes/5', 'other'));
    await finish(tab.send('PUT /notes/6?token=secret', 'unstored', { persist: false }));
    expect(textOf(await finish(readDatabase()))).not.toContain('secret');
    await retryFirst(tab);
    await advance(3000);
    expect(edits().at(-1)).toBe('PUT /notes/100 older');
  });

  test('leaves the disk once no older edit is left', async () => {
    const tab = open();
    const notesOnDisk = async () => {
      // Another user's `clear` writes a snapshot, which holds only what is live.
      await finish(tab.clear({ user: 'bob' }));
      return textOf(await finish(readDatabase())).includes('edited:');
    };
    await loseCreate(tab, 'PUT /notes/ID');
    await finish(tab.send('PUT /notes/100', 'newer'));
    expect(await notesOnDisk()).toBe(true);
    for (const write of await finish(tab.failed())) await finish(write.discard());
    await finish(tab.send('PUT /tags/1', 'any'));
    expect(await notesOnDisk()).toBe(false);
  });
});

describe('on disk', () => {
  test('the real id outlives the page, and is known to other tabs', async () => {
    const [tab, other] = [open(), open()];
    const [stored, unstored] = [create(tab), create(tab, {}, { persist: false }, '/tags')];
    await advance();
    const ids = [stored, unstored].map(tab.realId);
    expect(ids.toSorted()).toEqual([100, 101]);
    expect([stored, unstored].map(other.realId)).toEqual(ids);
    await crash();
    await finish(open().send('PUT /x', json([stored, unstored])));
    expect(server.bodies.at(-1)).toBe(json(ids));
  });

  test("a request waits for another tab's create", async () => {
    const [tab, other] = [open(), open()];
    tab.pause();
    const id = create(tab);
    await advance();
    const replies = [other.send(`GET /tags?note=${id}`), other.send('PUT /x', json([id]))];
    await advance(5000);
    expect(server.calls).toEqual([]);
    tab.resume();
    await finish(Promise.all(replies));
    expect(server.calls.map(({ path, body }) => path + body).toSorted()).toEqual([
      '/notes{}',
      '/tags?note=100',
      '/x[100]',
    ]);
  });

  test('an edit by the real id, which a list gave away before the create had its reply, keeps its place', async () => {
    const tab = open();
    const { respond } = server;
    server.respond = async (call) => (await sleep(call.method === 'POST' ? 3000 : 0), respond(call));
    tab.queue(`PUT /notes/${create(tab, {}, {}, '/folders/1/notes')}`, 'older');
    await advance(1000);
    await finish(tab.send('PUT /notes/100', 'newer'));
    expect(effects().slice(1)).toEqual(['PUT /notes/100 older', 'PUT /notes/100 newer']);
  });

  test.each([
    ['temporary', 'real'],
    ['real', 'temporary'],
  ])('a failed edit by the %s id is superseded by a PUT to the %s one', async (first, second) => {
    const tab = open();
    const ids = { temporary: create(tab), real: 100 };
    await advance();
    tab.queue(`PUT /notes/${ids[first]}`, json('bad'));
    await advance();
    await finish(tab.send(`PUT /notes/${ids[second]}`, 'newer'));
    expect(await reasonsOf(tab)).toEqual(['superseded']);
  });

  test('a failed edit by the real id is superseded by an unstored PUT to the temporary one', async () => {
    const tab = open();
    const id = create(tab);
    await advance();
    tab.queue('PUT /notes/100', json('bad'));
    await advance();
    await finish(tab.send(`PUT /notes/${id}`, 'newer', { persist: false }));
    expect(await reasonsOf(tab)).toEqual(['superseded']);
  });

  test('a tab without tempIds sends no edit by the real id ahead of one by the temporary id', async () => {
    const old = open();
    const id = create(old);
    await advance();
    old.pause();
    old.queue(`PUT /notes/${id}`, 'older');
    old.queue('PUT /notes/100', 'newer');
    await advance();
    await crash();
    open({}, { use: [] });
    await advance(2000);
    await finish(open().idle());
    await advance(2000);
    expect(effects().slice(1)).toEqual(['PUT /notes/100 older', 'PUT /notes/100 newer']);
  });

  test('a tab without tempIds leaves these requests to one that has it', async () => {
    const old = open();
    old.pause();
    old.queue(`PUT /notes/${create(old)}`, 'text');
    await advance();
    await crash();
    open({}, { use: [] });
    await advance(2000);
    expect(server.calls).toEqual([]);
    await finish(open().idle());
    expect(effects()).toEqual(['POST /notes {}', 'PUT /notes/100 text']);
  });

  test('a read at startup waits for the create that an earlier page left', async () => {
    const old = open();
    old.pause();
    const id = create(old);
    await advance();
    await crash();
    await finish(open().send(`GET /notes/${id}`));
    expect(server.calls.map(({ path }) => path)).toEqual(['/notes', '/notes/100']);
  });

  test('a caller does not wait for ever behind a stored create', async () => {
    const tab = open();
    server.isDown = true;
    const fate = fateOf(tab.send(`GET /tags?note=${create(tab)}`));
    await advance(121_000);
    expect(await finish(fate)).toBe(WaitTimeoutError.name);
  });

  test("another user cannot see or use a user's ids, and clear() deletes them", async () => {
    const tab = open();
    const id = create(tab);
    await advance();
    session.user = 'bob';
    expect(tab.realId(id)).toBeUndefined();
    expect(await finish(fateOf(tab.send(`GET /notes/${id}`)))).toBe('DependencyError');
    await finish(tab.clear({ user: 'ann' }));
    session.user = 'ann';
    expect(tab.realId(id)).toBeUndefined();
    expect(textOf(await finish(readDatabase()))).not.toContain(id);
  });

  test('an id is forgotten after 30 days, unless a failed request still needs it', async () => {
    const tab = open();
    const [spent, needed] = [create(tab), create(tab)];
    tab.queue(`PUT /notes/${needed}`, json('bad'));
    await advance();
    await skip(31 * DAY);
    create(tab);
    await advance();
    expect(tab.realId(spent)).toBeUndefined();
    expect(tab.realId(needed)).toBe(101);
  });
});

test.each([true, false])(
  'on a hidden page a keepalive edit stays behind one that waits for its real id (stored: %s)',
  async (persist) => {
    const tab = open({ persist });
    const { respond } = server;
    server.respond = async (call) => (await sleep(call.method === 'POST' ? 3000 : 0), respond(call));
    tab.queue(`PATCH /notes/${create(tab)}`, 'older');
    await advance(1000);
    document.visibilityState = 'hidden';
    await finish(tab.send('PATCH /notes/100', 'newer', { persist: false }, { keepalive: true }));
    expect(server.applied.slice(1)).toEqual(['older', 'newer']);
  },
);

test('creates and idOf are checked', async () => {
  await expect(open().send('POST /notes', '{}', { creates: 'tmp-1' })).rejects.toThrow(
    'creates must be an id from tempId()',
  );
  expect(() => open({ idOf: 'id' })).toThrow('idOf must be a function');
});
