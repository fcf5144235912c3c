import { failure, fault, idOf, type Job } from '../queue/job.js';
import { StorageError } from '../request/errors.js';
import { bodyOf, checkStorable, entryFor, unloadCarrier } from './codec.js';
import { revive } from './consequences.js';
import { unwatched } from './database.js';
import { sizeOf, type Draft } from './draft.js';
import { PENDING_BODY, REQUEST, type RequestEntry } from './format.js';
import { createKeeper } from './keeper.js';
import { detach, entryOf, goUnstored, insist, isPending, type Filed, type Shelf } from './shelf.js';
import type { Outbox } from './types.js';

interface Group {
  /** Each job's entry, or the stand-in that keeps its place. */
  arrivals: Map<Job, (draft: Draft) => RequestEntry>;
  committed: Promise<void>;
}

/** Returns what writes a new job to disk: in call order, and in one go with the others of its tick. */
export function createIntake(shelf: Shelf): Outbox['keep'] {
  const { host, log, presence, takeover, unseen, writing } = shelf;
  let group: Group | undefined;
  /** Bodies are taken up in call order, so that a retry finds that of the call which it repeats. */
  let reading: Promise<unknown> | undefined;

  function wholeEntry(job: Job, draft: Draft): RequestEntry {
    const entry = entryFor(job, presence.tab);
    const body = bodyOf(job);
    return body === undefined ? entry : Object.assign(entry, { body: draft.pack(body, job.user), size: sizeOf(body) });
  }

  /** It must not replace a request that is safely on disk. */
  function standIn(job: Job): RequestEntry {
    return { ...entryFor(job, presence.tab), options: { ...job.options, replace: false }, body: PENDING_BODY };
  }

  async function commit(arrivals: Group['arrivals']): Promise<void> {
    group = undefined;
    const jobs = [...arrivals.keys()];
    try {
      await log.append((draft) => {
        presence.renew(draft, true);
        arrivals.forEach((entryIn, job) => draft.set(REQUEST + job.id, entryIn(draft)));
      });
    } catch (error) {
      host.emit?.('error', undefined, { error });
      throw error;
    }
    // The replay brings them back. One that it does not was deleted before this tab ever saw it.
    void insist(shelf, () => jobs.forEach((job) => unseen.has(job) && shelf.follow(job.id!, undefined)));
  }

  function append(job: Job, entryIn: (draft: Draft) => RequestEntry): Promise<void> {
    group ??= { arrivals: new Map(), committed: Promise.resolve().then(() => commit(group!.arrivals)) };
    group.arrivals.set(job, entryIn);
    return group.committed;
  }

  /** A reload cannot wait for a body to be read, so a stand-in goes first and later writes need not wait either. */
  async function storeInTwoSteps(filed: Filed, job: Job): Promise<void> {
    const { id } = filed;
    const placed = append(job, () => standIn(job));
    const withdraw = (): void => unwatched(placed.then(() => insist(shelf, (draft) => draft.set(REQUEST + id))));
    const unloaded = unloadCarrier(job);
    unwatched(placed);
    try {
      await (reading = Promise.allSettled([reading, unloaded]).then(() => {}));
      await unloaded.catch((error: unknown) => {
        host.end(job, failure(error));
        throw error;
      });
      const original = takeover.find(job);
      if (original && takeover.follow(job, original)) {
        detach(shelf, filed);
        withdraw();
        return original.keeper!.persisted;
      }
      await placed;
      const isWhole = await log.transact((draft) => {
        const held = entryOf(draft, id);
        if (!isPending(held)) return false;
        draft.set(REQUEST + id, { ...wholeEntry(job, draft), owner: held!.owner });
        if (original && entryOf(draft, original.id!)?.reason) revive(shelf, draft, original.id!, true);
        return true;
      }, true);
      if (!isWhole) throw fault(StorageError, 'it was ended before its body was stored', job).error;
    } catch (error) {
      withdraw();
      throw error;
    }
  }

  host.hooks.enter.push((job) => {
    if (unseen.has(job)) host.hold(job, 'storage');
  });

  return (job, body) => {
    checkStorable(job, body);
    const filed: Filed = { id: idOf(job), job, isLoaded: true };
    const isReady = !job.request.carrier && !takeover.find(job);
    const persisted = isReady ? append(job, (draft) => wholeEntry(job, draft)) : storeInTwoSteps(filed, job);
    job.keeper = createKeeper(shelf, filed, job, persisted);
    shelf.filed.set(filed.id, filed);
    unseen.add(job);
    writing.add(persisted);
    void persisted.catch(() => goUnstored(shelf, filed)).then(() => writing.delete(persisted));
  };
}
