// @vitest-environment node
// Random days in an app, against a model that makes the same calls one by one.
import { restBatch } from 'sluice-fetch';
import { batchHandler } from 'sluice-fetch/server';
import { expect, test } from 'vitest';
import { seededRandom } from '../../support/random.js';
import { advance, API, crash, finish, range, server, sleep, useWorld } from '../storage/world.js';
import { json, open } from './rig.js';

useWorld();

const SEEDS = Number(process.env.MODEL_SEEDS ?? 12);
const STEPS = 40;

const ID_KINDS = [
  { make: (serial) => serial, reply: (id) => ({ id }) },
  { make: (serial) => `n/${serial} "é"`, reply: (id) => ({ id }) },
  { make: (serial) => serial, reply: (id) => ({ data: { id } }), idOf: async (reply) => (await reply.json()).data.id },
];

/** Notes with a name, a parent, and every text that was written to them. It refuses a create that is `isBad`. */
function serveNotes(kind, random) {
  const notes = new Map();
  const replies = new Map();

  function run(method, path, { name, parent, text, isBad }) {
    const parentName = parent === undefined ? null : (notes.get(parent)?.name ?? `no note has the id ${json(parent)}`);
    if (isBad) return [422, {}];
    if (method === 'POST') {
      const id = kind.make(notes.size + 1);
      notes.set(id, { name, writes: [{ text, parent: parentName }] });
      return [201, kind.reply(id)];
    }
    const note = [...notes].find(([id]) => path === `/notes/${encodeURIComponent(id)}`)?.[1];
    note?.writes.push({ text, parent: parentName });
    return [note ? 200 : 404, {}];
  }

  async function handle(request) {
    const key = request.headers.get('idempotency-key');
    const fields = await request.json();
    if (!replies.has(key)) replies.set(key, run(request.method, request.url.slice(API.length), fields));
    const [status, body] = replies.get(key);
    return Response.json(body, { status });
  }

  const handleBatch = batchHandler(handle);
  const api = { notes, isFlaky: true };
  server.fetch = async (input, init) => {
    const request = new Request(input, { ...init, signal: null });
    if (server.isDown) throw new TypeError('Failed to fetch');
    if (request.method === 'HEAD') return new Response();
    if (api.isFlaky && random() < 0.05) return new Response(null, { status: 503 });
    const response = await (request.url.endsWith('/batch') ? handleBatch : handle)(request);
    const body = await response.arrayBuffer();
    await sleep(random() * 200);
    if (api.isFlaky && random() < 0.1) throw new TypeError('Failed to fetch');
    return new Response(body, response);
  };
  return api;
}

test.each(range(SEEDS))('the server ends as if the calls had been made one by one, with seed %i', async (seed) => {
  const random = seededRandom(seed + 1);
  const pick = (list) => list[Math.floor(random() * list.length)];
  const kind = ID_KINDS[seed % ID_KINDS.length];
  const api = serveNotes(kind, random);
  /** What each note would have had written to it, if no call had failed or overlapped another. */
  const model = new Map();
  const namedByRealId = new Set();
  const temporary = new Map();
  const openTabs = async () => {
    const batch = seed % 2 ? restBatch({ endpoint: `${API}/batch`, threshold: 2 }) : false;
    const opened = range(2).map(() => open({ idOf: kind.idOf, batch }));
    await finish(Promise.all(opened.map((tab) => tab.restored())));
    return opened;
  };
  let tabs = await openTabs();

  /** A list can give an id away before its create has the reply. */
  function eitherId(name) {
    const listed = [...api.notes].find(([, note]) => note.name === name)?.[0];
    if (!listed || random() < 0.5) return temporary.get(name);
    namedByRealId.add(name);
    return listed;
  }
  const anyName = () => pick([...temporary.keys()]);
  const typed = (step) =>
    pick([`${step}`, `${step} see ${temporary.get(anyName())}`, `"${temporary.get(anyName())}`, 'tmp-1']);

  async function call(tab, made) {
    const { name, isCreate, isBad, parent, text } = made;
    const body = json({ name, isBad, text, parent: parent && eitherId(parent) });
    const id = isCreate ? undefined : eitherId(name);
    const target = isCreate ? 'POST /notes' : `PATCH /notes/${encodeURIComponent(id)}`;
    const ticket = tab.queue(target, body, { meta: body, creates: isCreate && temporary.get(name) });
    model.set(name, [...(model.get(name) ?? []), { text, parent: parent ?? null }]);
    await finish(ticket.persisted);
  }

  async function retryOne(tab) {
    // Until that reply, a retry cannot tell which later edits are to the same note, and goes behind them.
    if ([...namedByRealId].some((name) => !tab.realId(temporary.get(name)))) return false;
    const write = tab.pending().find(({ reason }) => reason === 'rejected');
    if (!write) return false;
    const fields = JSON.parse(write.meta);
    await finish(write.retry({ body: json({ ...fields, isBad: false }) }));
    return true;
  }

  for (const step of range(STEPS)) {
    const tab = pick(tabs);
    const choice = temporary.size ? random() : 0;
    const fields = { text: typed(step), parent: random() < 0.3 ? anyName() : undefined };
    if (choice < 0.25) {
      temporary.set(`note ${step}`, tab.tempId());
      await call(tab, { ...fields, name: `note ${step}`, isCreate: true, isBad: random() < 0.25 });
    } else if (choice < 0.65) await call(tab, { ...fields, name: anyName() });
    else if (choice < 0.75) await retryOne(tab);
    else if (choice < 0.8) server.isDown = !server.isDown;
    else if (choice < 0.87) tabs = await crash().then(openTabs);
    else await advance(random() * 3000);
  }

  server.isDown = false;
  api.isFlaky = false;
  do await advance(40_000);
  while (await retryOne(tabs[0]));

  expect(tabs[0].pending().map(({ state, reason, meta }) => ({ state, reason, meta }))).toEqual([]);
  expect(api.notes.size).toBe(temporary.size);
  expect(new Map([...api.notes.values()].map(({ name, writes }) => [name, writes]))).toEqual(model);
  for (const [id, { name }] of api.notes) expect(tabs[1].realId(temporary.get(name))).toBe(id);
});
