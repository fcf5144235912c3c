import type { BulkCall } from '../queue/batcher.js';
import type { Dispatcher } from '../queue/dispatcher.js';
import type { Host } from '../queue/host.js';
import { failure, type Job, type Outcome } from '../queue/job.js';
import type { Call } from '../queue/lanes.js';
import { inputOf, isWrite, type Captured } from '../request/capture.js';
import { createConclude } from './conclude.js';
import { within } from './hooks.js';
import { load } from './prepare.js';
import { observeBulk, review, type Review } from './review.js';

/** The signal that stops an attempt. Most jobs need only their caller's. */
function signalFor({ request, controller, keeper, isShared }: Job): AbortSignal | null | undefined {
  const callers = keeper || isShared ? null : request.init?.signal;
  return callers && controller ? AbortSignal.any([callers, controller.signal]) : (controller?.signal ?? callers);
}

function sendAlone(host: Host, job: Job, request: Captured): unknown {
  const { attemptTimeout } = job.options;
  const { init } = request;
  // A controller costs a microsecond. A read that is ended without one is only left to run out.
  if (job.ticket || attemptTimeout || isWrite(request.method)) job.controller = new AbortController();
  const signal = signalFor(job);
  const reply = job.task
    ? job.task({ signal: signal!, fetch: host.fetch })
    : host.fetch(inputOf(request), signal === init?.signal ? init : { ...init, signal });
  return attemptTimeout ? within(host, job, attemptTimeout, 'the attempt', reply) : reply;
}

/** A task, or a wrapped fetch, may also throw or return a plain value. */
function attempted(work: () => unknown): Promise<unknown> {
  try {
    return Promise.resolve(work());
  } catch (error) {
    return Promise.reject(error);
  }
}

/** Returns what takes a call from its slot to its jobs' verdicts. */
export function createAttempt(host: Host, dispatcher: Dispatcher): (call: Call) => void {
  const conclude = createConclude(host);

  /** Sends a call, and gives `onOutcome` the reply or the error. */
  function send(call: Call, jobs: Job[], transmit: () => unknown, onOutcome: (outcome: Outcome) => void): void {
    call.sentAt = host.clock.now();
    dispatcher.renew(call);
    for (const job of jobs) {
      job.attempts++;
      host.emit?.('started', job, { batch: jobs.length > 1 ? call.id : undefined });
    }
    function land(outcome: Outcome): void {
      call.repliedAt = host.clock.now();
      if (outcome.isError) jobs[0]!.controller?.abort(outcome.error);
      onOutcome(outcome);
    }
    attempted(transmit).then(
      (value) => land({ value, isFinal: true }),
      (error: unknown) => land(failure(error)),
    );
  }

  /** Jobs that were left behind, or did not run, wait again. */
  function requeueRest(call: Call): void {
    for (const job of call.jobs) host.requeue(job);
  }

  function sendOne(call: Call, job: Job, request: Captured): void {
    const transmit = (): unknown => sendAlone(host, job, request);
    send(call, [job], transmit, (outcome) => {
      const settle = ({ isExcused, observation }: Review): void => {
        dispatcher.complete(call, observation);
        conclude(job, call, outcome, isExcused);
        requeueRest(call);
      };
      const reviewed = review(host, call, job, outcome);
      if (reviewed instanceof Promise) void reviewed.then(settle);
      else settle(reviewed);
    });
  }

  function sendBulk(call: Call, bulk: BulkCall): void {
    const jobs = bulk.items.map(({ job }) => job);
    send(call, jobs, bulk.send, async (outcome) => {
      const outcomes = await bulk.unpack(outcome);
      const reviews = await Promise.all(outcomes.map((own, at) => own && review(host, call, jobs[at]!, own)));
      dispatcher.complete(call, observeBulk(call, outcome, reviews));
      jobs.forEach((job, at) => {
        if (outcomes[at]) conclude(job, call, outcomes[at], reviews[at]!.isExcused);
        else job.attempts--;
      });
      requeueRest(call);
    });
  }

  return (call) => {
    const head = call.jobs[0]!;
    const isReady = call.jobs.length === 1 && !host.ledger && !head.route.prepare && !head.outcome;
    if (isReady) return sendOne(call, head, head.request);
    void load(host, dispatcher, call).then((cargo) => {
      const [first] = cargo.items;
      if ('send' in cargo) sendBulk(call, cargo);
      else if (first && !first.job.outcome) sendOne(call, first.job, first.request);
      else {
        dispatcher.complete(call, undefined);
        requeueRest(call);
      }
    });
  };
}
