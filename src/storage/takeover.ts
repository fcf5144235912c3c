import { isWaiting, type Job } from '../queue/job.js';
import { withHeaders } from '../request/capture.js';
import { isSafeToRepeat, keyHeaderOf } from '../send/judge.js';
import { bodyOf } from './codec.js';
import { revive } from './consequences.js';
import type { Draft } from './draft.js';
import { REQUEST } from './format.js';
import { relay } from './relay.js';
import { entryOf, isPending, type Shelf } from './shelf.js';
import { createTargets, targetOf } from './targets.js';

/** Runs in the transaction that stores the call, before it is written, or with no draft if that has failed. */
export type TakeoverStep = (draft?: Draft) => void;

/** Runs once the call's body has been read. It calls `unstore`, then or later, if the call needs no record. */
export type Identify = (unstore: () => void) => TakeoverStep | undefined;

/** Knows an HTTP client's own retry of a stored write when it sees one, so that the write is not made twice. */
export interface Takeover {
  /** This job's caller has given up on it, and may call again. */
  abandon(job: Job): void;
  /** Hears of each stored call. For one that may be a retry, returns what finds out. */
  receive(job: Job): Identify | undefined;
}

/** A call that is equal to an earlier one whose caller has given up. */
interface Repeat {
  job: Job;
  original: Job;
  /** The write to its URL that was called just before it. */
  before: Job;
  unstore(): void;
}

const contents = new WeakMap<Job, string>();

/** Equal for two calls of one write. A client builds its form anew for each, with a new boundary. */
function contentOf(job: Job): string {
  if (!contents.has(job)) {
    const { method, init } = job.request;
    const body = bodyOf(job) ?? '';
    const text = typeof body === 'string' ? body : new TextDecoder('latin1').decode(body);
    const boundary = /boundary=([^;]+)/.exec(init?.headers?.get('content-type') ?? '')?.[1];
    const callersKey = job.key ? null : init?.headers?.get(keyHeaderOf(job));
    contents.set(job, `${method} ${callersKey ?? ''} ${boundary ? text.replaceAll(boundary, '') : text}`);
  }
  return contents.get(job)!;
}

/** Only the bodies of this tab's stored calls are at hand to compare. */
const isEqual = (other: Job, job: Job): boolean =>
  other.keeper?.isRestored === false && !other.request.carrier && contentOf(other) === contentOf(job);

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

  function abandon(job: Job): void {
    const target = targets.offer(job);
    abandoned.add(job);
    target.isCancelling = true;
    queueMicrotask(() => (target.isCancelling = false));
  }

  function canFollow({ job, original }: Repeat): boolean {
    const { outcome, keeper } = original;
    // One that replaces the original cannot wait for it.
    if (!keeper || job.outcome || (job.options.replace && !outcome)) return false;
    if (!outcome?.reason) return !outcome || !!outcome.isFinal;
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
    const line = new Set([original]);
    for (const other of line) {
      if (other === job) return !job.options.sequence;
      if (other.request.method !== job.request.method || targetOf(other) !== targetOf(job)) break;
      for (const follower of host.ordering.followersOf(other)) line.add(follower);
    }
    return false;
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
        takeKey(repeat, isUncertain);
        draft!.set(REQUEST + original.id);
      } else if (onlyAdds) follow(repeat)?.(draft);
    };
  }

  function identify(repeat: Repeat, onlyAdds: boolean): TakeoverStep | undefined {
    const { job, original } = repeat;
    const retries: Repeat[] = [];
    let { before } = repeat;
    for (let doubt; !isEqual(before, job) && (doubt = doubts.get(before)); before = doubt.before) {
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
      const { offers, last: before, changedAt } = targets.join(job);
      if (![...offers].some((other) => job.request.carrier || other.request.carrier || isEqual(other, job)))
        return undefined;
      return (unstore) => {
        const original = [...offers].find((other) => other.serial < job.serial && isEqual(other, job));
        if (!original) return undefined;
        offers.delete(original);
        const onlyAdds = job.request.method === 'POST' && changedAt <= original.serial;
        return identify({ job, original, before, unstore }, onlyAdds);
      };
    },
  };
}
