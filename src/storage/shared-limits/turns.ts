import { costOf } from '../../core/job.js';
import { stateOf } from '../../core/lanes.js';
import { LONGEST_PAD } from '../../core/limit.js';
import type { Budget, Job } from '../../core/model.js';

/** A tab that waits at a budget, and what its first request needs. The one that has waited longest comes first. */
export interface Turn {
  tab: string;
  cost: number;
  priority: number;
  since: number;
  /** When it expects to go. */
  wakeAt: number;
  /** When another tab first left a slot to it. */
  offeredAt?: number;
}

/** A request of this tab that fits. */
interface Bid extends Pick<Turn, 'tab' | 'priority'> {
  winsTies: boolean;
}

export const TURNS = 'turns';

/** How long a slot is left to the tab whose turn it is, which may have gone. */
const OFFER = 40;
const STARVING_AFTER = 30_000;

/**
 * When a tab's request fits. Only the tab itself knows the route, which the server's meters go by. One that expects to
 * go soon may be waiting only for the replies that this tab has just had, so it is asked if it is the more urgent.
 */
function fitsAt(budget: Budget, { cost, priority, wakeAt }: Turn, ownPriority: number, now: number): number {
  const { limits, meters } = budget.plan;
  if (!limits.length) return wakeAt > now + (priority > ownPriority ? LONGEST_PAD : 0) ? Infinity : now;
  return Math.max(
    ...meters.map((meter) => meter.readyAt(stateOf(budget, meter), { requests: 1, cost, priority }, now)),
  );
}

/** Until when a request that fits must give way to another tab's; 0 if it need not. Drops the tabs that miss their turn. */
export function givesWayUntil(budget: Budget, turns: Turn[], bid: Bid, now: number): number {
  const { tab, priority, winsTies } = bid;
  const rankOf = (turn: Turn): number =>
    now > turn.since + STARVING_AFTER ? Math.max(turn.priority, priority) : turn.priority;
  const place = turns.findIndex((turn) => turn.tab === tab);
  const isStarving = place === 0 && now > turns[0]!.since + STARVING_AFTER;
  const isAhead = (turn: Turn, index: number): boolean =>
    index !== place &&
    !isStarving &&
    (rankOf(turn) > priority || (rankOf(turn) === priority && !winsTies && (place < 0 || index < place)));
  for (const turn of turns.filter(isAhead)) {
    const time = fitsAt(budget, turn, priority, now);
    if (time === Infinity) continue;
    // Room is saved up for a costly request.
    if (time > now) return time;
    turn.offeredAt ??= now;
    if (now < turn.offeredAt + OFFER) return turn.offeredAt + OFFER;
    turns.splice(turns.indexOf(turn), 1);
  }
  return 0;
}

/** The first of this tab's jobs that waits for a budget's meters, and until when. */
function waiterAt(budget: Budget): [job: Job, until: number] | undefined {
  const waitlists = [budget, ...budget.aside].filter(({ blockedBy }) => blockedBy && blockedBy !== 'concurrency');
  const [first] = waitlists.toSorted((a, b) => (a.timer?.time ?? 0) - (b.timer?.time ?? 0));
  const job = first?.lanes.first()?.queued.first();
  return job && [job, first!.timer?.time ?? 0];
}

/** Brings this tab's entry up to date. Each write wakes the other tabs, so it changes no more than it must. */
export function noteTurn(budget: Budget, turns: Turn[], tab: string, now: number): void {
  const place = turns.findIndex((turn) => turn.tab === tab);
  const [job, until = 0] = waiterAt(budget) ?? [];
  if (!job) return void (place >= 0 && turns.splice(place, 1));
  const { since = now, wakeAt = 0 } = turns[place] ?? {};
  // A tab that only gives way could go now.
  const keepsTime = wakeAt > now || budget.blockedBy !== undefined;
  const turn = { tab, cost: costOf(job), priority: job.priority, since, wakeAt: keepsTime ? wakeAt : until };
  turns[place < 0 ? turns.length : place] = { ...turns[place], ...turn };
}
