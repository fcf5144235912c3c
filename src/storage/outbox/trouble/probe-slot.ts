import { createCall } from '../../../core/call.js';
import type { Core } from '../../../core/feature.js';
import { costOf } from '../../../core/job.js';
import { stateOf } from '../../../core/lanes.js';
import type { Call, Job } from '../../../core/model.js';

/** Closes a probe's slot, and says how many requests the API has seen. */
export type CloseSlot = (requests: number) => void;

/**
 * Counts the probe of this write against the rules' limits, as out for at most `duration`. A probe is no job, since the
 * app must neither see it nor give it credentials. So it does not wait for room: later jobs would keep taking it.
 */
export function takeSlot(core: Core, job: Job, duration: number): CloseSlot {
  const { dispatcher } = core;
  const { plans } = core.router.routeFor(job.request, 'HEAD');
  const budgets = job.lane.budgets.filter(
    ({ plan }) => plan.limits.length && plans.some(({ name }) => name === plan.name),
  );
  const meters = budgets.flatMap((budget) => budget.plan.meters.map((meter) => ({ budget, meter })));
  if (!meters.length) return () => {};
  const cost = Math.min(1, costOf(job));
  const call: Call = { ...createCall(Math.random(), job, 0), jobs: [], cost };

  dispatcher.inRound((now) => {
    call.arrivedBy = now + duration;
    for (const { budget, meter } of meters) meter.take(stateOf(budget, meter), call, now);
  });
  return (requests) =>
    dispatcher.inRound((now) => {
      Object.assign(call, { requests, cost: cost * requests, arrivedBy: now });
      for (const { budget, meter } of meters) meter.observe(stateOf(budget, meter), call, now);
      budgets.forEach(dispatcher.wake);
    });
}
