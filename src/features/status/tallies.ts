import type { Core } from '../../core/feature.js';
import { isWaiting } from '../../core/job.js';
import type { Job, Phase } from '../../core/model.js';
import { placesOf } from '../../http/address.js';
import { orUndefined } from '../../utils/or-undefined.js';
import { isAbandoned } from '../dedupe.js';
import { currentUser, userOf, type User } from '../users.js';

/** The unfinished jobs at or below one place, oldest first. */
export interface Tally {
  readonly jobs: Set<Job>;
  waiting: number;
}

/** A place is counted once, when it is first asked for, and kept up from then on. */
export interface Tallies {
  at(place: string): Tally;
  follow(job: Job, from: Phase): void;
}

const MAX_TALLIES = 1000;

export function createTallies(core: Core): Tallies {
  const tallies = new Map<string, Tally>();
  let viewer: User = null;

  function count(tally: Tally | undefined, job: Job, from: Phase): void {
    // Another user's durable jobs wait for that user, however long that is.
    if (!tally || (!tally.jobs.has(job) && userOf(job) !== viewer && core.jobs.isDurable(job))) return;
    if (tally.jobs.has(job) && isWaiting({ phase: from })) tally.waiting--;
    if (job.phase === 'ended' || isAbandoned(job)) return void tally.jobs.delete(job);
    tally.jobs.add(job);
    if (isWaiting(job)) tally.waiting++;
  }

  function at(place: string): Tally {
    // Calls report a broken `user`. Counting must go on, or `idle` would hang.
    const user = orUndefined(() => currentUser(core));
    if (user !== undefined && user !== viewer) {
      tallies.clear();
      viewer = user;
    }
    const known = tallies.get(place);
    if (known) return known;
    if (tallies.size >= MAX_TALLIES) tallies.delete(tallies.keys().next().value!);
    const tally: Tally = { jobs: new Set(), waiting: 0 };
    for (const job of core.jobs.all) if (!place || placesOf(job.request).includes(place)) count(tally, job, 'new');
    tallies.set(place, tally);
    return tally;
  }

  return {
    at,
    follow(job, from) {
      if (!tallies.size) return;
      count(tallies.get(''), job, from);
      if (tallies.size > Number(tallies.has(''))) {
        for (const place of placesOf(job.request)) count(tallies.get(place), job, from);
      }
    },
  };
}
