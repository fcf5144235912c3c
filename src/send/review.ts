import type { Host } from '../queue/host.js';
import type { Review } from '../queue/batcher.js';
import { replyOf, type Job, type Outcome } from '../queue/job.js';
import type { Call } from '../queue/lanes.js';
import { isSafeToRepeat } from './judge.js';
import { observationOf } from './observation.js';
import { askIfThrottled, looksThrottled, mayBeHiddenRefusal } from './refusal.js';

/** Without `isThrottled`, the reply speaks for itself. */
export function reviewKnowing(call: Call, job: Job, outcome: Outcome, isThrottled?: boolean): Review {
  try {
    isThrottled ??= looksThrottled(replyOf(job, outcome));
    const isExcused = isThrottled && (!outcome.isError || isSafeToRepeat(job));
    return { job, outcome, isExcused, observation: observationOf(call, job, outcome, isThrottled) };
  } catch {
    // The wrapped fetch gave a test double. That is the caller's to see.
    return { job, outcome };
  }
}

/** It is a promise only if a hook or a probe has to be waited for. It never fails. */
export function review(host: Host, call: Call, job: Job, outcome: Outcome): Review | Promise<Review> {
  if (outcome.isError) {
    const isRefusal = mayBeHiddenRefusal(job, outcome);
    const online = (): Review => reviewKnowing(call, job, outcome, isRefusal);
    if (job.outcome || !job.keeper) return online();
    return job.keeper
      .isReachable()
      .then((isUp) => (isUp ? online() : { job, outcome, isExcused: isSafeToRepeat(job) }));
  }
  if (job.task || !job.route.isThrottled) return reviewKnowing(call, job, outcome);
  return askIfThrottled(host, job, outcome.value as Response).then((said) => reviewKnowing(call, job, outcome, said));
}
