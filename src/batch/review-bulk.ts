import type { BulkReview } from '../queue/batcher.js';
import type { Host } from '../queue/host.js';
import type { Job, Outcome } from '../queue/job.js';
import type { Call } from '../queue/lanes.js';
import { review, reviewKnowing } from '../send/review.js';

/**
 * Reviews each job that ran, which is one with an outcome of its own.
 * The budget hears the longest refusal of any of them, or else what the call's own reply says.
 */
export async function reviewBulk(
  host: Host,
  call: Call,
  jobs: Job[],
  outcome: Outcome,
  outcomes: (Outcome | undefined)[],
): Promise<BulkReview> {
  const reviews = await Promise.all(
    jobs.flatMap((job, at) => {
      if (outcomes[at]) return review(host, call, job, { ...outcomes[at], isFinal: true });
      job.attempts--;
      return [];
    }),
  );
  let { observation } = reviewKnowing(call, jobs[0]!, outcome, false);
  for (const { observation: own } of reviews) {
    if (own?.refused && (own.retryAfter ?? 0) >= (observation?.retryAfter ?? 0)) observation = own;
  }
  if (observation && call.requests > 1) observation.accepted = reviews.filter(({ isExcused }) => !isExcused).length;
  return { reviews, observation };
}
