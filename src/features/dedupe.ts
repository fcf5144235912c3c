import type { Feature } from '../core/feature.js';
import { cutOff, isWaiting, makeCancellable } from '../core/job.js';
import type { Job, Outcome } from '../core/model.js';
import type { Port } from '../core/port.js';
import { responseOf } from '../core/results.js';
import { isWrite } from '../core/safety.js';
import type { Seams } from '../core/seams.js';
import { signalFor } from '../core/sender.js';
import { isRequest, isWriteMethod } from '../http/capture.js';
import { isLabel } from '../http/tracing.js';
import { aBoolean, anObject, isObject } from '../utils/check.js';
import { hash } from '../utils/hash.js';
import { obtain } from '../utils/maps.js';
import { orUndefined } from '../utils/or-undefined.js';
import { randomId } from '../utils/random-id.js';
import { abortable, copierOf } from './copies.js';
import type { DelayOptions } from './delays.js';
import type { OrderOptions } from './ordering/writes.js';
import type { TimeoutOptions } from './timeouts.js';
import { mayShare, userOf } from './users.js';

export interface DedupeOptions {
  /** Identical reads share one call, unless a write to their origin comes between them. Default `false`. */
  dedupe?: boolean;
}

type SharedJob = Job<object, DedupeOptions & DelayOptions & OrderOptions & TimeoutOptions>;

/** How many writes to an origin have been called, and how many have finished. */
type Writes = Record<'called' | 'finished', number>;

/** Identical reads. The leader makes the call, and its followers get copies of the reply. */
interface Group {
  readonly key: string;
  readonly digest: string;
  readonly writes: Writes;
  leader: Job;
  readonly followers: Set<Job>;
  /** `writes.finished` when the call left. */
  finishedBefore?: number;
  /** Stops reading the reply for the followers. */
  copying?: AbortController;
}

/** Hears of a request that is no job, such as one that a task makes. */
export const NOTE_PASS: Port<Seams['onPass']> = Symbol();

const groups = new WeakMap<Job, Group>();

/** The job whose call this one shares, or else itself. */
export const leaderOf = (job: Job): Job => groups.get(job)?.leader ?? job;

/** One of the jobs that share this one's call, or else itself. */
export const followerOf = (job: Job): Job => groups.get(job)?.followers.values().next().value ?? job;

/** Whether a job's own caller has left, and it goes on only for its followers. To the app it is over. */
export const isAbandoned = (job: Job): boolean => !!job.answer && job.answer.kind !== 'reply' && groups.has(job);

/** JSON would make all functions, symbols, maps and files look alike. */
function uniqueUnlessPlain(_: string, value: unknown): unknown {
  const isOpaque = isObject(value)
    ? !Array.isArray(value) && !anObject[1](value)
    : /function|symbol/.test(typeof value);
  return isOpaque ? randomId() : value;
}

/** A body is part of the key, so it has to be text that is at hand. */
const isShareable = ({ request, options }: Job): boolean =>
  request.method === 'GET' || (!!options.readOnly && !request.carrier);

/** Throws for a `meta` that JSON cannot hold. */
function keyOf(job: SharedJob, { called }: Writes): string {
  const { headers = [], signal: _own, priority: _lifted, method: _get, ...init } = job.request.init ?? {};
  const { method, url } = job.request;
  const { meta, maxWait, delay, attemptTimeout } = job.options;
  const meaningful = [...headers].filter(([name]) => !isLabel(name));
  const parts = [called, userOf(job), method, url, meaningful, init, meta, maxWait, delay, attemptTimeout];
  return JSON.stringify(parts, uniqueUnlessPlain);
}

