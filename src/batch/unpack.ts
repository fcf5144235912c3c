import type { Core } from '../core/feature.js';
import { within } from '../features/call-hook.js';
import { readBody } from '../http/read-body.js';
import type { Bulk } from './bulk.js';
import { explainFailure } from './failed-call.js';
import type { BatchOutcome } from './protocol.js';
import { isReply, type Explanation, type Settlement } from './settlement.js';

const MAX_REPLY_BYTES = 64 * 2 ** 20;
const REPLY_TIMEOUT = 120_000;

/** Settles a call's items from its reply. Throws the reason why any are left without a result. */
export type Unpack = typeof unpackWhole;

/** Reads the reply to its end first. */
export async function unpackWhole(bulk: Bulk, response: Response, settlement: Settlement, core: Core): Promise<void> {
  const { endpoint, items, context } = bulk;
  const { protocol } = endpoint;
  let cause: unknown;

  async function decode(reply: Response): Promise<BatchOutcome> {
    if (!protocol.decode || !(reply.ok || protocol.decodesErrors)) return [];
    const requests = items.map((item) => item.view());
    const outcomes = await protocol.decode(reply, requests, context);
    if (outcomes === 'refused' || outcomes.length === items.length) return outcomes;
    throw new RangeError(`${outcomes.length} results for ${items.length} requests`);
  }

  async function read(): Promise<Explanation[]> {
    const body = await readBody(response.body, MAX_REPLY_BYTES);
    const outcomes = await decode(new Response(body.byteLength ? body : null, response)).catch((error: unknown) => {
      cause = error;
      return [];
    });
    if (outcomes !== 'refused' && outcomes.some(isReply)) return outcomes;
    settlement.noteFailure();
    return explainFailure(bulk, response, body, outcomes, core);
  }

  const outcomes = await within(core, items[0]!.job, REPLY_TIMEOUT, 'the bulk reply', read());
  for (const [index, outcome] of outcomes.entries()) settlement.settle(index, outcome);
  if (cause) throw cause;
}
