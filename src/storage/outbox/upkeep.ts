import type { Timer } from '../../core/clock.js';
import type { Core } from '../../core/feature.js';
import { currentUser, type User } from '../../features/users.js';
import { unwatched } from '../../utils/unwatched.js';
import type { Draft } from '../log/draft.js';
import { RENEW_EVERY } from '../log/presence.js';
import type { Disk } from './disk.js';
import { entriesIn, isDone } from './entry.js';
import type { Results } from './results.js';
import { signedInUser } from './signed-in-user.js';

type UserListener = (user: User, hasChanged: boolean) => void;

/** The chores of a tab that has stored requests to look after. It has no timer while there is nothing to send or to tell. */
export interface Upkeep {
  /** Starts the timer, if there is work for it. */
  schedule(): void;
  /** Hears who is signed in, every second. */
  onUser(listener: UserListener): void;
}

// Nothing tells us when the user changes, so we look.
const LOOK_EVERY = 1000;

/** `moreChores` runs as often as this tab shows that it is alive. */
export function keepUp(core: Core, disk: Disk, results: Results, moreChores: () => void): Upkeep {
  const { log, presence, entries, commands } = disk;
  const { clock } = core;
  const listeners: UserListener[] = [];
  let timer: Timer | undefined;
  let choresAt = 0;
  let last: { user: User | undefined } | undefined;

  /** Shows that this tab is alive, and lets go of replies whose callers are not. */
  function tidy(draft: Draft): void {
    let isOwner = false;
    for (const [id, entry] of entriesIn(draft, entries.all.keys())) {
      isOwner ||= entry.owner === presence.tab;
      if (isDone(entry) && entry.caller && !presence.exists(draft, entry.caller)) {
        commands.update(draft, id, { caller: undefined });
      }
    }
    if (isOwner) presence.announce(draft);
  }

  function doChores(): void {
    choresAt = clock.now();
    void unwatched(log.transact(tidy).then(moreChores));
  }

  function look(): void {
    timer = undefined;
    schedule();
    void unwatched(presence.readNote());
    if (clock.now() > choresAt + RENEW_EVERY) doChores();
    try {
      const user = currentUser(core);
      const hasChanged = user !== last?.user;
      last = { user };
      for (const listener of listeners) listener(user, hasChanged);
    } catch (error) {
      last = { user: undefined };
      core.report(error);
    }
  }

  function schedule(): void {
    const { pending, unhandled } = entries.counts;
    if (timer || !(pending || (unhandled && results.hasHandlers()))) return;
    last ??= { user: signedInUser(core) };
    timer = clock.after(LOOK_EVERY, look);
  }

  entries.watch(schedule);
  doChores();
  return { schedule, onUser: (listener) => void listeners.push(listener) };
}
