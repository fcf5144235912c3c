import type { BulkCall, Item } from '../queue/batcher.js';
import type { Host } from '../queue/host.js';
import type { Call } from '../queue/lanes.js';
import { within } from '../send/hooks.js';
import { sharedInit } from './grouping.js';
import { reviewBulk } from './review-bulk.js';
import type { Unpack } from './unpack.js';

/** Makes an encoded request into a call, which is cancelled once none of its items is wanted any more. */
export function bulkCall(host: Host, call: Call, encoded: Request, items: Item[], unpack: Unpack): BulkCall {
  const { job: head, request } = items[0]!;
  const jobs = items.map(({ job }) => job);
  const { attemptTimeout } = head.options;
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
      const reply = host.fetch(encoded, { ...shared, headers, signal: controller.signal });
      return attemptTimeout ? within(host, head, attemptTimeout, 'the attempt', reply) : reply;
    },
    async review(outcome) {
      const outcomes = await unpack(items, outcome);
      for (const job of jobs) job.controller = undefined;
      controller.abort();
      return reviewBulk(host, call, jobs, outcome, outcomes);
    },
  };
}
