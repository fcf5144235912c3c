// What a stored write does about an outage or a sign-out: it waits behind its collection's breaker, with all its
// attempts. One that may have run goes again only if it is safe to repeat, or if `reconcile` can say so.
import { classify } from '../../core/classify.js';
import type { Core } from '../../core/feature.js';
import { errorFor } from '../../core/job.js';
import type { Hold, Job, Result, Verdict, Wait } from '../../core/model.js';
import { BACK_OFF, REAUTHENTICATE, WAIT_FOR_SIGN_IN, WAIT_OUT_OUTAGE } from '../../core/policy.js';
import { errorOf, gaveUp, isSuccess, responseOf } from '../../core/results.js';
import { isSafeToRepeat, isWrite } from '../../core/safety.js';
import type { Seams } from '../../core/seams.js';
import { BatchError, SluiceError } from '../../errors.js';
import { backoffAfter } from '../../features/retries/backoff.js';
import type { StoredWaitCause } from '../../features/stored.js';
import { userOf } from '../../features/users.js';
import { collectionOf } from '../../http/address.js';
import { mayBeCached } from '../../http/cache.js';
import { isGatewayError } from '../../http/gateway.js';
import { obtain } from '../../utils/maps.js';
import { openBreaker, type Breaker, type Trouble } from './breaker.js';
import { isCallerThere } from './outcomes.js';
import { createProbes, probeUrlOf } from './probes.js';
import type { Reads } from './reads.js';
import { canReconcile } from './reconcile.js';
import { readReply } from './replies.js';
import { isHtml, isSignInPage } from './sign-in-page.js';

export interface Outages extends Pick<Seams, 'inspect' | 'judge' | 'onVerdict'> {
  breakerGate(job: Job): Wait | undefined;
  probeGate(job: Job): Wait | undefined;
  causeOf(job: Job): StoredWaitCause | undefined;
  /** A tab has stored this write. */
  onStored(job: Job): void;
  onMove(job: Job): void;
  onSend(job: Job): void;
  /** There is reason to think that the trouble is over. */
  tryAgain(this: void): void;
  /** With no write left behind it, a breaker is old news, and the next write finds out for itself. */
  closeAll(): void;
}

/** One write's run of failures. */
interface Failures {
  count: number;
  lastAt: number;
  /** Since when it has been failing while its collection accepts other writes. */
  aloneSince?: number | undefined;
}

const GIVEN_UP_AFTER = 15 * 60_000;

const PAGE_ERROR =
  'it was answered with a page or a redirect, which is taken for a sign-in page; ' +
  'if this API answers that way, let its rule’s isSignedOut return false';

const saysOffline = (): boolean => globalThis.navigator?.onLine === false;

const canGoAgain = (job: Job): boolean => isSafeToRepeat(job) || canReconcile(job);

/** A read can be answered by a cache while there is no network at all. */
const isFromServer = (job: Job, { headers }: Response, trip: number): boolean =>
  isWrite(job) || !(globalThis.navigator?.serviceWorker?.controller || mayBeCached(headers, trip));

