// Only a tool such as the inspector asks this much, so it is a function that other apps do not bundle.
import type { Core } from '../../core/feature.js';
import { loadOf } from '../../core/job.js';
import { stateOf } from '../../core/lanes.js';
import type { Limit } from '../../core/limit.js';
import type { Job } from '../../core/model.js';
import type { RequestHead } from '../../http/capture.js';
import { blockedByOf } from '../blocked-by.js';
import { leaderOf } from '../dedupe.js';
import { orderingOf } from '../ordering/ordering.js';
import { frozenHeadOf, isStreaming, JobTicket, type Ticket } from './ticket.js';

/** A `rule` is a rule's key. */
export type Blocker =
  | { kind: 'limit'; rule: string; limit: Limit }
  /** `streams` is how many of this tab's open replies hold a slot there. */
  | { kind: 'concurrency'; rule: string; max: number; streams: number }
  /** The earlier write that it must follow. */
  | { kind: 'write'; request: RequestHead };

/** The limit that holds a job for longest. */
function slowestLimitOf({ clock }: Core, job: Job): Blocker | null {
  const load = loadOf(job);
  const now = clock.now();
  let blocker: Blocker | null = null;
  let latest = now;
  for (const budget of job.lane.budgets) {
    const { name, meters, limits } = budget.plan;
    for (const [index, limit] of limits.entries()) {
      const readyAt = meters[index]!.readyAt(stateOf(budget, meters[index]!), load, now);
      if (readyAt > latest) [latest, blocker] = [readyAt, { kind: 'limit', rule: name, limit }];
    }
  }
  return blocker;
}

/** The narrowest rule whose slots are all taken. */
function fullRuleOf(core: Core, { lane }: Job): Blocker | null {
  const full = lane.budgets.findLast(({ calls, plan }) => calls.size >= plan.concurrency);
  if (!full) return null;
  const streams = [...full.calls].filter(({ job }) => isStreaming(core, job)).length;
  return { kind: 'concurrency', rule: full.plan.name, max: full.plan.concurrency, streams };
}

/** Which of the app's own rules or writes a ticket waits for. */
export function blockerOf(ticket: Ticket<unknown>): Blocker | null {
  const [core, asked] = JobTicket.open(ticket);
  const job = leaderOf(asked);
  const blockedBy = blockedByOf(core, job);
  if (blockedBy === 'limit') return slowestLimitOf(core, job);
  if (blockedBy === 'concurrency') return fullRuleOf(core, job);
  const ahead = (blockedBy === 'sequence' || blockedBy === 'paused') && orderingOf(core)?.aheadOf(job);
  return ahead ? { kind: 'write', request: frozenHeadOf(ahead) } : null;
}
