import { tolerant, type Transaction } from './database.js';
import type { LogRow } from './format.js';

export const ROWS_PER_READ = 8;

/** The next rows of the log. Of one that the browser has lost, only the serial is left. */
export async function rowsAfter(tx: Transaction, cursor: number): Promise<Partial<LogRow>[]> {
  const store = tx.objectStore('log');
  const serials = await store.getAllKeys(IDBKeyRange.lowerBound(cursor, true), ROWS_PER_READ);
  return Promise.all(
    serials.map((serial) =>
      tolerant(store.get(serial) as Promise<LogRow>).catch((error: Error) => {
        // Any other failure may pass, and to skip a row that other tabs can read would set this tab apart from them.
        if (error.name !== 'NotReadableError') throw error;
        return { serial };
      }),
    ),
  );
}
