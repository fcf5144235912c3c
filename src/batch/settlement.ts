import type { Core } from '../core/feature.js';
import { errorFor } from '../core/job.js';
import type { Job, Result, Verdict } from '../core/model.js';
import { deadlineOf, PATIENCE } from '../core/patience.js';
import { SHORTEST_PAUSE } from '../core/pause.js';
import { failure, gaveUp, isThrottled, responseOf } from '../core/results.js';
import { hasKey } from '../core/safety.js';
import { BatchError } from '../errors.js';
import { attemptsAllowed, backoffAfter } from '../features/retries/backoff.js';
import { cloneOf } from '../http/clone.js';
import { isPromise } from '../utils/fold.js';
import { sendAloneNext } from './size-caps.js';
import type { Bulk, BulkItem } from './bulk.js';
import { verdictOnCall } from './call-verdict.js';
import { resultFor } from './item-reply.js';
import type { ItemOutcome } from './protocol.js';

/** `'requeue'`: it did not run, and may share a call again. */
export type Explanation = ItemOutcome | 'requeue';

/** Gives each item of a call its result, at its own time, and then frees the call's slot. An item's first result stands. */
export interface Settlement {
  /** The positions of the items that have had none. */
  readonly open: ReadonlySet<number>;
  noteReply(response: Response): void;
  /** The reply holds no item's result, so what the items are given is about the call. */
  noteFailure(): void;
  give(index: number, result: Result | Promise<Result>): void;
  /** The item may or may not have run. */
  lose(index: number, error: unknown): void;
  /** Acts on what the reply says of the item. */
  settle(this: void, index: number, outcome: Explanation): void;
  /** Frees the slot before every item has its result. */
  close(this: void): void;
}

export const isReply = (outcome: Explanation): outcome is Response => outcome instanceof Response;

export const noResultFor = ({ job }: BulkItem, cause: unknown): Error =>
  errorFor(job, BatchError, 'the bulk reply has no result for it', cause);

export function createSettlement({ endpoint, call, hold, items }: Bulk, core: Core, onResult: () => void): Settlement {
  const { clock, jobs, sender } = core;
  const { countAs } = endpoint.protocol;
  const open = new Set(items.keys());
  /** For each chain, the last item that succeeded, and the conclusion that its next item comes after. */
  const lastSuccesses = new Map<number | undefined, number>();
  const conclusions = new Map<number | undefined, Promise<void>>();
  /** Jobs that are done with the call. They wait again only once its budgets have heard how it went. */
  const finished: Job[] = [];
  const given = new Set<Response>();
  const verdicts: Verdict[] = [];
  let reply: Response | undefined;
  let resumeAt: number | undefined;
  let hasFailed = false;
  let isClosed = false;

  function close(): void {
    if (isClosed) return;
    isClosed = true;
    // The meters would take a refusal of the whole call for one of its routes, so they hear nothing.
    if (hasFailed && call.refused.length) call.refused.length = 0;
    else call.verdict = verdictOnCall(reply, verdicts, countAs === 'each');
    core.dispatcher.complete(call);
    for (const job of finished) jobs.requeue(job);
  }

  function finish(job: Job): void {
    if (isClosed) jobs.requeue(job);
    else if (finished.push(job) === items.length) close();
  }

  /** A limiter may guard only the endpoint, or dislike the call's size. So no route is paused, and no attempt used. */
  function afterRefusedCall(job: Job, { result, retryAfter = 0 }: Verdict): Verdict {
    const wait = Math.max(retryAfter || backoffAfter(job, job.timesSent), SHORTEST_PAUSE);
    const until = clock.now() + wait;
    if (until > deadlineOf(job, jobs.isDurable(job), endpoint.passedAt))
      return { ...gaveUp(result, 'expired'), retryAfter };
    // The items of a call wait equally long, to share the next one. A stored one's hour is too long for others.
    hold.add(job, (resumeAt ??= until));
    if (wait < PATIENCE) endpoint.pausedUntil = Math.max(endpoint.pausedUntil, resumeAt);
    return { kind: 'refused', result, retryAfter };
  }

  /** The items of a chain are concluded in order, however long each takes to judge. */
  function conclude(index: number, judging: Verdict | PromiseLike<Verdict>): void {
    const { job, chain } = items[index]!;
    const conclusion = Promise.all([judging, conclusions.get(chain)]).then(([verdict]) => {
      verdicts.push(verdict);
      sender.conclude(job, hasFailed && isThrottled(verdict) ? afterRefusedCall(job, verdict) : verdict, call);
      finish(job);
    });
    if (chain !== undefined) conclusions.set(chain, conclusion);
  }

  function give(index: number, result: Result | Promise<Result>): void {
    if (!open.delete(index)) return;
    const { job, chain } = items[index]!;
    call.repliedAt ||= clock.now();
    onResult();
    if (chain !== undefined && !isPromise(result) && responseOf(result)?.ok) lastSuccesses.set(chain, index);
    conclude(
      index,
      Promise.resolve(result).then((own) => sender.judge(job, own, call)),
    );
  }

  function settle(index: number, outcome: Explanation): void {
    if (!outcome || !open.has(index)) return;
    const item = items[index]!;
    if (isReply(outcome)) {
      if (!hasFailed && !given.size) notePassed();
      const own = given.has(outcome) ? cloneOf(outcome) : outcome;
      given.add(outcome);
      return give(index, resultFor(core, item, own));
    }
    // The first item cannot have been skipped for an earlier one, and must not go round for ever.
    const mayShareAgain = outcome === 'requeue' || (outcome === 'skipped' && index > 0);
    if (!mayShareAgain) sendAloneNext(item.job);
    if (outcome instanceof Error) return lose(index, noResultFor(item, outcome));
    open.delete(index);
    finish(item.job);
  }

  function notePassed(): void {
    endpoint.sizing.passed(items.length);
    endpoint.health.passed();
    endpoint.passedAt = clock.now();
  }

  function lose(index: number, error: unknown): void {
    if (!open.has(index)) return;
    const { job, chain } = items[index]!;
    // A later write of its chain has run, which a repeat of this one would undo.
    if (index < (lastSuccesses.get(chain) ?? 0) && !hasKey(job)) {
      open.delete(index);
      return conclude(index, gaveUp(failure(error), 'unknown-outcome'));
    }
    // Being batched may be what fails, so it has its last attempt by itself.
    if (job.attempts + 2 >= attemptsAllowed(job, jobs.isDurable(job))) sendAloneNext(job);
    give(index, failure(error));
  }

  return {
    open,
    give,
    settle,
    lose,
    close,
    noteFailure: () => void (hasFailed = true),
    noteReply(response) {
      if (isClosed) return;
      call.repliedAt = clock.now();
      reply = response;
    },
  };
}
