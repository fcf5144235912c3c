import type { FailureReason, Job } from '../queue/job.js';
import { addressOf, placeOf, type Address } from '../request/address.js';
import { randomId } from '../request/random.js';
import type { Draft } from './draft.js';
import { REQUEST, type RequestEntry } from './format.js';
import { entriesWhere, entryOf, isPending, update, type Shelf } from './shelf.js';

// What one request's fate means for the others. It is written in the same transaction, so no reload comes between.

export const sharesSequence = (entry: RequestEntry, other: RequestEntry): boolean =>
  !!entry.options.sequence && entry.options.sequence === other.options?.sequence && entry.user === other.user;

/** Fails what waits behind a request in its sequence. Those that are on their way get outcomes of their own. */
export function failDependents(shelf: Shelf, draft: Draft, id: string): void {
  const cause = entryOf(draft, id);
  if (!isPending(cause) || !cause!.options?.sequence) return;
  const ending = { endedAt: shelf.host.clock.now(), reason: 'dependency-failed', owner: undefined } as const;
  let isBehind = false;
  for (const [key, entry] of entriesWhere(shelf, draft, (other) => sharesSequence(cause!, other))) {
    if (isBehind && isPending(entry) && !entry.isSending) update(draft, key, ending);
    isBehind ||= key === id;
  }
}

/** Puts a request in `failed()`, with those that depend on it. */
export function giveUp(shelf: Shelf, draft: Draft, id: string, reason: FailureReason): void {
  failDependents(shelf, draft, id);
  update(draft, id, { endedAt: shelf.host.clock.now(), reason, owner: undefined });
}

/** Deletes a request, and fails those that depend on it. */
export function discard(shelf: Shelf, draft: Draft, id: string): void {
  failDependents(shelf, draft, id);
  draft.set(REQUEST + id);
}

const overwrites = (method = 'GET'): boolean => /^(PUT|PATCH|DELETE)$/i.test(method);

const resourceOf = (address: Address): string => placeOf(address) + new URL(address.url).search;

/** Whether the success of this job may make a failed request out of date. */
export const maySupersede = ({ counts }: Shelf, { request, user }: Job): boolean =>
  overwrites(request.method) && counts.at(user, placeOf(request))[1] > 0;

/** Marks the failed writes that would undo this job's, if they were retried. */
export function supersede(shelf: Shelf, draft: Draft, { request, user, createdAt }: Job): void {
  const isOutdated = (entry: RequestEntry): unknown =>
    entry.reason &&
    entry.reason !== 'unreadable' &&
    entry.user === user &&
    entry.createdAt <= createdAt &&
    overwrites(entry.init.method) &&
    resourceOf(addressOf(entry.url)) === resourceOf(request);
  for (const [id] of entriesWhere(shelf, draft, isOutdated)) update(draft, id, { reason: 'superseded' });
}

export function withKey(entry: RequestEntry, key: string | undefined): RequestEntry {
  const headers = entry.init.headers.map(([name, value]): [string, string] => [
    name,
    value === entry.key ? key! : value,
  ]);
  return { ...entry, key, init: { ...entry.init, headers } };
}

/** A failed entry as if it had just been called. With no owner, any tab that can send it will adopt it. */
function renewed(entry: RequestEntry, createdAt: number): RequestEntry {
  const { reason, reply, firstSentAt, revivals = 0 } = entry;
  const wasRefused = reason === 'rejected' && reply;
  // The server would answer the old key with the old refusal.
  const { url, init, body, size, options, user, key, isSafeToRepeat, needsPrepare } =
    wasRefused && entry.key ? withKey(entry, entry.key.replace(/[\da-f-]+/, randomId())) : entry;
  const request = { url, init, body, size, options, user, key, isSafeToRepeat, needsPrepare };
  return { ...request, createdAt, revivals: revivals + 1, isUncertain: !wasRefused && !!firstSentAt };
}

/**
 * Queues a failed request again, with those that failed because of it, in their old order.
 * If it `isRepeated`, a new call stands for it, and it is only deleted.
 */
export function revive(shelf: Shelf, draft: Draft, id: string, isRepeated?: boolean): void {
  const failed = entryOf(draft, id);
  if (!failed?.reason) return;
  const isRevived = (entry: RequestEntry, key: string): boolean =>
    key === id || (entry.reason === 'dependency-failed' && sharesSequence(failed, entry));
  const revived = failed.options?.sequence ? entriesWhere(shelf, draft, isRevived) : [[id, failed] as const];
  for (const [key, entry] of revived) {
    draft.set(REQUEST + key);
    if (key !== id || !isRepeated) draft.set(REQUEST + key, renewed(entry, shelf.host.clock.now()));
  }
}
