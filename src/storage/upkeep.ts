import type { Timer } from '../queue/clock.js';
import { unwatched } from './draft.js';
import { REQUEST } from './format.js';
import { expireIfDue, KEPT_FOR } from './guards.js';
import { RENEW_EVERY } from './presence.js';
import { entriesWhere, update, type Shelf } from './shelf.js';

// Nothing tells us when the user changes, so while anything is stored we look.
const LOOK_EVERY = 1000;

/** The chores of a tab that has stored requests to look after. With none, no timer runs. */
export function keepUp(shelf: Shelf, adopt: () => Promise<void>, signal: AbortSignal): void {
  const { host, log, presence, filed } = shelf;
  const { clock } = host;
  let timer: Timer | undefined;
  let choresAt = 0;
  let lastUser: string | null | undefined;

  function doChores(): void {
    for (const job of host.jobs) if (job.keeper) expireIfDue(shelf, job);
    const isStale = (endedAt = Infinity): boolean => endedAt + KEPT_FOR < clock.now();
    const step = log.transact((draft) => {
      if (!entriesWhere(shelf, draft, ({ owner }) => owner === presence.tab).next().done) presence.renew(draft, true);
      for (const [id] of entriesWhere(
        shelf,
        draft,
        (entry) => isStale(entry.endedAt) && (entry.isUnhandled || entry.caller),
      )) {
        update(draft, id, { isUnhandled: false, caller: undefined });
      }
    });
    unwatched(step.then(adopt));
  }

  function look(): void {
    timer = undefined;
    schedule();
    if (clock.now() > choresAt + RENEW_EVERY) {
      choresAt = clock.now();
      doChores();
    }
    const user = host.user();
    host.holds.get('user')?.forEach((_timer, job) => job.user === user && host.release(job, 'user'));
    if (user === lastUser) return;
    lastUser = user;
    host.changed();
    void adopt();
  }

  function schedule(): void {
    if (filed.size && !signal.aborted) timer ??= clock.at(clock.now() + LOOK_EVERY, look);
    else {
      clock.cancel(timer);
      timer = undefined;
    }
  }

  log.watch(REQUEST, schedule);
  signal.addEventListener('abort', schedule);
}