/** Lets identical reads wait for the first of them, and gives each a copy of its reply. */
export const dedupe: Feature<{ requestOptions: DedupeOptions }> = {
  name: 'dedupe',
  checks: { requestOptions: { dedupe: aBoolean } },
  setUp(core) {
    const { jobs } = core;
    const following = jobs.createHold(null, false);
    /** By digest, since V8 hashes a string of over 16,383 characters by its length and would compare all long bodies. */
    const joinable = new Map<string, Group>();
    const writesByOrigin = new Map<string | undefined, Writes>();

    function count(job: Job, event: keyof Writes): void {
      const writes = writesByOrigin.get(job.request.origin);
      if (writes && (job.task || isWrite(job))) writes[event]++;
    }

    function lift(job: Job): void {
      if (leaderOf(job).priority < job.priority) jobs.setPriority(leaderOf(job), job.priority);
    }

    function join(job: SharedJob): void {
      const { options, request } = job;
      // A read in a sequence must see the writes before it.
      if (!options.dedupe || options.sequence || !isShareable(job) || job.task || jobs.isDurable(job)) return;
      if (!mayShare(core)) return;
      const writes = obtain(writesByOrigin, request.origin, () => ({ called: 0, finished: 0 }));
      const key = orUndefined(() => keyOf(job, writes));
      if (!key) return;
      const digest = hash(key);
      const group = joinable.get(digest);
      if (group?.key === key && (isWaiting(group.leader) || group.finishedBefore === writes.finished)) {
        group.followers.add(job);
        following.add(job);
      } else joinable.set(digest, { key, digest, writes, leader: job, followers: new Set() });
      groups.set(job, joinable.get(digest)!);
      lift(job);
    }

    function close(group: Group | undefined): void {
      if (group && joinable.get(group.digest) === group) joinable.delete(group.digest);
    }

    function handOver(group: Group, successor: Job): void {
      jobs.setPriority(successor, group.leader.priority);
      group.leader = successor;
      group.followers.delete(successor);
      following.release(successor);
    }

    function leave(group: Group, outcome: Outcome): void {
      if (group.followers.size) return;
      group.copying?.abort();
      if (group.leader.answer) jobs.end(group.leader, outcome);
    }

    async function share(group: Group, outcome: Outcome): Promise<void> {
      const { followers } = group;
      close(group);
      if (!followers.size) return;
      const copy = await copierOf(core.clock, outcome.result, (group.copying = new AbortController()));
      for (const follower of followers) {
        if (copy) jobs.end(follower, { ...outcome, result: copy() });
        else groups.delete(follower);
        following.release(follower);
      }
    }

    /** The call has gone without its leader's signal, which must still stop the leader's own body. */
    function answerLeader(job: Job, { result }: Outcome, shared: Promise<void>): void {
      const response = responseOf(result);
      const signal = job.request.init?.signal && signalFor(job, job.request);
      const hangUp = (): void => void shared.then(() => cutOff(job, undefined));
      if (job.answer) hangUp();
      else if (response && signal) jobs.answer(job, { kind: 'reply', response: abortable(response, signal, hangUp) });
    }

    /** A write that is no job, such as a login, has not been routed, so it counts for every origin. */
    const onPass: Seams['onPass'] = (input, init, reply) => {
      const forget = (): void => joinable.clear();
      if (!isWriteMethod(`${init?.method ?? (isRequest(input) ? input.method : 'GET')}`.toUpperCase())) return;
      forget();
      Promise.resolve(reply).then(forget, forget);
    };

    core.provide(NOTE_PASS, onPass);

    return {
      onEnter(job) {
        count(job, 'called');
        join(job);
      },
      onPriority: lift,
      onMove(job: SharedJob) {
        const group = job.options.dedupe && job.phase === 'running' && groups.get(job);
        if (group) group.finishedBefore = group.writes.finished;
      },
      isNeeded: (job) => leaderOf(job) === job && !!groups.get(job)?.followers.size,
      // The leader's own signal must not cut off a call that its followers need.
      rewrite(job, request) {
        if (!request.init?.signal || !groups.has(job)) return request;
        makeCancellable(job);
        return { ...request, init: { ...request.init, signal: null } };
      },
      settle(job, outcome): undefined {
        const group = groups.get(job);
        if (!group) return;
        if (group.followers.delete(job)) return void leave(group, outcome);
        const isOwnEnding =
          outcome.kind === 'cancelled' || (outcome.kind === 'gave-up' && outcome.reason === 'expired');
        const [successor] = group.followers;
        if (successor && isOwnEnding) return void handOver(group, successor);
        answerLeader(job, outcome, share(group, outcome));
      },
      onAnswer(job) {
        count(job, 'finished');
        // An app that cancels a read and asks again has heard of a change, and the reply on its way may be older.
        close(groups.get(job));
      },
      onLeave: (job) => count(job, 'finished'),
      onPass,
    };
  },
};
