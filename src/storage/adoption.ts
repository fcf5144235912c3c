import { addressOf } from '../request/address.js';
import type { Draft } from './draft.js';
import { TAB, type RequestEntry } from './format.js';
import { entriesWhere, update, type Shelf } from './shelf.js';

// Keeps one transaction, and the jobs that it makes, from blocking the page.
const MOST_AT_ONCE = 500;

/** Returns whether there may be more. */
function adoptSome(shelf: Shelf, draft: Draft): boolean {
  const { host, presence, handlers } = shelf;
  const user = host.user();
  let adopted = 0;

  function isAdoptable(entry: RequestEntry): unknown {
    if (entry.user !== user || presence.isActive(draft, entry.owner)) return false;
    // With no handler here, taking a dead tab's reply only frees the writes behind it.
    if (entry.endedAt) return entry.isUnhandled && (handlers.size || entry.owner);
    return (
      !entry.needsPrepare || host.routeFor(addressOf(entry.url), entry.init.method?.toUpperCase() ?? 'GET').prepare
    );
  }

  if (presence.isAway || host.isClosed) return false;
  for (const [id, entry] of entriesWhere(shelf, draft, isAdoptable)) {
    presence.renew(draft);
    const wasInFlight = entry.isSending && !entry.endedAt;
    const caller = draft.get(TAB + entry.caller) ? entry.caller : undefined;
    if (wasInFlight && !entry.isSafeToRepeat)
      update(draft, id, { caller, owner: undefined, endedAt: host.clock.now(), reason: 'unknown-outcome' });
    else
      update(draft, id, {
        caller,
        owner: presence.tab,
        isSending: false,
        isUncertain: entry.isUncertain || wasInFlight,
      });
    if (++adopted === MOST_AT_ONCE) return true;
  }
  return false;
}

/** Returns what takes over the current user's requests from tabs that have gone or fallen silent. It never rejects. */
export function createAdoption(shelf: Shelf): () => Promise<void> {
  let pending: Promise<void> | undefined;
  const adopt = (): Promise<void> =>
    (pending ??= shelf.log
      .transact((draft) => {
        pending = undefined;
        return adoptSome(shelf, draft);
      })
      .then(
        (hasMore) => (hasMore ? adopt() : undefined),
        () => (pending = undefined),
      ));
  return adopt;
}