export function watchOutages(
  core: Core,
  reads: Reads,
  isReconciling: (job: Job) => boolean,
  closed: AbortSignal,
): Outages {
  const { clock, jobs } = core;
  const backOff = core.peer(BACK_OFF)!;
  const reauthenticate = core.peer(REAUTHENTICATE)!;
  const [offline, signedOut] = [jobs.createHold('offline'), jobs.createHold('auth')];
  const breakers = new Map<string, Breaker>();
  /** For each collection, when the latest stored write that it accepted was sent. */
  const acceptedAt = new Map<string, number>();
  const runs = new WeakMap<Job, Failures>();
  const sentOffline = new WeakMap<Job, boolean>();
  /** The replies whose status does not show that they are trouble. */
  const troubled = new WeakSet<Result>();
  const probes = createProbes(core, reads, open);

  const holdFor = (trouble: Trouble): Hold => (trouble === 'offline' ? offline : signedOut);
  const breakerOf = ({ request }: Job): Breaker | undefined =>
    breakers.size ? breakers.get(collectionOf(request)) : undefined;

  function open(job: Job, trouble: Trouble): Breaker {
    return obtain(breakers, collectionOf(job.request), () => openBreaker(clock, trouble, holdFor, probes.probe));
  }

  /** The verdict on a write that fails while its collection accepts others. It backs off, and opens no breaker. */
  function judgeAlone(job: Job, result: Result, trouble: Trouble): Verdict | undefined {
    const now = clock.now();
    const accepted = acceptedAt.get(collectionOf(job.request)) ?? 0;
    const run = obtain(runs, job, (): Failures => ({ count: 0, lastAt: now }));
    const hasAcceptedSince = accepted > run.lastAt;
    run.lastAt = now;
    if (hasAcceptedSince) run.aloneSince ??= now;
    if (now > accepted + GIVEN_UP_AFTER) run.aloneSince = undefined;
    if (!run.aloneSince) return undefined;
    if (hasAcceptedSince && now >= run.aloneSince + GIVEN_UP_AFTER) return gaveUp(result, 'out-of-attempts');
    const until = now + backoffAfter(job, ++run.count);
    return { kind: 'retry', result, usesAttempt: false, wait: { kind: 'wait', hold: holdFor(trouble), until } };
  }

  function waitOut(job: Job, result: Result, trouble: Trouble, mayHaveRun: boolean): Verdict {
    if (mayHaveRun) jobs.amend(job, { mayHaveRun });
    const isLost = mayHaveRun && !canGoAgain(job);
    const mayBackOff = !isLost && (trouble !== 'sign-in-page' || isSafeToRepeat(job));
    const own = mayBackOff && judgeAlone(job, result, trouble);
    if (own) return own;
    const breaker = open(job, trouble);
    breaker.noteFailure(job, trouble);
    breaker.pinned = errorOf(result) instanceof TypeError ? job : undefined;
    return isLost
      ? gaveUp(result, 'unknown-outcome')
      : { kind: 'retry', result, usesAttempt: false, wait: breaker.gate(job)! };
  }

  core.provide(WAIT_OUT_OUTAGE, (job, result) => {
    const error = errorOf(result);
    troubled.add(result);
    // The server has answered, so this uses an attempt as a 500 does.
    if (error instanceof BatchError) {
      jobs.amend(job, { mayHaveRun: true });
      return isSafeToRepeat(job) ? backOff(job, result) : gaveUp(result, 'unknown-outcome');
    }
    probes.forget();
    const neverLeft = error instanceof TypeError && sentOffline.get(job) && saysOffline();
    return waitOut(job, result, 'offline', !neverLeft);
  });

  core.provide(WAIT_FOR_SIGN_IN, (job, result, call, found) => {
    const isPage = !!found.isSignInPage;
    troubled.add(result);
    if (isPage) jobs.amend(job, { mayHaveRun: true });
    const refresh = (!isPage || canGoAgain(job)) && reauthenticate(job, result, call, found);
    if (refresh) return refresh;
    // Nobody is signed in, so this is a wrong one-time code or the like, and its caller wants to say so.
    if (!isPage && userOf(job) === null && isCallerThere(job, clock)) return { kind: 'final', result };
    return waitOut(job, result, isPage ? 'sign-in-page' : 'auth', isPage);
  });

  function close(breaker: Breaker, collection: string): void {
    breakers.delete(collection);
    breaker.close();
  }

  function tryAgain(): void {
    for (const hold of [offline, signedOut]) hold.jobs.forEach((backoff, job) => backoff && hold.release(job));
    for (const breaker of breakers.values()) breaker.restart();
  }

  globalThis.addEventListener?.('online', tryAgain, { signal: closed });
  globalThis.addEventListener?.('offline', () => probes.forget(), { signal: closed });

  return {
    tryAgain,
    closeAll: () => breakers.forEach(close),
    breakerGate: (job) => breakerOf(job)?.gate(job),
    probeGate: probes.gate,
    onStored: (job) => breakerOf(job)?.noteNewWrite(),
    causeOf(job) {
      const isHeld = breakerOf(job) && (offline.jobs.has(job) || signedOut.jobs.has(job));
      return isHeld ? { kind: 'breaker', collection: collectionOf(job.request), probe: probeUrlOf(job) } : undefined;
    },
    inspect(job, reply, found) {
      const { response } = reply;
      const isProbe = reads.purposeOf(job) === 'probe';
      if (!isProbe && !jobs.isDurable(job)) return found;
      const kind = classify(job, reply, found);
      if (isProbe) probes.noteKind(response, kind);
      if (kind !== 'ok' && kind !== 'rejected') return found;
      return readReply(response).then(
        (body) => {
          // A stored read may well be for a page, and nothing is lost by handing that over.
          const mayBePage = found.isSignedOut === undefined && (isProbe || isWrite(job));
          if (!mayBePage || !isSignInPage(job, response, body)) return found;
          if ((breakerOf(job)?.trouble ?? 'offline') === 'offline')
            core.report(errorFor(job, SluiceError, PAGE_ERROR), job);
          probes.noteKind(response, 'signed-out');
          return { ...found, isSignInPage: true };
        },
        () => ({ ...found, isCut: true }),
      );
    },
    judge(job, verdict) {
      // The breaker times a probe's repeats.
      const isBackingOff = verdict.kind === 'retry' && verdict.wait?.hold.blockedBy === 'backoff';
      if (isBackingOff && reads.purposeOf(job) === 'probe') return { kind: 'final', result: verdict.result };
      const isUnknown = verdict.kind === 'gave-up' && verdict.reason === 'unknown-outcome';
      const mayAsk = isUnknown && jobs.isDurable(job) && canReconcile(job) && !isSafeToRepeat(job);
      return mayAsk ? backOff(job, verdict.result) : verdict;
    },
    onSend: (job) => void sentOffline.set(job, saysOffline()),
    onVerdict(job, verdict, { sentAt, repliedAt }) {
      const { result } = verdict;
      const response = responseOf(result);
      const isStored = jobs.isDurable(job);
      probes.forget(job);
      if (!response || troubled.has(result) || isGatewayError(response.status) || response.status === 401) return;
      // The reply that the app gives to `resolve()` says nothing of the network.
      if (isReconciling(job)) return;
      if (!isStored && (isHtml(response) || !isFromServer(job, response, repliedAt - sentAt))) return;
      const breaker = breakerOf(job);
      if (breaker && sentAt < breaker.openedAt) return;
      probes.noteAnswer(job);
      for (const each of breakers.values())
        if (each.pinned?.request.origin === job.request.origin) each.pinned = undefined;
      // Reads may be served while writes are not.
      if (!isStored && !isWrite(job)) return;
      if (breaker) close(breaker, collectionOf(job.request));
      if (verdict.kind === 'final' && isSuccess(verdict)) acceptedAt.set(collectionOf(job.request), sentAt);
    },
    onMove(job) {
      // A pause or a backoff can outlast what the probe has shown.
      if (job.holds.some(({ blockedBy }) => blockedBy && blockedBy !== 'server')) probes.forget(job);
    },
  };
}
