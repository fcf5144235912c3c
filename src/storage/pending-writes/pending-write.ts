import type { Core } from '../../core/feature.js';
import type { BlockedBy, FailureReason, Job } from '../../core/model.js';
import type { Meta } from '../../core/options.js';
import type { RequestHead } from '../../http/capture.js';
import { mayHaveRun } from '../outbox/entry.js';
import { responseFrom } from '../outbox/replies.js';
import type { Outbox } from '../outbox/shared.js';
import { blockedByOf } from '../../features/blocked-by.js';
import type { TicketState } from '../../features/tickets/ticket.js';
import { progressOf, type Progress } from '../../features/upload-progress/progress.js';
import type { RetryChanges } from '../../features/without-storage.js';
import type { WriteRecord } from './records.js';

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

function stateOf({ entry, deliveredAt }: WriteRecord, job: Job | undefined): TicketState {
  if (deliveredAt || entry?.reason) return deliveredAt ? 'done' : 'failed';
  const isRunning = job ? job.phase === 'running' || job.phase === 'settling' : entry?.isSending;
  return isRunning ? 'running' : 'waiting';
}

const requestOf = (record: WriteRecord): RequestHead => ({
  url: record.url,
  method: record.method,
  get headers() {
    return new Headers(record.headers);
  },
});

async function responseOf({ entries, log }: Outbox, id: string): Promise<Response | undefined> {
  const reply = entries.all.get(id)?.reply;
  return reply && responseFrom(reply, await log.transact((draft) => draft.read(reply.body)));
}

/**
 * Returns what shows a record to the app. It gives the same object for as long as that is true. It runs for every write
 * after any change, so it makes nothing for one that is as before.
 */
export function createViewer(core: Core, outbox: Outbox): (record: WriteRecord) => PendingWrite {
  const shown = new WeakMap<WriteRecord, PendingWrite>();
  return (record) => {
    const { id, meta, entry } = record;
    const job = record.job?.phase === 'new' ? undefined : record.job;
    const state = stateOf(record, job);
    const reason = entry?.reason ?? null;
    const blockedBy = job ? blockedByOf(core, job) : null;
    const progress = job ? progressOf(core, job) : null;
    const isInDoubt = reason ? mayHaveRun(entry!) : !!entry?.isUncertain;
    const last = shown.get(record);
    const isSame = last?.state === state && last.blockedBy === blockedBy && last.reason === reason;
    if (isSame && last.progress === progress && last.mayHaveRun === isInDoubt) return last;
    const lasting = last ?? {
      id,
      meta,
      request: requestOf(record),
      response: () => responseOf(outbox, id),
    };
    const write = {
      ...lasting,
      ...outbox.actionsOn(id, isInDoubt),
      state,
      blockedBy,
      reason,
      progress,
      mayHaveRun: isInDoubt,
    };
    shown.set(record, write);
    return write;
  };
}
