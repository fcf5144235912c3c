import type { Timer } from '../../core/clock.js';
import type { Core } from '../../core/feature.js';
import { isWaiting } from '../../core/job.js';
import type { Job } from '../../core/model.js';
import { deadlineOf, expired } from '../../core/patience.js';
import { isWrite } from '../../core/safety.js';
import { isPaused } from '../pauses.js';

/** Sees to it that no caller waits for ever behind a write that has stalled. */
export interface StallGuard {
  watch(job: Job): void;
  unwatch(job: Job): void;
  /** Some write has left for the first time, or has had its reply. */
  noteProgress(): void;
}

const LOOK_EVERY = 1000;

/** `recheck` looks again at what a read waits for, since a write can stall without changing its phase. */
export function createStallGuard(
  core: Core,
  aheadOf: (job: Job) => Job | undefined,
  recheck: (job: Job) => void,
): StallGuard {
  const { clock, jobs } = core;
  const watched = new Set<Job>();
  let timer: Timer | undefined;
  let progressAt = 0;

  /** Whether it waits for a write that is neither moving up a queue nor bound to give up by itself. */
  function isStuck(job: Job): boolean {
    let ahead = aheadOf(job)!;
    while (jobs.isDurable(ahead) && aheadOf(ahead)) ahead = aheadOf(ahead)!;
    if (!isWaiting(ahead)) return true;
    const isMoving = ahead.phase === 'queued' && ahead.lane.waitlist.blockedBy !== 'server';
    return jobs.isDurable(ahead) && !isMoving && !isPaused(core, ahead);
  }

  function look(): void {
    for (const job of watched) {
      const isOverdue = isWaiting(job) && clock.now() >= deadlineOf(job, jobs.isDurable(job), progressAt);
      if (isOverdue && !isPaused(core, job) && isStuck(job)) jobs.end(job, expired(job));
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
    noteProgress: () => void (progressAt = clock.now()),
  };
}
