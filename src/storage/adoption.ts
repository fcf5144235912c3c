import type { Draft } from './draft.js';
import type { RequestEntry } from './format.js';
import { giveUp } from './consequences.js';
import { expiryOf } from './guards.js';
import { callerOf, currentUser, entriesOf, update, type Shelf } from './shelf.js';

// Keeps one transaction, and the jobs that it makes, from blocking the page.
const MOST_AT_ONCE = 500;

/** Returns whether there may be more. */
function adoptSome(shelf: Shelf, draft: Draft): boolean {
  const { host, presence, handlers, filed } = shelf;
  const user = currentUser(host);
  const now = host.clock.now();
  let adopted = 0;

  function isAdoptable(entry: RequestEntry, id: string): unknown {
    if (entry.user !== user || presence.isActive(draft, entry.owner)) return false;
    // With no handler here, taking a dead tab's reply only frees the writes behind it.
    if (entry.endedAt) return entry.isUnhandled && (handlers.size || entry.owner);
    const request = filed.get(id)!.job?.request;
    // One that no tab can prepare is taken in the end, to be put in `failed()`.
    return request && (!entry.needsPrepare || host.routeFor(request, request.method).prepare || now > expiryOf(entry));
  }

  if (presence.isAway || host.isClosed) return false;
  for (const [id, entry] of entriesOf(draft, filed.keys())) {
    if (!isAdoptable(entry, id)) continue;
    presence.renew(draft);
    const wasInFlight = entry.isSending && !entry.endedAt;
    const caller = callerOf(draft, entry);
    update(draft, id, { caller, owner: presence.tab, isSending: false, isUncertain: entry.isUncertain || wasInFlight });
    if (wasInFlight && !entry.isSafeToRepeat) giveUp(shelf, draft, id, 'unknown-outcome');
    if (++adopted === MOST_AT_ONCE) return true;
  }
  return false;
}

export function createAdoption(shelf: Shelf): Shelf['adopt'] {
  let pending: Promise<void> | undefined;

  function step(draft: Draft): boolean {
    pending = undefined;
    return adoptSome(shelf, draft);
  }

  const adopt = (): Promise<void> =>
    (pending ??= shelf.log.transact(step, true).then(
      (hasMore) => (hasMore ? adopt() : undefined),
      () => (pending = undefined),
    ));
  return adopt;
}
