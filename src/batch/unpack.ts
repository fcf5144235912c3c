import type { Item } from '../queue/batcher.js';
import { fault, type Outcome } from '../queue/job.js';
import { BatchError } from '../request/errors.js';
import { readBody } from '../request/read-body.js';
import type { BatchOutcome } from './protocol.js';

/** The size of an adapter's batches: the most allowed, and what its server has been found to take. */
export interface Sizing {
  readonly most: number;
  now: number;
}

const MAX_REPLY_BYTES = 64 * 2 ** 20;
const REPLY_TIMEOUT = 120_000;
// Nothing ran, and a smaller call may pass.
const REFUSALS = [400, 413, 414, 431];

/** The halves of a refused batch go apart, until the item at fault is alone or the size is one that passes. */
function split(items: Item[], sizing: Sizing): undefined[] {
  const half = Math.ceil(items.length / 2);
  sizing.now = Math.min(sizing.now, Math.max(half, 2));
  return items.map(({ job }) => void (job.maxBatchSize = half));
}

/** Gives each item its outcome, or none if it did not run. */
export async function unpack(
  items: Item[],
  sizing: Sizing,
  outcome: Outcome,
  decode: (response: Response) => BatchOutcome | Promise<BatchOutcome>,
): Promise<(Outcome | undefined)[]> {
  if (outcome.isError) return items.map(() => ({ ...outcome }));
  const response = outcome.value as Response;
  if (REFUSALS.includes(response.status)) return split(items, sizing);
  let results: BatchOutcome = [];
  let cause: unknown;
  try {
    const body = await readBody(response.body, MAX_REPLY_BYTES, AbortSignal.timeout(REPLY_TIMEOUT));
    const copy = (): Response => new Response(body.byteLength ? body : null, response);
    results = response.ok ? await decode(copy()) : items.map(copy);
    if (results === 'refused') return split(items, sizing);
    if (results.length !== items.length) throw new RangeError(`${results.length} results for ${items.length} requests`);
  } catch (error) {
    results = [];
    cause = error;
  }
  // One bad item also makes a server refuse, so the size creeps back.
  if (response.ok && items.length >= sizing.now) sizing.now = Math.min(sizing.most, sizing.now + 1);
  return items.map(({ job, request }, index) => {
    const result = (results as Exclude<BatchOutcome, 'refused'>)[index];
    if (result instanceof Response)
      return { value: Object.defineProperty(result, 'url', { value: request.url, configurable: true }) };
    // The first item cannot have been skipped for an earlier one, and must not go round for ever.
    if (result === 'alone' || (result === 'skipped' && !index)) job.maxBatchSize = 1;
    return result === 'alone' || result === 'skipped'
      ? undefined
      : fault(BatchError, 'the bulk reply has no result for it', job, undefined, cause);
  });
}
