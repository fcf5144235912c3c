import type { BulkCall, Item } from '../queue/batcher.js';
import type { Host } from '../queue/host.js';
import type { Call } from '../queue/lanes.js';
import { toRequest } from '../request/capture.js';
import { splitCredentials } from '../request/credentials.js';
import { within } from '../send/hooks.js';
import { keyHeaderOf } from '../send/judge.js';
import { groupOf, sharedInit } from './grouping.js';
import type { BatchProtocol } from './protocol.js';
import { unpack, type Sizing } from './unpack.js';

const DEFAULT_MAX_BYTES = 1_000_000;
const DEFAULT_MAX_URL_LENGTH = 2000;

/** What an adapter sees of an item. */
function requestOf({ job, request }: Item): Request {
  const headers = new Headers(splitCredentials(request.init?.headers, keyHeaderOf(job))[1]);
  return toRequest({ ...request, init: { ...request.init, headers } });
}

/** The items that still belong with the first, now that `prepare` has run and their bodies can be read. */
async function compatible(protocol: BatchProtocol, items: Item[], inOrder: boolean): Promise<Item[]> {
  const groups = await Promise.all(
    items.map(async (item) => {
      const group = groupOf(protocol, item.job, item.request);
      if (group && ((await protocol.accepts?.(requestOf(item))) ?? true)) return group;
      item.job.maxBatchSize = 1;
      return undefined;
    }),
  );
  const firstOther = groups.findIndex((group) => !group || group !== groups[0]);
  return items.filter(
    (_item, index) => groups[0] && groups[index] === groups[0] && !(inOrder && firstOther >= 0 && index > firstOther),
  );
}

/** Encodes as many of the items as fit the protocol's sizes. Gives nothing if that is fewer than two. */
export async function pack(
  protocol: BatchProtocol,
  sizing: Sizing,
  host: Host,
  candidates: Item[],
  call: Call,
): Promise<BulkCall | undefined> {
  const { maxBytes = DEFAULT_MAX_BYTES, maxUrlLength = DEFAULT_MAX_URL_LENGTH, threshold = 2 } = protocol;
  const context = { inOrder: !!call.inOrder };
  let items = await compatible(protocol, candidates, context.inOrder);
  if (items.length < threshold) return undefined;
  while (items.length > 1) {
    const encoded = await protocol.encode(items.map(requestOf), context);
    const excess = Math.max((await encoded.clone().blob()).size / maxBytes, encoded.url.length / maxUrlLength);
    if (excess > 1) {
      items = items.slice(0, Math.min(items.length - 1, Math.floor(items.length / excess)));
      continue;
    }
    const sent = items;
    const { job, request } = sent[0]!;
    const shared = sharedInit(request, job);
    const headers = new Headers(encoded.headers);
    for (const [name, value] of shared.headers as [string, string][]) headers.set(name, value);
    const timeout = Math.min(...sent.map((item) => item.job.options.attemptTimeout || Infinity));
    const controller = new AbortController();
    const reply = (): Promise<Response> => host.fetch(encoded, { ...shared, headers, signal: controller.signal });
    return {
      items: sent,
      send: () => (timeout < Infinity ? within(host, job, timeout, 'the attempt', reply()) : reply()),
      unpack: (outcome) =>
        unpack(sent, sizing, outcome, (response) => protocol.decode(response, sent.map(requestOf), context)).finally(
          () => controller.abort(),
        ),
    };
  }
  return undefined;
}
