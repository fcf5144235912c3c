import type { Feature } from '../core/feature.js';
import type { Call, Job, Lane, Waitlist } from '../core/model.js';
import { obtain } from '../utils/maps.js';

const STARVING_AFTER = 30_000;
const ONE_SLOT_IN = 10;

/** Now and then lifts a request that has long been overtaken, so that an endless flood of urgent ones starves none. */
export const fairness: Feature = {
  name: 'fairness',
  setUp({ clock, jobs }) {
    // Lanes and priorities take turns, so that the middle ones are not passed over for the lowest.
    const turns = new WeakMap<Waitlist, { calls: number; lane?: Lane }>();
    const lastLifted = new WeakMap<Lane, number>();

    function nextOvertaken(lane: Lane, priority: number): Job | undefined {
      const firstBelow = (limit: number): Job | undefined => lane.queued.from({ priority: limit, order: Infinity });
      return firstBelow(Math.min(lastLifted.get(lane) ?? Infinity, priority)) ?? firstBelow(priority);
    }

    function liftIfDue(waitlist: Waitlist, { priority }: Call): void {
      const turn = obtain(turns, waitlist, () => ({ calls: 0 }));
      if (++turn.calls % ONE_SLOT_IN) return;
      const next = turn.lane && waitlist.lanes.from({ priority: turn.lane.priority, order: turn.lane.order + 1 });
      turn.lane = next ?? waitlist.lanes.first();
      const job = turn.lane && nextOvertaken(turn.lane, priority);
      if (!job) return;
      lastLifted.set(job.lane, job.priority);
      const isStarving = job.route.settings.order !== 'lifo' && clock.now() >= job.createdAt + STARVING_AFTER;
      if (isStarving) jobs.setPriority(job, priority);
    }

    return {
      onSend(_jobs, call) {
        const { waitlist, budgets, scope } = call.lane;
        for (const each of scope ? new Set([waitlist, ...budgets]) : budgets) liftIfDue(each, call);
      },
    };
  },
};
