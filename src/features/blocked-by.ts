import type { Core } from '../core/feature.js';
import { isWaiting } from '../core/job.js';
import type { BlockedBy, Hold, Job } from '../core/model.js';
import { leaderOf } from './dedupe.js';
import { isPaused } from './pauses.js';

// The one that is likely to last longest comes first.
const BY_LENGTH: BlockedBy[] = ['paused', 'offline', 'auth', 'server', 'backoff', 'sequence'];

/** The hold that the app is told of. */
export const mainHoldOf = ({ holds }: Job): Hold | undefined =>
  BY_LENGTH.flatMap((reason) => holds.filter(({ blockedBy }) => blockedBy === reason))[0] ??
  holds.find(({ blockedBy }) => blockedBy);

/** Why a job waits. It is worked out when somebody asks. */
export function blockedByOf(core: Core, asked: Job): BlockedBy | null {
  const job = leaderOf(asked);
  if (!isWaiting(job)) return null;
  if (isPaused(core, job)) return 'paused';
  return mainHoldOf(job)?.blockedBy ?? job.lane.waitlist.blockedBy ?? null;
}
