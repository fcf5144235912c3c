import type { Timer } from '../../core/clock.js';
import type { Core } from '../../core/feature.js';
import { currentUser, signedInUser, userOf, type User } from '../../features/users.js';
import { unwatched } from '../../utils/unwatched.js';
import type { Draft } from '../log/draft.js';
import { RENEW_EVERY } from '../log/presence.js';
import type { Disk } from './disk.js';
import { entriesIn, isDone } from './entry.js';
import type { Expiry } from './expiry.js';
import type { Results } from './results.js';
import type { Writes } from './writes.js';

// Nothing tells us when the user changes, so we look.
const LOOK_EVERY = 1000;

/**
 * The chores of a tab that has stored requests to look after. Returns what starts their timer, which runs only while
 * there is something to send or a reply for `onResult`.
 */
export function keepUp(
  core: Core,
  { log, presence, entries, commands }: Disk,
  writes: Writes,
  results: Results,
  expiry: Expiry,
  adopt: () => unknown,
  onUserChange: () => void,
): () => void {
  const { clock } = core;
  let timer: Timer | undefined;
  let choresAt = 0;
  let last: { user: User | undefined } | undefined;

  /** Shows that this tab is alive, and drops the replies that were kept for a caller whose tab is gone. */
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
    void unwatched(log.transact(tidy).then(expiry.look).then(adopt));
  }

  function look(): void {
    timer = undefined;
    schedule();
    void unwatched(presence.readNote());
    if (clock.now() > choresAt + RENEW_EVERY) doChores();
    try {
      const user = currentUser(core);
      for (const job of writes.unattended.jobs.keys()) if (userOf(job) === user) writes.unattended.release(job);
      if (user !== last?.user) onUserChange();
      last = { user };
    } catch (error) {
      last = { user: undefined };
      core.report(error);
    }
  }

  function schedule(): void {
    const { pending, unhandled } = entries.counts;
    if (timer || !(pending || (unhandled && results.handlers.size))) return;
    last ??= { user: signedInUser(core) };
    timer = clock.after(LOOK_EVERY, look);
  }

  entries.watch(schedule);
  doChores();
  return schedule;
}
