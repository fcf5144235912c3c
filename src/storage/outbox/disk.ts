import type { Core } from '../../core/feature.js';
import type { Database } from '../log/database.js';
import { openLog, type Log } from '../log/log.js';
import { createPresence, type Presence } from '../log/presence.js';
import { createCommands, type Commands } from './commands.js';
import { createDependents, type Dependents } from './dependents.js';
import { createEntries, type Entries } from './entries.js';
import { isPending, type Entry } from './entry.js';
import type { Extension } from './extension.js';
import { createInsist, type Insist } from './insist.js';

/** The outbox's side on disk, which knows nothing of jobs. */
export interface Disk {
  readonly log: Log;
  readonly presence: Presence;
  readonly entries: Entries;
  readonly dependents: Dependents;
  readonly commands: Commands;
  readonly insist: Insist;
  readonly extensions: Extension[];
  /** Whether an entry has no outcome yet, and this tab owns it. */
  isOursToSend(this: void, entry: Entry | undefined): entry is Entry & { owner: string };
}

export function openDisk(database: Database, { clock, jobs, report }: Core): Disk {
  const log = openLog(database, report);
  const extensions: Extension[] = [];
  const entries = createEntries(log, extensions, report);
  const dependents = createDependents(entries, extensions);
  const hasWork = (): boolean =>
    jobs.all.size > 0 || [...entries.all.values()].some(({ owner }) => owner === presence.tab);
  const presence: Presence = createPresence(database, log, clock, hasWork);
  return {
    extensions,
    log,
    entries,
    presence,
    commands: createCommands(entries, dependents, extensions),
    dependents,
    isOursToSend: (entry): entry is Entry & { owner: string } => isPending(entry) && entry!.owner === presence.tab,
    insist: createInsist(log, clock, () => jobs.isClosed),
  };
}
