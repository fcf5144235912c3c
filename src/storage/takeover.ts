import type { Host } from '../queue/host.js';
import { failure, type Caller, type Job } from '../queue/job.js';
import { withHeaders } from '../request/capture.js';
import { obtain } from '../request/maps.js';
import { isSafeToRepeat, keyHeaderOf } from '../send/judge.js';
import { bodyOf } from './codec.js';

/** Knows an HTTP client's own retry of a stored write when it sees one, so that the write is not made twice. */
export interface Takeover {
  /** This job's caller has given up on it, and may call again. */
  abandon(job: Job): void;
  /** The earlier job that this one repeats. Both must have their bodies out of their carriers. */
  find(job: Job): Job | undefined;
  /** Gives `job` the outcome of `original`. If it must be sent after all, gives it the key and returns `false`. */
  follow(job: Job, original: Job): boolean;
}

/** How long after a job has ended a retry of it may still come. */
const RETRY_WINDOW = 60_000;

const targetOf = ({ user, request }: Job): string => JSON.stringify([user, request.url]);

const setsWhole = ({ request }: Job): boolean => request.method === 'PUT' || request.method === 'DELETE';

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

/** `isInFailed` tells whether a job that was given up on has been neither retried nor discarded since. */
export function createTakeover(host: Host, isInFailed: (job: Job) => boolean): Takeover {
  const offers = new Map<string, Set<Job>>();
  /** Jobs whose outcome no caller has heard or waits for. */
  const abandoned = new WeakSet<Job>();
  /** Jobs whose retry has been found, and is yet to follow them. A call after that retry is not in between. */
  const found = new WeakSet<Job>();

  const offer = (job: Job): void => void obtain(offers, targetOf(job), () => new Set<Job>()).add(job);

  function withdraw(job: Job): void {
    const offered = offers.get(targetOf(job));
    if (offered?.delete(job) && !offered.size) offers.delete(targetOf(job));
  }

  function abandon(job: Job): void {
    abandoned.add(job);
    offer(job);
  }

  /** Whether another value came after this one, and was given up on too. A retry of both leaves the same result. */
  function isOverwritten(earlier: Job): boolean {
    if (!setsWhole(earlier)) return false;
    const offered = [...offers.get(targetOf(earlier))!];
    const overwrites = (other: Job): boolean =>
      other.serial > earlier.serial && !other.request.carrier && contentOf(other) !== contentOf(earlier);
    return offered.every(setsWhole) && offered.some(overwrites);
  }

  function find(job: Job): Job | undefined {
    for (const earlier of (offers.size && offers.get(targetOf(job))) || []) {
      if (earlier.serial >= job.serial || earlier.request.carrier) continue;
      if (contentOf(earlier) === contentOf(job) && !isOverwritten(earlier)) {
        found.add(earlier);
        return earlier;
      }
      if (found.has(earlier)) continue;
      // Once something else has been written there, to write the old value again is a new wish. POSTs only add.
      if (earlier.request.method !== 'POST' || job.request.method !== 'POST') withdraw(earlier);
    }
    return undefined;
  }

  function canFollow(job: Job, original: Job): boolean {
    const { outcome, keeper } = original;
    // One that replaces the original cannot wait for it.
    if (!keeper || job.outcome || (job.options.replace && !outcome)) return false;
    if (!outcome?.reason) return !outcome || !!outcome.isFinal;
    // Its caller must hear that it may have run, or that its sequence is stuck, before it is made again.
    const isUnheard = abandoned.has(original) && !isSafeToRepeat(original);
    return (isUnheard || outcome.reason === 'dependency-failed') && isInFailed(original);
  }

  /** From here on `job` only passes things along between its caller and the original. */
  function relay(job: Job, original: Job): void {
    const caller: Caller = {
      resolve: (value) => host.end(job, { value }),
      reject: (error) => host.end(job, failure(error)),
      get isDeaf(): boolean | undefined {
        return job.caller?.isDeaf;
      },
    };
    original.caller = caller;
    job.keeper = {
      ...original.keeper!,
      abandon(reason) {
        original.caller = undefined;
        abandon(original);
        host.answer(job, failure(reason));
        host.end(job, {});
      },
      settle(outcome) {
        if (original.caller === caller) host.end(original, outcome);
        host.finish(job, outcome);
      },
    };
  }

  host.hooks.leave.push((job, { isFinal, reason }) => {
    if (reason && job.keeper && !job.keeper.isRestored) offer(job);
    if (!offers.size || !offers.get(targetOf(job))?.has(job)) return;
    if (reason || isFinal) host.clock.at(host.clock.now() + RETRY_WINDOW, () => withdraw(job));
    else withdraw(job);
  });

  return {
    abandon,
    find,
    follow(job, original) {
      const isFollowing = canFollow(job, original);
      found.delete(original);
      // The client may go on retrying one that has failed.
      if (!isFollowing || !original.outcome?.reason) withdraw(original);
      if (!isFollowing) {
        if (!original.key || !job.key) return false;
        job.request = withHeaders(job.request, { [keyHeaderOf(job)]: (job.key = original.key) });
        job.isUncertain = true;
        return false;
      }
      abandoned.delete(original);
      relay(job, original);
      // The retry may have timed out in its turn, while its body was read.
      if (abandoned.has(job)) job.keeper!.abandon(undefined);
      else if (original.phase === 'ended') host.answer(original, original.outcome!);
      return true;
    },
  };
}
