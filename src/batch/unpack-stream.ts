import type { Core } from '../core/feature.js';
import { signalFor } from '../core/sender.js';
import type { Bulk } from './bulk.js';
import type { Settlement } from './settlement.js';
import { unpackWhole } from './unpack.js';

/** A reply that is still streaming after this long gives up its slot, so that one slow item stalls no budget. */
const LONGEST_STREAM = 1000;

/** For a protocol with `decodeStream`: settles each item as its result arrives. */
export async function unpackStream(bulk: Bulk, response: Response, settlement: Settlement, core: Core): Promise<void> {
  if (!response.ok) return unpackWhole(bulk, response, settlement, core);
  const { endpoint, request, items, context } = bulk;
  const requests = items.map((item) => item.view());
  const signals = items.map((item) => signalFor(item.job, item.request)!);
  const timer = core.clock.after(LONGEST_STREAM, settlement.close);
  try {
    await endpoint.protocol.decodeStream!(response, requests, settlement.settle, { ...context, signals });
  } catch (error) {
    // A stream that is cut off has met a bad network, and one that is nonsense a bad endpoint.
    if (error instanceof SyntaxError) endpoint.health.failed(request.url, response, core.clock.now());
    throw error;
  } finally {
    core.clock.cancel(timer);
  }
}
