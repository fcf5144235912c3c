import type { Job } from '../../core/model.js';
import type { Port } from '../../core/port.js';
import type { Stored } from '../../features/stored.js';
import type { Log } from '../log/log.js';
import type { Entries } from './entries.js';
import type { Entry } from './entry.js';
import type { Extension } from './extension.js';
import type { ActionsOn } from './remedies.js';

/** What the outbox offers the features that are built on it. */
export interface Outbox extends Stored {
  /** The stored requests of all tabs and users, and their changes. */
  readonly entries: Entries;
  /**
   * For bodies, and for a feature's own keys, which take a prefix of their own. A value leaves the disk after its
   * `expiresAt`, or when its `user` is cleared.
   */
  readonly log: Pick<Log, 'table' | 'watch' | 'transact'>;
  /** There is none until a call has come back from the log. */
  entryOf(job: Job): Entry | undefined;
  /** The job that stands for an open entry in this tab. It is in the phase `'new'` while another tab has it. */
  jobOf(id: string): Job | undefined;
  readonly actionsOn: ActionsOn;
  extend(this: void, extension: Extension): void;
}

export const OUTBOX: Port<Outbox> = Symbol();
