import type { Core } from '../../core/feature.js';
import { isWaiting } from '../../core/job.js';
import type { Outcome, Wait } from '../../core/model.js';
import { signedInUser } from '../../features/users.js';
import type { Disk } from './disk.js';
import type { Entry } from './entry.js';
import type { Expiry } from './expiry.js';
import { failedAs } from './mirror.js';
import type { Write, Writes } from './writes.js';

/** Returns what may keep a stored job from its slot, as far as the log and this page can tell. */
export function createGate(
  core: Core,
  { presence, entries, dependents, isOursToSend }: Disk,
  writes: Writes,
  expiry: Expiry,
): (write: Write) => Wait | Outcome | undefined {
  /** One that has the reply of `resolve()` is not sent, and so needs nothing. */
  const followsFailure = (id: string, entry: Entry): boolean =>
    !entry.reply && (!!entry.isDoomed || dependents.hasFailedNeed(id, entry));

  // This cannot wait for the job's turn. If the failed write were retried before then, the two would change places.
  entries.watch((id, entry) => {
    const job = writes.byId.get(id)?.job;
    if (job && isWaiting(job) && isOursToSend(entry) && followsFailure(id, entry))
      core.jobs.end(job, failedAs(job, 'dependency-failed'));
  });
  presence.onChange(writes.unattended.releaseAll);

  return ({ id, job, entry }) => {
    if (!isOursToSend(entry)) return { kind: 'wait', hold: writes.elsewhere };
    if (entry.user !== signedInUser(core) || presence.isAway()) return { kind: 'wait', hold: writes.unattended };
    if (job.phase === 'running') return undefined;
    return followsFailure(id, entry) ? failedAs(job, 'dependency-failed') : expiry.gate(id, entry);
  };
}
