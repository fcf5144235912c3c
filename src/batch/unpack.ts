import type { Core } from '../core/feature.js';
import { errorFor } from '../core/job.js';
import { signalFor } from '../core/sender.js';
import { BatchError } from '../errors.js';
import { within } from '../features/call-hook.js';
import { cloneOf } from '../http/clone.js';
import { readBody } from '../http/read-body.js';
import { sendAloneNext } from './allowance.js';
import type { Bulk, Endpoint } from './bulk.js';
import { explainFailure, type Explanation } from './failed-call.js';
import { resultFor } from './item-reply.js';
import type { BatchOutcome, ItemOutcome } from './protocol.js';
import type { Settlement } from './settlement.js';

const MAX_REPLY_BYTES = 64 * 2 ** 20;
const REPLY_TIMEOUT = 120_000;

const isReply = (outcome: Explanation): outcome is Response => outcome instanceof Response;

/** Settles every item of a call from its reply. */
export async function unpack(
  endpoint: Endpoint,
  bulk: Bulk,
  response: Response,
  settlement: Settlement,
  core: Core,
): Promise<void> {
  const { protocol, sizing, health } = endpoint;
  const { items, context } = bulk;
  const views = (): Request[] => items.map((item) => item.view());
  const given = new Set<Response>();
  /** Why items have no result. */
  let cause: unknown;

  function lose(index: number, reason: unknown): void {
    settlement.lose(index, errorFor(items[index]!.job, BatchError, 'the bulk reply has no result for it', reason));
  }

  function settle(index: number, outcome: Explanation): void {
    if (!settlement.open.has(index)) return;
    const item = items[index]!;
    if (isReply(outcome)) {
      const own = given.has(outcome) ? cloneOf(outcome) : outcome;
      given.add(outcome);
      return settlement.give(index, resultFor(core, item, own));
    }
    // The first item cannot have been skipped for an earlier one, and must not go round for ever.
    const mayShareAgain = outcome === 'requeue' || (outcome === 'skipped' && index > 0);
    if (!mayShareAgain) sendAloneNext(item.job);
    if (outcome instanceof Error) lose(index, outcome);
    else settlement.skip(index);
  }

  function notePassed(): void {
    sizing.passed(items.length);
    health.passed();
    endpoint.passedAt = core.clock.now();
  }

  async function readStream(): Promise<void> {
    const signals = items.map(({ job, request }) => signalFor(job, request)!);
    const onOutcome = (index: number, outcome: ItemOutcome): void => {
      if (isReply(outcome) && given.size === 0) notePassed();
      if (outcome) settle(index, outcome);
    };
    await protocol.decodeStream!(response, views(), onOutcome, { ...context, signals });
  }

  async function decode(reply: Response): Promise<BatchOutcome> {
    if (!protocol.decode || !(reply.ok || protocol.decodesErrors)) return [];
    const outcomes = await protocol.decode(reply, views(), context);
    if (outcomes === 'refused' || outcomes.length === items.length) return outcomes;
    throw new RangeError(`${outcomes.length} results for ${items.length} requests`);
  }

  async function readWhole(): Promise<Explanation[]> {
    const body = await readBody(response.body, MAX_REPLY_BYTES);
    const outcomes = await decode(new Response(body.byteLength ? body : null, response)).catch((error: unknown) => {
      cause = error;
      return [];
    });
    if (outcomes === 'refused' || !outcomes.some(isReply)) {
      settlement.noteFailure();
      return explainFailure(endpoint, bulk, response, body, outcomes, core);
    }
    notePassed();
    return outcomes;
  }

  try {
    if (protocol.decodeStream && response.ok) await readStream();
    else {
      const outcomes = await within(core, items[0]!.job, REPLY_TIMEOUT, 'the bulk reply', readWhole());
      for (const [index, outcome] of outcomes.entries()) if (outcome) settle(index, outcome);
    }
  } catch (error) {
    cause = error;
    // A stream that is cut off has met a bad network, and one that is nonsense a bad endpoint.
    if (error instanceof SyntaxError) health.failed(bulk.request.url, response, core.clock.now());
  }
  for (const index of settlement.open) lose(index, cause);
}
