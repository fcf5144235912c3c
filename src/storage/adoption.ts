import { giveUp } from './consequences.js';
import type { Draft } from './draft.js';
import { isOpen } from './endings.js';
import type { RequestEntry } from './format.js';
import { hasExpired } from './guards.js';
import { callerOf, currentUser, entriesOf, update, type Shelf } from './shelf.js';

// Keeps one transaction, and the jobs that it makes, from blocking the page.
const MOST_AT_ONCE = 500;

export function createAdoption(shelf: Shelf): Shelf['adopt'] {
  const { host, log, presence, filed } = shelf;
  let pending: Promise<void> | undefined;

  function canServe(entry: RequestEntry, id: string): unknown {
    // With no handler here, taking a dead tab's reply only frees the writes behind it.
    if (entry.endedAt) return isOpen(shelf, entry);
    const request = filed.get(id)!.job?.request;
    // One that no tab can prepare is taken in the end, to be put in `failed()`.
    return (
      request && (!entry.needsPrepare || host.routeFor(request, request.method).prepare || hasExpired(shelf, entry))
    );
  }

  /** Returns whether there may be more. */
  function adoptSome(draft: Draft): boolean {
    const user = currentUser(host);
    let adopted = 0;
    pending = undefined;
    if (presence.isAway || host.isClosed) return false;
    for (const [id, entry] of entriesOf(draft, filed.keys())) {
      if (entry.user !== user || presence.isActive(draft, entry.owner) || !canServe(entry, id)) continue;
      presence.renew(draft);
      const wasInFlight = entry.isSending && !entry.endedAt;
      const caller = callerOf(draft, entry);
      update(draft, id, {
        caller,
        owner: presence.tab,
        isSending: false,
        isUncertain: entry.isUncertain || wasInFlight,
      });
      if (wasInFlight && !entry.isSafeToRepeat) giveUp(shelf, draft, id, 'unknown-outcome');
      // Left to wait, it would stay ahead of the step that doomed it, should that be retried.
      else if (wasInFlight && entry.isDoomed) giveUp(shelf, draft, id, 'dependency-failed');
      if (++adopted === MOST_AT_ONCE) return true;
    }
    return false;
  }

  const adopt = (): Promise<void> =>
    (pending ??= log.transact(adoptSome, true).then(
      (hasMore) => (hasMore ? adopt() : undefined),
      () => (pending = undefined),
    ));
  return adopt;
}
