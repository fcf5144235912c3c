import { failure, fault, type Job } from '../queue/job.js';
import { StorageError } from '../request/errors.js';
import { bodyOf, entryFor, unloadCarrier } from './codec.js';
import { withKey } from './consequences.js';
import { unwatched } from './database.js';
import { sizeOf, type Draft } from './draft.js';
import { PENDING_BODY, REQUEST, type RequestEntry } from './format.js';
import { createKeeper } from './keeper.js';
import { detach, entryOf, goUnstored, insist, isPending, type Filed, type Shelf } from './shelf.js';
import type { Identify, TakeoverStep } from './takeover.js';
import type { Outbox } from './types.js';

/** What a stand-in came to. One that has failed stays in `failed()`. */
type Filling = 'stored' | 'failed' | 'lost';

interface Group {
  /** Each job's entry, or the stand-in that keeps its place. */
  arrivals: Map<Job, RequestEntry>;
  committed: Promise<void>;
}

/** Returns what writes a new job to disk: in call order, and in one go with the others of its tick. */
export function createIntake(shelf: Shelf): Outbox['keep'] {
  const { host, log, presence, takeover, unseen, writing } = shelf;
  let group: Group | undefined;
  /** The bodies for one URL are taken up in call order, so that a retry finds that of the call which it repeats. */
  const reading = new Map<string, Promise<unknown>>();

  function withBody(draft: Draft, job: Job, entry: RequestEntry): RequestEntry {
    const body = bodyOf(job);
    if (body === undefined) return entry;
    entry.body = draft.pack(body, job.user);
    entry.size = sizeOf(body);
    return entry;
  }

  async function commit(arrivals: Group['arrivals']): Promise<void> {
    group = undefined;
    const jobs = [...arrivals.keys()];
    try {
      await log.append((draft) => {
        presence.renew(draft, true);
        arrivals.forEach((entry, job) => draft.set(REQUEST + job.id, entry.body ? entry : withBody(draft, job, entry)));
      });
    } catch (error) {
      host.emit?.('error', undefined, { error });
      throw error;
    }
    if (!jobs.some((job) => unseen.has(job))) return;
    // The replay brings them back. One that it does not was deleted before this tab ever saw it.
    void insist(shelf, () => jobs.forEach((job) => unseen.has(job) && shelf.follow(job.id!, undefined)));
  }

  function append(job: Job, entry: RequestEntry): Promise<void> {
    group ??= { arrivals: new Map(), committed: Promise.resolve().then(() => commit(group!.arrivals)) };
    group.arrivals.set(job, entry);
    return group.committed;
  }

  async function readInTurn(job: Job, body: unknown): Promise<void> {
    const { url } = job.request;
    const turn = Promise.allSettled([unloadCarrier(job, body), reading.get(url)]);
    reading.set(url, turn);
    const [read] = await turn;
    if (reading.get(url) === turn) reading.delete(url);
    if (read.status === 'fulfilled') return;
    const error: unknown = read.reason;
    // One that is too large is refused. One that the browser cannot read back may still be sent.
    if (error instanceof StorageError) host.end(job, failure(error));
    else host.emit?.('error', job, { error });
    throw error;
  }

  /** Gives a stand-in its body. */
  function fillIn(draft: Draft, { id }: Filed, job: Job, entry: RequestEntry): Filling {
    const held = entryOf(draft, id);
    // Any tab that has ever claimed the stand-in has found no body, and records that when it next owns the entry.
    if (!held?.reason && (!isPending(held) || held!.firstSentAt)) return 'lost';
    // A retry may have taken over a key. One that has failed needs its body too, to be retried.
    const { key, isUncertain } = job;
    const filled = { ...withKey(held!, key), options: entry.options, isUncertain, body: undefined };
    draft.set(REQUEST + id, withBody(draft, job, filled));
    return held!.reason ? 'failed' : 'stored';
  }

  /** A reload cannot wait for a body to be read, so a stand-in goes first and later writes need not wait either. */
  async function storeInTwoSteps(
    filed: Filed,
    job: Job,
    entry: RequestEntry,
    body: unknown,
    identify?: Identify,
  ): Promise<void> {
    // It must not replace a request that is safely on disk.
    const placed = append(job, { ...entry, options: { ...entry.options, replace: false }, body: PENDING_BODY });
    const withdraw = (): Promise<unknown> =>
      placed.then(
        () => insist(shelf, (draft) => draft.set(REQUEST + job.id)),
        () => {},
      );
    let filling: Filling | undefined;
    let takeOver: TakeoverStep | undefined;
    /** It has proved to be a retry, and has the keeper of its original. */
    let isRelayed = false;

    function fill(draft: Draft): Filling | undefined {
      if (!isRelayed && isPending(entryOf(draft, job.id!))) takeOver?.(draft);
      return isRelayed ? undefined : fillIn(draft, filed, job, entry);
    }

    unwatched(placed);
    try {
      await readInTurn(job, body);
      takeOver = identify?.(() => {
        isRelayed = true;
        detach(shelf, filed);
        void withdraw();
      });
      await placed;
      filling = await log.transact(fill, true);
      if (filling !== 'stored') throw fault(StorageError, 'it was ended before its body was stored', job).error;
    } catch (error) {
      if (!isRelayed && !filling) takeOver?.();
      if (isRelayed) return job.keeper!.persisted;
      if (filling !== 'failed') void withdraw();
      throw error;
    }
  }

  host.hooks.enter.push((job) => {
    if (unseen.has(job)) host.hold(job, 'storage');
  });

  return (job, body) => {
    const entry = entryFor(job, presence.tab, body);
    const filed: Filed = { id: (job.id = `${presence.tab}-${job.serial}`), job, isLoaded: true };
    const identify = takeover.receive(job);
    const isReady = !job.request.carrier && !identify;
    const persisted = isReady ? append(job, entry) : storeInTwoSteps(filed, job, entry, body, identify);
    job.keeper = createKeeper(shelf, filed, job, persisted);
    shelf.filed.set(filed.id, filed);
    unseen.add(job);
    writing.add(persisted);
    void persisted.catch(() => goUnstored(shelf, filed)).then(() => writing.delete(persisted));
  };
}
