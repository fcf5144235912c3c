import type { BulkCall, Item } from '../queue/batcher.js';
import type { Host } from '../queue/host.js';
import type { Outcome } from '../queue/job.js';
import type { Call } from '../queue/lanes.js';
import { review, reviewKnowing } from '../send/review.js';
import { sharedInit } from './grouping.js';

/** Makes an encoded request into a call, which is cancelled once none of its items is wanted any more. */
export function bulkCall(
  host: Host,
  call: Call,
  encoded: Request,
  items: Item[],
  unpack: (outcome: Outcome) => Promise<(Outcome | undefined)[]>,
): BulkCall {
  const { job: head, request } = items[0]!;
  const jobs = items.map(({ job }) => job);
  const controller = new AbortController();
  const shared = sharedInit(request, head);
  const headers = new Headers(encoded.headers);
  for (const [name, value] of shared.headers as [string, string][]) headers.set(name, value);

  function cancelIfUnwanted(): void {
    if (jobs.every((job) => job.outcome)) controller.abort();
  }

  return {
    send() {
      for (const job of jobs) {
        job.controller = new AbortController();
        job.controller.signal.addEventListener('abort', cancelIfUnwanted);
      }
      return host.fetch(encoded, { ...shared, headers, signal: controller.signal });
    },
    async review(outcome) {
      const outcomes = await unpack(outcome);
      for (const job of jobs) job.controller = undefined;
      controller.abort();
      // The jobs that ran are those with outcomes of their own.
      const reviews = await Promise.all(
        jobs.flatMap((job, at) => {
          if (outcomes[at]) return review(host, call, job, { ...outcomes[at], isFinal: true });
          job.attempts--;
          return [];
        }),
      );
      // The budget hears the longest refusal of any of them, or else what the call's own reply says.
      let { observation } = reviewKnowing(call, head, outcome, false);
      for (const { observation: own } of reviews) {
        if (own?.refused && (own.retryAfter ?? 0) >= (observation?.retryAfter ?? 0)) observation = own;
      }
      if (observation && call.requests > 1) observation.accepted = reviews.filter(({ isExcused }) => !isExcused).length;
      return { reviews, observation };
    },
  };
}
