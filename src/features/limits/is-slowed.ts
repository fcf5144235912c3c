import { loadOf } from '../../core/job.js';
import { stateOf } from '../../core/lanes.js';
import type { Job } from '../../core/model.js';

/** Whether the server has paused or paced a job's route, or has a quota there with no room for it now. */
export function isSlowedByServer(job: Job, now: number): boolean {
  const server = job.lane.budgets[0]!;
  const load = loadOf(job);
  return server.plan.meters.some((meter) => {
    const state = stateOf(server, meter);
    const scope = meter.scopeOf?.(state, job.request);
    return !!scope && (scope.isSlowed || meter.readyAt(state, load, now) > now);
  });
}
