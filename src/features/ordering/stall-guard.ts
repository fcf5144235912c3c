// A request that is held behind another has no timer of its own. This looks at the unstored ones each second, so that
// none waits for ever behind a step that hangs, or behind a stored write that is waiting out an outage.
import type { Timer } from '../../core/clock.js';
import type { Core } from '../../core/feature.js';
import { isWaiting } from '../../core/job.js';
import type { Job } from '../../core/model.js';
import { deadlineOf, expired } from '../../core/patience.js';
import { isWrite } from '../../core/safety.js';
import { isPaused } from '../pauses.js';
import type { Writes } from './writes.js';

export interface StallGuard {
  watch(job: Job): void;
  unwatch(job: Job): void;
}

const LOOK_EVERY = 1000;

/** `recheck` looks again at what a read waits for, since a write can stall without changing its phase. */
export function createStallGuard(
  core: Core,
  writes: Writes,
  aheadOf: (job: Job) => Job | undefined,
  recheck: (job: Job) => void,
): StallGuard {
  const { clock, jobs } = core;
  const watched = new Set<Job>();
  let timer: Timer | undefined;

  function isStalled(job: Job): boolean {
    const isPastDeadline = (progressAt = 0): boolean => clock.now() >= deadlineOf(job, false, progressAt);
    if (job.phase !== 'held' || !isPastDeadline() || isPaused(core, job)) return false;
    let ahead = aheadOf(job)!;
    while (jobs.isDurable(ahead) && aheadOf(ahead)) ahead = aheadOf(ahead)!;
    // An unstored write that waits gives up by itself. A stored one may be waiting only for the app's limit or pause.
    const isMoving = ahead.phase === 'queued' && ahead.lane.waitlist.blockedBy !== 'server';
    if (isWaiting(ahead) && (!jobs.isDurable(ahead) || isMoving || isPaused(core, ahead))) return false;
    return isPastDeadline(writes.listOf(ahead).progressAt);
  }

  function look(): void {
    for (const job of watched) {
      if (isStalled(job)) jobs.end(job, expired(job));
      else if (!isWrite(job)) recheck(job);
    }
    timer = watched.size ? clock.after(LOOK_EVERY, look) : undefined;
  }

  return {
    watch(job) {
      if (jobs.isDurable(job)) return;
      watched.add(job);
      timer ??= clock.after(LOOK_EVERY, look);
    },
    unwatch(job) {
      if (!watched.delete(job) || watched.size) return;
      clock.cancel(timer);
      timer = undefined;
    },
  };
}
