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
  const { lane, priority } = job;
  const { plans } = core.router.routeFor(job.request, 'HEAD');
  const budgets = lane.budgets.filter(({ plan }) => plan.limits.length && plans.some(({ name }) => name === plan.name));
  const meters = budgets.flatMap((budget) => budget.plan.meters.map((meter) => ({ budget, meter })));
  if (!meters.length) return () => {};
  const cost = Math.min(1, costOf(job));
  const call: Call = {
    id: Math.random(),
    lane,
    job,
    jobs: [],
    refused: [],
    requests: 1,
    cost,
    priority,
    takenAt: 0,
    sentAt: 0,
    repliedAt: 0,
    arrivedBy: 0,
    verdict: undefined,
  };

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
