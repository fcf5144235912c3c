import type { Core } from '../../core/feature.js';
import type { Job, Outcome } from '../../core/model.js';
import { hasFailed } from '../../core/results.js';
import { isWrite } from '../../core/safety.js';
import type { OrderedJob } from '../../features/ordering/writes.js';
import { userOf } from '../../features/users.js';
import { isEdit } from '../../http/capture.js';
import type { Disk } from './disk.js';
import type { Writes } from './writes.js';

/** What the stored writes mean for a request that is not stored, and the other way round. */
export interface Unstored {
  enter(job: Job): void;
  leave(job: Job, outcome: Outcome): void;
}

const edits = (job: Job): boolean => !job.task && isWrite(job) && isEdit(job.request.method);

const waitsForWrites = (job: OrderedJob): boolean =>
  job.options.sequence === undefined ? edits(job) : job.options.sequence !== false;

export function watchUnstored(
  { clock, jobs }: Core,
  { log, entries, commands, insist }: Disk,
  writes: Writes,
): Unstored {
  const untilRead = jobs.createHold(null);
  let isReading = false;

  function releaseAll(): void {
    isReading = false;
    untilRead.jobs.forEach((_timer, job) => writes.unplaced.delete(job));
    untilRead.releaseAll();
  }

  return {
    enter(job) {
      // What earlier pages and other tabs have stored is ahead of it.
      if (!waitsForWrites(job)) return;
      untilRead.add(job);
      writes.unplaced.add(job);
      if (!isReading) log.transact(releaseAll).catch(releaseAll);
      isReading = true;
    },
    leave(job, { kind, result }) {
      if (writes.unplaced.size) writes.unplaced.delete(job);
      const { method, url } = job.request;
      const user = userOf(job);
      if (kind !== 'final' || !edits(job) || hasFailed(result) || !entries.idsIn(user, 'failed', '').size) return;
      void insist((draft) => commands.supersede(draft, method, { url, user, createdAt: job.createdAt - clock.lead() }));
    },
  };
}
