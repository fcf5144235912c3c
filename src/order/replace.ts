import type { Host } from '../queue/host.js';
import { fault, type Job } from '../queue/job.js';
import { ReplacedError } from '../request/errors.js';

/** Ends a request that has not gone yet when a newer one has its `replace` key. */
export function replaceOlder(host: Host): void {
  const newest = new Map<string, Job>();
  const keyOf = ({ user, options }: Job): string => JSON.stringify([user, options.replace]);

  function announce(job: Job): void {
    if (!job.options.replace) return;
    const other = newest.get(keyOf(job)) ?? job;
    const [older, newer] = other.serial < job.serial ? [other, job] : [job, other];
    newest.set(keyOf(job), newer);
    if (older !== newer && host.jobs.has(older) && older.phase !== 'running') {
      host.end(older, fault(ReplacedError, 'a newer request replaced it', older));
    }
  }

  host.hooks.announce.push(announce);
  host.hooks.leave.push((job) => {
    if (job.options.replace && newest.get(keyOf(job)) === job) newest.delete(keyOf(job));
  });
}
