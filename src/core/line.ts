import { SortedList, type Ranked } from '../utils/sorted-list.js';
import type { Clock } from './clock.js';
import { costOf } from './job.js';
import type { BlockedBy, Job, Lane, Waitlist } from './model.js';

/**
 * The queued jobs, in three sorted levels: jobs in lanes, lanes on waitlists, and the waitlists that are awake.
 * A budget that refuses a lane sleeps with all the lanes on its waitlist, so nothing that is blocked is ever looked at.
 */
export interface Line {
  /** Changes whenever a job or a lane moves. */
  version: number;
  add(job: Job): void;
  delete(job: Job): void;
  /** The most urgent job that is not known to be blocked. */
  first(): Job | undefined;
  /** Moves a lane to a waitlist, which sleeps until `time` or a `wake`. */
  park(lane: Lane, waitlist: Waitlist, blockedBy: BlockedBy, time: number): void;
  wake(waitlist: Waitlist): void;
}

export const createWaitlist = (): Waitlist => ({
  priority: 0,
  order: 0,
  lanes: new SortedList(),
  blockedBy: undefined,
  timer: undefined,
});

/** Gives an item the rank of its first member, or takes it out of the list if it has none. */
function rerank<Item extends Ranked>(list: SortedList<Item>, item: Item, first: Ranked | undefined): void {
  list.delete(item);
  if (!first) return;
  item.priority = first.priority;
  item.order = first.order;
  list.add(item);
}

/** `onAwake` hears that there may be something to send. */
export function createLine(clock: Clock, onAwake: () => void): Line {
  const awake = new SortedList<Waitlist>();

  function wake(waitlist: Waitlist): void {
    waitlist.blockedBy = undefined;
    rerank(awake, waitlist, waitlist.lanes.first());
    if (waitlist.lanes.size) return onAwake();
    clock.cancel(waitlist.timer);
    waitlist.timer = undefined;
  }

  function firstChanged(lane: Lane): void {
    const { waitlist } = lane;
    const wasFirst = waitlist.lanes.first() === lane;
    rerank(waitlist.lanes, lane, lane.queued.first());
    // Another job may fit where the last one did not.
    if (wasFirst || waitlist.lanes.first() === lane) wake(waitlist);
  }

  const line: Line = {
    version: 0,
    wake,
    first: () => awake.first()?.lanes.first()?.queued.first(),
    add(job) {
      const { lane } = job;
      line.version++;
      lane.queued.add(job);
      lane.cost += costOf(job);
      if (lane.queued.first() === job) firstChanged(lane);
    },
    delete(job) {
      const { lane } = job;
      const wasFirst = lane.queued.first() === job;
      line.version++;
      lane.queued.delete(job);
      lane.cost -= costOf(job);
      if (wasFirst) firstChanged(lane);
    },
    park(lane, waitlist, blockedBy, time) {
      const from = lane.waitlist;
      if (from !== waitlist) {
        line.version++;
        from.lanes.delete(lane);
        wake(from);
        lane.waitlist = waitlist;
        waitlist.lanes.add(lane);
      }
      awake.delete(waitlist);
      waitlist.blockedBy = blockedBy;
      // Waking early does no harm, and is cheaper than moving the timer each time.
      if (time >= (waitlist.timer?.time ?? Infinity)) return;
      clock.cancel(waitlist.timer);
      waitlist.timer = clock.at(time, () => {
        waitlist.timer = undefined;
        wake(waitlist);
      });
    },
  };
  return line;
}
