import { classify, type Findings, type ResultKind } from '../core/classify.js';
import type { Core } from '../core/feature.js';
import { errorFor } from '../core/job.js';
import type { Job } from '../core/model.js';
import { discard } from '../core/results.js';
import type { Seams } from '../core/seams.js';
import { AttemptTimeoutError } from '../errors.js';
import { headOf, type RequestSummary } from '../http/capture.js';
import { cloneOf } from '../http/clone.js';

export interface HookContext {
  /** Goes straight to the network: never queued, never stored. */
  fetch: typeof fetch;
}

/**
 * A rule's way to read a reply. It gets a copy, so it may read the body. `undefined` leaves the default answer.
 * The request has no `body` while that is only on the disk.
 */
export type ReplyTest<Answer = boolean> = (
  response: Response,
  request: RequestSummary,
) => Answer | undefined | Promise<Answer | undefined>;

export const HOOK_TIMEOUT = 30_000;

/** Gives up on `work` after `limit` milliseconds. */
export function within<Value>(
  { clock }: Core,
  job: Job,
  limit: number,
  what: string,
  work: Value | PromiseLike<Value>,
): Promise<Value> {
  return new Promise((resolve, reject) => {
    const timer = clock.after(limit, () => reject(errorFor(job, AttemptTimeoutError, `${what} took over ${limit} ms`)));
    void Promise.resolve(work)
      .then(resolve, reject)
      .then(() => clock.cancel(timer));
  });
}

/** Calls a hook that requests wait for. It may throw, hang, or make requests of its own, which then go straight out. */
export const callHook = async <Value>(
  core: Core,
  job: Job,
  name: string,
  hook: () => Value | PromiseLike<Value>,
): Promise<Value> => within(core, job, HOOK_TIMEOUT, name, core.intake.unqueued(hook));

/** What a rule's test says of a reply. One that throws is reported and ignored, so that the reply is not lost. */
export async function askAbout<Answer>(
  core: Core,
  job: Job,
  name: string,
  test: ReplyTest<Answer>,
  response: Response,
): Promise<Answer | undefined> {
  let copy: Response | undefined;
  try {
    return await callHook(core, job, name, () => test((copy = cloneOf(response)), headOf(job.request)));
  } catch (error) {
    core.report(error, job);
    return undefined;
  } finally {
    discard(copy);
  }
}

type Finding = 'isSignedOut' | 'isTransient' | 'isRejected';

/** Asks the rule's test of this name about each reply that it `mayRename`, and adds the answer to the findings. */
export const inspectWith =
  (core: Core, name: Finding, mayRename: (kind: ResultKind, found: Findings) => boolean): Seams['inspect'] =>
  (job: Job<Partial<Record<Finding, ReplyTest | false>>>, reply, found) => {
    const test = job.route.settings[name];
    if (!test || !mayRename(classify(job, reply, found), found)) return found;
    return askAbout(core, job, name, test, reply.response).then((answer) => ({ ...found, [name]: answer }));
  };
