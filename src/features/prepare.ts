import type { Core, Feature } from '../core/feature.js';
import type { Job } from '../core/model.js';
import type { Meta } from '../core/options.js';
import { isRequest, type Captured } from '../http/capture.js';
import { contentOf, toRequest, withChanges, type RequestChanges } from '../http/changes.js';
import { aFunction, anObject, orUnset, refuse } from '../utils/check.js';
import { callHook, type HookContext } from './call-hook.js';
import { backoffAfter, type BackoffSettings } from './retries/backoff.js';
import { userOf, type User } from './users.js';
import { padding } from './limits/padding.js';

export interface PrepareContext extends HookContext {
  user: User;
  meta: Meta | undefined;
  /** 1 for the first attempt. */
  attempt: number;
}

export interface PrepareSettings {
  /** Runs before every attempt, on a copy of the request, to add fresh credentials or a signature. */
  prepare?:
    | ((request: Request, context: PrepareContext) => RequestChanges | void | Promise<RequestChanges | void>)
    | false;
}

// A broken hook seldom mends at once, so its pause starts as long as after this many failures.
const HOOK_FAILURES = 4;

/** The request as the job's rule prepares it. */
export async function prepared(core: Core, job: Job<PrepareSettings>, request: Captured): Promise<Captured> {
  const hook = job.route.settings.prepare;
  if (!hook) return request;
  const context = { user: userOf(job), meta: job.options.meta, attempt: job.attempts + 1, fetch: core.network.send };
  const copy = toRequest(request);
  let isCloned = false;
  const hasForm = request.carrier && request.style?.given?.body instanceof FormData;
  if (hasForm) copy.clone = () => ((isCloned = true), toRequest(request));
  const changes = await callHook(core, job, 'prepare', () => hook(copy, context));
  if (changes === undefined || changes === null || (changes as unknown) === false) return request;
  if (!anObject[1](changes) && !isRequest(changes)) {
    // A string is most likely a token, which must stay out of the message.
    const shown = typeof changes === 'string' ? Object(changes) : changes;
    refuse('prepare', 'what it returns', '{ url, headers, body }, a Request or nothing', shown);
  }
  // Retries and order go by the method of the call, and `new Request(url)` would turn a write into a GET.
  const { method = request.method } = changes as RequestInit;
  if (method.toUpperCase() !== request.method) refuse('prepare', 'the method', `left as ${request.method}`, method);
  // Fetch gives a form a new boundary each time, which would break a signature of the bytes that the hook has read.
  const isSigned = hasForm && (isCloned || copy.bodyUsed) && changes.body === undefined && !isRequest(changes);
  return withChanges(request, isSigned ? { ...changes, body: await contentOf(toRequest(request)) } : changes);
}

/** Lets a rule change each attempt just before it is sent. */
export const prepare: Feature<{ settings: PrepareSettings }> = {
  name: 'prepare',
  // It keeps a slot from ageing while its request is still being prepared.
  includes: [padding],
  checks: { settings: { prepare: orUnset(aFunction) } },
  setUp(core) {
    const hold = core.jobs.createHold('backoff');
    /** Ends the wait for a job's hook, so that an aborted request frees its slot at once. */
    const stops = new WeakMap<Job, () => void>();
    return {
      prepare(job: Job<PrepareSettings & BackoffSettings>, request) {
        if (!job.route.settings.prepare) return request;
        const stopped = new Promise<Captured>((resolve) => stops.set(job, () => resolve(request)));
        return Promise.race([prepared(core, job, request), stopped]).catch((error: unknown) => {
          if (!core.jobs.isDurable(job)) throw error;
          core.report(error, job);
          hold.add(job, core.clock.now() + backoffAfter(job, HOOK_FAILURES + job.attempts));
          return request;
        });
      },
      onLeave: (job) => stops.get(job)?.(),
      onRetryNow: hold.releaseAll,
    };
  },
};
