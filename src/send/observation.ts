import { WHOLE_PAUSE, type Observation } from '../limits/feedback.js';
import { mayBeCached, readQuota, readRetryAfter } from '../limits/quota-headers.js';
import { replyOf, type Job, type Outcome } from '../queue/job.js';
import type { Call } from '../queue/lanes.js';
import { pathKeyOf } from '../queue/patience.js';

/** What a reply, to a call or to one item of it, says about the budget. */
export function observationOf(call: Call, job: Job, outcome: Outcome, isThrottled: boolean): Observation | undefined {
  const { sentAt, repliedAt, lane } = call;
  const response = replyOf(job, outcome);
  // A bare 503 is how nginx refuses.
  const isRefused = isThrottled || response?.status === 503;
  const quota = response && readQuota(response.headers, call.cost);
  const observation = {
    sentAt,
    repliedAt,
    requests: call.requests,
    quota,
    backlog: lane.jobs.size,
    limits: lane.listener.plan.limits,
  };
  if (!isRefused) {
    const isStale = quota && job.request.method === 'GET' && mayBeCached(response.headers, repliedAt - sentAt);
    return outcome.isError || isStale ? undefined : observation;
  }
  const refusedAt = job.refusedAt ?? Infinity;
  return {
    ...observation,
    refused: pathKeyOf(job),
    isDoubtful: !isThrottled || !response,
    singledOutFor: lane.listener.progressAt > refusedAt + WHOLE_PAUSE ? (repliedAt - refusedAt) / 2 : 0,
    retryAfter: response && readRetryAfter(response.headers),
  };
}
