import type { Core } from '../../core/feature.js';
import { costOf } from '../../core/job.js';
import { stateOf } from '../../core/lanes.js';
import type { Limit } from '../../core/limit.js';
import type { Job } from '../../core/model.js';
import { keptPrefixesOf, prefixesOf } from '../limits/scope.js';
import { countKey } from '../../core/window.js';
import { headOf, type RequestHead, type RequestSummary } from '../../http/capture.js';
import { blockedByOf } from '../blocked-by.js';
import { leaderOf } from '../dedupe.js';
import { orderingOf } from '../ordering/ordering.js';
import { storedOf, type StoredWaitCause } from '../stored.js';
import { unresolvedIdOf } from '../unresolved-ids.js';

/** What is behind a ticket's `blockedBy`. A `rule` is a rule's key. */
export type WaitCause =
  | { kind: 'limit'; rule: string; limit: Limit }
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

/** Vue puts no proxy around what is frozen. Through one, its private fields would throw. */
export const frozenHeadOf = (job: Job): RequestSummary => Object.freeze(headOf(job.request));

export const isStreaming = (core: Core, job: Job): boolean =>
  job.phase === 'settling' && job.answer?.kind === 'reply' && !core.jobs.isDurable(job);

/** The limit, or else the server's meter, that holds a job for longest. */
function slowestMeterOf(core: Core, job: Job, blockedBy: 'limit' | 'server'): WaitCause | null {
  const { request, priority, lane } = job;
  const now = core.clock.now();
  let cause: WaitCause | null = null;
  let latest = now;
  for (const budget of lane.budgets) {
    const { name, meters, limits } = budget.plan;
    for (const meter of meters.filter((each) => each.blockedBy === blockedBy)) {
      const state = stateOf(budget, meter);
      const limit = limits.find((each, index) => countKey(each, index) === meter.key);
      const known = meter.scopeOf?.(state, request);
      const readyAt = meter.readyAt(state, { requests: 1, cost: costOf(job), priority, job }, now);
      if (readyAt <= latest || !(limit || known)) continue;
      latest = readyAt;
      // A meter's prefixes may be hashed for the disk, and under several quotas it gives several.
      const depth = keptPrefixesOf(core, request).findLastIndex((prefix) => known?.prefix.includes(prefix));
      const scope = prefixesOf(request)[depth] ?? '';
      cause = limit ? { kind: 'limit', rule: name, limit } : { kind: 'server', meter: meter.key.split(' ')[0]!, scope };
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

export function causeOf(core: Core, asked: Job): WaitCause | null {
  const job = leaderOf(asked);
  const blockedBy = blockedByOf(core, job);
  if (blockedBy === 'limit' || blockedBy === 'server') return slowestMeterOf(core, job, blockedBy);
  if (blockedBy === 'concurrency') return fullRuleOf(core, job);
  if (blockedBy !== 'sequence' && blockedBy !== 'paused') return storedOf(core)?.causeOf(job) ?? null;
  const id = unresolvedIdOf(core, job);
  if (id) return { kind: 'temp-id', id };
  const ahead = orderingOf(core)?.aheadOf(job);
  return ahead ? { kind: 'write', request: frozenHeadOf(ahead) } : null;
}
