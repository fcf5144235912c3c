import type { Clock, Timer } from './clock.js';
import { isWaiting } from './job.js';
import type { Lifecycle } from './lifecycle.js';
import type { Job } from './model.js';
import { expired } from './patience.js';
import type { Seams } from './seams.js';

const LOOK_AGAIN_AFTER = 20;

/** Ends a job that still waits when its `maxWait` is over. */
export function enforceMaxWait(clock: Clock, jobs: Lifecycle): Partial<Seams> {
  const timers = new WeakMap<Job, Timer>();

  /** The library's own work, such as a round that waits for the disk, is not a wait in the queue. */
  const isOnItsWay = (job: Job): boolean =>
    job.phase === 'held' ? job.holds.every(({ blockedBy }) => !blockedBy) : !job.lane.waitlist.blockedBy;

  function watch(job: Job, time: number): void {
    const look = (): void =>
      isOnItsWay(job) ? watch(job, clock.now() + LOOK_AGAIN_AFTER) : jobs.end(job, expired(job));
    timers.set(job, clock.at(time, look));
  }

  return {
    onMove(job) {
      const { maxWait } = job.options;
      if (typeof maxWait !== 'number') return;
      clock.cancel(timers.get(job));
      if (isWaiting(job) && maxWait < Infinity) watch(job, job.createdAt + maxWait);
    },
  };
}
