import type { Timer } from '../../core/clock.js';
import type { Core } from '../../core/feature.js';
import type { Job, Wait } from '../../core/model.js';
import { unwatched } from '../../utils/unwatched.js';
import type { Draft } from '../log/draft.js';
import type { Disk } from './disk.js';
import { entriesIn, isPending, REQUEST, type Entry } from './entry.js';
import { canReconcile, DAY, keyLifetimeOf } from './reconcile.js';
import type { Writes } from './writes.js';

/** Fails the writes that have waited too long, and lets go of the replies that nobody has come for. */
export interface Expiry {
  /** Holds the job of an entry that seems to have expired, until that is known. */
  gate(id: string, entry: Entry): Wait | undefined;
  /** Looks at every entry. */
  look(this: void): void;
}

const KEPT_FOR = 7 * DAY;
/** A device's clock can be wrong for a moment, so it has to say the same this much later. */
const SECOND_LOOK = 30_000;

function deadlineOf({ endedAt, isUnhandled, firstSentAt, createdAt }: Entry, job: Job | undefined): number {
  if (endedAt) return isUnhandled ? endedAt + KEPT_FOR : Infinity;
  if (!firstSentAt || !job || canReconcile(job)) return createdAt + KEPT_FOR;
  // Once the server has forgotten the key, a repeat would be a second write.
  return firstSentAt + (keyLifetimeOf(job) ?? DAY);
}

export function createExpiry(
  { clock, jobs }: Core,
  { log, presence, entries, commands }: Disk,
  writes: Writes,
): Expiry {
  const hold = jobs.createHold('backoff');
  let timer: Timer | undefined;

  const isOverdue = (id: string, entry: Entry): boolean => Date.now() > deadlineOf(entry, writes.byId.get(id)?.job);

  function expire(draft: Draft): void {
    for (const [id, entry] of entriesIn(draft, entries.all.keys())) {
      if (!isOverdue(id, entry)) continue;
      if (isPending(entry)) {
        if (!entry.isSending || !presence.isActive(draft, entry.owner)) commands.fail(draft, id, 'expired');
      } else if (entry.reason) commands.update(draft, id, { isUnhandled: false });
      else draft.delete(REQUEST + id);
    }
  }

  function lookAgain(): void {
    timer ??= clock.after(SECOND_LOOK, async () => {
      await unwatched(log.transact(expire));
      timer = undefined;
      hold.releaseAll();
    });
  }

  return {
    gate(id, entry) {
      if (!isOverdue(id, entry)) return undefined;
      lookAgain();
      return { kind: 'wait', hold };
    },
    look() {
      for (const [id, entry] of entries.all) if (isOverdue(id, entry)) return lookAgain();
    },
  };
}
