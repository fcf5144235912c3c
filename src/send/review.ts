import type { Observation } from '../limits/feedback.js';
import type { Host } from '../queue/host.js';
import type { Job, Outcome } from '../queue/job.js';
import type { Call } from '../queue/lanes.js';
import { isSafeToRepeat } from './judge.js';
import { observationOf, wasThrottled } from './observation.js';

/** What one job's attempt means for the job and for its budget. */
export interface Review {
  /** The attempt does not count: it was throttled, or the network is down. */
  isExcused: boolean;
  observation: Observation | undefined;
}

const NOTHING_TO_LEARN: Review = { isExcused: false, observation: undefined };

function reviewKnowing(call: Call, job: Job, outcome: Outcome, isThrottled: boolean, isOffline?: boolean): Review {
  return {
    isExcused: outcome.isError ? (isOffline || isThrottled) && isSafeToRepeat(job) : isThrottled,
    observation: isOffline ? undefined : observationOf(call, job, outcome, isThrottled),
  };
}

function reviewReply(host: Host, call: Call, job: Job, outcome: Outcome): Review | Promise<Review> {
  const isThrottled = wasThrottled(host, job, outcome);
  const probe = outcome.isError && !job.outcome && job.keeper?.isReachable();
  if (!probe && typeof isThrottled === 'boolean') return reviewKnowing(call, job, outcome, isThrottled);
  return Promise.all([isThrottled, probe || true])
    .then(([throttled, isReachable]) => reviewKnowing(call, job, outcome, throttled, !isReachable))
    .catch(() => NOTHING_TO_LEARN);
}

/** It is a promise only if a hook or a probe has to be waited for. It never fails. */
export function review(host: Host, call: Call, job: Job, outcome: Outcome): Review | Promise<Review> {
  try {
    return reviewReply(host, call, job, outcome);
  } catch {
    // The wrapped fetch gave a test double, or a reply whose body is used. That is the caller's to see.
    return NOTHING_TO_LEARN;
  }
}

/** What a bulk call means for its budget: the longest refusal of any item, or else what its own reply says. */
export function observeBulk(call: Call, outcome: Outcome, reviews: (Review | undefined)[]): Observation | undefined {
  const isReadable = (outcome.value as Partial<Response> | undefined)?.headers;
  let observation = isReadable && observationOf(call, call.jobs[0]!, outcome, false);
  for (const { observation: own } of reviews.filter((one) => one !== undefined)) {
    if (own?.refused && (own.retryAfter ?? 0) >= (observation?.retryAfter ?? 0)) observation = own;
  }
  if (observation && call.requests > 1) observation.accepted = reviews.filter((one) => one && !one.isExcused).length;
  return observation;
}
