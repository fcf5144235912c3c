import type { Core } from '../../core/feature.js';
import { isWaiting } from '../../core/job.js';
import type { Outcome, Wait } from '../../core/model.js';
import { userOf } from '../../features/users.js';
import type { Disk } from './disk.js';
import { isPending, type Entry } from './entry.js';
import type { Expiry } from './expiry.js';
import { failedAs } from './mirror.js';
import { signedInUser } from './signed-in-user.js';
import type { Upkeep } from './upkeep.js';
import type { Write, Writes } from './writes.js';

/** Returns what may keep a stored job from its slot, as far as the log and this page can tell. */
export function createGate(
  core: Core,
  { presence, entries, dependents }: Disk,
  writes: Writes,
  upkeep: Upkeep,
  expiry: Expiry,
): (write: Write) => Wait | Outcome | undefined {
  const otherUser = core.jobs.createHold(null);
  const away = core.jobs.createHold(null);

  /** One that has the reply of `resolve()` is not sent, and so needs nothing. */
  const followsFailure = (id: string, entry: Entry): boolean =>
    !entry.reply && (!!entry.isDoomed || dependents.hasFailedNeed(id, entry));

  // This cannot wait for the job's turn. If the failed write were retried before then, the two would change places.
  entries.watch((id, entry) => {
    const job = writes.byId.get(id)?.job;
    const isOurs = job && isWaiting(job) && isPending(entry) && entry!.owner === presence.tab;
    if (isOurs && followsFailure(id, entry!)) core.jobs.end(job, failedAs(job, 'dependency-failed'));
  });
  presence.onChange(away.releaseAll);
  upkeep.onUser((user) => {
    for (const job of otherUser.jobs.keys()) if (userOf(job) === user) otherUser.release(job);
  });

  return ({ id, job, entry }) => {
    if (!entry || !isPending(entry) || entry.owner !== presence.tab) return { kind: 'wait', hold: writes.elsewhere };
    if (entry.user !== signedInUser(core)) return { kind: 'wait', hold: otherUser };
    if (presence.isAway()) return { kind: 'wait', hold: away };
    if (job.phase === 'running') return undefined;
    return followsFailure(id, entry) ? failedAs(job, 'dependency-failed') : expiry.gate(id, entry);
  };
}
