import type { Core } from '../core/feature.js';
import type { Job } from '../core/model.js';
import type { Port } from '../core/port.js';

/** The setting that a read was made for. */
export type ReadPurpose = 'probe' | 'reconcile';

export type StoredWaitCause =
  /** Its collection's breaker is open, until a write is answered. Under a `probe`, that URL must first give a 2xx. */
  | { kind: 'breaker'; collection: string; probe: string | undefined }
  /** It may have run, and `reconcile` is being asked or is about to be. */
  | { kind: 'reconcile' };

export interface StoredWrite {
  /** It keeps this through reloads. */
  readonly id: string;
  /** An earlier page or another tab stored it. */
  readonly isRestored: boolean;
  /** Resolves once it is on disk, and rejects if it cannot be. */
  persisted: Promise<void>;
}

/** What the outbox shares with the features that work with or without it. */
export interface Stored {
  /** Resolves once what earlier pages left is in the queue, or the disk has failed. */
  readonly ready: Promise<unknown>;
  /** There is none for a job that is not stored. */
  writeOf(this: void, job: Job): StoredWrite | undefined;
  causeOf(job: Job): StoredWaitCause | undefined;
  purposeOf(job: Job): ReadPurpose | undefined;
  /** The current user's stored or failed requests at or below a place; everywhere for `''`. */
  count(state: 'stored' | 'failed', place: string): number;
  /** Runs a task unless another tab has done so since `since`. Resolves to whether this tab ran it. */
  once(key: string, since: number, task: () => Promise<unknown>): Promise<boolean>;
}

export const STORED: Port<Stored> = Symbol();

export const storedOf = (core: Core): Stored | undefined => core.peer(STORED);

export const storedWriteOf = (core: Core, job: Job): StoredWrite | undefined => storedOf(core)?.writeOf(job);
