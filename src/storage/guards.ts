import { hasFailed, isWaiting } from '../queue/job.js';
import { rivalsOf, sequenceOf, supersede } from './consequences.js';
import { errorOutcome } from './endings.js';
import type { RequestEntry } from './format.js';
import { originOf } from './reachability.js';
import { currentUser, insist, isPending, type Shelf } from './shelf.js';

const DAY = 86_400_000;
export const KEPT_FOR = 7 * DAY;

/** Servers forget idempotency keys after a day, and a repeat after that would be a second write. */
export const hasExpired = (shelf: Shelf, entry: RequestEntry): boolean =>
  shelf.host.clock.now() > (entry.firstSentAt ? entry.firstSentAt + DAY : entry.createdAt + KEPT_FOR);

function followsFailure(shelf: Shelf, own: RequestEntry): boolean | undefined {
  for (const step of sequenceOf(shelf, own)) {
    const entry = shelf.filed.get(step)!.entry!;
    if (entry === own) break;
    if (entry.reason) return true;
  }
  return own.isDoomed;
}

/** What may keep a stored job from its slot, and what an unstored write means for the failed ones. */
export function guardStored(shelf: Shelf): void {
  const { host, presence, filed } = shelf;

  host.hooks.admit.push((job) => job.keeper && originOf(shelf, job).admit(job));

  host.hooks.admit.push((job) => {
    // Another tab's earlier write may have come to light since the call.
    host.ordering.recheck(job);
    if (!job.keeper) return;
    const entry = filed.get(job.id!)?.entry;
    if (!isPending(entry) || entry!.owner !== presence.tab) host.hold(job, 'storage');
    else if (job.user !== currentUser(host)) host.hold(job, 'user');
    else if (presence.isAway) host.hold(job, 'away');
    else if (!isWaiting(job)) return;
    else if (followsFailure(shelf, entry!)) host.end(job, errorOutcome(job, 'dependency-failed'));
    else if (hasExpired(shelf, entry!)) host.end(job, errorOutcome(job, 'expired'));
  });

  host.hooks.move.push((job, from) => {
    if (from === 'running' && isWaiting(job)) job.keeper?.unclaim();
  });

  host.hooks.leave.push((job, outcome) => {
    if (job.keeper || !outcome.isFinal || hasFailed(job, outcome) || !rivalsOf(shelf, job).length) return;
    void insist(shelf, (draft) => supersede(shelf, draft, job));
  });
}
