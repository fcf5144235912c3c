import type { Core } from '../../core/feature.js';
import type { Job, Outcome } from '../../core/model.js';
import { isSuccess } from '../../core/results.js';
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

  function releaseAll(): void {
    untilRead.jobs.forEach((_timer, job) => writes.unplaced.delete(job));
    untilRead.releaseAll();
  }

  return {
    enter(job) {
      // What earlier pages and other tabs have stored is ahead of it.
      if (!waitsForWrites(job)) return;
      if (!untilRead.jobs.size) log.transact(releaseAll).catch(releaseAll);
      untilRead.add(job);
      writes.unplaced.add(job);
    },
    leave(job, outcome) {
      writes.unplaced.delete(job);
      const { method, url } = job.request;
      const user = userOf(job);
      if (!edits(job) || !isSuccess(outcome) || !entries.idsIn(user, 'failed', '').size) return;
      void insist((draft) => commands.supersede(draft, method, { url, user, createdAt: job.createdAt - clock.lead() }));
    },
  };
}
