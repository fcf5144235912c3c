import { unwatched } from '../../utils/unwatched.js';
import type { Transaction } from './connection.js';
import type { Draft } from './draft.js';
import type { Retention } from './format.js';
import { rowsOf } from './rows.js';

/** The table as the draft leaves it. Keys that have expired are deleted from both. */
export function tableAfter(table: ReadonlyMap<string, unknown>, draft: Draft): Map<string, unknown> {
  const next = new Map(table);
  for (const [key, value] of draft.changes) {
    if (value === undefined) next.delete(key);
    else next.set(key, value);
  }
  for (const [key, value] of next as Map<string, Retention | null>) {
    if ((value?.expiresAt ?? Infinity) < Date.now() && next.delete(key)) draft.delete(key);
  }
  return next;
}

/** Replaces the log with this table. Resolves to the serial of the last row. */
export async function writeSnapshot(tx: Transaction, table: ReadonlyMap<string, unknown>): Promise<number> {
  const log = tx.objectStore('log');
  unwatched(log.clear());
  let serial = await log.add({ time: Date.now(), changes: [], isSnapshot: true });
  // Waiting for each row lets the page breathe in between.
  for (const row of rowsOf([...table])) serial = await log.add(row);
  return serial;
}
