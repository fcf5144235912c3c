import { StorageError } from '../../errors.js';
import { unwatched } from '../../utils/unwatched.js';
import type { Transaction } from './connection.js';
import { isWaiting, noteLeftBehind } from './erase.js';
import { DATABASE_ID, type Change, type LogRow, type Retention } from './format.js';
import { ROWS_PER_READ, rowsAfter } from './rows.js';

/** This tab's copy of the shared table. */
export interface Replica {
  readonly table: ReadonlyMap<string, unknown>;
  /** The keys of the values that wait. */
  readonly waiting: ReadonlySet<string>;
  /** The packs that may hold a body which is no longer needed. */
  readonly untidy: Set<string>;
  /** Hears of each key with this prefix that has changed, in any tab, in the table's order. */
  watch<Value>(prefix: string, watcher: (id: string, value: Value | undefined) => void): void;
  /** Hears that the database was deleted, before the watchers hear of each key that went with it. */
  onDeleted(listener: () => void): void;
  /** Does a bounded share of the work of reading new rows and calling the watchers. Resolves to whether that was all. */
  catchUp(tx: Transaction): Promise<boolean>;
  /** Takes in the committed changes of a transaction that had caught up. `serial` is that of their last row. */
  advance(changes: readonly Change[], serial: number): void;
  /** The same for one that did not read. Returns `false` if it leaves work to `catchUp`. */
  advanceUnread(tx: Transaction, changes: readonly Change[], serials: number[]): boolean;
  /** What the log holds beyond the table, in changes or thousands of bytes. */
  waste: number;
}

/** Keeps the watchers' work on a long backlog from blocking the page. */
const NOTIFIED_AT_ONCE = 500;

const isChangeList = (changes: unknown): changes is Change[] =>
  Array.isArray(changes) && changes.every((change) => typeof change?.[0] === 'string');

export function createReplica(report: (error: unknown) => void): Replica {
  const table = new Map<string, unknown>();
  const watchers: [prefix: string, watcher: (id: string, value: never) => void][] = [];
  const deletionListeners: (() => void)[] = [];
  const unnotified = new Set<string>();
  const waiting = new Set<string>();
  const untidy = new Set<string>();
  let cursor = 0;
  let connection: unknown;
  let databaseId: unknown;

  function apply(changes: readonly Change[]): void {
    for (const [key, value] of changes) {
      const old = table.get(key) as Retention | undefined;
      if (old) replica.waste += 1 + (value === undefined ? (old.size ?? 0) / 1000 : 0);
      if (old) noteLeftBehind(untidy, old, value);
      if (isWaiting(value)) waiting.add(key);
      else waiting.delete(key);
      // The watchers hear of a new key last, as it is last in the table.
      if (!table.has(key)) unnotified.delete(key);
      unnotified.add(key);
      if (value === undefined) table.delete(key);
      else table.set(key, value);
    }
  }

  /** Calls the watchers for at most so many keys. Returns whether that was all. */
  function notify(most: number): boolean {
    for (const key of unnotified) {
      if (most-- === 0) return false;
      unnotified.delete(key);
      for (const [prefix, watcher] of watchers) {
        if (key.startsWith(prefix)) watcher(key.slice(prefix.length), table.get(key) as never);
      }
    }
    return true;
  }

  function startAfresh(): void {
    apply([...table.keys()].map((key) => [key]));
    replica.waste = 0;
    untidy.clear();
  }

  function replay(tx: Transaction, row: Partial<LogRow> & { serial: number }): void {
    cursor = row.serial;
    if (isChangeList(row.changes)) {
      if (row.isSnapshot) startAfresh();
      return apply(row.changes);
    }
    unwatched(tx.objectStore('packs').put(row, row.serial));
    unwatched(tx.objectStore('log').delete(row.serial));
    report(new StorageError('a row of the database cannot be read, and is set aside'));
  }

  /** A new connection may be to a new database. */
  async function identify(tx: Transaction): Promise<void> {
    const id = String(await tx.objectStore('packs').get(DATABASE_ID));
    if (databaseId && id !== databaseId) {
      report(new StorageError('the database was deleted, with all that was stored'));
      for (const listener of deletionListeners) listener();
      cursor = 0;
      startAfresh();
    }
    databaseId = id;
    connection = tx.db;
  }

  const replica: Replica = {
    table,
    waiting,
    untidy,
    waste: 0,
    watch: (prefix, watcher) => void watchers.push([prefix, watcher]),
    onDeleted: (listener) => void deletionListeners.push(listener),
    async catchUp(tx) {
      if (tx.db !== connection) await identify(tx);
      const rows = await rowsAfter(tx, cursor);
      // This tab may have taken in a row of its own while the read waited.
      for (const row of rows) if (row.serial > cursor) replay(tx, row);
      return rows.length < ROWS_PER_READ && notify(NOTIFIED_AT_ONCE);
    },
    advance(changes, serial) {
      cursor = serial;
      apply(changes);
      notify(Infinity);
    },
    advanceUnread(tx, changes, serials) {
      if (tx.db !== connection || serials[0] !== cursor + 1) return false;
      cursor += serials.length;
      apply(changes);
      return notify(NOTIFIED_AT_ONCE);
    },
  };
  return replica;
}
