import { failure, fault, type Job, type Keeper } from '../queue/job.js';
import { StorageError } from '../request/errors.js';
import { capturedFrom } from './codec.js';
import type { Draft } from './draft.js';
import { settle } from './settle.js';
import { entryOf, update, type Filed, type Shelf } from './shelf.js';

/** Marks a request as on its way, if it is this tab's to send. */
async function claim(shelf: Shelf, draft: Draft, filed: Filed, job: Job): Promise<boolean> {
  const { host, presence } = shelf;
  const entry = entryOf(draft, filed.id);
  if (entry?.owner !== presence.tab || entry.endedAt || job.outcome) return false;
  presence.renew(draft);
  update(draft, filed.id, {
    isSending: true,
    attempts: job.attempts + 1,
    firstSentAt: entry.firstSentAt ?? host.clock.now(),
  });
  if (filed.isLoaded || !entry.body) return true;
  try {
    job.request = capturedFrom(entry, await draft.read(entry.body));
    return (filed.isLoaded = true);
  } catch (error) {
    // The transaction's own failure is no fault of this body.
    if ((error as Error).name === 'AbortError') throw error;
    host.end(job, fault(StorageError, 'it cannot be read from the database', job, 'unreadable', error));
    return false;
  }
}

export function createKeeper(shelf: Shelf, filed: Filed, job: Job, persisted?: Promise<void>): Keeper {
  const { host, log, reachability } = shelf;
  let claimed: Promise<boolean> | undefined;
  return {
    persisted: persisted ?? Promise.resolve(),
    isRestored: !persisted,
    claim: () => (claimed ??= log.transact((draft) => claim(shelf, draft, filed, job), true)),
    unclaim() {
      claimed = undefined;
      const { attempts, isUncertain } = job;
      // Should this fail, the request only looks less certain than it is.
      log
        .transact((draft) => {
          if (entryOf(draft, filed.id)?.owner === shelf.presence.tab)
            update(draft, filed.id, { isSending: false, attempts, isUncertain });
        })
        .catch(() => {});
    },
    isReachable: () => reachability.check(job),
    abandon(reason) {
      // An outcome that is being written counts on this caller to hear it.
      if (job.outcome) return;
      host.answer(job, failure(reason));
      shelf.onAbandoned(job);
    },
    settle: (outcome) => void settle(shelf, filed, job, outcome),
  };
}
