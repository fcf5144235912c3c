import type { Review } from '../queue/batcher.js';
import type { Host } from '../queue/host.js';
import { discard, replyOf, type Job, type Outcome } from '../queue/job.js';
import type { Call } from '../queue/lanes.js';
import { waitUntil } from '../queue/patience.js';
import { createAuth } from './auth.js';
import { attemptsAllowed, backoff, isResendable, isSafeToRepeat, judge } from './judge.js';

/** Returns what ends a job after an attempt, or sends it back to wait for another. */
export function createConclude(host: Host): (call: Call, review: Review) => void {
  const onUnauthorized = createAuth(host);

  function backOff(job: Job, outcome: Outcome): void {
    const isSafe = isSafeToRepeat(job);
    const { jobs, listener } = job.lane;
    // The head of a backlog is every probe of a server that refuses with a bare 503, which is no fault of its own.
    const isProbe = jobs.size && listener.state.troubleSince && listener.state.accepted && job.attempts > 1;
    if (isProbe && replyOf(job, outcome)?.status === 503) job.attempts--;
    if (isSafe && job.attempts < attemptsAllowed(job)) {
      waitUntil(host, job, 'backoff', host.clock.now() + backoff(job, job.attempts));
    } else host.end(job, { ...outcome, reason: isSafe ? 'out-of-attempts' : 'unknown-outcome' });
  }

  return (call, { job, outcome, isExcused }) => {
    if (job.outcome) return discard(job, outcome);
    // Kept a small integer, or the engine would change the shape of every job and drop its compiled code.
    job.ran += (call.repliedAt - call.sentAt) | 0;
    const verdict = judge(job, outcome);
    const isTurnedAway = isExcused && isResendable(job);
    if (verdict === 'final' && !isTurnedAway) {
      // An earlier attempt did the deleting.
      const isGone = job.isUncertain && job.request.method === 'DELETE' && replyOf(job, outcome)?.status === 404;
      if (isGone) outcome.value = new Response(null, { status: 204 });
      return host.end(job, outcome);
    }
    // One refusal can befall any request of a backlog, and only those after it wear down its patience.
    job.refusedAt = isTurnedAway && job.setback ? (job.refusedAt ?? call.repliedAt) : undefined;
    discard(job, job.setback);
    job.setback = outcome;
    job.isUncertain ||= outcome.isError || (verdict === 'transient' && !isExcused);
    if (isTurnedAway) job.attempts--;
    else if (verdict === 'unauthorized') onUnauthorized(job, outcome, call.sentAt);
    else backOff(job, outcome);
    // If this URL alone is broken, others get through meanwhile, and its next error counts.
    if (isTurnedAway && outcome.isError) waitUntil(host, job, 'backoff', call.repliedAt + backoff(job, 1));
    if (job.outcome) return;
    host.emit?.('retrying', job, { response: replyOf(job, outcome), error: outcome.error });
    host.requeue(job);
  };
}
