import type { Core } from '../../core/feature.js';
import type { Outcome, Wait } from '../../core/model.js';
import { userOf } from '../../features/users.js';
import type { Disk } from './disk.js';
import { stepsOf } from './entries.js';
import { isPending, type Entry } from './entry.js';
import type { Expiry } from './expiry.js';
import { failedAs } from './mirror.js';
import { signedInUser } from './signed-in-user.js';
import type { Upkeep } from './upkeep.js';
import type { Write, Writes } from './writes.js';

/** Returns what may keep a stored job from its slot, as far as the log and this page can tell. */
export function createGate(
  core: Core,
  { presence, entries }: Disk,
  writes: Writes,
  upkeep: Upkeep,
  expiry: Expiry,
): (write: Write) => Wait | Outcome | undefined {
  const otherUser = core.jobs.createHold(null);
  const away = core.jobs.createHold(null);

  /** A step that was aborted or overwritten is no longer wanted, so it stops none that are called later. */
  function followsFailure(own: Entry): boolean {
    for (const id of stepsOf(entries, own)) {
      const step = entries.all.get(id)!;
      if (step === own) break;
      if (step.reason && step.reason !== 'aborted' && step.reason !== 'superseded') return true;
    }
    return !!own.isDoomed;
  }

  presence.onChange(away.releaseAll);
  upkeep.onUser((user) => {
    for (const job of otherUser.jobs.keys()) if (userOf(job) === user) otherUser.release(job);
  });

  return ({ id, job, entry }) => {
    if (!entry || !isPending(entry) || entry.owner !== presence.tab) return { kind: 'wait', hold: writes.elsewhere };
    if (entry.user !== signedInUser(core)) return { kind: 'wait', hold: otherUser };
    if (presence.isAway()) return { kind: 'wait', hold: away };
    if (job.phase === 'running') return undefined;
    return followsFailure(entry) ? failedAs(job, 'dependency-failed') : expiry.gate(id, entry);
  };
}
