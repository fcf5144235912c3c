import { ClosedError } from '../errors.js';
import { addressOf, homeUrl } from '../http/address.js';
import { capture, headOf, isRequest, readInit, type Captured } from '../http/capture.js';
import { isObject, refuse } from '../utils/check.js';
import { orUndefined } from '../utils/or-undefined.js';
import type { Clock } from './clock.js';
import { costOf } from './job.js';
import { createLane } from './lanes.js';
import type { Lifecycle } from './lifecycle.js';
import type { Hold, Job, Route } from './model.js';
import type { CoreRequestOptions } from './options.js';
import { checkCost, optionsFor } from './request-options.js';
import { unwrap } from './results.js';
import type { Router } from './router.js';
import type { Schema } from './schema.js';
import type { Hooks, Network } from './seams.js';

type Init = Omit<RequestInit, 'throttle'> & { throttle?: object };

/** Turns calls into jobs. */
export interface Intake {
  /** The serial of the latest call. */
  readonly serial: number;
  /** The throttler's own. It never throws: bad arguments reject, as with the platform's. */
  fetch: typeof fetch;
  /** A job that is placed and ready to enter, or none if the call goes straight to `fetch`. Throws for bad arguments. */
  accept(input: RequestInfo | URL, init: Init | undefined, task?: Job['task']): Job | undefined;
  /** A job that no call of this throttler has made. It is not placed yet. */
  createJob(request: Captured, options: CoreRequestOptions, serial: number, createdAt: number): Job;
  /** Calls that `work` makes before it returns go straight to `fetch`, so they cannot wait for their own caller. */
  unqueued<Value>(work: () => Value): Value;
}

const NO_HOLDS: readonly Hold[] = [];

export function createIntake(
  hooks: Hooks,
  clock: Clock,
  schema: Schema,
  router: Router,
  jobs: Lifecycle,
  network: Network,
): Intake {
  /** The lane of a job that is not placed. Nothing ever waits in it. */
  const nowhere = createLane([]);
  let lastSerial = 0;
  let unqueuedDepth = 0;

  const createJob = (
    request: Captured,
    options: CoreRequestOptions,
    serial: number,
    createdAt: number,
    route: Route = router.routeFor(request, request.method),
    task?: Job['task'],
  ): Job => ({
    priority: options.priority ?? 0,
    order: serial,
    serial,
    createdAt,
    options,
    task,
    request,
    route,
    lane: nowhere,
    peers: undefined,
    phase: 'new',
    holds: NO_HOLDS,
    attempts: 0,
    mayHaveRun: false,
    timesSent: 0,
    controller: undefined,
    caller: undefined,
    resume: undefined,
    answer: undefined,
    lastResult: undefined,
    outcome: undefined,
  });

  function accept(input: RequestInfo | URL, init: Init | undefined, task?: Job['task']): Job | undefined {
    if (input === undefined) refuse('fetch', 'the input', 'a URL or a Request', input);
    const source: (Request & Init) | undefined = isRequest(input) ? input : undefined;
    const url = source ? source.url : `${input}`;
    // What fetch cannot parse is left for fetch to refuse, in its own words.
    const address = task ? addressOf(url, homeUrl()) : orUndefined(() => addressOf(url));
    if (!address?.origin || unqueuedDepth || (init != null && !isObject(init))) return undefined;
    const given = init?.throttle ?? source?.throttle;
    const standard = init ? readInit(init) : undefined;
    const method = standard?.method ?? source?.method;
    const route = router.routeFor(address, method ? `${method}`.toUpperCase() : 'GET');
    if (route.settings.bypass || (!route.isMatched && given == null)) return undefined;

    const request = capture(address, source, standard);
    request.init?.signal?.throwIfAborted();
    if (jobs.isClosed) throw new ClosedError('the throttler is closed', headOf(request));
    const job = createJob(request, optionsFor(request, route, given, schema), ++lastSerial, clock.now(), route, task);
    checkCost(route, costOf(job), job.priority);
    for (const hook of hooks.accept) job.request = hook(job, { body: standard?.body, options: given }) ?? job.request;
    jobs.place(job, route);
    return job;
  }

  return {
    accept,
    get serial() {
      return lastSerial;
    },
    fetch: (input, init) =>
      new Promise((resolve, reject) => {
        const job = accept(input, init);
        if (!job) return resolve(network.pass(input, init));
        // Resolving with a rejected promise would have the browser track it as unhandled first, which is slow.
        job.caller = (result) => (result.kind === 'error' ? reject(result.error) : resolve(unwrap(result) as Response));
        jobs.enter(job);
      }),
    createJob,
    unqueued(work) {
      unqueuedDepth++;
      try {
        return work();
      } finally {
        unqueuedDepth--;
      }
    },
  };
}
