import type { Dispatcher } from '../queue/dispatcher.js';
import { BACK_OF_THE_LINE } from '../queue/forecast.js';
import type { Host } from '../queue/host.js';
import { fault, type Job, type Task } from '../queue/job.js';
import { checkCost, newJob, place } from '../queue/new-job.js';
import { addressOf, type Address } from '../request/address.js';
import { capture, headOf, isWrite, withHeaders } from '../request/capture.js';
import { ClosedError, QueueFullError } from '../request/errors.js';
import { randomId } from '../request/random.js';
import { hasKey, keyHeaderOf } from '../send/judge.js';
import type { Outbox } from '../storage/types.js';
import { refuseToStore } from './check-rules.js';
import { optionsFor } from './request-options.js';

const DEFAULT_MAX_QUEUED = 100_000;

export interface Submitter {
  /** Turns a call into a job, or into none if it goes straight to `fetch`. Throws for bad arguments. */
  accept(input: RequestInfo | URL, init: RequestInit | undefined, task?: Task): Job | undefined;
  /** Puts an accepted job, which has its caller by now, in the queue. */
  submit(job: Job): void;
}

/** What fetch cannot parse is left for fetch to refuse, in its own words. */
function addressFor(url: string): Address | undefined {
  try {
    return addressOf(url);
  } catch {
    return undefined;
  }
}

export function createSubmitter(host: Host, dispatcher: Dispatcher, outbox: Outbox | undefined): Submitter {
  /** Under `'lifo'` a stale request gives way to the new one. */
  function makeRoom(job: Job): void {
    const { route, lane } = job;
    const most = route.maxQueued || DEFAULT_MAX_QUEUED;
    if (route.backlog.waiting < most) return;
    let stale = route.order === 'lifo' ? lane.jobs.before(BACK_OF_THE_LINE) : undefined;
    while (stale?.keeper) stale = lane.jobs.before(stale);
    const full = fault(QueueFullError, `${most} requests are waiting already`, stale ?? job);
    if (!stale) throw full.error;
    host.end(stale, full);
  }

  function accept(input: RequestInfo | URL, init: RequestInit | undefined, task?: Task): Job | undefined {
    const source = input instanceof Request ? (input as Request & RequestInit) : undefined;
    const given = init?.throttle ?? source?.throttle;
    const address = task ? addressOf(String(input)) : addressFor(source ? source.url : String(input));
    if (!address?.origin || host.isInHook) return undefined;
    const method = init?.method ?? source?.method;
    const route = host.routeFor(address, method ? String(method).toUpperCase() : 'GET');
    if (route.bypass || !(route.isMatched || given)) return undefined;

    const request = capture(address, input, init);
    request.init?.signal?.throwIfAborted();
    if (host.isClosed) throw new ClosedError('the throttler is closed', headOf(request));
    const job = newJob(request, optionsFor(request, route, given), host.user(), ++host.serial, host.clock.now());
    job.route = route;
    if (task) job.task = task;
    if (route.idempotencyKey && isWrite(request.method) && !hasKey(job)) {
      job.key = route.idempotencyKey === true ? `"${randomId()}"` : randomId();
      job.request = withHeaders(request, { [keyHeaderOf(job)]: job.key });
    }
    checkCost(job);
    place(host, job, route);
    makeRoom(job);
    if (job.options.persist && !task) (outbox ?? refuseToStore('throttle')).keep(job);
    return job;
  }

  function submit(job: Job): void {
    host.enter(job);
    // The page may be going away, and then nothing that waits is ever sent.
    if (job.request.init?.keepalive && !job.keeper && !job.outcome) dispatcher.force(job);
  }

  return { accept, submit };
}
