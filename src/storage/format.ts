import type { DBSchema } from 'idb';
import type { FailureReason } from '../queue/job.js';
import type { RequestOptions } from '../request/options.js';

// Everything in this file is on users' disks. Any change but a new optional field takes a new version and a migration.

export const FORMAT_VERSION = 1;

/** Sets a key, or with no value deletes it. */
export type Change = [key: string, value?: unknown];

/** One transaction's changes. Replaying the rows in order gives the table that every tab works from. */
export interface LogRow {
  /** Given by the database, rising. */
  serial?: number;
  time: number;
  changes: Change[];
  /** The table starts afresh here, and the rows before are gone. */
  isSnapshot?: boolean;
}

export type Body = string | ArrayBuffer;

/** Bodies stay out of the log, so that starting up does not load them. Small ones share a row. */
export type BodyRef = [pack: string, index: number];

/** Stands in for a body that is still being read. If its tab dies first, the request fails as `'unreadable'`. */
export const PENDING_BODY: BodyRef = ['', 0];

/** The key in `packs` of a random id, which tells this database from one that was deleted. */
export const DATABASE_ID = 0;

export interface Schema extends DBSchema {
  log: { key: number; value: LogRow };
  /** Under its serial: a row of the log that could not be read. */
  packs: { key: string | number; value: Body[] };
}

type HeaderList = [string, string][];

export const REQUEST = 'request:';

export interface RequestEntry {
  url: string;
  /** Without credential headers. */
  init: Omit<RequestInit, 'headers' | 'body' | 'signal'> & { headers: HeaderList };
  body?: BodyRef;
  size: number;
  options: RequestOptions;
  user: string | null;
  createdAt: number;
  /** The idempotency key that we gave it, which is also among its headers. */
  key?: string;
  isSafeToRepeat: boolean;
  needsPrepare: boolean;
  /** The one tab that may send it, or run `onResult` for it. */
  owner?: string;
  /** The tab in which it was called, until that tab has learned the outcome. */
  caller?: string;
  /** How often it has come back from `failed()`, each time to the end of the order. */
  revivals?: number;
  attempts?: number;
  firstSentAt?: number;
  isSending?: boolean;
  isUncertain?: boolean;
  /** An earlier step of its sequence failed while this one was on its way. It makes no further attempt. */
  isDoomed?: boolean;
  /** Set once it has an outcome. */
  endedAt?: number;
  reason?: FailureReason;
  reply?: Reply;
  /** No `onResult` handler has heard the reply yet. */
  isUnhandled?: boolean;
}

export interface Reply {
  status: number;
  statusText: string;
  headers: HeaderList;
  /** Missing if it was too long, too slow or cut off, or the disk had no room for it. */
  body?: BodyRef;
}

export const TAB = 'tab:';

export interface TabEntry {
  /** 0 while the tab is frozen. */
  seenAt: number;
  expiresAt: number;
}

/** The ledger checks these as it reads them, and starts afresh from one that it does not know. */
export const BUDGET = 'budget:';

export const ONCE = 'once:';

export interface OnceEntry {
  /** The tab that is running the task. */
  owner?: string;
  doneAt: number;
  expiresAt: number;
}
