// Which jobs join the one that leads a call: the queued ones in their order, and then the writes held for those.
import type { Core } from '../core/feature.js';
import { costOf } from '../core/job.js';
import type { Budget, Call, Job } from '../core/model.js';
import { isSlowedByServer } from '../features/limits/is-slowed.js';
import { orderingOf } from '../features/ordering/ordering.js';
import { kindOf } from './grouping.js';
import { DEFAULT_MAX_BYTES, textLength } from './packing.js';
import type { BatchProtocol } from './protocol.js';
import { hasRoom } from './supply.js';

/** Adds jobs to a call and runs them. Gives the same number to those that must run one after another. */
export function fill(
  call: Call,
  { countAs, keepsOrder, maxBytes = DEFAULT_MAX_BYTES }: BatchProtocol,
  sizeFor: (job: Job) => number,
  core: Core,
  now: number,
): Map<Job, number> {
  const { job: first, lane } = call;
  const kind = kindOf(first);
  const isSlowed = isSlowedByServer(first, now);
  const chargesItems = ({ plan }: Budget): boolean => countAs === 'each' || plan.limits.some(({ cost }) => cost);
  let most = sizeFor(first);
  let bytes = textLength(first.request);

  function draw(job: Job): boolean {
    const count = call.jobs.length + 1;
    const load = { requests: countAs === 'each' ? count : 1, cost: call.cost + costOf(job) };
    // Where it takes nothing more from a budget, it may share the slot of a more urgent job, be that a reserved one.
    const fitsIn = (budget: Budget): boolean =>
      hasRoom(budget, { ...load, job, priority: (chargesItems(budget) ? job : first).priority }, now);
    if (count > Math.min(most, sizeFor(job)) || bytes + textLength(job.request) > maxBytes) return false;
    if (!lane.budgets.every(fitsIn) || !core.jobs.admit(job)) return false;
    Object.assign(call, load).jobs.push(job);
    core.jobs.run(job);
    most = Math.min(most, sizeFor(job));
    bytes += textLength(job.request);
    return true;
  }

  let passedOver: Job | undefined;
  const nextInLine = (): Job | undefined => (passedOver ? lane.queued.after(passedOver) : lane.queued.first());
  for (let next = nextInLine(); next; next = nextInLine()) {
    if (isSlowedByServer(next, now) !== isSlowed) passedOver = next;
    // A job that a gate turns away leaves the lane, and the one behind it gets its chance.
    else if (kindOf(next) !== kind || (!draw(next) && nextInLine() === next)) break;
  }

  const ordering = keepsOrder && orderingOf(core);
  const numbers = new Map<Job, number>();
  if (!ordering) return numbers;
  const chains = call.jobs.map((job) => new Set([job]));
  for (const [number, chain] of chains.entries()) {
    for (const member of chain) {
      for (const next of ordering.followersOf(member)) {
        // A pace has moved the head of the chain to this lane. Left behind, each follower would take a call of its own.
        if (lane.scope) core.jobs.place(next, next.route, lane.scope);
        const isHeldOnlyForOrder = next.lane === lane && next.phase === 'held' && next.holds.length === 1;
        // A sequence that has the call to itself may mix kinds, since its steps wait for each other anyway.
        const isWelcome = chains.length === 1 || kindOf(next) === kind;
        if (!isHeldOnlyForOrder || !isWelcome || !ordering.followsOnly(next, chain) || !draw(next)) continue;
        chain.add(next);
        numbers.set(member, number).set(next, number);
      }
    }
  }
  return numbers;
}
