import type { Timer } from '../../core/clock.js';
import type { Lifecycle } from '../../core/lifecycle.js';
import type { Hold, Job } from '../../core/model.js';
import type { StoredWrite } from '../../features/stored.js';
import type { Entry } from './entry.js';

/**
 * Ties a job to its entry. Every open entry has a job in every tab, which keeps its place in the order of writes there.
 * The job enters the queue only in a tab that has called or adopted it.
 */
export interface Write extends StoredWrite {
  readonly job: Job;
  /** A call is `'unseen'` until it has come back from the log, and `'unstored'` if it never will. */
  stage: 'unseen' | 'seen' | 'unstored';
  /** As last seen; none once it is gone. */
  entry?: Entry | undefined;
  /** Whether `persisted` has resolved. */
  isOnDisk: boolean;
  /** If not, the body is read from the disk for each attempt. */
  hasBodyInMemory: boolean;
  /** When this tab last began to claim it. */
  claimedAt: number;
  /** For this tab's own attempts, since the entry learns of that only a moment later. */
  attemptEndedAt: number;
  /** Cuts off the attempt under way. */
  deadline?: Timer;
  /** How often that has happened. */
  timeouts: number;
  acceptTimer?: Timer;
  /** Set while its job settles, to hear of any change to the above. */
  onChange?: () => void;
}

export interface Writes {
  readonly byId: Map<string, Write>;
  readonly byJob: WeakMap<Job, Write>;
  /** The calls of this tab whose place among other tabs' writes is not known yet, oldest first. */
  readonly unplaced: Set<Job>;
  /** Has a job until its entry is on disk, whole. */
  readonly untilStored: Hold;
  /** Has a job while another tab owns its entry. */
  readonly elsewhere: Hold;
  /** Has a job while its user is not signed in, or this page is frozen or on its way out. */
  readonly unattended: Hold;
  add(id: string, job: Job, isRestored: boolean): Write;
  /** Lets a job that is not on disk after all go on like any other. */
  unstore(write: Write): void;
}

const PERSISTED = Promise.resolve();

export function createWrites(jobs: Lifecycle): Writes {
  const writes: Writes = {
    byId: new Map(),
    byJob: new WeakMap(),
    unplaced: new Set(),
    untilStored: jobs.createHold(null),
    elsewhere: jobs.createHold('sequence'),
    unattended: jobs.createHold(null),
    add(id, job, isRestored) {
      const write: Write = {
        id,
        job,
        isRestored,
        persisted: PERSISTED,
        stage: 'unseen',
        isOnDisk: isRestored,
        hasBodyInMemory: !isRestored,
        claimedAt: 0,
        attemptEndedAt: 0,
        timeouts: 0,
      };
      writes.byId.set(id, write);
      writes.byJob.set(job, write);
      return write;
    },
    unstore(write) {
      const { id, job } = write;
      write.stage = 'unstored';
      writes.byId.delete(id);
      writes.byJob.delete(job);
      writes.unplaced.delete(job);
      writes.untilStored.release(job);
      write.onChange?.();
    },
  };
  return writes;
}
