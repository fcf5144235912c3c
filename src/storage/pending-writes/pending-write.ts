import type { Core } from '../../core/feature.js';
import type { BlockedBy, FailureReason, Job } from '../../core/model.js';
import type { Meta } from '../../core/options.js';
import type { RequestHead } from '../../http/capture.js';
import { mayHaveRun, methodOf, type Entry } from '../outbox/entry.js';
import { responseFrom } from '../outbox/replies.js';
import type { Outbox } from '../outbox/shared.js';
import { blockedByOf } from '../../features/blocked-by.js';
import type { TicketState } from '../../features/tickets/ticket.js';
import { progressOf, type Progress } from '../../features/upload-progress/progress.js';
import type { User } from '../../features/users.js';
import type { RetryChanges } from '../../features/without-storage.js';

/** A stored write at one moment. When anything in it changes, `pending()` has a new object in its place. */
export interface PendingWrite {
  readonly id: string;
  /** As it was called, temporary ids included, and without its credential headers. */
  readonly request: RequestHead;
  readonly meta: Meta | undefined;
  /** `'done'` means that the server took it, and `'failed'` that it is in `failed()`. */
  readonly state: TicketState;
  /** Only the tab that is to send it knows this. */
  readonly blockedBy: BlockedBy | null;
  readonly reason: FailureReason | null;
  /** An attempt that is over may have had its effect, although no reply says so. */
  readonly mayHaveRun: boolean;
  /** With `uploadProgress`, in the tab that sends it. */
  readonly progress: Progress | null;
  /** The reply that it failed with, if there was one. */
  response(this: void): Promise<Response | undefined>;
  /** Deletes it, unless it is done. */
  discard(this: void): Promise<void>;
  /** Queues a failed write again at the back, with those that failed because of it. */
  retry(this: void, changes?: RetryChanges): Promise<void>;
  /** Says that a failed write did arrive, with this reply. */
  resolve(this: void, response: Response): Promise<void>;
}

/** What stays the same through a write's life. */
export interface Description {
  url: string;
  method: string;
  headers: [string, string][];
  meta: Meta | undefined;
  user: User;
}

/** A write that has no entry: with its job until it is on disk, or with the time at which the server took it. */
export interface Note extends Description {
  /** Its origin and path. */
  place: string;
  job?: Job;
  deliveredAt?: number;
}

export const describe = (entry: Entry): Description => ({
  url: entry.url,
  method: methodOf(entry),
  headers: entry.init.headers,
  meta: entry.options.meta,
  user: entry.user,
});

function stateOf(entry: Entry | undefined, job: Job | undefined): TicketState {
  if (!entry && !job) return 'done';
  if (entry?.reason) return 'failed';
  const isRunning = job ? job.phase === 'running' || job.phase === 'settling' : entry?.isSending;
  return isRunning ? 'running' : 'waiting';
}

function unchangingPartOf(
  { entries, log }: Outbox,
  id: string,
  { url, method, headers, meta }: Description,
): Pick<PendingWrite, 'id' | 'meta' | 'request' | 'response'> {
  return {
    id,
    meta,
    request: {
      url,
      method,
      get headers() {
        return new Headers(headers);
      },
    },
    async response() {
      const reply = entries.all.get(id)?.reply;
      return reply && responseFrom(reply, await log.transact((draft) => draft.read(reply.body)));
    },
  };
}

/**
 * Shows a write to the app, by its note or else its entry. It gives `last` again for as long as that is true. It runs for
 * every write after any change, so it makes nothing for one that is as before.
 */
export function viewOf(core: Core, outbox: Outbox, id: string, note?: Note, last?: PendingWrite): PendingWrite {
  const entry = note ? undefined : outbox.entries.all.get(id);
  const reason = entry?.reason ?? null;
  const known = note ? note.job : outbox.jobOf(id);
  // The job of a write that another tab has says nothing about it.
  const job = reason || (entry && known?.phase === 'new') ? undefined : known;
  const state = stateOf(entry, job);
  const blockedBy = job ? blockedByOf(core, job) : null;
  const progress = job ? progressOf(core, job) : null;
  const isInDoubt = reason ? mayHaveRun(entry!) : !!entry?.isUncertain;
  const isSame = last?.state === state && last.blockedBy === blockedBy && last.reason === reason;
  if (isSame && last.progress === progress && last.mayHaveRun === isInDoubt) return last;
  return {
    ...(last ?? unchangingPartOf(outbox, id, note ?? describe(entry!))),
    ...outbox.actionsOn(id, isInDoubt),
    state,
    blockedBy,
    reason,
    progress,
    mayHaveRun: isInDoubt,
  };
}
