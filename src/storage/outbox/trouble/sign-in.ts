import { classify } from '../../../core/classify.js';
import type { Feature } from '../../../core/feature.js';
import { errorFor } from '../../../core/job.js';
import type { Call, Job, Result, Verdict } from '../../../core/model.js';
import { REAUTHENTICATE, WAIT_FOR_SIGN_IN } from '../../../core/policy.js';
import { gaveUp } from '../../../core/results.js';
import { isSafeToRepeat } from '../../../core/safety.js';
import { SluiceError } from '../../../errors.js';
import { orderingOf } from '../../../features/ordering/ordering.js';
import { attemptsAllowed, backoffAfter } from '../../../features/retries/backoff.js';
import { obtain } from '../../../utils/maps.js';
import { outboxOf } from '../shared.js';
import { isSuccess, ruleOf } from './rule.js';
import { isSignInPage, mayBeSignInPage } from './sign-in-page.js';
import { shareSigns, type Sign } from './signs.js';
import { createTurns, type Turns } from './turns.js';

/** A rule's stored writes are being turned away. Unlike a 401, a page does not say that they have not run. */
interface Wall {
  readonly turns: Turns;
  isPage: boolean;
  /** There has been a sign of a sign-in since a write last tried. */
  isHopeful: boolean;
}

/** One write's run of being turned away. */
interface Refusals {
  count: number;
  lastAt: number;
  isPage: boolean;
}

const SLOW_TIMER = 60_000;

const PAGE_ERROR =
  'it was answered with a page or a redirect, which is taken for a sign-in page; ' +
  'if this API answers writes that way, let its rule’s isSignedOut return false';

/** Has stored writes wait while the user is signed out, and lets them go on any sign that this is over. */
export const signIn: Feature = {
  name: 'outbox/signIn',
  setUp(core) {
    const { clock, jobs } = core;
    const outbox = outboxOf(core);
    const reauthenticate = core.peer(REAUTHENTICATE)!;
    const behindWall = jobs.createHold('auth');
    const turnedAway = jobs.createHold('auth');
    const walls = new Map<string, Wall>();
    const succeededAt = new Map<string, number>();
    const runs = new WeakMap<Job, Refusals>();

    /** A page costs a write that is not safe to repeat its outcome, so that goes only on a sign. */
    function choose(wall: Wall, waiting: Iterable<Job>): Job | undefined {
      for (const job of waiting) if (!wall.isPage || wall.isHopeful || isSafeToRepeat(job)) return job;
      return undefined;
    }

    function wallAt(rule: string): Wall {
      return obtain(walls, rule, () => {
        const turns = createTurns(clock, behindWall, (waiting) => choose(wall, waiting()));
        const wall: Wall = { turns, isPage: false, isHopeful: false };
        return wall;
      });
    }

    function lift(rule: string): void {
      const { turns } = walls.get(rule)!;
      walls.delete(rule);
      turns.end();
    }

    function noteRefusal(job: Job, isPage: boolean): void {
      const run = runs.get(job);
      runs.set(job, { count: (run?.count ?? 0) + 1, lastAt: clock.now(), isPage });
      // One that is turned away while its rule succeeds says nothing about the others.
      if (run && (succeededAt.get(ruleOf(job)) ?? 0) > run.lastAt && !walls.has(ruleOf(job))) return;
      Object.assign(wallAt(ruleOf(job)), { isPage, isHopeful: false }).turns.noteFailure(job);
    }

    function afterSignOut(job: Job, result: Result): Verdict {
      noteRefusal(job, false);
      turnedAway.add(job, clock.now() + SLOW_TIMER);
      return { kind: 'retry', result, usesAttempt: false };
    }

    function afterPage(job: Job, result: Result, call: Call): Verdict {
      if (!walls.get(ruleOf(job))?.isPage) core.report(errorFor(job, SluiceError, PAGE_ERROR), job);
      noteRefusal(job, true);
      jobs.amend(job, { mayHaveRun: true });
      if (!isSafeToRepeat(job)) return gaveUp(result, 'unknown-outcome');
      if (job.attempts + 1 >= attemptsAllowed(job, true)) return gaveUp(result, 'out-of-attempts');
      const refresh = reauthenticate(job, result, call, {});
      if (refresh?.kind === 'retry') return { ...refresh, usesAttempt: true };
      return { kind: 'retry', result, usesAttempt: true, wait: { kind: 'wait', hold: turnedAway } };
    }

    /** A repeat after a 401 costs nothing, so a weaker sign will do for it. */
    function isSignFor(job: Job, sign: Exclude<Sign, { kind: 'retryNow' }>): boolean {
      if (runs.get(job)!.isPage) return sign.kind === 'success' && sign.rule === ruleOf(job);
      return sign.origin === job.request.origin;
    }

    function tryAll(): void {
      turnedAway.releaseAll();
      for (const wall of walls.values()) Object.assign(wall, { isHopeful: true }).turns.restart();
    }

    function onSign(sign: Sign): void {
      if (sign.kind === 'retryNow') return tryAll();
      for (const job of turnedAway.jobs.keys()) {
        const { count, lastAt } = runs.get(job)!;
        const timer = turnedAway.jobs.get(job);
        const time = Math.min(lastAt + backoffAfter(job, count), timer?.time ?? Infinity);
        if (isSignFor(job, sign)) turnedAway.add(job, time);
      }
      const wall = sign.kind === 'success' ? walls.get(sign.rule) : undefined;
      if (wall) wall.isHopeful = true;
    }

    core.provide(WAIT_FOR_SIGN_IN, (job, result, call, found) =>
      found.isSignInPage
        ? afterPage(job, result, call)
        : (reauthenticate(job, result, call, found) ?? afterSignOut(job, result)),
    );

    const giveSign = shareSigns(outbox.name, clock, outbox.closed, onSign);
    // With no write left behind it, a wall is old news, and the next write finds out for itself.
    outbox.entries.watch(() => outbox.entries.counts.pending || walls.forEach((_wall, rule) => lift(rule)));
    outbox.onUser((_user, hasChanged) => hasChanged && tryAll());

    return {
      onMove(job) {
        // A new write that waits behind one which was turned away would never find out for itself.
        if (job.phase !== 'held' || !outbox.entries.counts.pending || outbox.isRestored(job)) return;
        if (orderingOf(core)?.aheadOf(job)) giveSign({ kind: 'write', origin: job.request.origin });
      },
      gate: (job) => (walls.size && jobs.isDurable(job) ? walls.get(ruleOf(job))?.turns.gate(job) : undefined),
      inspect(job, reply, found) {
        const isOpen =
          jobs.isDurable(job) && found.isSignedOut === undefined && classify(job, reply, found) !== 'throttled';
        if (!isOpen || !mayBeSignInPage(job, reply.response)) return found;
        return isSignInPage(reply.response).then((isSignInPage) => ({ ...found, isSignInPage }));
      },
      onVerdict(job, verdict, { sentAt }) {
        if (!outbox.entries.counts.pending) return;
        const rule = ruleOf(job);
        if (isSuccess(verdict)) {
          if (jobs.isDurable(job)) succeededAt.set(rule, sentAt);
          giveSign({ kind: 'success', origin: job.request.origin, rule });
        }
        const since = walls.get(rule)?.turns.since ?? Infinity;
        if (verdict.kind === 'final' && jobs.isDurable(job) && sentAt >= since) lift(rule);
      },
      onRetryNow: () => giveSign({ kind: 'retryNow' }),
    };
  },
};
