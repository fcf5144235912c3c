import type { DBSchema } from 'idb';

// Everything in this file is on users' disks. Any change but a new optional field takes a new version and a migration.

export const FORMAT_VERSION = 1;

/** Sets a key, or with no value deletes it. */
export type Change = [key: string, value?: unknown];

/** Some of one transaction's changes. Replaying the rows in order gives the table that every tab works from. */
export interface LogRow {
  /** Given by the database, rising. */
  serial?: number;
  time: number;
  changes: Change[];
  /** The table starts afresh here, and the rows before are gone. */
  isSnapshot?: boolean;
}

export type Body = string | ArrayBuffer;

/** Bodies stay out of the log, so that starting up does not load them. Small ones share a pack. */
export type BodyRef = [pack: string, index: number];

/** The fields by which a value in the table says what must stay on the disk, and for how long. */
export interface Retention {
  body?: BodyRef;
  /** The length of `body`. */
  size?: number;
  reply?: { body?: BodyRef };
  /** Until it has ended and has no owner, it waits, and the bodies that others have left are not worth erasing yet. */
  endedAt?: number;
  owner?: string;
  /** A snapshot after this time leaves the key out. */
  expiresAt?: number;
}

/** The latest version of a value that tabs share outside the log. Its key in `packs` is `[serial]`. */
export type SharedValue = [key: string, value: unknown, serial: number, expiresAt: number];

/** The key in `packs` of a random id, which tells this database from one that was deleted. */
export const DATABASE_ID = 0;

export interface Schema extends DBSchema {
  log: { key: number; value: LogRow };
  packs: { key: string | number | [number]; value: Body[] | SharedValue | Partial<LogRow> };
}
