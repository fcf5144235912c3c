import type { Core, Feature } from '../../core/feature.js';
import { errorFor, isWaiting } from '../../core/job.js';
import type { Job, Outcome } from '../../core/model.js';
import type { Port } from '../../core/port.js';
import { errorOf, failure, gaveUp, hasFailed } from '../../core/results.js';
import { DependencyError, ReplacedError } from '../../errors.js';
import type { Address } from '../../http/address.js';
import { aString, orUnset } from '../../utils/check.js';
import { addTo, deleteFrom } from '../../utils/maps.js';
import { isPaused } from '../pauses.js';
import { createStallGuard } from './stall-guard.js';
import { createWrites, listedAt, type OrderedJob, type OrderOptions } from './writes.js';

/** The order of writes, for features that learn of writes late or send several at once. */
export interface Ordering {
  /** Gives a place in the order to a job that has not entered, such as another tab's. It keeps that until it ends. */
  add(job: Job): void;
  /** Orders a job that has not been sent as if it had this address. */
  relist(job: Job, address: Address): void;
  /** The job that this one is held for. */
  aheadOf(job: Job): Job | undefined;
  /** Every write in this job's way, and in theirs, in call order. */
  allAheadOf(job: Job): Job[];
  /** The jobs that are held for this one. */
  followersOf(job: Job): Job[];
  /** Whether this is a write, and every write in its way is among `jobs`. */
  followsOnly(job: Job, jobs: ReadonlySet<Job>): boolean;
}

const ORDERING: Port<Ordering> = Symbol();

export const orderingOf = (core: Core): Ordering | undefined => core.peer(ORDERING);

const dependencyFailed = (job: Job): Outcome =>
  gaveUp(failure(errorFor(job, DependencyError, 'an earlier request of its sequence failed')), 'dependency-failed');

