// A pause, a quota or a pace holds only some of a budget's routes. The jobs that it holds move to a lane of their own
// as they come up, and that lane sleeps apart, so that they are in nobody's way.
import type { Core } from '../../core/feature.js';
import { loadOf } from '../../core/job.js';
import { stateOf } from '../../core/lanes.js';
import { createWaitlist } from '../../core/line.js';
import type { Budget, Job, Lane, Meter, Waitlist } from '../../core/model.js';
import { expired, serverDeadlineOf } from '../../core/patience.js';
import { isWrite } from '../../core/safety.js';
import type { Aside } from '../../core/seams.js';
import { obtain } from '../../utils/maps.js';

const LOOKS_PER_MILLISECOND = 10;

export function createAside({ clock, jobs, line, backlog }: Core): Aside {
  const dueToWake = new Set<Budget>();
  const waitlists = new WeakMap<Lane, Waitlist>();

  function wakeNow(budget: Budget): void {
    dueToWake.delete(budget);
    budget.aside.forEach(line.wake);
    budget.aside.clear();
  }

  function setAside(job: Job, budget: Budget, { blockedBy }: Meter, readyAt: number, now: number): void {
    const { lane, request } = job;
    const scopes = budget.plan.meters.map((meter) => meter.scopeOf?.(stateOf(budget, meter), request));
    // Jobs are parted by their scopes. But where a bulk call counts as one request, they are parted only by the second
    // in which they may go, so that they can share one. A paused or paced route always leaves the lane that new jobs join.
    const soon = lane.scope || (scopes.some((known) => known?.isSlowed) ? 'soon' : '');
    const dueSecond = readyAt > now + 1000 ? String(Math.ceil(readyAt / 1000)) : soon;
    const scope =
      lane.planner?.requestsFor(2) === 1 ? dueSecond : isWrite(job) + scopes.map((known) => known?.prefix).join();
    if (scope !== lane.scope) return jobs.place(job, job.route, scope);
    const waitlist = obtain(waitlists, lane, createWaitlist);
    budget.aside.add(waitlist);
    line.park(lane, waitlist, blockedBy, readyAt);
  }

  return {
    holds(job, budget, meter, readyAt, now) {
      const state = stateOf(budget, meter);
      const progressAt = meter.scopeOf?.(state, job.request)?.since ?? now;
      const deadline = meter.scopeOf ? serverDeadlineOf(job, jobs.isDurable(job), progressAt, backlog) : Infinity;
      // Before a job fails unsent, `calledAt` lets the meter send it to ask again: see `asking.ts`.
      if (readyAt > deadline && typeof job.options.maxWait !== 'number') {
        const asking = { ...loadOf(job), calledAt: job.createdAt };
        readyAt = meter.readyAt(state, asking, now);
      }
      if (readyAt <= now) return false;
      if (readyAt > deadline) jobs.end(job, expired(job));
      else setAside(job, budget, meter, readyAt, now);
      return true;
    },
    wake(budget) {
      if (dueToWake.has(budget)) return;
      // Any reply may free any scope. Where many wait, one look at them serves the replies of a few milliseconds.
      const delay = Math.floor(budget.aside.size / LOOKS_PER_MILLISECOND);
      if (!delay) return wakeNow(budget);
      dueToWake.add(budget);
      clock.after(delay, () => wakeNow(budget));
    },
  };
}
