import type { Host } from '../queue/host.js';
import type { Job } from '../queue/job.js';
import type { Counts } from './counts.js';
import type { Draft } from './draft.js';
import { REQUEST, type RequestEntry } from './format.js';
import type { Log } from './log.js';
import type { Presence } from './presence.js';
import type { Reachability } from './reachability.js';
import type { ResultHandler } from './types.js';

/** What this tab knows of one stored request. */
export interface Filed {
  readonly id: string;
  /** As last replayed; none until a new request has come back from the log. */
  entry?: RequestEntry;
  /** Stands for it in the order of writes, and is in the queue if this tab has called or adopted it. */
  job?: Job;
  /** The job's request has its body. */
  isLoaded?: boolean;
  /** The job's outcome came from the log, so need not be written. */
  isRecorded?: boolean;
  isHandling?: boolean;
  /** Writes the job's outcome. */
  record?: () => Promise<unknown>;
}

/** What the parts of the outbox share. */
export interface Shelf {
  readonly host: Host;
  readonly log: Log;
  readonly presence: Presence;
  readonly reachability: Reachability;
  readonly filed: Map<string, Filed>;
  readonly handlers: Set<ResultHandler>;
  /** Calls of this tab that are not back from the log yet, oldest first. */
  readonly unseen: Set<Job>;
  /** Resolves once every request called so far has been written, or has failed to be. */
  written: Promise<unknown>;
  readonly counts: Counts;
  onAbandoned(job: Job): void;
}

export const entryOf = (draft: Draft, id: string): RequestEntry | undefined => draft.get(REQUEST + id);

/** Whether writes after it must still wait. */
export const isOpen = ({ endedAt, isUnhandled, owner }: RequestEntry): boolean => !endedAt || !!(isUnhandled && owner);

/** Changes an entry, and deletes it once nobody has anything more to learn from it. */
export function update(draft: Draft, id: string, changes: Partial<RequestEntry>): void {
  const old = entryOf(draft, id);
  if (!old) return;
  const entry = { ...old, ...changes };
  const isSpent = entry.endedAt && !entry.reason && !entry.isUnhandled && !entry.caller;
  draft.set(REQUEST + id, isSpent ? undefined : entry);
}

/** The current entries that pass a test, oldest first. */
export function* entriesWhere(
  { filed }: Shelf,
  draft: Draft,
  test: (entry: RequestEntry) => unknown,
): Generator<[string, RequestEntry]> {
  for (const { id, entry: known } of filed.values()) {
    const entry = known && entryOf(draft, id);
    if (entry && test(entry)) yield [id, entry];
  }
}

const RETRY_AFTER = 1000;

/** Runs a step again and again until the disk takes it, or the throttler is closed. */
export function insist(shelf: Shelf, step: (draft: Draft) => unknown): Promise<unknown> {
  const { host, log } = shelf;
  return log.transact(step).catch(() => {
    if (!host.isClosed) host.clock.at(host.clock.now() + RETRY_AFTER, () => void insist(shelf, step));
  });
}
