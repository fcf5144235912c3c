// What a stored write does about an outage or a sign-out: it waits behind its collection's breaker, with all its
// attempts. One that may have run goes again only if it is safe to repeat, or if `reconcile` can say so.
import { classify } from '../../core/classify.js';
import type { Core } from '../../core/feature.js';
import { errorFor } from '../../core/job.js';
import type { Job, Result, Verdict, Wait } from '../../core/model.js';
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
import { isHtml } from '../../http/header-values.js';
import { obtain } from '../../utils/maps.js';
import { openBreaker, type Breaker, type Trouble } from './breaker.js';
import type { Entries } from './entries.js';
import { isCallerThere } from './outcomes.js';
import { createProbes, probeUrlOf, type ReplyKind } from './probes.js';
import type { Reads } from './reads.js';
import { canReconcile, type Reconciler } from './reconcile.js';
import { readReply } from './replies.js';
import { isSignInPage } from './sign-in-page.js';
import type { Write, Writes } from './writes.js';

export interface Outages extends Pick<Seams, 'inspect' | 'judge' | 'onVerdict'> {
  /** A write passes its breaker first, then `reconcile`, and its probe last, so that the probe's word is fresh. */
  gate(write: Write): Wait | undefined;
  causeOf(this: void, job: Job): StoredWaitCause | undefined;
  onMove(job: Job): void;
  onSend(job: Job): void;
  /** There is reason to think that the trouble is over. */
  tryAgain(this: void): void;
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

const repeatOrGiveUp = (job: Job, result: Result, mayHaveRun: boolean): Verdict =>
  mayHaveRun && !canGoAgain(job) ? gaveUp(result, 'unknown-outcome') : { kind: 'retry', result, usesAttempt: false };

/** A read can be answered by a cache while there is no network at all. */
const isFromServer = (job: Job, { headers }: Response, roundTrip: number): boolean =>
  isWrite(job) || !(globalThis.navigator?.serviceWorker?.controller || mayBeCached(headers, roundTrip));

export function watchOutages(
  core: Core,
  reads: Reads,
  { gate: reconcileGate, isReconciling }: Reconciler,
  entries: Entries,
  writes: Writes,
  closed: AbortSignal,
): Outages {
  const { clock, jobs } = core;
  const backOff = core.peer(BACK_OFF)!;
  const reauthenticate = core.peer(REAUTHENTICATE)!;
  /** These have the writes that back off alone. */
  const [offline, signedOut] = [jobs.createHold('offline'), jobs.createHold('auth')];
  const breakers = new Map<string, Breaker>();
  /** For each collection, when the latest stored write that it accepted was sent. */
  const acceptedAt = new Map<string, number>();
  const runs = new WeakMap<Job, Failures>();
  const sentOffline = new WeakMap<Job, boolean>();
  /** What the replies to stored writes and probes are, which their status does not always tell. */
  const kinds = new WeakMap<Response, ReplyKind>();
  const probes = createProbes(core, reads, kinds, trip);
  let triedAgainAt = 0;

  const breakerOf = ({ request }: Job): Breaker | undefined =>
    breakers.size ? breakers.get(collectionOf(request)) : undefined;

  /** A write, or the probe before it, has run into trouble. */
  function trip(job: Job, trouble: Trouble): Breaker {
    const breaker = obtain(breakers, collectionOf(job.request), () => openBreaker(core, job, trouble, probes.probe));
    breaker.noteFailure(job, trouble);
    return breaker;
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
    const hold = trouble === 'offline' ? offline : signedOut;
    return { kind: 'retry', result, usesAttempt: false, wait: { kind: 'wait', hold, until } };
  }

  function waitOut(job: Job, result: Result, trouble: Trouble, mayHaveRun: boolean): Verdict {
    if (mayHaveRun) jobs.amend(job, { mayHaveRun });
    const verdict = repeatOrGiveUp(job, result, mayHaveRun);
    const mayBackOff = verdict.kind === 'retry' && (trouble !== 'sign-in-page' || isSafeToRepeat(job));
    const own = mayBackOff && judgeAlone(job, result, trouble);
    if (own) return own;
    trip(job, trouble).pinned = errorOf(result) instanceof TypeError ? job : undefined;
    return verdict;
  }

  core.provide(WAIT_OUT_OUTAGE, (job, result) => {
    const error = errorOf(result);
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
    if (isPage) jobs.amend(job, { mayHaveRun: true });
    const refresh = (!isPage || canGoAgain(job)) && reauthenticate(job, result, call, found);
    if (refresh) return refresh;
    // It left before the sign-in that the app has announced since, so it says nothing of now and opens no breaker.
    if (call.sentAt < triedAgainAt) return repeatOrGiveUp(job, result, isPage);
    // Nobody is signed in, so this is a wrong one-time code or the like, and its caller wants to say so.
    if (!isPage && userOf(job) === null && isCallerThere(job, clock)) return { kind: 'final', result };
    return waitOut(job, result, isPage ? 'sign-in-page' : 'auth', isPage);
  });

  function close(breaker: Breaker, collection: string): void {
    breakers.delete(collection);
    breaker.close();
  }

  function tryAgain(): void {
    triedAgainAt = clock.now();
    offline.releaseAll();
    signedOut.releaseAll();
    for (const breaker of breakers.values()) breaker.restart();
  }

  globalThis.addEventListener?.('online', tryAgain, { signal: closed });
  globalThis.addEventListener?.('offline', () => probes.forget(), { signal: closed });
  entries.watch((id, _entry, previous) => {
    const breaker = !previous && writes.byId.has(id) && breakerOf(writes.byId.get(id)!.job);
    // A new write may be the first save after a sign-in. It never comes to the gate if it is behind one that waits there.
    if (breaker && breaker.trouble !== 'offline') breaker.schedule(0);
    // With no write left behind it, a breaker is out of date, and the next write finds out for itself.
    if (!entries.counts.pending) breakers.forEach(close);
  });

  return {
    tryAgain,
    gate: (write) => breakerOf(write.job)?.gate(write.job) ?? reconcileGate(write) ?? probes.gate(write.job),
    causeOf(job) {
      if (isReconciling(job)) return { kind: 'reconcile' };
      if (!breakerOf(job)?.hold.jobs.has(job)) return undefined;
      return { kind: 'breaker', collection: collectionOf(job.request), probe: probeUrlOf(job) };
    },
    inspect(job, reply, found) {
      const { response } = reply;
      const isProbe = reads.purposeOf(job) === 'probe';
      if (!isProbe && !jobs.isDurable(job)) return found;
      const kind = classify(job, reply, found);
      kinds.set(response, kind);
      if (kind !== 'ok' && kind !== 'rejected') return found;
      return readReply(response).then(
        (body) => {
          // A stored read may well be for a page, and nothing is lost by handing that over.
          const mayBePage = found.isSignedOut === undefined && (isProbe || isWrite(job));
          if (!mayBePage || !isSignInPage(job, response, body)) return found;
          if ((breakerOf(job)?.trouble ?? 'offline') === 'offline')
            core.report(errorFor(job, SluiceError, PAGE_ERROR), job);
          kinds.set(response, 'sign-in-page');
          return { ...found, isSignInPage: true };
        },
        () => {
          kinds.set(response, 'outage');
          return { ...found, isCut: true };
        },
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
      const breaker = breakerOf(job);
      probes.forget(job);
      // An item of a bulk call can get its verdict long after it was judged, when its breaker has already closed.
      const wait = isStored && verdict.kind === 'retry' && !verdict.wait && breaker?.gate(job);
      if (wait) return jobs.wait(job, wait);
      if (!response || isGatewayError(response.status)) return;
      const kind = kinds.get(response) ?? classify(job, result, {});
      if (kind === 'outage' || kind === 'signed-out' || kind === 'sign-in-page') return;
      // The reply that the app gives to `resolve()` says nothing of the network.
      if (writes.byJob.get(job)?.entry?.reply) return;
      if (!isStored && (isHtml(response) || !isFromServer(job, response, repliedAt - sentAt))) return;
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
