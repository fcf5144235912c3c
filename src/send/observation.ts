import { WHOLE_PAUSE, type Observation } from '../limits/feedback.js';
import { mayBeCached, readQuota, readRetryAfter } from '../limits/quota-headers.js';
import type { Host } from '../queue/host.js';
import { discard, replyOf, type Job, type Outcome } from '../queue/job.js';
import type { Call } from '../queue/lanes.js';
import { pathKeyOf } from '../queue/patience.js';
import { baseUrl } from '../request/address.js';
import { callHook } from './hooks.js';
import { attemptsAllowed } from './judge.js';

// A caller that waits for each reply has no backlog, yet presses the server after so many in a row.
const RUSH = 10;

/** The default of `isThrottled`. */
const looksThrottled = ({ status, headers }: Response): boolean =>
  status === 429 ||
  ((status === 403 || status === 503) && (headers.has('retry-after') || readQuota(headers, 1)?.remaining === 0));

/**
 * Across origins, a refusal without CORS headers reaches us as a network error. One is taken for a refusal when
 * we have been pressing a server that has accepted before, and it is not this request alone that fails.
 */
function mayBeHiddenRefusal(job: Job, { error }: Outcome): boolean {
  const { jobs, listener } = job.lane;
  const { accepted, troubleSince, gap, takenAt } = listener.state;
  const isInRush = (accepted >= RUSH || listener.calls.size > 1) && listener.progressAt > takenAt - 1000;
  return (
    error instanceof TypeError &&
    // Counted preflights can spend a limit before anything gets through, but a dead server must soon show as one.
    (accepted > 0 || !troubleSince || takenAt < troubleSince + WHOLE_PAUSE) &&
    (jobs.size > 0 || isInRush || troubleSince > 0 || gap > 0) &&
    (!job.setback || troubleSince > 0) &&
    attemptsAllowed(job) > 1 &&
    globalThis.navigator?.onLine !== false &&
    baseUrl()?.startsWith(`${job.request.origin}/`) === false
  );
}

/** Whether an attempt was refused, or is a network error that may be a refusal. */
export function wasThrottled(host: Host, job: Job, outcome: Outcome): boolean | Promise<boolean> {
  const response = replyOf(job, outcome);
  const { isThrottled } = job.route;
  if (!response) return !job.task && mayBeHiddenRefusal(job, outcome);
  if (!isThrottled) return looksThrottled(response);
  const copy = response.clone();
  return callHook(host, job, 'isThrottled', () => isThrottled(copy))
    .catch((error: unknown) => {
      // The request has run or not whatever the hook says, so a broken hook must not hide its reply.
      host.emit?.('error', job, { error });
      return looksThrottled(response);
    })
    .finally(() => discard(job, { value: copy }));
}

/** What a reply, to a call or to one item of it, says about the budget. */
export function observationOf(call: Call, job: Job, outcome: Outcome, isThrottled: boolean): Observation | undefined {
  const { sentAt, repliedAt, requests, lane } = call;
  const response = replyOf(job, outcome);
  // A bare 503 is how nginx refuses.
  const isRefused = isThrottled || response?.status === 503;
  const quota = response && readQuota(response.headers, call.cost);
  const observation = {
    sentAt,
    repliedAt,
    requests,
    quota,
    backlog: lane.jobs.size,
    limits: lane.listener.plan.limits,
  };
  if (!isRefused) {
    const isStale = quota && job.request.method === 'GET' && mayBeCached(response.headers, repliedAt - sentAt);
    return outcome.isError || isStale ? undefined : observation;
  }
  const { refusedAt = Infinity } = job;
  return {
    ...observation,
    refused: pathKeyOf(job),
    isDoubtful: !isThrottled || !response,
    singledOutFor: lane.listener.progressAt > refusedAt + WHOLE_PAUSE ? (repliedAt - refusedAt) / 2 : 0,
    retryAfter: response && readRetryAfter(response.headers),
  };
}
