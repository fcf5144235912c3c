import type { Core } from '../../core/feature.js';
import { isWaiting } from '../../core/job.js';
import type { Job, Phase } from '../../core/model.js';
import { placesOf } from '../../http/address.js';
import { obtain } from '../../utils/maps.js';
import { isAbandoned } from '../dedupe.js';
import { signedInUser, userOf, type User } from '../users.js';

/** The unfinished jobs at or below one place, oldest first. */
export interface Tally {
  readonly jobs: Set<Job>;
  waiting: number;
}

/** Jobs are counted when that is first asked for, and the counts are kept up from then on. */
export interface Tallies {
  at(place: string): Tally;
  follow(job: Job, from: Phase): void;
}

const newTally = (): Tally => ({ jobs: new Set(), waiting: 0 });

export function createTallies(core: Core): Tallies {
  /** Only of the places that have jobs. */
  const tallies = new Map<string, Tally>();
  let counted: 'nothing' | 'the total' | 'every place' = 'nothing';
  let viewer: User = null;

  function count(place: string, job: Job, from: Phase): void {
    const tally = obtain(tallies, place, newTally);
    if (tally.jobs.has(job) && isWaiting({ phase: from })) tally.waiting--;
    // Another user's durable jobs wait for that user, however long that is.
    const isHidden = !tally.jobs.has(job) && userOf(job) !== viewer && core.jobs.isDurable(job);
    if (job.phase === 'ended' || isAbandoned(job) || isHidden) tally.jobs.delete(job);
    else {
      tally.jobs.add(job);
      if (isWaiting(job)) tally.waiting++;
    }
    if (!tally.jobs.size) tallies.delete(place);
  }

  function follow(job: Job, from: Phase): void {
    if (counted !== 'nothing') count('', job, from);
    if (counted === 'every place') for (const place of placesOf(job.request)) count(place, job, from);
  }

  return {
    follow,
    at(place) {
      // Calls report a broken `user`. Counting must go on, or `idle` would hang.
      const user = signedInUser(core);
      if (user !== undefined && user !== viewer) {
        counted = 'nothing';
        viewer = user;
      }
      if (counted === 'nothing' || (place && counted === 'the total')) {
        counted = place ? 'every place' : 'the total';
        tallies.clear();
        for (const job of core.jobs.all) follow(job, 'new');
      }
      return tallies.get(place) ?? newTally();
    },
  };
}
