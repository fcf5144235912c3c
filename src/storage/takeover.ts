import { isWaiting, type Job } from '../queue/job.js';
import { withHeaders } from '../request/capture.js';
import { isSafeToRepeat, keyHeaderOf } from '../send/judge.js';
import { revive } from './consequences.js';
import type { Draft } from './draft.js';
import { REQUEST } from './format.js';
import { relay } from './relay.js';
import { entryOf, isPending, type Shelf } from './shelf.js';
import { contentOf, createTargets, standsAfter, targetOf, UNKNOWN, withdrawOffer } from './targets.js';

/** Runs in the transaction that stores the call, before it is written, or with no draft if that has failed. */
export type TakeoverStep = (draft?: Draft) => void;

/** Waits for the call's body to be `read`. It calls `unstore`, then or later, if the call needs no record. */
export type Identify = (read: Promise<void>, unstore: () => void) => Promise<TakeoverStep | undefined>;

/** Knows an HTTP client's own retry of a stored write when it sees one, so that the write is not made twice. */
export interface Takeover {
  /** This job's caller has given up on it, and may call again. */
  abandon(job: Job): void;
  /** Hears of each stored call. For one that has a body to read or may be a retry, returns what finds out. */
  receive(job: Job): Identify | undefined;
}

/** A call that is equal to an earlier one whose caller has given up. */
interface Repeat {
  job: Job;
  original: Job;
  /** The write to its URL that was called just before it. */
  before: Job;
  /** The contents of that write, and of those that lead up to it through repeats in doubt. */
  run: Set<string>;
  unstore(): void;
}

const isEqual = (other: Job, job: Job): boolean => contentOf(other) === contentOf(job);

function takeKey({ job, original }: Repeat, isUncertain: boolean | undefined): void {
  if (!original.key || !job.key) return;
  job.request = withHeaders(job.request, { [keyHeaderOf(job)]: (job.key = original.key) });
  job.isUncertain = isUncertain;
}

export function createTakeover(shelf: Shelf): Takeover {
  const { host, filed } = shelf;
  const targets = createTargets(host);
  /** Jobs whose outcome no caller has heard or waits for. */
  const abandoned = new WeakSet<Job>();
  /** Repeats with other writes in between. They prove to be retries if those writes are repeated as well. */
  const doubts = new WeakMap<Job, Repeat>();
  /** For a repeat, the first of the writes of its kind that wait in an unbroken line before it. */
  const lineStarts = new WeakMap<Job, Job>();

  function abandon(job: Job): void {
    const target = targets.offer(job);
    abandoned.add(job);
    target.isCancelling = true;
    queueMicrotask(() => (target.isCancelling = false));
  }

  function canFollow({ job, original }: Repeat): boolean {
    const { outcome, keeper } = original;
    // One that replaces the original cannot wait for it.
    if (!keeper || !standsAfter(job.outcome) || (job.options.replace && !outcome?.isFinal && !outcome?.reason))
      return false;
    if (!outcome?.reason) return !!standsAfter(outcome);
    // Its caller must hear that it may have run, or that its sequence is stuck, before it is made again.
    const isUnheard = abandoned.has(original) && !isSafeToRepeat(original);
    return (isUnheard || outcome.reason === 'dependency-failed') && !!filed.get(original.id!)?.entry?.reason;
  }

  /** Gives a retry the outcome of its original. One that must be sent after all gets the key and the record. */
  function follow(repeat: Repeat): TakeoverStep | undefined {
    const { job, original } = repeat;
    doubts.delete(job);
    if (!canFollow(repeat)) {
      takeKey(repeat, true);
      return (draft) => draft && revive(shelf, draft, original.id!, true);
    }
    // The client may go on retrying one that has failed.
    if (original.outcome?.reason) targets.offer(original);
    abandoned.delete(original);
    repeat.unstore();
    relay(host, job, original, abandon);
    // The retry may have timed out in its turn.
    if (abandoned.has(job)) job.keeper!.abandon(undefined);
    else if (original.phase === 'ended') host.answer(original, original.outcome!);
    return undefined;
  }

  /** Whether only writes of its kind wait between the two. Any other may need what the original makes. */
  function mayFallBack({ job, original }: Repeat): boolean {
    const isAlike = (other: Job): boolean =>
      other.request.method === job.request.method && targetOf(other) === targetOf(job);
    let start = job;
    for (let ahead; (ahead = host.ordering.aheadOf(start)) && isAlike(ahead);) start = lineStarts.get(ahead) ?? ahead;
    lineStarts.set(job, start);
    return start.serial <= original.serial && !job.options.sequence;
  }

  /**
   * With other writes in between, a repeat is either a retry or a wish to go back. An original that still waits gives
   * up its place to it, which serves both. Otherwise a write that only adds is a retry, and any other is made again.
   */
  function contest(repeat: Repeat, onlyAdds: boolean): TakeoverStep {
    const { job, original, before } = repeat;
    doubts.set(job, repeat);
    return (draft) => {
      const entry = draft && entryOf(draft, original.id!);
      const isUncertain = original.isUncertain || entry?.isUncertain;
      const isFree = isPending(entry) && !entry!.isSending && (onlyAdds || !(isUncertain || doubts.has(before)));
      if (isFree && mayFallBack(repeat)) {
        doubts.delete(job);
        // Were any other to have the key and then not be stored, the server would pass it over.
        if (onlyAdds) takeKey(repeat, isUncertain);
        draft!.set(REQUEST + original.id);
      } else if (onlyAdds) follow(repeat)?.(draft);
    };
  }

  function identify(repeat: Repeat, onlyAdds: boolean): TakeoverStep | undefined {
    const { job, original, run } = repeat;
    const retries: Repeat[] = [];
    let { before } = repeat;
    for (
      let doubt;
      run.has(contentOf(job)) && !isEqual(before, job) && (doubt = doubts.get(before));
      before = doubt.before
    ) {
      if (!isWaiting(before) || before.setback || !canFollow(doubt)) break;
      retries.push(doubt);
    }
    if (isEqual(before, job)) retries.forEach(follow);
    // To set the whole value again does no harm, and only a retry of the failed step frees a sequence.
    else if (!original.outcome?.reason || !original.options.sequence)
      return /^(PUT|DELETE)$/.test(job.request.method) ? undefined : contest(repeat, onlyAdds);
    return follow(repeat);
  }

  return {
    abandon,
    receive(job) {
      const target = targets.join(job);
      const { calls, offers, last: before, changedAt } = target;
      const mayRepeat = offers.size && (offers.has(UNKNOWN) || offers.has(contentOf(job)));
      if (!mayRepeat && !job.request.carrier) return undefined;
      return async (read, unstore) => {
        // In call order, so that a retry finds the body of the call which it repeats.
        await (target.reading = Promise.allSettled([read, target.reading]).then(() => read));
        if (calls.get(job) === UNKNOWN) targets.offer(job);
        for (const original of (offers.size && offers.get(contentOf(job))) || []) {
          if (original.serial >= job.serial) continue;
          withdrawOffer(target, original);
          const run = (doubts.get(before)?.run ?? new Set<string>()).add(contentOf(before));
          const onlyAdds = job.request.method === 'POST' && changedAt <= original.serial;
          return identify({ job, original, before, run, unstore }, onlyAdds);
        }
        return undefined;
      };
    },
  };
}
