// A job's position and eta. Nothing here is kept up to date as jobs move: it is worked out when somebody asks.
import type { Core } from '../core/feature.js';
import { isWaiting } from '../core/job.js';
import { stateOf } from '../core/lanes.js';
import type { Budget, Job, Lane, Load, Waitlist } from '../core/model.js';
import { isObject } from '../utils/check.js';
import { precedes } from '../utils/sorted-list.js';
import { blockedByOf, mainHoldOf } from './blocked-by.js';
import { leaderOf } from './dedupe.js';
import { orderingOf } from './ordering/ordering.js';
import { totalsThrough } from './queue-totals.js';

/** How many waiting jobs go before this one. */
export function positionOf(core: Core, asked: Job): number {
  const job = leaderOf(asked);
  return isWaiting(job) ? totalsThrough(core, job).jobs - 1 : 0;
}

/** How long so many calls take one after another. Until one has been answered, nobody knows. */
const timeFor = (calls: number, { duration }: Budget): number => (calls > 0 ? calls * (duration || Infinity) : 0);

/** Meters forget as time passes, so one that is asked about a later time gets a copy of its state. */
const timesAt = (budget: Budget, load: Load, from: number, now: number): number[] =>
  budget.plan.meters.map((meter) => {
    const state = stateOf(budget, meter);
    return meter.readyAt(from > now ? structuredClone(state) : state, load, from);
  });

/** When the job's budgets will have let through all that is ahead of it, and itself. */
function turnAt(core: Core, job: Job, now: number): number {
  const { lane } = job;
  const { requests, cost, calls } = totalsThrough(core, job);
  const load: Load = { requests, cost, priority: job.priority, job, isForecast: true };
  const server = lane.budgets[0]!;
  // The limits let nothing through until the server takes a first request.
  const start = Math.max(now, ...timesAt(server, { ...load, requests: 1 }, now, now));
  const times = lane.budgets.flatMap((budget) => {
    const { plan, calls: running, duration } = budget;
    const [oldest] = running;
    const turns = Math.ceil((running.size + calls) / plan.concurrency) - 1;
    const byConcurrency = Math.max(start - duration, oldest?.takenAt ?? start) + timeFor(turns, budget);
    return [byConcurrency, ...(budget === server ? [] : timesAt(budget, load, start, now))];
  });
  return Math.max(start, ...timesAt(server, load, now, now), ...times);
}

/** How long a write waits for those before it. Each job of its lane that is not held is taken to head one chain. */
function chainTime(core: Core, job: Job): number {
  const { held, size, planner, budgets } = job.lane;
  const first = orderingOf(core)!.headOf(job);
  // Another tab is sending it, at a pace that this one cannot see.
  if (first.phase === 'new') return Infinity;
  const links = (held.countBefore(job) + 1) / Math.max(1, size - held.size);
  return (first === job ? 0 : etaOf(core, first)) + timeFor(planner?.callsFor(links) ?? links, budgets.at(-1)!);
}

/** Nobody knows when a stream will end. */
const countsStreams = ({ plan }: Budget): boolean => isObject(plan.rule?.concurrency);

/** Milliseconds until a job is sent; `Infinity` if that is not known. */
export function etaOf(core: Core, asked: Job): number {
  const job = leaderOf(asked);
  if (!isWaiting(job)) return 0;
  const reason = blockedByOf(core, job);
  if (reason === 'paused' || reason === 'offline' || reason === 'auth') return Infinity;
  if (reason === 'concurrency' && job.lane.budgets.some(countsStreams)) return Infinity;
  const now = core.clock.now();
  const wait = turnAt(core, job, now) - now;
  if (reason === 'sequence') return Math.max(wait, chainTime(core, job));
  const hold = mainHoldOf(job);
  return hold ? Math.max(wait, (hold.jobs.get(job)?.time ?? Infinity) - now) : wait;
}

/** Milliseconds until none of these jobs waits. Only the last on each waitlist, and each lane's last held one, can tell. */
export function etaOfAll(core: Core, isAmong: (job: Job) => boolean): number {
  const lasts = new Map<Waitlist | Lane, Job>();
  for (const lane of core.lanes.all()) {
    const queued = lane.queued.findLast(isAmong);
    const held = lane.held.findLast(isAmong);
    const rival = lasts.get(lane.waitlist);
    if (queued && (!rival || precedes(rival, queued))) lasts.set(lane.waitlist, queued);
    if (held) lasts.set(lane, held);
  }
  return [...lasts.values()].reduce((longest, job) => Math.max(longest, etaOf(core, job)), 0);
}
