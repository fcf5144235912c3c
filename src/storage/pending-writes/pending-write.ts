import type { Core } from '../../core/feature.js';
import type { BlockedBy, FailureReason, Job } from '../../core/model.js';
import type { Meta } from '../../core/options.js';
import type { RequestHead } from '../../http/capture.js';
import type { Outbox } from '../outbox/shared.js';
import { blockedByOf } from '../../features/blocked-by.js';
import type { TicketState } from '../../features/tickets/ticket.js';
import { progressOf, type Progress } from '../../features/upload-progress/progress.js';
import type { RetryChanges } from '../../features/without-storage.js';
import type { Stage, WriteRecord } from './records.js';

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

function stateOf(stage: Stage, job: Job | undefined): TicketState {
  if (stage.kind !== 'unsent') return stage.kind === 'failed' ? 'failed' : 'done';
  const isRunning = job ? job.phase === 'running' || job.phase === 'settling' : stage.isSending;
  return isRunning ? 'running' : 'waiting';
}

const requestOf = (record: WriteRecord): RequestHead => ({
  url: record.url,
  method: record.method,
  get headers() {
    return new Headers(record.headers);
  },
});

const actionsOn = (outbox: Outbox, id: string): Pick<PendingWrite, 'response' | 'discard' | 'retry' | 'resolve'> => ({
  response: () => outbox.responseOf(id),
  discard: () => outbox.discard(id),
  retry: (changes) => outbox.retry(id, changes),
  resolve: (response) => outbox.resolve(id, response),
});

/**
 * Returns what shows a record to the app. It gives the same object for as long as that is true. It runs for every write
 * after any change, so it makes nothing for one that is as before.
 */
export function createViewer(core: Core, outbox: Outbox): (record: WriteRecord) => PendingWrite {
  const shown = new WeakMap<WriteRecord, PendingWrite>();
  return (record) => {
    const { stage } = record;
    const job = stage.kind === 'unsent' && stage.job?.phase !== 'new' ? stage.job : undefined;
    const state = stateOf(stage, job);
    const reason = stage.kind === 'failed' ? stage.reason : null;
    const blockedBy = job ? blockedByOf(core, job) : null;
    const progress = job ? progressOf(core, job) : null;
    const mayHaveRun = stage.kind !== 'delivered' && stage.mayHaveRun;
    const last = shown.get(record);
    const isSame = last?.state === state && last.blockedBy === blockedBy && last.reason === reason;
    if (isSame && last.progress === progress && last.mayHaveRun === mayHaveRun) return last;
    const { id, meta } = record;
    const request = last?.request ?? requestOf(record);
    const { response, discard, retry, resolve } = last ?? actionsOn(outbox, id);
    const write = {
      id,
      meta,
      request,
      state,
      blockedBy,
      reason,
      mayHaveRun,
      progress,
      response,
      discard,
      retry,
      resolve,
    };
    shown.set(record, write);
    return write;
  };
}
