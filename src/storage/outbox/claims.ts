import type { Core } from '../../core/feature.js';
import { makeCancellable } from '../../core/job.js';
import type { Job } from '../../core/model.js';
import { isSafeToRepeat } from '../../core/safety.js';
import { backoffAfter } from '../../features/retries/backoff.js';
import type { Captured } from '../../http/capture.js';
import { asTextOrFile } from '../../http/text-or-file.js';
import { unwatched } from '../../utils/unwatched.js';
import type { Draft } from '../log/draft.js';
import type { Disk } from './disk.js';
import { entryIn, hasPendingBody, markedNeeds, type Entry } from './entry.js';
import { failedAs } from './mirror.js';
import { canReconcile, isInDoubt, lastAttemptOf } from './reconcile.js';
import { bodyOf } from './requests.js';
import type { Write } from './writes.js';

/** Gives each attempt to one tab, and notes on disk that it is on its way. */
export interface Claims {
  /** Called as the job takes its slot, so that the claim shares the transaction of that round. */
  begin(write: Write): void;
  /** The whole request. If the job must not go after all, it has been held or ended. */
  finish(write: Write): Promise<Captured>;
  /** It is no longer on its way. */
  release(write: Write): void;
}

type Claim = Captured | 'not ours' | 'unreadable';

// A disk that fails seldom mends at once, so its pause starts as long as after this many failures.
const DISK_FAILURES = 4;

export function createClaims({ clock, jobs, report }: Core, { log, presence, commands, isOursToSend }: Disk): Claims {
  const claims = new WeakMap<Job, Promise<Claim>>();
  const unclaimed = jobs.createHold('backoff');

  const entryOf = (draft: Draft, write: Write): Entry | undefined => write.entry && entryIn(draft, write.id);

  async function mark(draft: Draft, write: Write): Promise<Claim> {
    const { id, job, hasBodyInMemory } = write;
    const { request } = job;
    const entry = entryOf(draft, write);
    if (!isOursToSend(entry) || hasPendingBody(entry) || job.outcome) return 'not ours';
    presence.renew(draft);
    const attempt = {
      isSending: true,
      attempts: job.attempts + 1,
      timesSent: job.timesSent + 1,
      firstSentAt: entry.firstSentAt ?? Date.now(),
    };
    // One in doubt is claimed only to be asked about.
    const isAsking = isInDoubt(write);
    // A key protects a repeat only for its lifetime, so only a write such as a PUT can be left to any tab.
    const mayDouble = !isSafeToRepeat(job, []);
    commands.update(draft, id, {
      needsFeature: markedNeeds(entry, mayDouble && (isAsking || canReconcile(job))),
      ...(!isAsking && attempt),
    });
    const stored = hasBodyInMemory ? bodyOf(request) : await draft.read(entry.body);
    if (entry.body && stored === undefined) return 'unreadable';
    const body = typeof stored === 'object' ? asTextOrFile(stored, request.init?.headers) : stored;
    // The caller's signal stops the job, and so this attempt, only until the caller has been answered.
    return { ...request, init: { ...request.init, body, signal: undefined } };
  }

  const claim = (write: Write): Promise<Claim> => log.transact((draft) => mark(draft, write), true);

  return {
    begin(write) {
      makeCancellable(write.job);
      write.claimedAt = clock.now();
      // A read can fail for a passing reason, and browsers do not all say so, so it gets a second transaction.
      const claiming = claim(write).then((first) => (first === 'unreadable' ? claim(write) : first));
      void unwatched(claiming);
      claims.set(write.job, claiming);
    },
    async finish(write) {
      const { job } = write;
      const claimed = await claims.get(job)!.catch((error: unknown) => report(error, job));
      claims.delete(job);
      if (typeof claimed === 'object') return claimed;
      if (claimed === 'unreadable') jobs.end(job, failedAs(job, claimed));
      // If it is not ours, the gates say why once it waits again.
      else unclaimed.add(job, clock.now() + (claimed ? 0 : backoffAfter(job, DISK_FAILURES)));
      return job.request;
    },
    release(write) {
      const { attempts, timesSent } = write.job;
      const isUncertain = write.job.mayHaveRun;
      // If no attempt may have arrived, the key's lifetime has not begun.
      const changes = {
        isSending: false,
        attempts,
        timesSent,
        isUncertain,
        attemptEndedAt: lastAttemptOf(write),
        ...(!isUncertain && { firstSentAt: undefined }),
      };
      // Should this fail, the request only looks less certain than it is. A later try could undo the next claim.
      void unwatched(
        log.transact((draft) => isOursToSend(entryOf(draft, write)) && commands.update(draft, write.id, changes)),
      );
    },
  };
}
