// Each request waits for at most one earlier write: the latest of those that `writes.ts` finds in its way. When that
// one leaves or ends, its followers look again.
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
import { createWrites, type OrderedJob, type OrderOptions } from './writes.js';

/** The order of writes, for features that learn of writes late or send several at once. */
export interface Ordering {
  /** Gives a place in the order to a job that has not entered, such as another tab's. It keeps that until it ends. */
  add(job: Job): void;
  /** Orders a job that has not been sent as if it had this address. */
  relist(job: Job, address: Address): void;
  /** The job that this one is held for. */
  aheadOf(job: Job): Job | undefined;
  /** The job that this one is held for in the end, through any others. It may be itself. */
  headOf(job: Job): Job;
  /** Every write in this job's way, and in theirs, in call order. */
  allAheadOf(job: Job): Job[];
  /** The jobs that are held for this one. */
  followersOf(job: Job): Job[];
  /** Whether this is a write, and every write in its way is among `jobs`. */
  followsOnly(job: Job, jobs: ReadonlySet<Job>): boolean;
}

const ORDERING: Port<Ordering> = Symbol();

export const orderingOf = (core: Core): Ordering | undefined => core.peer(ORDERING);

/** How long an unstored write waits for the reply to an earlier one at its URL, once that has left. */
const REPLY_WAIT = 5000;

export const dependencyFailed = (job: Job, why = 'an earlier request of its sequence failed'): Outcome =>
  gaveUp(failure(errorFor(job, DependencyError, why)), 'dependency-failed');

