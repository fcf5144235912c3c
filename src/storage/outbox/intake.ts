import type { Core } from '../../core/feature.js';
import { errorFor } from '../../core/job.js';
import type { Job } from '../../core/model.js';
import { cancelled } from '../../core/results.js';
import { isSafeToRepeat } from '../../core/safety.js';
import type { Given } from '../../core/seams.js';
import { StorageError } from '../../errors.js';
import type { OutboxOptions, OutboxSettings } from '../../features/without-storage.js';
import { unwatched } from '../../utils/unwatched.js';
import type { Draft } from '../log/draft.js';
import { sizeOf } from '../log/packs.js';
import type { Disk } from './disk.js';
import { entryIn, hasPendingBody, isPending, PENDING_BODY, REQUEST, type Entry } from './entry.js';
import {
  bodyOf,
  checkBody,
  entryFor,
  refusePassword,
  refuseToStore,
  withBody,
  withBodyAtHand,
  withBodyRead,
} from './requests.js';
import type { Write, Writes } from './writes.js';

/** Writes new jobs to disk: in call order, and in one go with the others of their tick. */
export interface Intake {
  /** Throws if it cannot be stored. */
  store(job: Job, given: Given): void;
  /** Its job has left, and takes up no more memory. */
  forget(write: Write): void;
  /** Resolves once every request called so far has been written, or has failed to be. */
  written(): Promise<unknown>;
}

/** So much of the bodies on disk stays in memory too, which spares the usual small write a read. */
const BODIES_IN_MEMORY = 4 * 2 ** 20;

function checkSurvivesOutage(job: Job<OutboxSettings>): void {
  const { probe, reconcile } = job.route.settings;
  if (probe || reconcile || isSafeToRepeat(job)) return;
  refuseToStore(
    job.request,
    'it is not safe to repeat, so an outage would leave its outcome unknown. Give its rule one of: ' +
      'idempotencyKey: true, if the server honours keys; idempotent: true, if a repeat does no harm; ' +
      'reconcile, to look up whether it arrived; or probe, a URL that shows whether the API works',
  );
}

/** `onMissing` hears of a call that was deleted before this tab ever saw it in the log. */
export function createIntake(
  { jobs, report }: Core,
  { log, presence, commands, insist }: Disk,
  writes: Writes,
  onMissing: (write: Write) => void,
): Intake {
  /** The calls of this tick, each with its entry or a placeholder for it while its body is read. */
  let latest: { arrivals: Map<Write, Entry>; committed: Promise<void> } | undefined;
  let allWritten: Promise<unknown> = Promise.resolve();
  let bytesInMemory = 0;

  const sizeInMemory = ({ job }: Write): number => sizeOf(bodyOf(job.request) ?? '');

  function track(work: Promise<void>): Promise<void> {
    const earlier = allWritten;
    allWritten = unwatched(work).then(() => earlier);
    return work;
  }

  function noteOnDisk(write: Write): void {
    if (write.job.outcome) return;
    write.isOnDisk = true;
    write.hasBodyInMemory = bytesInMemory + sizeInMemory(write) <= BODIES_IN_MEMORY;
    if (write.hasBodyInMemory) bytesInMemory += sizeInMemory(write);
    // `style` has the app's own body too. Without it the write goes as one from an earlier page does.
    else jobs.amend(write.job, { request: { ...withBody(write.job.request, undefined), style: undefined } });
  }

  /** Whether a later feature rejected the call, or it was taken back in its own tick. */
  const isCalledOff = ({ job }: Write): boolean =>
    job.phase === 'new' || (job.outcome?.kind === 'cancelled' && !jobs.isClosed);

  async function commit(arrivals: Map<Write, Entry>): Promise<void> {
    latest = undefined;
    for (const write of arrivals.keys()) if (isCalledOff(write) && arrivals.delete(write)) writes.unstore(write);
    if (!arrivals.size) return;
    try {
      await log.append((draft) => {
        presence.renew(draft);
        for (const [{ id, job }, entry] of arrivals) {
          draft.set(REQUEST + id, entry.body ? entry : commands.giveBody(draft, entry, bodyOf(job.request)));
        }
      });
    } catch (error) {
      report(error);
      for (const write of arrivals.keys()) writes.unstore(write);
      throw error;
    }
    for (const [write, entry] of arrivals) if (!hasPendingBody(entry)) noteOnDisk(write);
    const unseen = (): Write[] => [...arrivals.keys()].filter(({ stage }) => stage === 'unseen');
    if (unseen().length) void insist(() => unseen().forEach(onMissing));
  }

  function append(write: Write, entry: Entry): Promise<void> {
    if (!latest) {
      const arrivals = new Map<Write, Entry>();
      latest = { arrivals, committed: track(Promise.resolve().then(() => commit(arrivals))) };
    }
    latest.arrivals.set(write, entry);
    return latest.committed;
  }

  /** Gives a placeholder its body, and returns whether it still waits. One that has failed needs that too, to be retried. */
  function fill(draft: Draft, { id, job }: Write): boolean {
    const placeholder = entryIn(draft, id);
    if (!placeholder || !hasPendingBody(placeholder)) return false;
    draft.set(REQUEST + id, commands.giveBody(draft, { ...placeholder, options: job.options }, bodyOf(job.request)));
    return isPending(placeholder);
  }

  /** A reload cannot wait for a body to be read, so a placeholder goes first and later writes need not wait either. */
  async function storeInTwoSteps(write: Write, entry: Entry, given: unknown): Promise<void> {
    const { id, job } = write;
    // It must not replace a request that is safely on disk.
    const placed = append(write, { ...entry, options: { ...entry.options, replace: false }, body: PENDING_BODY });
    const read = withBodyRead(job.request, given)
      .then((request) => refusePassword(request, entry))
      .catch((error: unknown) => {
        // One that is too large or holds a password is refused. One that the browser cannot read back may still be sent.
        if (error instanceof StorageError) jobs.end(job, cancelled(error));
        else report(error, job);
        throw error;
      });
    try {
      const [request] = await Promise.all([read, placed]);
      jobs.amend(job, { request });
      if (await log.transact((draft) => fill(draft, write), true)) return noteOnDisk(write);
    } catch (error) {
      if (!job.outcome) {
        writes.unstore(write);
        void unwatched(placed.then(() => insist((draft) => draft.delete(REQUEST + id))));
      }
      throw error;
    }
    throw errorFor(job, StorageError, 'it was ended before its body was stored');
  }

  return {
    store(job, { body: given, options }) {
      checkBody(job.request, given);
      const entry = entryFor(job, presence.tab);
      jobs.amend(job, { options: entry.options, request: withBodyAtHand(job.request) });
      if ((options as OutboxOptions | undefined)?.persist) entry.allowsPassword = true;
      refusePassword(job.request, entry);
      checkSurvivesOutage(job);
      const write = writes.add(`${presence.tab}-${job.serial}`, job, false);
      write.persisted = job.request.carrier ? track(storeInTwoSteps(write, entry, given)) : append(write, entry);
      writes.unplaced.add(job);
      writes.untilStored.add(job);
    },
    forget(write) {
      if (!write.isRestored && write.isOnDisk) bytesInMemory -= sizeInMemory(write);
    },
    written: () => allWritten,
  };
}
