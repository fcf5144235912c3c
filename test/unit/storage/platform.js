// What tabs of one origin share, for tests on a fake clock: IndexedDB, broadcast channels and locks.
import * as fake from 'fake-indexeddb';
import { openDB, unwrap } from 'idb';
import { vi } from 'vitest';

export const DATABASE = 'sluice-fetch:app';

function createChannels() {
  const open = new Set();
  return class extends EventTarget {
    constructor(name) {
      super();
      this.name = name;
      open.add(this);
    }
    postMessage(data) {
      for (const other of open) {
        if (other === this || other.name !== this.name) continue;
        setImmediate(() => other.dispatchEvent(Object.assign(new Event('message'), { data })));
      }
    }
    close() {
      open.delete(this);
    }
  };
}

/** Only as the library uses them: one exclusive holder for each name, and others who wait for it to go. */
function createLocks() {
  const held = new Map();
  return {
    query: async () => ({ held: [...held.keys()].map((name) => ({ name, mode: 'exclusive' })) }),
    async request(name, options, task) {
      if (!task)
        return held
          .set(
            name,
            options().then(() => held.delete(name)),
          )
          .get(name);
      if (options.ifAvailable && held.has(name)) return task(null);
      await held.get(name);
      return task({ name });
    },
  };
}

/** Starts a browser with an empty disk. Throttlers from before keep to the old one, so to this one they are dead. */
export function startBrowser({ hasLocks = true } = {}) {
  for (const [name, value] of Object.entries(fake)) if (name.startsWith('IDB')) vi.stubGlobal(name, value);
  const page = new EventTarget();
  vi.stubGlobal('indexedDB', new fake.IDBFactory());
  vi.stubGlobal('BroadcastChannel', createChannels());
  vi.stubGlobal('navigator', { onLine: true, locks: hasLocks ? createLocks() : undefined });
  vi.stubGlobal('addEventListener', page.addEventListener.bind(page));
  vi.stubGlobal('dispatchEvent', page.dispatchEvent.bind(page));
}

/** The raw database: `{ log: rows, packs: [key, value][] }`. */
export async function readDatabase() {
  const db = await openDB(DATABASE);
  const tx = db.transaction(['log', 'packs']);
  const packs = tx.objectStore('packs');
  const [log, keys, values] = await Promise.all([tx.objectStore('log').getAll(), packs.getAllKeys(), packs.getAll()]);
  db.close();
  return { log, packs: keys.map((key, index) => [key, values[index]]) };
}

export async function writeDatabase({ log, packs }, version = 1) {
  const db = await openDB(DATABASE, version, {
    upgrade(fresh) {
      const rows = fresh.createObjectStore('log', { keyPath: 'serial', autoIncrement: true });
      const bodies = fresh.createObjectStore('packs');
      for (const row of log) void rows.add(row);
      for (const [key, value] of packs) void bodies.add(value, key);
    },
  });
  db.close();
}

/** All the text and bytes in a raw database, to search. */
export const textOf = (database) =>
  JSON.stringify(database, (_key, value) => (value?.byteLength ? Buffer.from(value).toString('latin1') : value));

/** Calls `interrupt` in the middle of the first transaction that writes this text. */
export function whenWritten(text, interrupt) {
  const { add } = IDBObjectStore.prototype;
  const spy = vi.spyOn(IDBObjectStore.prototype, 'add').mockImplementation(function (...args) {
    const request = add.apply(this, args);
    if (textOf(args[0]).includes(text)) {
      spy.mockRestore();
      interrupt();
    }
    return request;
  });
}

/** Keeps a transaction open, as a tab does that sits in `alert()`. Resolves to the function that lets it end. */
export async function holdDatabase() {
  const db = await openDB(DATABASE);
  const tx = unwrap(db).transaction(['log', 'packs'], 'readwrite');
  const start = vi.spyOn(tx, '_start').mockImplementation(() => (tx._started = true));
  return () => {
    start.mockRestore();
    tx._start();
    db.close();
  };
}
