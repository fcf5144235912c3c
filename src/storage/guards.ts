import { fault, hasFailed, isWaiting, type Job } from '../queue/job.js';
import { DependencyError, WaitTimeoutError } from '../request/errors.js';
import { rivalsOf, sequenceOf, supersede } from './consequences.js';
import type { RequestEntry } from './format.js';
import { currentUser, insist, isPending, type Shelf } from './shelf.js';

const DAY = 86_400_000;
export const KEPT_FOR = 7 * DAY;

/** Servers forget idempotency keys after a day, and a repeat after that would be a second write. */
export const expiryOf = ({ firstSentAt, createdAt }: RequestEntry): number =>
  firstSentAt ? firstSentAt + DAY : createdAt + KEPT_FOR;

export function expireIfDue({ host, filed, presence }: Shelf, job: Job): void {
  const entry = filed.get(job.id!)?.entry;
  if (entry?.owner === presence.tab && isWaiting(job) && host.clock.now() > expiryOf(entry)) {
    host.end(job, fault(WaitTimeoutError, 'it has expired', job, 'expired'));
  }
}

function followsFailure(shelf: Shelf, own: RequestEntry): boolean {
  for (const step of sequenceOf(shelf, own)) {
    const { entry } = shelf.filed.get(step)!;
    if (entry === own) break;
    if (entry!.reason) return true;
  }
  return false;
}

/** What may keep a stored job from its slot, and what an unstored write means for the failed ones. */
export function guardStored(shelf: Shelf): void {
  const { host, presence, filed } = shelf;

  host.hooks.admit.push((job) => {
    // Another tab's earlier write may have come to light since the call.
    host.ordering.recheck(job);
    if (!job.keeper) return;
    const entry = filed.get(job.id!)?.entry;
    if (!isPending(entry) || entry!.owner !== presence.tab) host.hold(job, 'storage');
    else if (job.user !== currentUser(host)) host.hold(job, 'user');
    else if (presence.isAway) host.hold(job, 'away');
    else if (isWaiting(job) && followsFailure(shelf, entry!)) {
      host.end(
        job,
        fault(DependencyError, 'an earlier request of its sequence is in failed()', job, 'dependency-failed'),
      );
    } else expireIfDue(shelf, job);
  });

  host.hooks.move.push((job, from) => {
    if (from === 'running' && isWaiting(job)) job.keeper?.unclaim();
  });

  host.hooks.leave.push((job, outcome) => {
    if (job.keeper || !outcome.isFinal || hasFailed(job, outcome) || !rivalsOf(shelf, job).length) return;
    void insist(shelf, (draft) => supersede(shelf, draft, job));
  });
}
