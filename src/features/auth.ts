import type { Feature } from '../core/feature.js';
import { isResendable } from '../core/job.js';
import type { Call, Job, Result, Verdict } from '../core/model.js';
import { REAUTHENTICATE } from '../core/policy.js';
import { failure } from '../core/results.js';
import { aFunction, orUnset } from '../utils/check.js';
import { obtain } from '../utils/maps.js';
import { callHook, inspectWith, type HookContext, type ReplyTest } from './call-hook.js';
import { storedOf } from './stored.js';

export interface AuthSettings {
  /** Runs once after a 401, while the rule's queue holds. */
  reauthenticate?: ((context: HookContext) => unknown) | false;
  /** Whether a reply means "sign in first, not run". Default: 401. */
  isSignedOut?: ReplyTest | false;
}

/** What is known of the credentials that one rule's `reauthenticate` renews. */
interface Session {
  refreshedAt: number;
  refresh?: Refresh;
}

interface Refresh {
  /** The jobs that wait for it, and whether each has had its 401. */
  waiting: Map<Job, boolean>;
  /** Later calls may be the refresh's own, so they are not held for it. */
  lastSerial: number;
}

/** A durable job whose refresh failed waits this long. */
const REFRESH_AGAIN = 30_000;
/** A durable job can outlive the token that it got a refresh for, so after this long it gets another. */
const TOKEN_LIFE = 600_000;
/** How long a call that may be the refresh's own waits for the refresh, before it gets its 401. */
const OWN_CALL_WAIT = 5000;

/** Holds a rule's requests after a 401, and renews their credentials once for all of them. */
export const auth: Feature<{ settings: AuthSettings }> = {
  name: 'auth',
  checks: { settings: { reauthenticate: orUnset(aFunction), isSignedOut: orUnset(aFunction) } },
  setUp(core) {
    const { clock, jobs } = core;
    const hold = jobs.createHold('auth');
    const sessions = new Map<string | undefined, Session>();
    /** Jobs that have had their one refresh. */
    let refreshed = new WeakSet<Job>();

    const sessionOf = (job: Job): Session =>
      obtain(sessions, job.route.sources.reauthenticate, () => ({ refreshedAt: 0 }));

    function canRefresh(job: Job<AuthSettings>, sentAt: number): boolean {
      const isTokenOld = jobs.isDurable(job) && sentAt > sessionOf(job).refreshedAt + TOKEN_LIFE;
      return !!job.route.settings.reauthenticate && isResendable(job) && (!refreshed.has(job) || isTokenOld);
    }

    async function runRefresh(job: Job<AuthSettings>, session: Session, sentAt: number): Promise<void> {
      const { settings, sources } = job.route;
      const { reauthenticate } = settings;
      const waiting = new Map([[job as Job, true]]);
      const run = (): Promise<unknown> =>
        callHook(core, job, 'reauthenticate', () => reauthenticate && reauthenticate({ fetch: core.network.send }));
      session.refresh = { waiting, lastSerial: core.intake.serial };
      try {
        const ranHere = await (storedOf(core)?.once(sources.reauthenticate!, sentAt, run) ?? run().then(() => true));
        session.refreshedAt = clock.now();
        // Another tab's refresh may not have reached this tab's token, so it does not use up a job's one chance.
        for (const [held, wasRefused] of waiting) if (wasRefused && ranHere) refreshed.add(held);
      } catch (error) {
        core.report(error, job);
        for (const [held, wasRefused] of waiting) {
          if (jobs.isDurable(held) && waiting.delete(held)) hold.add(held, clock.now() + REFRESH_AGAIN);
          else if (wasRefused) jobs.end(held, { kind: 'final', result: failure(error) });
        }
      }
      session.refresh = undefined;
      for (const held of waiting.keys()) hold.release(held);
    }

    function joinRefresh(job: Job, result: Result, sentAt: number): void {
      const session = sessionOf(job);
      const { refresh } = session;
      if (!refresh) return void runRefresh(job, session, sentAt);
      refresh.waiting.set(job, true);
      if (job.serial <= refresh.lastSerial || jobs.isDurable(job)) return;
      clock.after(OWN_CALL_WAIT, () => session.refresh === refresh && jobs.end(job, { kind: 'final', result }));
    }

    function afterSignOut(job: Job, result: Result, { sentAt }: Call): Verdict | undefined {
      const { refresh, refreshedAt } = sessionOf(job);
      if (!canRefresh(job, sentAt)) return undefined;
      // It went with the old token, and there is a new one already.
      if (!refresh && sentAt < refreshedAt) return { kind: 'retry', result, usesAttempt: false };
      return { kind: 'retry', result, usesAttempt: false, wait: { kind: 'wait', hold } };
    }

    core.provide(REAUTHENTICATE, afterSignOut);

    return {
      gate(job) {
        const refresh = sessions.size ? sessionOf(job).refresh : undefined;
        if (!refresh || job.serial > refresh.lastSerial) return undefined;
        refresh.waiting.set(job, false);
        return { kind: 'wait', hold };
      },
      inspect: inspectWith(core, 'isSignedOut', (kind) => kind !== 'throttled'),
      onVerdict(job, verdict, { sentAt }) {
        if (verdict.kind !== 'retry') return;
        if (verdict.wait?.hold === hold) joinRefresh(job, verdict.result, sentAt);
        // Its credentials were good enough to fail in another way.
        else if (verdict.wait?.hold.blockedBy === 'backoff') refreshed.delete(job);
      },
      onRetryNow() {
        refreshed = new WeakSet();
        hold.releaseAll();
      },
    };
  },
};
