import type { Core } from '../../core/feature.js';
import { loadOf } from '../../core/job.js';
import { stateOf } from '../../core/lanes.js';
import type { Job } from '../../core/model.js';
import { keptPrefixesOf, prefixesOf } from '../limits/scope.js';
import { blockedByOf } from '../blocked-by.js';
import { leaderOf } from '../dedupe.js';
import { storedOf, type StoredWaitCause } from '../stored.js';
import { unresolvedIdOf } from '../unresolved-ids.js';

/** What is behind a ticket's `blockedBy`. */
export type WaitCause =
  /**
   * `meter` is `'pause'` after a refusal, `'quotas'` for quota headers and `'rate'` for a learned pace. `scope` is a
   * method and a path, such as `'GET /items/'`, or `''` for all routes.
   */
  { kind: 'server'; meter: string; scope: string } | { kind: 'temp-id'; id: string } | StoredWaitCause;

/** The server's meter that holds a job for longest. */
function slowestMeterOf(core: Core, job: Job): WaitCause | null {
  const { request, lane } = job;
  const server = lane.budgets[0]!;
  const now = core.clock.now();
  let cause: WaitCause | null = null;
  let latest = now;
  for (const meter of server.plan.meters) {
    const state = stateOf(server, meter);
    const known = meter.scopeOf?.(state, request);
    const readyAt = known ? meter.readyAt(state, loadOf(job), now) : 0;
    if (readyAt <= latest) continue;
    latest = readyAt;
    // A meter's prefixes may be hashed for the disk, and under several quotas it gives several.
    const depth = keptPrefixesOf(core, request).findLastIndex((prefix) => known!.prefix.includes(prefix));
    cause = { kind: 'server', meter: meter.key.split(' ')[0]!, scope: prefixesOf(request)[depth] ?? '' };
  }
  return cause;
}

export function causeOf(core: Core, asked: Job): WaitCause | null {
  const job = leaderOf(asked);
  const blockedBy = blockedByOf(core, job);
  if (blockedBy === 'server') return slowestMeterOf(core, job);
  if (blockedBy !== 'sequence' && blockedBy !== 'paused') return storedOf(core)?.causeOf(job) ?? null;
  const id = unresolvedIdOf(core, job);
  return id ? { kind: 'temp-id', id } : null;
}
