import { failure, fault, type Job, type Outcome } from '../queue/job.js';
import { checkCost, newJob, place } from '../queue/new-job.js';
import { isObject } from '../request/check.js';
import { StorageError } from '../request/errors.js';
import { obtain } from '../request/maps.js';
import { capturedFrom, readReply } from './codec.js';
import { REQUEST, type RequestEntry } from './format.js';
import { createKeeper } from './keeper.js';
import { handleResult } from './results.js';
import { entryOf, insist, isOpen, update, type Filed, type Shelf } from './shelf.js';

/** Keeps this tab's jobs in step with the stored requests, whichever tab has changed them. */
export function mirrorRequests(shelf: Shelf, onOrphan: () => void): void {
  const { host, log, presence, unseen, counts } = shelf;
  let lastOwnSerial = 0;
  let foreign = 0;

  /** All tabs must agree on the order of stored writes, so another tab's is fitted in where the log has it. */
  function foreignSerial(): number {
    const [firstUnseen] = unseen;
    const after = Math.min(Math.max(log.replayedAt, lastOwnSerial), (firstUnseen?.serial ?? Infinity) - 1);
    return after + ++foreign / (foreign + 1e6);
  }

  function announce(filed: Filed, entry: RequestEntry): Job {
    const job = newJob(capturedFrom(entry), { ...entry.options }, entry.user, foreignSerial(), entry.createdAt);
    Object.assign(job, { id: filed.id, key: entry.key, keeper: createKeeper(shelf, filed, job) });
    Object.assign(filed, { isLoaded: false, isRecorded: false, record: undefined });
    for (const hook of host.hooks.announce) hook(job);
    return job;
  }

  function enter(job: Job, { attempts = 0, isUncertain }: RequestEntry): void {
    Object.assign(job, { attempts, isUncertain });
    try {
      place(host, job, host.routeFor(job.request, job.request.method));
      checkCost(job);
      host.enter(job);
    } catch (error) {
      host.end(job, failure(error, 'rejected'));
    }
  }

  function followPending(filed: Filed, job: Job, entry: RequestEntry): void {
    if (entry.owner !== presence.tab) {
      if (job.phase !== 'new') host.hold(job, 'storage');
      if (!entry.owner) onOrphan();
    } else if (job.outcome) void filed.record?.();
    else if (job.phase !== 'new') host.release(job, 'storage');
    else if (!host.isClosed) enter(job, entry);
  }

  /** What a request came to in another tab. Only a caller needs the reply itself. */
  async function recordedOutcome(job: Job, entry: RequestEntry | undefined): Promise<Outcome> {
    const { reply, reason } = entry ?? {};
    if (!reply)
      return fault(
        StorageError,
        reason ? `it failed in storage: ${reason}` : 'it was taken out of storage',
        job,
        reason,
      );
    const value = job.caller
      ? await log.transact((draft) => readReply(draft, reply))
      : new Response(null, { status: reply.status < 400 ? 204 : 400 });
    return { value, reason, isFinal: true };
  }

  async function followEnded(filed: Filed, job: Job): Promise<void> {
    if (!job.outcome) {
      const { entry } = filed;
      // This tab's own attempt may yet tell what its adopter could not.
      if (job.phase === 'running' && entry?.reason === 'unknown-outcome') return;
      const outcome = await recordedOutcome(job, entry).catch(failure);
      // With no entry, a request of another tab has simply been delivered.
      filed.isRecorded = !job.outcome;
      host.end(job, entry || job.phase !== 'new' ? outcome : {});
    }
    host.answer(job, job.outcome!);
    if (filed.entry && isOpen(filed.entry) && filed.job === job) return;
    if (filed.job === job) filed.job = undefined;
    host.finish(job, job.outcome!);
  }

  /** The database was deleted under a request that is still whole in memory, so it goes on unstored. */
  function carryOn(job: Job): void {
    job.keeper = undefined;
    host.emit?.('error', job, { error: fault(StorageError, 'the database was deleted', job).error });
    host.release(job, 'storage');
    host.release(job, 'offline');
  }

  function follow(id: string, entry: RequestEntry | undefined): void {
    const filed = obtain(shelf.filed, id, (): Filed => ({ id }));
    const old = filed.entry;
    // It has been retried since this tab last looked.
    if (old?.endedAt && entry && !entry.endedAt) {
      shelf.filed.delete(id);
      shelf.filed.set(id, filed);
      filed.job = undefined;
    }
    counts.move(old, (filed.entry = entry));
    if (!entry) shelf.filed.delete(id);
    if (filed.job && unseen.delete(filed.job)) lastOwnSerial = filed.job.serial;
    if (entry && (!entry.endedAt || (!old && isOpen(entry)))) filed.job ??= announce(filed, entry);
    const { job } = filed;
    if (job && entry && !entry.endedAt) followPending(filed, job, entry);
    else if (job && !entry && log.isReconnecting && filed.isLoaded && !job.outcome) carryOn(job);
    else if (job) void followEnded(filed, job);
    if (!entry?.endedAt) return;
    if (entry.isUnhandled && entry.owner === presence.tab) void handleResult(shelf, filed);
    if (entry.caller !== presence.tab) return;
    const isUnwanted = !!job?.caller && !entry.owner && !shelf.handlers.size;
    void insist(shelf, (draft) =>
      update(draft, id, isUnwanted ? { caller: undefined, isUnhandled: false } : { caller: undefined }),
    );
  }

  log.watch<RequestEntry>(REQUEST, (id, entry) => {
    try {
      if (entry !== undefined && !isObject(entry)) throw new TypeError('it is not an object');
      follow(id, entry);
    } catch (cause) {
      host.emit?.('error', undefined, {
        error: new StorageError(`stored request ${id} cannot be read, and is set aside`, undefined, cause),
      });
      if (isObject(entry))
        void insist(
          shelf,
          (draft) =>
            entryOf(draft, id)?.reason || update(draft, id, { endedAt: host.clock.now(), reason: 'unreadable' }),
        );
    }
    host.changed();
  });
}
