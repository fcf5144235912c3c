import type { Core, Feature } from '../core/feature.js';
import { errorFor, makeCancellable } from '../core/job.js';
import type { Job, Outcome } from '../core/model.js';
import type { Port } from '../core/port.js';
import { cancelled, errorOf } from '../core/results.js';
import { isWrite } from '../core/safety.js';
import { ReplacedError } from '../errors.js';
import { aString, orUnset, refuse } from '../utils/check.js';
import { storedWriteOf } from './stored.js';
import { userOf } from './users.js';

export interface ReplaceOptions {
  /**
   * A newer request with this key replaces one that still waits, and cuts off a read that has gone.
   * Refused for PATCH. Default: none.
   */
  replace?: string | false;
}

export interface Replacing {
  /** Compares a job that has not entered, such as another tab's, with the one that has its key. */
  add(job: Job): void;
  /** Whether a new job would take the place of another. */
  wouldReplace(job: Job): boolean;
}

type KeyedJob = Job<object, ReplaceOptions>;

const REPLACING: Port<Replacing> = Symbol();

export const replacingOf = (core: Core): Replacing | undefined => core.peer(REPLACING);

/** Its error has no stack, which would show only the newer call and take longer to make than all the rest. */
export function replaced(job: Job): Outcome {
  const limit: unknown = Reflect.get(Error, 'stackTraceLimit');
  Reflect.set(Error, 'stackTraceLimit', 0);
  const error = errorFor(job, ReplacedError, 'a newer request replaced it');
  Reflect.set(Error, 'stackTraceLimit', limit);
  return cancelled(error);
}

const keyOf = (job: KeyedJob): string => JSON.stringify(userOf(job)) + job.options.replace;

/** How many keys' latest replies can still be cut off. Nothing tells when a caller has read a body to its end. */
const MAX_REPLIES = 100;

/** Ends a read, or a write that has not gone yet, when a newer one has its `replace` key. */
export const replace: Feature<{ requestOptions: ReplaceOptions }> = {
  name: 'replace',
  checks: { requestOptions: { replace: orUnset(aString) } },
  setUp(core) {
    const { jobs } = core;
    const untilStored = jobs.createHold(null);
    const newest = new Map<string, Job>();
    /** Jobs that were on their way or in another tab when they were replaced. They make no further attempt. */
    const outdated = new WeakSet<Job>();
    /** What cuts off the body of each key's latest read, which may still be arriving after its job has ended. */
    const replies = new Map<string, AbortController>();

    const isPlainRead = (job: Job): boolean => !isWrite(job) && !job.task && !jobs.isDurable(job);

    function retire(older: Job): void {
      if (jobs.all.has(older) && (older.phase !== 'running' || isPlainRead(older))) jobs.end(older, replaced(older));
      else outdated.add(older);
    }

    function add(job: KeyedJob): void {
      if (!job.options.replace) return;
      const key = keyOf(job);
      replies.get(key)?.abort(errorOf(replaced(job).result));
      replies.delete(key);
      const other = newest.get(key) ?? job;
      const [older, newer] = other.serial < job.serial ? [other, job] : [job, other];
      newest.set(key, newer);
      if (older === newer) return;
      const write = storedWriteOf(core, newer);
      if (!write || write.isRestored) return retire(older);
      // What is on disk stays there until its replacement is. If that cannot be stored, both go.
      if (jobs.all.has(older)) untilStored.add(older);
      const release = (): void => untilStored.release(older);
      void write.persisted.then(() => retire(older)).then(release, release);
    }

    core.provide(REPLACING, { add, wouldReplace: (job: KeyedJob) => !!job.options.replace && newest.has(keyOf(job)) });

    return {
      accept(job: KeyedJob) {
        const { options, request } = job;
        if (options.replace && request.method === 'PATCH' && isWrite(job)) {
          refuse('throttle', 'replace', 'unset for PATCH, which would lose the older change', options.replace);
        }
      },
      onEnter: add,
      gate: (job) => (outdated.has(job) ? replaced(job) : undefined),
      onMove(job: KeyedJob) {
        if (job.options.replace && job.phase === 'running' && isPlainRead(job)) makeCancellable(job);
      },
      onAnswer(job: KeyedJob, { kind }) {
        if (kind !== 'reply' || !job.options.replace || !isPlainRead(job) || !job.controller) return;
        replies.set(keyOf(job), job.controller);
        if (replies.size > MAX_REPLIES) replies.delete(replies.keys().next().value!);
      },
      onLeave(job: KeyedJob) {
        if (job.options.replace && newest.get(keyOf(job)) === job) newest.delete(keyOf(job));
      },
    };
  },
};
