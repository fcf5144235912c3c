// Only a tool such as the inspector asks this much, so these are functions that other apps do not bundle.
import type { Core } from '../../core/feature.js';
import { loadOf } from '../../core/job.js';
import { stateOf } from '../../core/lanes.js';
import type { Job } from '../../core/model.js';
import type { RequestHead } from '../../http/capture.js';
import type { BucketLimit } from '../limits/buckets.js';
import { keptPrefixesOf, prefixesOf } from '../limits/scope.js';
import { blockedByOf } from '../blocked-by.js';
import { leaderOf } from '../dedupe.js';
import { orderingOf } from '../ordering/ordering.js';
import { storedOf, type ReadPurpose, type StoredWaitCause } from '../stored.js';
import { unresolvedIdOf } from '../unresolved-ids.js';
import { frozenHeadOf, isStreaming, JobTicket, type Ticket } from './ticket.js';

/** What is behind a ticket's `blockedBy`. A `rule` is a rule's key. */
export type WaitCause =
  | { kind: 'limit'; rule: string; limit: BucketLimit }
  /** `streams` is how many of this tab's open replies hold a slot there. */
  | { kind: 'concurrency'; rule: string; max: number; streams: number }
  /**
   * `meter` is `'pause'` after a refusal, `'quotas'` for quota headers and `'rate'` for a learned pace. `scope` is a
   * method and a path, such as `'GET /items/'`, or `''` for all routes.
   */
  | { kind: 'server'; meter: string; scope: string }
  /** The earlier write that it must follow. */
  | { kind: 'write'; request: RequestHead }
  | { kind: 'temp-id'; id: string }
  | StoredWaitCause;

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

/** The limit that holds a job for longest. */
function slowestLimitOf({ clock }: Core, job: Job): WaitCause | null {
  const load = loadOf(job);
  const now = clock.now();
  let cause: WaitCause | null = null;
  let latest = now;
  for (const budget of job.lane.budgets) {
    const { name, meters, limits } = budget.plan;
    for (const [index, { capacity: _derived, ...limit }] of limits.entries()) {
      const readyAt = meters[index]!.readyAt(stateOf(budget, meters[index]!), load, now);
      if (readyAt > latest) [latest, cause] = [readyAt, { kind: 'limit', rule: name, limit }];
    }
  }
  return cause;
}

/** The narrowest rule whose slots are all taken. */
function fullRuleOf(core: Core, { lane }: Job): WaitCause | null {
  const full = lane.budgets.findLast(({ calls, plan }) => calls.size >= plan.concurrency);
  if (!full) return null;
  const streams = [...full.calls].filter(({ job }) => isStreaming(core, job)).length;
  return { kind: 'concurrency', rule: full.plan.name, max: full.plan.concurrency, streams };
}

/** Why a ticket waits, in more detail than its `blockedBy`. */
export function causeOf(ticket: Ticket<unknown>): WaitCause | null {
  const [core, asked] = JobTicket.open(ticket);
  const job = leaderOf(asked);
  const blockedBy = blockedByOf(core, job);
  if (blockedBy === 'server') return slowestMeterOf(core, job);
  if (blockedBy === 'limit') return slowestLimitOf(core, job);
  if (blockedBy === 'concurrency') return fullRuleOf(core, job);
  if (blockedBy !== 'sequence' && blockedBy !== 'paused') return storedOf(core)?.causeOf(job) ?? null;
  const id = unresolvedIdOf(core, job);
  if (id) return { kind: 'temp-id', id };
  const ahead = orderingOf(core)?.aheadOf(job);
  return ahead ? { kind: 'write', request: frozenHeadOf(ahead) } : null;
}

/** The setting that a read was made for, or `null` for a call of the app's own. */
export function purposeOf(ticket: Ticket<unknown>): ReadPurpose | null {
  const [core, job] = JobTicket.open(ticket);
  return storedOf(core)?.purposeOf(job) ?? null;
}