/** Keeps a request from overtaking the earlier writes that it could depend on or undo. */
export const ordering: Feature<{ requestOptions: OrderOptions }> = {
  name: 'ordering',
  checks: { requestOptions: { sequence: orUnset(aString) } },
  setUp(core) {
    const { jobs } = core;
    const hold = jobs.createHold('sequence');
    const writes = createWrites();
    // A job waits for one earlier write at a time, the latest in its way.
    const aheads = new Map<Job, Job>();
    const followers = new Map<Job, Set<Job>>();
    /** Steps whose predecessor failed while they were on their way. They make no further attempt. */
    const doomed = new WeakSet<Job>();
    const failing: Job[] = [];
    let isLifting = false;

    const aheadOf = (job: Job): Job | undefined => aheads.get(job);
    const followersOf = (job: Job): Job[] => [...(followers.get(job) ?? [])];
    const stallGuard = createStallGuard(core, aheadOf, recheck);

    /** Whether a write waits only for the library's own work or for a slot. */
    function isAboutToLeave(job: Job): boolean {
      if (job.phase === 'running') return !writes.get(job)!.isSent;
      const isOnlyInLine = job.holds.every(({ blockedBy }) => !blockedBy) && job.lane.waitlist.blockedBy !== 'server';
      return isWaiting(job) && isOnlyInLine && !isPaused(core, job);
    }

    function aheadOfRead(job: Job): Job | undefined {
      const [last, first] = writes.beforeRead(job);
      if (!last || isAboutToLeave(last)) return last;
      const next = aheadOf(first!) ?? first!;
      if (!isAboutToLeave(next)) return undefined;
      // Unstored writes to different URLs only leave in turn, so the last is soon out too.
      const ahead = aheadOf(last);
      return ahead && ahead.request.url !== last.request.url && !jobs.isDurable(last) ? last : next;
    }

    function findAhead(job: OrderedJob): Job | undefined {
      if (!writes.get(job)) return job.options.sequence === false || job.task ? undefined : aheadOfRead(job);
      let ahead: Job | undefined;
      for (const [latest] of writes.inTheWayOf(job, jobs.isDurable(job))) {
        if (latest && latest.serial > (ahead?.serial ?? -Infinity)) ahead = latest;
      }
      return ahead;
    }

    function allAheadOf(job: Job): Job[] {
      const found = new Set([job, aheadOf(job) ?? job]);
      /** For each URL or sequence, the latest write that was looked at. All in an earlier one's way is in its way too. */
      const latest = new Map<string | undefined, number>();
      for (const each of found) {
        const key = writes.get(each)?.listed[0];
        if (!key || each.serial < (latest.get(key) ?? -Infinity)) continue;
        for (const list of writes.inTheWayOf(each, jobs.isDurable(each))) {
          latest.set(key, each.serial);
          for (const earlier of list) found.add(earlier);
        }
      }
      found.delete(job);
      return [...found].sort((a, b) => a.serial - b.serial);
    }

    function link(job: Job, ahead: Job | undefined): void {
      const previous = aheads.size ? aheads.get(job) : undefined;
      if (previous === ahead) return;
      if (previous) deleteFrom(followers, previous, job);
      if (ahead) {
        aheads.set(job, ahead);
        addTo(followers, ahead, job);
        stallGuard.watch(job);
        lift(job);
      } else {
        aheads.delete(job);
        stallGuard.unwatch(job);
        hold.release(job);
      }
    }

    function recheck(job: Job): void {
      const ahead = findAhead(job);
      link(job, ahead);
      if (ahead) hold.add(job);
    }

    /** An urgent job makes all that it waits for as urgent. */
    function lift(job: Job): void {
      if (isLifting) return;
      isLifting = true;
      for (let ahead = aheadOf(job); ahead && ahead.priority < job.priority; ahead = aheadOf(ahead)) {
        jobs.setPriority(ahead, job.priority);
      }
      isLifting = false;
    }

    /** A loop, since one failure can run down a chain too long for the stack. */
    function fail(job: Job): void {
      if (failing.push(job) > 1) return;
      for (const next of failing) jobs.end(next, dependencyFailed(next));
      failing.length = 0;
    }

    const breaksSequence = (job: OrderedJob, { kind, result }: Outcome): boolean =>
      !!job.options.sequence &&
      (kind === 'gave-up' || hasFailed(result)) &&
      !(errorOf(result) instanceof ReplacedError) &&
      !jobs.isClosed;

    core.provide(ORDERING, {
      add: writes.add,
      relist(job, address) {
        if (writes.get(job)) writes.delete(job);
        listedAt.set(job, address);
        writes.add(job);
        [job, ...followersOf(job)].filter(isWaiting).forEach(recheck);
      },
      aheadOf,
      allAheadOf,
      followersOf,
      followsOnly(job, members) {
        if (!writes.get(job)) return false;
        for (const list of writes.inTheWayOf(job, jobs.isDurable(job))) {
          for (const earlier of list) if (!members.has(earlier)) return false;
        }
        return true;
      },
    });

    return {
      onEnter(job) {
        writes.add(job);
        recheck(job);
      },
      gate(job: OrderedJob) {
        if (job.options.sequence && doomed.has(job)) return dependencyFailed(job);
        // An earlier write may have come back for another attempt, or have come to light in another tab.
        const ahead = findAhead(job);
        link(job, ahead);
        return ahead && { kind: 'wait', hold };
      },
      onPriority: lift,
      onSend(sent) {
        for (const job of sent) {
          const write = writes.get(job);
          if (!write) continue;
          writes.setSent(write, true);
          if (!job.lastResult) stallGuard.noteProgress();
          followersOf(job).forEach(recheck);
        }
      },
      onMove(job, from) {
        const write = from !== 'new' && isWaiting(job) ? writes.get(job) : undefined;
        if (!write) return;
        writes.setSent(write, false);
        if (job.phase === 'held') followersOf(job).forEach(recheck);
      },
      onLeave(job, outcome) {
        link(job, undefined);
        if (!writes.get(job)) return;
        writes.delete(job);
        if (outcome.kind === 'final') stallGuard.noteProgress();
        for (const next of followersOf(job)) {
          // Among durable jobs the disk decides, for all tabs at once.
          if (breaksSequence(job, outcome) && !(jobs.isDurable(job) && jobs.isDurable(next))) doomed.add(next);
          if (doomed.has(next) && isWaiting(next)) fail(next);
          else recheck(next);
        }
      },
    };
  },
};
