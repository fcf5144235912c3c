import type { Host } from '../queue/host.js';
import { isWaiting, replyOf, type Job } from '../queue/job.js';

/** Lets identical GETs wait for the first of them, and gives each a copy of its reply. */
export function shareReads(host: Host): void {
  const leaders = new Map<string, Job>();
  const groups = new Map<Job, [key: string, twins: Job[]]>();

  function join(job: Job): void {
    const { options, request, user, task, keeper } = job;
    if (!options.dedupe || request.method !== 'GET' || task || keeper || job.outcome) return;
    const { headers, signal: _own, priority: _lifted, method: _get, ...init } = request.init ?? {};
    const key = JSON.stringify([user, request.url, [...(headers ?? [])], init]);
    const leader = leaders.get(key);
    if (leader && isWaiting(leader)) {
      leader.isShared = true;
      groups.get(leader)![1].push(job);
      host.reshuffle(job, () => (job.leader = leader));
      host.hold(job, 'twin');
      if (job.priority > leader.priority) host.reshuffle(leader, () => (leader.priority = job.priority));
    } else {
      leaders.set(key, job);
      groups.set(job, [key, []]);
      if (!job.leader) return;
      host.reshuffle(job, () => (job.leader = undefined));
      host.release(job, 'twin');
    }
  }

  host.hooks.enter.push(join);
  host.hooks.leave.push((job, outcome) => {
    const group = job.options.dedupe && groups.get(job);
    if (!group) return;
    groups.delete(job);
    if (leaders.get(group[0]) === job) leaders.delete(group[0]);
    for (const twin of group[1]) {
      if (outcome.isFinal && !twin.outcome) host.end(twin, { ...outcome, value: replyOf(job, outcome)?.clone() });
      else join(twin);
    }
  });
}
