import { welcomeAt } from '../limits/feedback.js';
import { age, drainsAt } from '../limits/slots.js';
import type { Host } from './host.js';
import { isWaiting, type BlockedBy, type Job } from './job.js';
import type { Lane } from './lanes.js';
import type { Ranked } from './sorted-list.js';

// Nothing here is kept up to date as jobs move: it is worked out when somebody asks.

export const BACK_OF_THE_LINE: Ranked = { priority: -Infinity, order: 0 };

export function blockedBy(host: Host, job: Job): BlockedBy | null {
  if (!isWaiting(job)) return null;
  if (host.isPaused(job)) return 'paused';
  if (host.holds.get('user')?.has(job)) return 'auth';
  for (const hold of ['offline', 'auth', 'server', 'backoff', 'sequence'] as const) {
    if (host.holds.get(hold)?.has(job)) return hold;
  }
  return job.lane.stop.blockedBy ?? null;
}

/** The lanes that wait for the same thing as this one, itself included. */
const rivalsOf = (lane: Lane): Lane[] =>
  lane.jobs.size ? lane.stop.lanes.toArray() : [lane, ...lane.stop.lanes.toArray()];

/** How many queued jobs go before this rank. */
export const countAhead = (lane: Lane, rank: Ranked): number =>
  rivalsOf(lane).reduce((sum, rival) => sum + rival.jobs.countBefore(rank), 0);

/** Milliseconds until a lane has sent what is ahead of `rank`, and `extra` jobs more. */
export function timeUntil(lane: Lane, rank: Ranked, extra: number, now: number): number {
  const load = { requests: 0, cost: 0 };
  let calls = 0;
  for (const rival of rivalsOf(lane)) {
    const { jobs, batcher, cost } = rival;
    const count = jobs.countBefore(rank) + (rival === lane ? extra : 0);
    load.requests += batcher?.requestsFor(count) ?? count;
    load.cost += count * (jobs.size ? cost / jobs.size : 1);
    calls += batcher?.callsFor(count) ?? count;
  }
  const waits = lane.budgets.map(({ state, plan, calls: running, duration }) => {
    age(state, plan.limits, now);
    const from = Math.max(now, state.pausedUntil, state.quota?.remaining === 0 ? welcomeAt(state, 1, now) : 0);
    const [oldest] = running;
    const turns = Math.ceil((running.size + calls) / plan.concurrency) - 1;
    const byConcurrency = Math.max(from - duration, oldest?.takenAt ?? from) + turns * duration;
    const byLimits = drainsAt(state, plan.limits, load, rank.priority, from);
    return Math.max(byLimits, byConcurrency, from + (load.requests - 1) * state.gap) - now;
  });
  return Math.max(...waits);
}

/** Milliseconds until a job is sent. */
export function etaOf(host: Host, job: Job): number {
  if (!isWaiting(job)) return 0;
  const now = host.clock.now();
  let wait = timeUntil(job.lane, job, 1, now);
  for (const [hold, held] of host.holds) {
    if (!held.has(job)) continue;
    const time = held.get(job)?.time ?? (/offline|auth|user/.test(hold) ? Infinity : 0);
    wait = Math.max(wait, time - now);
  }
  return host.isPaused(job) ? Infinity : wait;
}
