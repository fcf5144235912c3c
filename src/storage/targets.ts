import type { Host } from '../queue/host.js';
import type { Job } from '../queue/job.js';
import { isWrite } from '../request/capture.js';
import { obtain } from '../request/maps.js';

/** What one user has lately written to one URL. */
export interface Target {
  /** This tab's stored calls that are unfinished or may yet be retried. */
  readonly calls: Set<Job>;
  /** Those that have been aborted or have failed, and whose retry has not come. */
  readonly offers: Set<Job>;
  /** The latest write, stored or not, from any tab. */
  last: Job;
  /** The serial of the latest write that did more than add. */
  changedAt: number;
  /** A caller has aborted in the code that is running now, so a call from there is meant to take its place. */
  isCancelling?: boolean;
}

export interface Targets {
  /** The target of a stored call, which is kept for as long as the call matters. */
  join(job: Job): Target;
  /** This job's caller may call again. */
  offer(job: Job): Target;
}

/** How long after a job has ended a retry of it may still come. */
const RETRY_WINDOW = 60_000;

export const targetOf = ({ user, request }: Job): string => JSON.stringify(user) + request.url;

export function createTargets({ clock, hooks }: Host): Targets {
  const targets = new Map<string, Target>();

  function join(job: Job): Target {
    const fresh = (): Target => ({ calls: new Set(), offers: new Set(), last: job, changedAt: 0 });
    const target = obtain(targets, targetOf(job), fresh);
    target.calls.add(job);
    return target;
  }

  function forget(job: Job, { calls, offers }: Target): void {
    offers.delete(job);
    if (calls.delete(job) && !calls.size) targets.delete(targetOf(job));
  }

  function offer(job: Job): Target {
    const target = join(job);
    target.offers.add(job);
    if (job.phase === 'ended') clock.after(RETRY_WINDOW, () => forget(job, target));
    return target;
  }

  hooks.announce.push((job) => {
    const target = targets.size && isWrite(job.request.method) && targets.get(targetOf(job));
    if (!target || job.serial <= target.last.serial) return;
    target.last = job;
    if (job.request.method !== 'POST' || target.isCancelling) target.changedAt = job.serial;
  });

  hooks.leave.push((job, { isFinal, reason }) => {
    const target = targets.size && targets.get(targetOf(job));
    if (!target || !target.calls.has(job)) return;
    if (reason ? job.keeper : isFinal && target.offers.has(job)) offer(job);
    else forget(job, target);
  });

  return { join, offer };
}
