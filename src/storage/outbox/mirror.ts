import type { Core } from '../../core/feature.js';
import { costOf, cutOff, errorFor, isWaiting } from '../../core/job.js';
import type { FailureReason, Job, Outcome, Result } from '../../core/model.js';
import { checkCost } from '../../core/request-options.js';
import { cancelled, errorOf, failure, gaveUp } from '../../core/results.js';
import { DependencyError, StorageError, WaitTimeoutError } from '../../errors.js';
import { orderingOf } from '../../features/ordering/ordering.js';
import { replacingOf } from '../../features/replace.js';
import { setUserOf } from '../../features/users.js';
import type { Draft } from '../log/draft.js';
import type { Disk } from './disk.js';
import { entryIn, hasPendingBody, isPending, isStillGoing, type Entry } from './entry.js';
import { loadResponse } from './replies.js';
import { requestFrom } from './requests.js';
import type { Results } from './results.js';
import type { Write, Writes } from './writes.js';

/** Brings a write's job in step with its entry. */
export type Follow = (write: Write, entry: Entry | undefined) => void;

const PLACE_AGAIN_AFTER = 5000;
/** Calls have whole serials, so millions of other tabs' writes fit between two of them. */
const SERIAL_STEP = 2 ** -22;

/** What a caller hears of a request that goes to `failed()` with no reply. */
export function failedAs(job: Job, reason: FailureReason): Outcome {
  const kind =
    reason === 'dependency-failed' ? DependencyError : reason === 'expired' ? WaitTimeoutError : StorageError;
  return gaveUp(failure(errorFor(job, kind, `it is in failed() as ${reason}`)), reason);
}

/** Its cause is an `AbortError`, which makes the ticket `isAborted`. */
const discarded = (job: Job): Outcome =>
  cancelled(errorFor(job, StorageError, 'it was discarded, or finished by another tab', AbortSignal.abort().reason));

/** Keeps this tab's jobs in step with the stored requests, whichever tab has changed them. */
export function mirrorEntries(
  core: Core,
  disk: Disk,
  writes: Writes,
  results: Results,
  resolve: (write: Write) => void,
): Follow {
  const { clock, jobs, intake, router } = core;
  const { log, presence, entries, commands, insist } = disk;
  const { tab } = presence;
  /** The latest serial of a write that this tab has seen in the log. */
  let lastSerial = 0;

  /** All tabs must agree on the order of stored writes, so another tab's goes before the calls that the log has not shown. */
  function nextSerial(): number {
    const [unplaced] = writes.unplaced;
    lastSerial = Math.max(lastSerial, unplaced ? unplaced.serial - 1 : intake.serial) + SERIAL_STEP;
    return lastSerial;
  }

  function restore(id: string, entry: Entry): Write {
    const job = intake.createJob(
      requestFrom(entry),
      { ...entry.options },
      nextSerial(),
      entry.createdAt + clock.lead(),
    );
    setUserOf(job, entry.user);
    orderingOf(core)?.add(job);
    return writes.add(id, job, true);
  }

  /** A rule's `partition` may throw, which is no fault of the request: it keeps its place for a later try. */
  function enqueue(write: Write, entry: Entry): void {
    const { job } = write;
    try {
      jobs.place(job, router.routeFor(job.request, job.request.method));
    } catch (error) {
      core.report(error);
      clock.after(PLACE_AGAIN_AFTER, () => follow(write, write.entry));
      return;
    }
    const { attempts = 0, timesSent = attempts } = entry;
    jobs.amend(job, { attempts, timesSent });
    jobs.enter(job);
    if (entry.reply) return resolve(write);
    try {
      checkCost(job.route, costOf(job), job.priority);
    } catch (error) {
      jobs.reject(job, error);
    }
  }

  function followPending(write: Write, entry: Entry): void {
    const { job } = write;
    if (hasPendingBody(entry)) return;
    if (write.isRestored && entry.options.replace) {
      // An entry has no `replace` key while its body is being read, so the job may have been made without one.
      jobs.amend(job, { options: entry.options });
      replacingOf(core)?.add(job);
    }
    if (entry.isUncertain) jobs.amend(job, { mayHaveRun: true });
    if (entry.owner !== tab && isWaiting(job)) writes.elsewhere.add(job);
    writes.untilStored.release(job);
    if (entry.owner !== tab) return;
    writes.elsewhere.release(job);
    if (job.phase === 'new' && !jobs.isClosed) enqueue(write, entry);
  }

  function end(job: Job, outcome: Outcome): void {
    if (job.phase === 'running') cutOff(job, errorOf(outcome.result));
    jobs.end(job, outcome);
  }

  async function endWithReply({ job }: Write, { reply, reason }: Entry): Promise<void> {
    if (isWaiting(job)) writes.elsewhere.add(job);
    const result: Result = { kind: 'reply', response: await loadResponse(log, reply!), isOk: reply!.isOk };
    end(job, reason ? gaveUp(result, reason) : { kind: 'final', result });
  }

  /** The caller of an aborted request is told only once its attempt has been cut off here. */
  function noteStopped(draft: Draft, id: string): void {
    if (isStillGoing(entryIn(draft, id))) commands.update(draft, id, { isSending: false, owner: undefined });
  }

  function followEnded(write: Write, entry: Entry | undefined): void {
    const { job } = write;
    const reason = entry?.reason;
    // Another tab took this one for dead and gave the write up, but the attempt here may still get its reply.
    if (job.phase === 'running' && reason === 'unknown-outcome') return;
    if (isStillGoing(entry) && entry!.owner === tab) void insist((draft) => noteStopped(draft, write.id));
    if (job.phase !== 'new' && entry?.reply) void endWithReply(write, entry);
    else if (reason) end(job, failedAs(job, reason));
    else if (job.phase === 'new') end(job, { kind: 'final', result: { kind: 'value', value: undefined } });
    else end(job, discarded(job));
  }

  function follow(write: Write, entry: Entry | undefined): void {
    const { id, job } = write;
    if (write.stage === 'unstored') return;
    write.stage = 'seen';
    write.entry = entry;
    if (writes.unplaced.delete(job)) lastSerial = Math.max(lastSerial, job.serial);
    if (!entry && writes.byId.get(id) === write) writes.byId.delete(id);
    if (job.outcome) write.onChange?.();
    else if (isPending(entry)) followPending(write, entry!);
    else followEnded(write, entry);
  }

  function setAside(id: string, cause: unknown): void {
    core.report(new StorageError(`stored request ${id} cannot be restored, and is set aside`, undefined, cause));
    void insist((draft) => entryIn(draft, id)?.reason ?? commands.fail(draft, id, 'unreadable'));
  }

  entries.watch((id, entry, previous) => {
    try {
      // An entry of this tab that has neither its body nor a job is about to be deleted.
      const isNew = !previous && results.isOpen(entry) && !(hasPendingBody(entry) && entry!.owner === tab);
      const write = writes.byId.get(id) ?? (isNew ? restore(id, entry!) : undefined);
      if (write) follow(write, entry);
    } catch (error) {
      setAside(id, error);
    }
    core.changed();
  });

  log.onDeleted(() => {
    for (const write of writes.byId.values())
      if (write.hasBodyInMemory && write.entry?.owner === tab) writes.unstore(write);
  });

  return follow;
}
