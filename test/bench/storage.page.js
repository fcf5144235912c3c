import { createThrottler, indexedDbStorage } from 'sluice-fetch';
import { Queue } from 'workbox-background-sync';
import { seededRandom } from '../support/random.js';

const BODY_BYTES = 1024;
const BODIES_PER_PACK = 46;
const url = `${location.origin}/writes`;
const headers = { 'content-type': 'text/plain' };
const realFetch = fetch;

// Workbox runs in the page too, as in a worker with no Background Sync. That spares it a registration for each write.
self.registration = {};

/** Random letters, since the browser may compress what it stores. */
function makeBodies(count, bytes = BODY_BYTES) {
  const random = seededRandom(1);
  const letters = () => Uint8Array.from({ length: bytes }, () => 97 + random() * 26);
  const decoder = new TextDecoder();
  return Array.from({ length: count }, () => decoder.decode(letters()));
}

/** Each opens its outbox without sending. `store` resolves once that write is on disk. */
const outboxes = {
  'sluice-fetch'(onResult) {
    const throttler = createThrottler({
      storage: indexedDbStorage({ name: 'bench' }),
      user: () => null,
      rules: { [location.origin]: { persist: true, idempotencyKey: true, sequence: false, concurrency: 6 } },
    });
    throttler.pause(url);
    // Without a handler the replies are kept for one, where Workbox throws them away.
    if (onResult) throttler.onResult(onResult);
    return {
      store: (body) => throttler.enqueue(url, { method: 'POST', headers, body }).persisted,
      count: async () => (await throttler.stored()).length,
      read: () => throttler.fetch(`${location.origin}/reads`),
      waiting: () => throttler.status().waiting,
      deliver() {
        throttler.resume();
        return throttler.idle();
      },
    };
  },
  'with onResult': () => outboxes['sluice-fetch'](() => {}),
  // The same calls with no storage.
  unstored() {
    const throttler = createThrottler({ rules: { [location.origin]: { sequence: false } } });
    throttler.pause();
    return { store: (body) => throttler.enqueue(url, { method: 'POST', headers, body }), count: () => 0 };
  },
  Workbox() {
    const queue = new Queue('bench', { onSync() {} });
    return {
      store: (body) => queue.pushRequest({ request: new Request(url, { method: 'POST', headers, body }) }),
      count: () => queue.size(),
      deliver: () => queue.replayRequests(),
    };
  },
};

function check(what, actual, expected) {
  if (actual !== expected) throw new Error(`Expected ${expected} ${what}, but saw ${actual}.`);
}

const nextTask = () => scheduler.postTask(() => {});

const paces = {
  'all at once': (outbox, bodies) => Promise.all(bodies.map(outbox.store)),
  async 'one at a time'(outbox, bodies) {
    for (const body of bodies) await outbox.store(body);
  },
  async '100 in each task'(outbox, bodies) {
    const stored = [];
    for (let at = 0; at < bodies.length; at += 100) {
      stored.push(...bodies.slice(at, at + 100).map(outbox.store));
      await nextTask();
    }
    await Promise.all(stored);
  },
};

let outbox;
let bodies;

export async function deleteDatabases() {
  for (const { name } of await indexedDB.databases()) {
    await new Promise((resolve) => (indexedDB.deleteDatabase(name).onsuccess = resolve));
  }
}

/** Opens an empty outbox, and makes the bodies that `store` will write. */
export async function prepare(name, count, bytes) {
  bodies = makeBodies(count, bytes);
  outbox = outboxes[name]();
  await checkStored(0);
}

export const checkStored = async (count) => check('stored writes', await outbox.count(), count);

export async function store(pace) {
  const start = performance.now();
  await paces[pace](outbox, bodies);
  return performance.now() - start;
}

/** Resolves once every stored write of ours is in the queue. */
export async function queued(count) {
  while (outbox.waiting() < count) await new Promise((resolve) => setTimeout(resolve, 2));
}

export async function startUp(count) {
  const start = performance.now();
  outbox = outboxes['sluice-fetch']();
  await queued(count);
  return performance.now() - start;
}

/** Milliseconds from creating the throttler until a read of another path has its reply. */
export async function firstRead() {
  const start = performance.now();
  await outboxes['sluice-fetch']().read();
  return performance.now() - start;
}

/** Stores large bodies one by one, and keeps no reference to them. */
export async function storeLarge(count, bytes) {
  const [body] = makeBodies(1, bytes);
  for (let n = 0; n < count; n++) await outbox.store(JSON.stringify([n, body]));
}

/** Milliseconds from opening the outbox that an earlier page left, until it is empty. */
export async function deliver(name, count, isStubbed) {
  let calls = 0;
  window.fetch = (input, init) => {
    calls++;
    return isStubbed ? Promise.resolve(new Response(null, { status: 204 })) : realFetch(input, init);
  };
  const start = performance.now();
  outbox = outboxes[name]();
  await outbox.deliver();
  const elapsed = performance.now() - start;
  check('calls', calls, count);
  await checkStored(0);
  return elapsed;
}

/** Hands the bodies alone to IndexedDB in one task, packed as ours are. */
export async function addBodies() {
  const opening = indexedDB.open('bodies');
  opening.onupgradeneeded = () => opening.result.createObjectStore('packs', { autoIncrement: true });
  await new Promise((resolve) => (opening.onsuccess = resolve));
  const tx = opening.result.transaction('packs', 'readwrite', { durability: 'strict' });
  for (let at = 0; at < bodies.length; at += BODIES_PER_PACK) {
    tx.objectStore('packs').add(bodies.slice(at, at + BODIES_PER_PACK));
  }
  tx.commit();
  await new Promise((resolve) => (tx.oncomplete = resolve));
}

/** What the network alone takes for so many writes, six at a time. */
export async function sendUnstored(count) {
  const unsent = makeBodies(count);
  const start = performance.now();
  await Promise.all(
    Array.from({ length: 6 }, async () => {
      while (unsent.length > 0) await realFetch(url, { method: 'POST', headers, body: unsent.pop() });
    }),
  );
  return performance.now() - start;
}
