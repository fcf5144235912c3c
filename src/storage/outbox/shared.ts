import type { Job } from '../../core/model.js';
import type { Port } from '../../core/port.js';
import type { Stored } from '../../features/stored.js';
import type { Log } from '../log/log.js';
import type { Entries } from './entries.js';
import type { Extension } from './extension.js';
import type { ActionsOn } from './remedies.js';
import type { Write } from './writes.js';

/** What the outbox offers the features that are built on it. */
export interface Outbox extends Stored {
  /** The stored requests of all tabs and users, and their changes. */
  readonly entries: Entries;
  /**
   * For bodies, and for a feature's own keys, which take a prefix of their own. A value leaves the disk after its
   * `expiresAt`, or when its `user` is cleared.
   */
  readonly log: Pick<Log, 'table' | 'watch' | 'transact'>;
  writeOf(this: void, job: Job): Write | undefined;
  /** The job that stands for an open entry in this tab. It is in the phase `'new'` while another tab has it. */
  jobOf(id: string): Job | undefined;
  readonly actionsOn: ActionsOn;
  extend(this: void, extension: Extension): void;
}

export const OUTBOX: Port<Outbox> = Symbol();
