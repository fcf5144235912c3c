import { tolerant, type Transaction } from './database.js';
import type { LogRow } from './format.js';

export const ROWS_PER_READ = 8;

/** Any other failure may pass, and to skip a row that other tabs can read would set this tab apart from them. */
function unlessLost(error: unknown): undefined {
  if ((error as Error).name !== 'NotReadableError') throw error;
  return undefined;
}

/** The next rows of the log. Of one that the browser has lost, only the serial is left. */
export async function rowsAfter(tx: Transaction, cursor: number): Promise<Partial<LogRow>[]> {
  const store = tx.objectStore('log');
  const range = IDBKeyRange.lowerBound(cursor, true);
  const rowAt = async (serial: number): Promise<Partial<LogRow>> =>
    (await tolerant(store.get(serial)).catch(unlessLost)) ?? { serial };
  const rows = await tolerant(store.getAll(range, ROWS_PER_READ)).catch(unlessLost);
  return rows ?? Promise.all((await store.getAllKeys(range, ROWS_PER_READ)).map(rowAt));
}

export const isReadable = (row: Partial<LogRow>): row is LogRow =>
  Array.isArray(row.changes) && row.changes.every((change) => typeof change?.[0] === 'string');
