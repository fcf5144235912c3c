import type { Observation } from '../limits/feedback.js';
import type { Dispatcher } from '../queue/dispatcher.js';
import type { Host } from '../queue/host.js';
import { failure, type Job, type Outcome } from '../queue/job.js';
import type { Call } from '../queue/lanes.js';
import { inputOf, type Captured } from '../request/capture.js';
import { createConclude } from './conclude.js';
import { within } from './hooks.js';
import { isSafeToRepeat } from './judge.js';
import { observationOf, wasThrottled } from './observation.js';
import { load, type Cargo } from './prepare.js';

/** The signal that stops an attempt. Most jobs need only their caller's. */
function signalFor({ request, controller, keeper, isShared }: Job): AbortSignal | null | undefined {
  const callers = keeper || isShared ? null : request.init?.signal;
  return callers && controller ? AbortSignal.any([callers, controller.signal]) : (controller?.signal ?? callers);
}

function sendAlone(host: Host, job: Job, request: Captured): unknown {
  const { attemptTimeout } = job.options;
  const { init } = request;
  if (job.ticket || attemptTimeout) job.controller = new AbortController();
  const signal = signalFor(job);
  const reply = job.task
    ? job.task({ signal: signal! })
    : host.fetch(inputOf(request), signal === init?.signal ? init : { ...init, signal });
  return attemptTimeout ? within(host, job, attemptTimeout, 'the attempt', reply) : reply;
}

/** Returns what takes a call from its slot to its jobs' verdicts. */
export function createAttempt(host: Host, dispatcher: Dispatcher): (call: Call) => Promise<void> {
  const { clock } = host;
  const conclude = createConclude(host);

  /** Reports a call to its budgets, and gives each job what its attempt came to. */
  async function review(call: Call, { items, unpack }: Cargo, outcome: Outcome): Promise<void> {
    const outcomes = unpack ? await unpack(outcome) : [outcome];
    const excuses: boolean[] = [];
    let observation: Observation | undefined = unpack && observationOf(call, items[0]!.job, outcome, false);
    for (let index = 0; index < items.length; index++) {
      const { job } = items[index]!;
      const own = outcomes[index];
      if (!own) continue;
      const answer = wasThrottled(host, job, own);
      const isThrottled = typeof answer === 'boolean' ? answer : await answer;
      const seen = observationOf(call, job, own, isThrottled);
      if (!unpack || (seen?.refused && (seen.retryAfter ?? 0) >= (observation?.retryAfter ?? 0))) observation = seen;
      const isOffline = own.isError && job.keeper && !job.outcome && !(await job.keeper.isReachable());
      if (isOffline) observation = undefined;
      excuses[index] = own.isError ? (isOffline || isThrottled) && isSafeToRepeat(job) : isThrottled;
    }
    dispatcher.complete(call, observation);
    items.forEach(({ job }, index) => {
      const own = outcomes[index];
      if (own) conclude(job, call, own, excuses[index]!);
      else job.attempts--;
    });
    call.jobs.forEach(host.requeue);
  }

  return async (call) => {
    const { jobs } = call;
    const head = jobs[0]!;
    const isReady = jobs.length === 1 && !host.ledger && !head.route.prepare && !head.outcome;
    const cargo: Cargo = isReady
      ? { items: [{ job: head, request: head.request }] }
      : await load(host, dispatcher, call);
    const [first] = cargo.items;
    let outcome: Outcome = {};
    if (first) {
      call.sentAt = clock.now();
      dispatcher.renew(call);
      for (const { job } of cargo.items) {
        job.attempts++;
        host.emit?.('started', job, { batch: cargo.send && call.id });
      }
      try {
        outcome.value = await (cargo.send ? cargo.send() : sendAlone(host, first.job, first.request));
      } catch (error) {
        outcome = failure(error);
        first.job.controller?.abort(error);
      }
      call.repliedAt = clock.now();
    }
    void review(call, cargo, outcome);
  };
}
