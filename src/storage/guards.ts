import { fault, hasFailed, isWaiting, type Job } from '../queue/job.js';
import { addressOf, placeOf, type Address } from '../request/address.js';
import { DependencyError, WaitTimeoutError } from '../request/errors.js';
import type { RequestEntry } from './format.js';
import { entriesWhere, insist, update, type Shelf } from './shelf.js';

const DAY = 86_400_000;
export const KEPT_FOR = 7 * DAY;

/** Servers forget idempotency keys after a day, and a repeat after that would be a second write. */
const expiryOf = ({ firstSentAt, createdAt }: RequestEntry): number =>
  firstSentAt ? firstSentAt + DAY : createdAt + KEPT_FOR;

export function expireIfDue({ host, filed }: Shelf, job: Job): void {
  const entry = filed.get(job.id!)?.entry;
  if (entry && isWaiting(job) && host.clock.now() > expiryOf(entry))
    host.end(job, fault(WaitTimeoutError, 'it has expired', job, 'expired'));
}

const overwrites = (method = 'GET'): boolean => /^(PUT|PATCH|DELETE)$/i.test(method);

const resourceOf = (address: Address): string => placeOf(address) + new URL(address.url).search;

/** What may keep a stored job from its slot, and what a finished write means for the failed ones. */
export function guardStored(shelf: Shelf): void {
  const { host, counts, presence } = shelf;

  host.hooks.admit.push((job) => {
    // Another tab's earlier write may have come to light since the call.
    host.ordering.recheck(job);
    if (!job.keeper) return;
    const { sequence } = job.options;
    if (job.user !== host.user()) host.hold(job, 'user');
    else if (presence.isAway) host.hold(job, 'away');
    else if (sequence && counts.at(job.user, `#${sequence}`)[1]) {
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
    const { request, user, createdAt } = job;
    if (!overwrites(request.method) || !outcome.isFinal || hasFailed(job, outcome)) return;
    if (!counts.at(user, placeOf(request))[1]) return;
    const isSuperseded = (entry: RequestEntry): unknown =>
      entry.reason &&
      entry.reason !== 'unreadable' &&
      entry.user === user &&
      entry.createdAt <= createdAt &&
      overwrites(entry.init.method) &&
      resourceOf(addressOf(entry.url)) === resourceOf(request);
    void insist(shelf, (draft) => {
      for (const [id] of entriesWhere(shelf, draft, isSuperseded)) update(draft, id, { reason: 'superseded' });
    });
  });
}
