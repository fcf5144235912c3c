import type { Timer } from '../queue/clock.js';
import { unwatched } from './database.js';
import type { Draft } from './draft.js';
import { REQUEST, TAB } from './format.js';
import { expireIfDue, KEPT_FOR } from './guards.js';
import { RENEW_EVERY } from './presence.js';
import { entriesOf, update, type Shelf } from './shelf.js';

// Nothing tells us when the user changes, so while anything is stored we look.
const LOOK_EVERY = 1000;

/** The chores of a tab that has stored requests to look after. With none, no timer runs. */
export function keepUp(shelf: Shelf, signal: AbortSignal): void {
  const { host, log, presence, filed } = shelf;
  const { clock } = host;
  let timer: Timer | undefined;
  let choresAt = 0;
  let lastUser: string | null | undefined;

  /** Shows that this tab is alive, and lets go of replies that nobody will come for. */
  function tidy(draft: Draft): void {
    let isOwner = false;
    for (const [id, { owner, caller, endedAt, isUnhandled }] of entriesOf(draft, filed.keys())) {
      isOwner ||= owner === presence.tab;
      const isUnwanted =
        endedAt && (isUnhandled ? endedAt + KEPT_FOR < clock.now() : caller && !draft.get(TAB + caller));
      if (isUnwanted) update(draft, id, { isUnhandled: false, caller: undefined });
    }
    if (isOwner) presence.renew(draft, true);
  }

  function followUser(): void {
    const user = host.user();
    host.holds.get('user')?.forEach((_timer, job) => job.user === user && host.release(job, 'user'));
    if (user === lastUser) return;
    lastUser = user;
    host.changed();
    void shelf.adopt();
  }

  function look(): void {
    timer = undefined;
    schedule();
    unwatched(presence.readNote());
    if (clock.now() > choresAt + RENEW_EVERY) {
      choresAt = clock.now();
      for (const job of host.jobs) if (job.keeper) expireIfDue(shelf, job);
      unwatched(log.transact(tidy).then(shelf.adopt));
    }
    try {
      followUser();
    } catch (error) {
      lastUser = undefined;
      host.emit?.('error', undefined, { error });
    }
  }

  function schedule(): void {
    if (filed.size && !signal.aborted) timer ??= clock.after(LOOK_EVERY, look);
    else {
      clock.cancel(timer);
      timer = undefined;
    }
  }

  log.watch(REQUEST, schedule);
}
