import type { BulkCall, Item } from '../queue/batcher.js';
import type { Host } from '../queue/host.js';
import { within } from '../send/hooks.js';
import { sharedInit } from './grouping.js';
import type { Unpack } from './unpack.js';

/** Makes an encoded request into a call, which is cancelled once none of its items is wanted any more. */
export function bulkCall(host: Host, encoded: Request, items: Item[], unpack: Unpack): BulkCall {
  const { job: head, request } = items[0]!;
  const { attemptTimeout } = head.options;
  const controller = new AbortController();
  const shared = sharedInit(request, head);
  const headers = new Headers(encoded.headers);
  for (const [name, value] of shared.headers as [string, string][]) headers.set(name, value);

  function cancelIfUnwanted(): void {
    if (items.every(({ job }) => job.outcome)) controller.abort();
  }

  return {
    items,
    send() {
      for (const { job } of items) {
        job.controller = new AbortController();
        job.controller.signal.addEventListener('abort', cancelIfUnwanted);
      }
      const reply = host.fetch(encoded, { ...shared, headers, signal: controller.signal });
      return attemptTimeout ? within(host, head, attemptTimeout, 'the attempt', reply) : reply;
    },
    unpack: (outcome) =>
      unpack(items, outcome).finally(() => {
        for (const { job } of items) job.controller = undefined;
        controller.abort();
      }),
  };
}
