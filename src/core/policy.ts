// Decides whether each kind of result ends a job or retries it. Features do the waiting, through the ports below.
import { isBelievable } from '../http/header-values.js';
import type { Backlog } from './backlog.js';
import type { Findings, ResultKind } from './classify.js';
import type { Clock } from './clock.js';
import type { Lifecycle } from './lifecycle.js';
import type { Call, Job, Result, Verdict } from './model.js';
import { PATIENCE, serverDeadlineOf } from './patience.js';
import type { Port } from './port.js';
import { discard, gaveUp, responseOf } from './results.js';
import { isSafeToRepeat, isWrite } from './safety.js';

type Handler<Answer> = (job: Job, result: Result, call: Call, found: Findings) => Answer;

export type Policy = Record<ResultKind, Handler<Verdict | Promise<Verdict>>>;

/** Uses an attempt, and backs off if there is another. */
export const BACK_OFF: Port<(job: Job, result: Result) => Verdict> = Symbol();
/** Has the job wait for new credentials, if its rule can get any. */
export const REAUTHENTICATE: Port<Handler<Verdict | undefined>> = Symbol();
/** This and the next keep a stored request waiting until the server is back, or its user has signed in again. */
export const WAIT_OUT_OUTAGE: Port<Handler<Verdict | Promise<Verdict>>> = Symbol();
export const WAIT_FOR_SIGN_IN: Port<Handler<Verdict>> = Symbol();

/** The attempts that a throttled request gets without the feature `retries`. Any other failure then gets one. */
const ATTEMPTS = 3;

export function createPolicy(
  clock: Clock,
  jobs: Lifecycle,
  backlog: Backlog,
  peer: <Value>(port: Port<Value>) => Value | undefined,
): Policy {
  /** Whether the job waits, uses an attempt or gives up. Its route is paused in each case. */
  function afterRefusal(job: Job, result: Result, retryAfter: number): Verdict {
    const now = clock.now();
    // Checked here, since at one request a minute the route's pause is forgotten between attempts and never times out.
    const isWaitedOut = jobs.isDurable(job) || (backlog.has(job) && now < backlog.progressAt(job) + PATIENCE);
    if (isWaitedOut) return { kind: 'refused', result };
    if (retryAfter && now + retryAfter > serverDeadlineOf(job, false, now, backlog)) return gaveUp(result, 'expired');
    return (
      peer(BACK_OFF)?.(job, result) ??
      (job.attempts + 1 < ATTEMPTS ? { kind: 'retry', result, usesAttempt: true } : gaveUp(result, 'out-of-attempts'))
    );
  }

  function afterFailure(job: Job, result: Result): Verdict {
    job.mayHaveRun = true;
    if (!isSafeToRepeat(job)) return gaveUp(result, 'unknown-outcome');
    return peer(BACK_OFF)?.(job, result) ?? { kind: 'final', result };
  }

  return {
    throttled(job, result, _call, found) {
      const asked = found.retryAfter ?? Number(responseOf(result)!.headers.get('retry-after')) * 1000;
      const retryAfter = isBelievable(asked) ? asked : 0;
      return { ...afterRefusal(job, result, retryAfter), retryAfter };
    },
    'signed-out': (job, result, call, found) =>
      peer(jobs.isDurable(job) ? WAIT_FOR_SIGN_IN : REAUTHENTICATE)?.(job, result, call, found) ?? {
        kind: 'final',
        result,
      },
    outage: (job, result, call, found) =>
      jobs.isDurable(job) ? peer(WAIT_OUT_OUTAGE)!(job, result, call, found) : afterFailure(job, result),
    transient: afterFailure,
    rejected(job, result) {
      const response = responseOf(result)!;
      // The `If-Match` may have failed only because our own earlier attempt changed the version.
      if (response.status === 412 && job.mayHaveRun && isWrite(job)) {
        if (jobs.isDurable(job)) return gaveUp(result, 'unknown-outcome');
        discard(response);
        return gaveUp(job.lastResult!, 'unknown-outcome');
      }
      if (response.status >= 400) return { kind: 'final', result };
      // Of several GraphQL mutations in one document, those before the error have run.
      job.mayHaveRun = true;
      return { kind: 'final', result: { kind: 'reply', response, isOk: false } };
    },
    ok(job, result, { repliedAt }) {
      const response = responseOf(result);
      backlog.noteSuccess(job, repliedAt);
      return { kind: 'final', result: response?.status === 404 ? { kind: 'reply', response, isOk: true } : result };
    },
  };
}
