import type { DefinedUseQueryResult } from '@tanstack/react-query';
import type { PendingWrite } from 'sluice-fetch';

export interface Inspection {
  /** The server's number, or a temporary id until the server has listed it. */
  id: number | string;
  /** The temporary id that it was created with. The server keeps it, so a row is known before its id is. */
  key: string;
  title: string;
  isDone?: boolean;
  /** The server's `url`. Until the server has listed it, a small `preview` that was made on this device. */
  photo?: { url?: string; preview?: string | undefined };
}

/** The server's rows, and the time at which they were asked for. It is 0 if they have never loaded. */
export interface List {
  since: number;
  rows: Inspection[];
}

export interface Synced {
  list: DefinedUseQueryResult<List>;
  /** The writes that the list may not have, in the order that they were made. */
  writes: PendingWrite[];
  /** The list with those laid over it. */
  rows: Inspection[];
}

/** What a write does to the list. It goes with the request as its `meta`. */
export interface Change {
  type: 'add' | 'edit' | 'remove';
  key: string;
  fields?: Partial<Inspection>;
}

declare module 'sluice-fetch' {
  interface Register {
    meta: Change & { at: number };
  }
}

/** The rows may have the change already, so to apply it twice must do no harm. A failed one stays, to be corrected. */
export function apply(rows: Inspection[], { meta, state }: PendingWrite): Inspection[] {
  const { type, key, fields } = meta!;
  if (type === 'remove') return state === 'failed' ? rows : rows.filter((row) => row.key !== key);
  if (type === 'add' && !rows.some((row) => row.key === key)) return [...rows, { id: key, key, title: '', ...fields }];
  return rows.map((row) => (row.key === key ? { ...row, ...fields } : row));
}
