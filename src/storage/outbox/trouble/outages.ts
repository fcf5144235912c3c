import type { Feature } from '../../../core/feature.js';
import type { Job, Result, Verdict } from '../../../core/model.js';
import { BACK_OFF, WAIT_OUT_OUTAGE } from '../../../core/policy.js';
import { errorOf, gaveUp, responseOf } from '../../../core/results.js';
import { isSafeToRepeat, isWrite } from '../../../core/safety.js';
import { SluiceError } from '../../../errors.js';
import { backoffAfter, type BackoffSettings } from '../../../features/retries/backoff.js';
import { mayBeCached } from '../../../http/cache.js';
import { isGatewayError } from '../../../http/gateway.js';
import { obtain } from '../../../utils/maps.js';
import { outboxOf } from '../shared.js';
import { probe } from './probe.js';
import { createReach, saysOffline, type Reach } from './reach.js';
import { isSuccess, ruleOf } from './rule.js';
import { createTurns, type Turns } from './turns.js';

/** What is known of the API under one rule. */
interface Api {
  readonly reach: Reach;
  outage: Turns | undefined;
  /** When a stored write last failed to get through. */
  failedAt: number;
  /** When the latest request that succeeded was sent. */
  succeededAt: number;
}

/** One write's run of failures. */
interface Failures {
  count: number;
  lastAt: number;
  /** Set once it has failed again after its rule has succeeded. */
  aloneSince: number | undefined;
}

const GIVEN_UP_AFTER = 15 * 60_000;
/** Some servers answer no probe, so a write that has nothing to lose tries this often anyway. */
const UNPROBED_GAP = 15_000;

function setsAttempts({ route }: Job<BackoffSettings>): boolean {
  const { retry } = route.settings;
  return retry === false || retry?.attempts !== undefined;
}

/** A read can be answered by a cache while there is no network at all. */
const isFromServer = (job: Job, { headers }: Response, trip: number): boolean =>
  isWrite(job) || !(globalThis.navigator?.serviceWorker?.controller || mayBeCached(headers, trip));

/** Has stored writes wait out a network or gateway that is down, in their places and with all their attempts. */
export const outages: Feature = {
  name: 'outbox/outages',
  setUp(core) {
    const { clock, jobs } = core;
    const backOff = core.peer(BACK_OFF)!;
    const offline = jobs.createHold('offline');
    const probing = jobs.createHold(null);
    const alone = jobs.createHold('backoff');
    const apis = new Map<string, Api>();
    const runs = new WeakMap<Job, Failures>();

    /** An attempt that fails starts a key's day, or costs a write with no key its outcome, so a probe goes first. */
    async function choose({ reach, failedAt }: Api, waiting: () => Iterable<Job>): Promise<Job | undefined> {
      const [next] = waiting();
      if (!next || (await reach.isPromising(next))) return next;
      if (saysOffline() || clock.now() < failedAt + UNPROBED_GAP) return undefined;
      for (const job of waiting()) if (job.mayHaveRun && isSafeToRepeat(job)) return job;
      return undefined;
    }

    const beginOutage = (api: Api): Turns =>
      (api.outage ??= createTurns(clock, offline, (waiting) => choose(api, waiting)));

    function apiOf(job: Job): Api {
      return obtain(apis, ruleOf(job), () => {
        const reach = createReach(core, probing, () => beginOutage(api));
        const api: Api = { reach, outage: undefined, failedAt: 0, succeededAt: 0 };
        return api;
      });
    }

    /** The verdict on a write that fails while its rule succeeds, which is no outage. */
    async function judgeAlone(job: Job, result: Result, api: Api): Promise<Verdict | undefined> {
      const now = clock.now();
      const run = obtain(runs, job, (): Failures => ({ count: 0, lastAt: now, aloneSince: undefined }));
      if (api.succeededAt > run.lastAt) run.aloneSince ??= now;
      run.count++;
      run.lastAt = now;
      if (!run.aloneSince) return undefined;
      if (now < run.aloneSince + GIVEN_UP_AFTER) {
        const until = now + backoffAfter(job, run.count);
        return { kind: 'retry', result, usesAttempt: false, wait: { kind: 'wait', hold: alone, until } };
      }
      // The whole API may have gone down since, and what succeeded may have been a cache.
      if ((await probe(core, job, () => false)) === 'answer') return gaveUp(result, 'out-of-attempts');
      run.aloneSince = undefined;
      return undefined;
    }

    async function judgeOutage(job: Job, result: Result): Promise<Verdict> {
      const api = apiOf(job);
      const isSafe = isSafeToRepeat(job);
      const isCounted = result.kind === 'reply' && setsAttempts(job);
      jobs.amend(job, { mayHaveRun: true });
      const own = isSafe ? await judgeAlone(job, result, api) : undefined;
      if (!own) {
        api.failedAt = clock.now();
        api.reach.noteFailure();
        beginOutage(api).noteFailure(job);
      }
      if (isCounted && isSafe) return backOff(job, result);
      return own ?? (isSafe ? { kind: 'retry', result, usesAttempt: false } : gaveUp(result, 'unknown-outcome'));
    }

    function tryAgain(): void {
      alone.releaseAll();
      for (const { outage } of apis.values()) outage?.restart();
    }

    core.provide(WAIT_OUT_OUTAGE, (job, result) => {
      if (!(errorOf(result) instanceof SluiceError)) return judgeOutage(job, result);
      jobs.amend(job, { mayHaveRun: true });
      return isSafeToRepeat(job) ? backOff(job, result) : gaveUp(result, 'unknown-outcome');
    });

    const signal = outboxOf(core).closed;
    globalThis.addEventListener?.('online', tryAgain, { signal });
    globalThis.addEventListener?.('offline', () => apis.forEach(({ reach }) => reach.forget()), { signal });

    return {
      gate(job) {
        if (!jobs.isDurable(job)) return undefined;
        const { outage, reach } = apiOf(job);
        return (outage ?? reach).gate(job);
      },
      onVerdict(job, verdict, { sentAt, repliedAt }) {
        const api = apis.size ? apis.get(ruleOf(job)) : undefined;
        const response = responseOf(verdict.result);
        if (!api || !response || (isGatewayError(response.status) && verdict.kind !== 'refused')) return;
        if (!isFromServer(job, response, repliedAt - sentAt)) return;
        if (isSuccess(verdict)) api.succeededAt = Math.max(api.succeededAt, sentAt);
        if (api.outage && sentAt < api.outage.since) return;
        api.reach.noteAnswer();
        // Reads may be served while writes are not, so a read ends only an outage in which nothing answered.
        if (!jobs.isDurable(job) && !api.reach.isSilent()) return;
        api.outage?.end();
        api.outage = undefined;
      },
      onMove(job) {
        const isHeldUp = job.phase === 'held' && job.holds.some(({ blockedBy }) => blockedBy && blockedBy !== 'server');
        if (isHeldUp && apis.size) apis.get(ruleOf(job))?.reach.forget(job);
      },
      onRetryNow: tryAgain,
      onRules: tryAgain,
    };
  },
};
