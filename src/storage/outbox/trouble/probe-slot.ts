import type { Core } from '../../../core/feature.js';
import { costOf } from '../../../core/job.js';
import { stateOf } from '../../../core/lanes.js';
import type { Budget, Call, Job } from '../../../core/model.js';
import { precedes } from '../../../utils/sorted-list.js';

/** Closes a probe's slot, and says how many requests the API has seen. */
export type CloseSlot = (requests: number) => void;

/** How soon a probe that has let others go first looks again. */
const LOOK_AGAIN = 100;

/**
 * Waits until the rules' limits have room for the probe of this write, and takes it for at most `duration`. A probe is
 * no job, since the app must neither see it nor give it credentials.
 */
export function takeSlot(core: Core, job: Job, duration: number): Promise<CloseSlot> {
  const { clock, dispatcher } = core;
  const { lane, priority } = job;
  const { plans } = core.router.routeFor(job.request, 'HEAD');
  const budgets = lane.budgets.filter(({ plan }) => plan.limits.length && plans.some(({ name }) => name === plan.name));
  const meters = budgets.flatMap((budget) => budget.plan.meters.map((meter) => ({ budget, meter })));
  const place = { priority, order: core.intake.serial + 1 };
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

  const isAheadIn = ({ lanes, blockedBy }: Budget): boolean =>
    lanes.size > 0 && blockedBy !== 'concurrency' && precedes(lanes.first()!, place);

  const close: CloseSlot = (requests) =>
    dispatcher.inRound((now) => {
      Object.assign(call, { requests, cost: cost * requests, arrivedBy: now });
      for (const { budget, meter } of meters) meter.observe(stateOf(budget, meter), call, now);
      budgets.forEach(dispatcher.wake);
    });

  return new Promise((resolve) => {
    function look(now: number): void {
      const times = meters.map(({ budget, meter }) => meter.readyAt(stateOf(budget, meter), call, now));
      const readyAt = Math.max(budgets.some(isAheadIn) ? now + LOOK_AGAIN : now, ...times);
      if (readyAt > now) return void clock.at(readyAt, () => core.jobs.isClosed || dispatcher.inRound(look));
      call.arrivedBy = now + duration;
      for (const { budget, meter } of meters) meter.take(stateOf(budget, meter), call, now);
      resolve(close);
    }

    if (meters.length) dispatcher.inRound(look);
    else resolve(() => {});
  });
}