/** Keeps a request from overtaking the earlier writes that it could depend on or undo. */
export const ordering: Feature<{ requestOptions: OrderOptions }> = {
  name: 'ordering',
  checks: { requestOptions: { sequence: orUnset(aString) } },
  setUp(core) {
    const { clock, jobs } = core;
    const hold = jobs.createHold('sequence');
    const writes = createWrites(jobs.isDurable);
    const aheads = new Map<Job, Job>();
    const followers = new Map<Job, Set<Job>>();
    /** Steps whose predecessor has failed. One that was already in flight makes no further attempt. */
    const doomed = new WeakSet<Job>();
    /** Unstored writes that a later one has stopped waiting for. A retry would undo that one. */
    const overtaken = new WeakSet<Job>();
    const passing: (() => void)[] = [];

    const aheadOf = (job: Job): Job | undefined => aheads.get(job);
    const followersOf = (job: Job): Job[] => [...(followers.get(job) ?? [])];
    const stallGuard = createStallGuard(core, writes, aheadOf, recheck);

    /** Whether a write waits only for the library's own work or for a slot. */
    function isAboutToLeave(job: Job): boolean {
      if (job.phase === 'running') return !writes.get(job)!.sentAt;
      const isOnlyInLine = job.holds.every(({ blockedBy }) => !blockedBy) && job.lane.waitlist.blockedBy !== 'server';
      return isWaiting(job) && isOnlyInLine && !isPaused(core, job);
    }

    /** A GET /doc just after a PUT /doc should see it, but does not wait for a PUT that is backing off or refused. */
    function aheadOfRead(job: Job): Job | undefined {
      const [last, first] = writes.beforeRead(job);
      if (!last || isAboutToLeave(last)) return last;
      const next = aheadOf(first!) ?? first!;
      if (!isAboutToLeave(next)) return undefined;
      // Unstored writes to different URLs only leave in turn, so the last is soon out too.
      const ahead = aheadOf(last);
      return ahead && ahead.request.url !== last.request.url && !jobs.isDurable(last) ? last : next;
    }

    /** When a job stops waiting for an earlier write that has not ended. */
    function waitsUntil(job: OrderedJob, earlier: Job): number {
      const { sentAt } = writes.get(earlier)!;
      return sentAt && !job.options.sequence && !writes.get(job)?.wasDurable ? sentAt + REPLY_WAIT : Infinity;
    }

    function findAhead(job: OrderedJob): Job | undefined {
      if (!writes.get(job)) return job.options.sequence === false || job.task ? undefined : aheadOfRead(job);
      let ahead: Job | undefined;
      for (const latestFirst of writes.inTheWayOf(job)) {
        for (const earlier of latestFirst) {
          if (waitsUntil(job, earlier) > clock.now()) {
            if (!ahead || earlier.serial > ahead.serial) ahead = earlier;
            break;
          }
          if (!jobs.isDurable(earlier)) overtaken.add(earlier);
        }
      }
      return ahead;
    }

    /** It skips to the first write at each path, so that a list of 1,000 autosaves does not walk them all for each. */
    function headOf(job: Job): Job {
      for (let ahead; (ahead = aheadOf(job));) job = aheadOf(ahead) ? writes.listOf(ahead).first()!.job : ahead;
      return job;
    }

    function allAheadOf(job: Job): Job[] {
      const found = new Set([job, aheadOf(job) ?? job]);
      /** For each URL or sequence, the latest write that was looked at. All in an earlier one's way is in its way too. */
      const latest = new Map<string | undefined, number>();
      for (const each of found) {
        const key = writes.get(each)?.listed[0];
        if (!key || each.serial < (latest.get(key) ?? -Infinity)) continue;
        for (const list of writes.inTheWayOf(each)) {
          latest.set(key, each.serial);
          for (const earlier of list) found.add(earlier);
        }
      }
      found.delete(job);
      return [...found].sort((a, b) => a.serial - b.serial);
    }

    function link(job: Job, ahead: Job | undefined): void {
      const previous = aheads.get(job);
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
      if (ahead) hold.add(job, waitsUntil(job, ahead));
    }

    /** A failure or a priority can pass along a chain too long for the stack, so each step waits for the one before. */
    function passOn(step: () => void): void {
      if (passing.push(step) > 1) return;
      for (const next of passing) next();
      passing.length = 0;
    }

    /** An urgent job makes all that it waits for as urgent. */
    function lift(job: Job): void {
      passOn(() => {
        const ahead = aheadOf(job);
        if (ahead && ahead.priority < job.priority) jobs.setPriority(ahead, job.priority);
      });
    }

    const breaksSequence = (job: OrderedJob, { kind, result }: Outcome): boolean =>
      !!job.options.sequence &&
      (kind === 'gave-up' || hasFailed(result)) &&
      !(errorOf(result) instanceof ReplacedError) &&
      !jobs.isClosed;

    core.provide(ORDERING, {
      add: writes.add,
      relist(job, address) {
        writes.relist(job, address);
        [job, ...followersOf(job)].filter(isWaiting).forEach(recheck);
      },
      aheadOf,
      headOf,
      allAheadOf,
      followersOf,
      followsOnly(job, members) {
        if (!writes.get(job)) return false;
        for (const list of writes.inTheWayOf(job)) {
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
      gate(job) {
        if (doomed.has(job)) return dependencyFailed(job);
        if (job.lastResult && overtaken.has(job)) return { kind: 'final', result: job.lastResult };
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
          writes.setSentAt(write, clock.now());
          if (!job.lastResult) writes.listOf(job).progressAt = clock.now();
          followersOf(job).forEach(recheck);
        }
      },
      onMove(job, from) {
        const write = from !== 'new' && isWaiting(job) ? writes.get(job) : undefined;
        if (!write) return;
        writes.setSentAt(write, 0);
        if (job.phase !== 'held') return;
        followersOf(job).forEach(recheck);
        // The gate names no end for its hold, since a job whose `maxWait` is shorter would then fail at once.
        if (hold.jobs.has(job)) hold.add(job, waitsUntil(job, aheadOf(job)!));
      },
      onLeave(job, outcome) {
        link(job, undefined);
        if (!writes.get(job)) return;
        if (outcome.kind === 'final') writes.listOf(job).progressAt = clock.now();
        writes.delete(job);
        for (const next of followersOf(job)) {
          // Among durable jobs the disk decides, for all tabs at once.
          if (breaksSequence(job, outcome) && !(jobs.isDurable(job) && jobs.isDurable(next))) doomed.add(next);
          if (doomed.has(next) && isWaiting(next)) passOn(() => jobs.end(next, dependencyFailed(next)));
          else recheck(next);
        }
      },
    };
  },
};
