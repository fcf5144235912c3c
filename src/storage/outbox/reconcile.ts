// Settles a stored write that may have run, on the app's word: the answer of its rule's `reconcile`, or the reply given
// to `resolve()`. Only the tab that owns the write does this, so one tab asks at a time.
import { createCall } from '../../core/call.js';
import type { Core } from '../../core/feature.js';
import { errorFor } from '../../core/job.js';
import type { Job, Result, Verdict, Wait } from '../../core/model.js';
import { failure } from '../../core/results.js';
import { isSafeToRepeat } from '../../core/safety.js';
import { UserChangedError } from '../../errors.js';
import { signedInUser, userOf } from '../../features/users.js';
import type { OutboxSettings } from '../../features/without-storage.js';
import type { Captured } from '../../http/capture.js';
import { toRequest } from '../../http/changes.js';
import { check, tagOf, type Check } from '../../utils/check.js';
import type { Disk } from './disk.js';
import { entryIn, RECONCILE, type Entry } from './entry.js';
import type { Reads } from './reads.js';
import { loadResponse } from './replies.js';
import type { Write } from './writes.js';

export interface Reconciler {
  /** Holds a write until it is time to ask about it. */
  gate(this: void, write: Write): Wait | undefined;
  /**
   * The pipeline's last step. A write in doubt stops here, where its request has its body and its real ids, and gives up
   * its slot, which the hook's own reads may need.
   */
  intercept(write: Write, request: Captured): Captured | Promise<Captured>;
  /** It is no longer running. If it was intercepted, this asks. */
  onStopped(write: Write): void;
  /** Ends a write with the reply that `resolve()` has left on its entry. */
  resolve(this: void, write: Write): void;
  isReconciling(this: void, job: Job): boolean;
}

export const DAY = 86_400_000;
/** The server may go on running an attempt for a while after the browser has given up on it. */
const SETTLING_TIME = 10_000;

export const isUnreadResponse = (value: unknown): boolean =>
  tagOf(value) === '[object Response]' && !!(value as Response).status && !(value as Response).bodyUsed;

const AN_ANSWER: Check = ['null or an unread Response', (value) => value === null || isUnreadResponse(value)];

export const canReconcile = (job: Job<OutboxSettings>): boolean => !!job.route.settings.reconcile;

/** How long after its first attempt the server still knows a write's key. None if it is safe to repeat without one. */
export const keyLifetimeOf = (job: Job<OutboxSettings>): number | undefined =>
  isSafeToRepeat(job, []) ? undefined : (job.route.settings.keyLifetime ?? DAY);

/** Whether a write must not go again without the word of `reconcile`. */
export function isInDoubt({ job, entry }: Write): boolean {
  // The mark outlasts a `configure()` that drops the hook. The write then fails, and is not sent again.
  if (!job.mayHaveRun || !(canReconcile(job) || entry?.needsFeature?.includes(RECONCILE))) return false;
  // After a `retry()` the age of the key is not known.
  return !isSafeToRepeat(job) || Date.now() > (entry?.firstSentAt ?? 0) + (keyLifetimeOf(job) ?? Infinity);
}

/** When its last attempt in any tab was over. A `retry()` counts, since it may follow that at once. */
export const lastAttemptOf = (write: Write, entry: Entry | undefined = write.entry): number =>
  Math.max(write.attemptEndedAt, entry?.attemptEndedAt ?? 0, entry?.createdAt ?? 0);

export function createReconciler(core: Core, { log, commands, isOursToSend }: Disk, reads: Reads): Reconciler {
  const { clock, jobs, sender } = core;
  const hold = jobs.createHold('backoff');
  const intercepted = new WeakMap<Job, Captured>();

  /** Passes a result that the app gave through the rule's tests and `idOf`, as if an attempt had brought it. */
  async function conclude(job: Job, result: Result, revise = (verdict: Verdict): Verdict => verdict): Promise<void> {
    const now = clock.now();
    const call = { ...createCall(0, job, now), sentAt: now, repliedAt: now };
    sender.conclude(job, revise(await sender.judge(job, result, call)), call);
  }

  async function clearDoubt(write: Write, askedAbout: number): Promise<void> {
    const isCleared = await log.transact((draft) => {
      const entry = entryIn(draft, write.id);
      // If this tab was frozen while it asked, another may have sent the write again since.
      if (!isOursToSend(entry) || lastAttemptOf(write, entry) !== askedAbout) return false;
      commands.update(draft, write.id, { isUncertain: false, firstSentAt: undefined });
      return true;
    });
    if (isCleared) jobs.amend(write.job, { mayHaveRun: false });
  }

  async function ask(write: Write, request: Captured): Promise<void> {
    const askedAbout = lastAttemptOf(write);
    const job: Job<OutboxSettings> = write.job;
    const { reconcile } = job.route.settings;
    const { meta } = job.options;
    try {
      const answer = await reads.ask(
        job,
        'reconcile',
        (fetch) => reconcile && reconcile(toRequest(request), { meta, fetch }),
      );
      // A record that is missing from another account proves nothing.
      if (signedInUser(core) !== userOf(job)) throw errorFor(job, UserChangedError, 'its user has signed out');
      check(answer, AN_ANSWER, 'reconcile', 'what it returns');
      await (answer ? conclude(job, { kind: 'reply', response: answer }) : clearDoubt(write, askedAbout));
    } catch (error) {
      if (!job.outcome) core.report(error, job);
      await conclude(job, failure(error));
    }
    hold.release(job);
  }

  return {
    isReconciling: (job) => hold.jobs.has(job),
    gate(write) {
      if (!isInDoubt(write)) return undefined;
      const left = lastAttemptOf(write) + SETTLING_TIME - Date.now();
      // More than the whole wait is left only if the device's clock was wrong.
      return left > 0 && left <= SETTLING_TIME ? { kind: 'wait', hold, until: clock.now() + left } : undefined;
    },
    intercept(write, request) {
      const { job } = write;
      if (isInDoubt(write)) {
        intercepted.set(job, request);
        hold.add(job);
      } else if (canReconcile(job) && clock.now() > write.claimedAt + SETTLING_TIME) {
        // While this tab stalled after its claim, another may have reconciled and sent the write. A transaction brings
        // that news before the gate is asked again.
        return log.transact(() => request);
      }
      return request;
    },
    onStopped(write) {
      const request = intercepted.get(write.job);
      if (intercepted.delete(write.job) && !write.job.outcome) queueMicrotask(() => void ask(write, request!));
    },
    async resolve({ job, entry }) {
      hold.add(job);
      const result: Result = { kind: 'reply', response: await loadResponse(log, entry!.reply!) };
      // A create whose reply has no id fails again. Nothing sends the write.
      await conclude(job, result, (verdict) => (verdict.kind === 'gave-up' ? verdict : { kind: 'final', result }));
    },
  };
}
