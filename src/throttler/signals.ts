import type { Host } from '../queue/host.js';
import { failure, type Job } from '../queue/job.js';

/** Ends jobs when their signals abort. A signal gets one listener however many jobs share it, and only while they do. */
export function followSignals(host: Host): void {
  const followers = new Map<AbortSignal, Job | Set<Job>>();

  function onAbort(this: AbortSignal): void {
    const jobs = followers.get(this);
    for (const job of jobs instanceof Set ? jobs : [jobs!]) {
      // HTTP clients abort on their own timeouts, which is no reason to lose a stored write.
      if (job.keeper) job.keeper.abandon(this.reason);
      else host.end(job, failure(this.reason));
    }
  }

  host.hooks.enter.push((job) => {
    const signal = job.request.init?.signal;
    if (!signal) return;
    const jobs = followers.get(signal);
    if (!jobs) signal.addEventListener('abort', onAbort);
    followers.set(signal, jobs instanceof Set ? jobs.add(job) : jobs ? new Set([jobs, job]) : job);
  });

  host.hooks.leave.push((job) => {
    const signal = job.request.init?.signal;
    const jobs = signal && followers.get(signal);
    if (jobs instanceof Set ? !jobs.delete(job) || jobs.size : jobs !== job) return;
    followers.delete(signal!);
    signal!.removeEventListener('abort', onAbort);
  });
}
