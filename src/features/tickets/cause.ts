import type { Core } from '../../core/feature.js';
import { costOf } from '../../core/job.js';
import { stateOf } from '../../core/lanes.js';
import type { Job } from '../../core/model.js';
import { prefixesOf } from '../../core/scope.js';
import { blockedByOf } from '../blocked-by.js';
import { leaderOf } from '../dedupe.js';
import { unresolvedIdOf } from '../unresolved-ids.js';

/** What is behind a `blockedBy` of `'server'` or `'sequence'`. */
export type WaitCause =
  /**
   * `meter` is `'pause'` after a refusal, `'quotas'` for quota headers and `'rate'` for a learned pace. `scope` is a
   * method and a path, such as `'GET /items/'`, or `''` for all routes.
   */
  { kind: 'server'; meter: string; scope: string } | { kind: 'temp-id'; id: string };

/** The meter that holds a job's route for longest. */
function serverCauseOf(core: Core, job: Job): WaitCause | null {
  const { request, priority, lane } = job;
  const budget = lane.budgets[0]!;
  const now = core.clock.now();
  let cause: WaitCause | null = null;
  let latest = now;
  for (const meter of budget.plan.meters) {
    const state = stateOf(budget, meter);
    const known = meter.scopeOf?.(state, request);
    const readyAt = meter.readyAt(state, { requests: 1, cost: costOf(job), priority, job }, now);
    if (!known || readyAt <= latest) continue;
    latest = readyAt;
    // A meter's prefixes may be hashed for the disk, and under several quotas it gives several.
    const depth = core.prefixesOf(request).findLastIndex((prefix) => known.prefix.includes(prefix));
    cause = { kind: 'server', meter: meter.key, scope: prefixesOf(request)[depth] ?? '' };
  }
  return cause;
}

export function causeOf(core: Core, asked: Job): WaitCause | null {
  const job = leaderOf(asked);
  const blockedBy = blockedByOf(core, job);
  if (blockedBy === 'server') return serverCauseOf(core, job);
  const id = unresolvedIdOf(core, job);
  return id && blockedBy === 'sequence' ? { kind: 'temp-id', id } : null;
}
