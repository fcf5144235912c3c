import type { Item } from '../core/model.js';
import { isWriteMethod, type Captured } from '../http/capture.js';
import { toRequest } from '../http/changes.js';
import { readRequest } from '../http/read-body.js';
import { limitCallsOf, sendAloneNext } from './size-caps.js';
import type { Bulk, BulkItem } from './bulk.js';
import { groupOf, headersThatStay } from './grouping.js';
import type { BatchContext, BatchProtocol } from './protocol.js';

export const DEFAULT_MAX_BYTES = 1_000_000;
const DEFAULT_MAX_URL_LENGTH = 2000;

function viewOf(request: Captured): Request {
  if (!request.init && !request.carrier) return new Request(request.url);
  return toRequest({ ...request, init: { ...request.init, headers: new Headers(headersThatStay(request)) } });
}

export function toBulkItem({ job, request }: Item, chain: number | undefined): BulkItem {
  let view: Request | undefined;
  return {
    job,
    request,
    chain,
    // Making a `Request` costs more than all else that is done for a read, and only a body can be used up.
    view: () => (view && request.method === 'GET' ? view : (view = viewOf(request))),
  };
}

/** The items that `stays` keeps, without those whose chain has lost an earlier one. */
export function keepChained<Kept extends { chain: number | undefined }>(
  items: Kept[],
  stays: (item: Kept, index: number) => boolean,
): Kept[] {
  const broken = new Set<number | undefined>();
  return items.filter((item, index) => {
    if (item.chain !== undefined && broken.has(item.chain)) return false;
    if (stays(item, index)) return true;
    broken.add(item.chain);
    return false;
  });
}

export const textLength = ({ init }: Captured): number => (typeof init?.body === 'string' ? init.body.length : 0);

const hasOpaqueBody = ({ request }: BulkItem): boolean => !!request.carrier && isWriteMethod(request.method);

/** Safari cannot read back a form with a file in it. It can still go alone, as what is too large does. */
const measureBody = (item: BulkItem, maxBytes: number): Promise<number> =>
  readRequest(item.view(), maxBytes).then(
    (body) => body.byteLength,
    () => Infinity,
  );

/** The items that still belong with the first, now that `prepare` has run and their bodies can be read. */
async function keepCompatible(protocol: BatchProtocol, items: BulkItem[]): Promise<BulkItem[]> {
  const isChanged = items.some(({ job, request }) => request !== job.request);
  const accepted = protocol.accepts && (await Promise.all(items.map((item) => protocol.accepts!(item.view()))));
  const groups = items.map(({ job, request }, index) => {
    if (accepted?.[index] === false) return undefined;
    return isChanged ? groupOf(protocol, job, request) : 'unchanged';
  });
  for (const [index, group] of groups.entries()) {
    // One that is signed for itself alone would otherwise be prepared again for every call ahead of it.
    const isOdd = group !== groups[0] && groups.indexOf(group) === groups.lastIndexOf(group);
    if (!group || isOdd) sendAloneNext(items[index]!.job);
  }
  return keepChained(items, (_, index) => !!groups[index] && groups[index] === groups[0]);
}

function contextOf(items: BulkItem[]): BatchContext {
  const chains = items.map(({ chain }) => chain);
  return { inOrder: chains.some((chain, index) => chain !== undefined && chains.indexOf(chain) < index), chains };
}

/** The first item, and as many more as fit. The rest will be drawn only into calls that they are likely to fit. */
function keepFitting(items: BulkItem[], sizes: Map<BulkItem, number>, room: number): BulkItem[] {
  let filled = 0;
  return items.filter((item, index) => {
    if ((filled += sizes.get(item)!) <= room || !index) return true;
    limitCallsOf(item.job, room / sizes.get(item)!);
    return false;
  });
}

/** Encodes as many of the items as fit the protocol's sizes. Gives nothing if that is fewer than two. */
export async function encodeWhatFits(
  protocol: BatchProtocol,
  candidates: BulkItem[],
): Promise<Pick<Bulk, 'request' | 'body' | 'items' | 'context'> | undefined> {
  const { maxBytes = DEFAULT_MAX_BYTES, maxUrlLength = DEFAULT_MAX_URL_LENGTH } = protocol;
  const sizes = new Map<BulkItem, number>();
  for (const item of candidates) {
    const bytes = hasOpaqueBody(item) ? await measureBody(item, maxBytes) : textLength(item.request);
    sizes.set(item, bytes + item.request.url.length);
  }
  let items = await keepCompatible(protocol, keepFitting(candidates, sizes, maxBytes));
  while (items.length > 1) {
    const context = contextOf(items);
    const encoded = await protocol.encode(
      items.map((item) => item.view()),
      context,
    );
    const body = encoded.method === 'GET' ? undefined : await encoded.arrayBuffer();
    const filled = Math.max((body?.byteLength ?? 0) / maxBytes, encoded.url.length / maxUrlLength);
    if (filled <= 1) return { request: encoded, body: encoded.bodyUsed ? body : undefined, items, context };
    const total = items.reduce((sum, item) => sum + sizes.get(item)!, 0);
    items = keepFitting(items, sizes, total / filled);
  }
  return undefined;
}
