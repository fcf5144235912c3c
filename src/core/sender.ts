import { argumentsFor } from '../http/arguments.js';
import type { Captured } from '../http/capture.js';
import { fold, isPromise } from '../utils/fold.js';
import type { Clock } from './clock.js';
import { isResendable, isWaiting, makeCancellable } from './job.js';
import type { Judge } from './judge.js';
import type { Lifecycle } from './lifecycle.js';
import type { Call, Item, Job, Result, Verdict } from './model.js';
import { discard, failure, isThrottled, responseOf } from './results.js';
import type { Hooks, Network, Send, Step } from './seams.js';

/** Takes a call from its slot to its jobs' verdicts. A planner takes the steps after `start` for a call of several. */
export interface Sender {
  /** A job that begins to wait will go on in the async context of now: its visitor on a server, or its parent span. */
  keepContext(job: Job): void;
  /** Prepares the call's jobs, and sends those that still go. */
  start(call: Call): void;
  /** Takes all the steps below for one item. */
  sendAlone(call: Call, item: Item): void;
  /** Notes that these jobs of the call are being sent now. */
  depart(call: Call, jobs: Job[]): void;
  /** Passes a request through the seam `send`, to the network. */
  send: Send;
  judge: Judge;
  /** Ends the job, or sends it back to wait for another attempt. */
  conclude(job: Job, verdict: Verdict, call: Call): void;
  /** Frees the slot. Jobs that have had no verdict did not run, and wait again. */
  close(call: Call, verdict?: Verdict): void;
}

/** The signal that stops an attempt. Most jobs need only their caller's. */
export function signalFor(job: Job, { init }: Captured): AbortSignal | null | undefined {
  const own = job.controller?.signal;
  return own && init?.signal ? AbortSignal.any([init.signal, own]) : (own ?? init?.signal);
}

/** A wrapped `fetch` may give a test double, which is its caller's to see. */
const resultOf = (job: Job, value: Response | undefined): Result =>
  value?.headers && !job.task ? { kind: 'reply', response: value } : { kind: 'value', value };

export function createSender(
  hooks: Hooks,
  clock: Clock,
  jobs: Lifecycle,
  network: Network,
  complete: (call: Call) => void,
  judge: Judge,
): Sender {
  // Put together on first use, since the features are set up after the core.
  let steps: Step[] | undefined;
  let wrapped: Send | undefined;

  const transmit: Send = (job, request) => {
    const signal = signalFor(job, request);
    if (job.task) return job.task(signal ?? makeCancellable(job)) as Promise<Response>;
    return network.send(...argumentsFor(request, signal));
  };

  const wrap =
    (next: Send, hook: Hooks['send'][number]): Send =>
    (job, request) =>
      hook(job, request, next);

  const send: Send = (job, request) => (wrapped ??= hooks.send.reduceRight(wrap, transmit))(job, request);

  /** Nothing if the job must not go after all. */
  function prepare(job: Job): Item | undefined | PromiseLike<Item | undefined> {
    const holds = job.holds;
    const isStopped = (): boolean => !!job.outcome || job.holds.some((hold) => !holds.includes(hold));
    const itemFor = (request: Captured): Item | undefined => (isStopped() ? undefined : { job, request });
    const fail = (error: unknown): undefined => void jobs.reject(job, error);
    try {
      const prepared = fold(steps!, job.request, (step, request) => (isStopped() ? request : step(job, request)));
      return isPromise(prepared) ? prepared.then(itemFor, fail) : itemFor(prepared);
    } catch (error) {
      return fail(error);
    }
  }

  function sendPrepared(call: Call, items: Item[]): void {
    const [first] = items;
    if (items.length === 1 && call.jobs.length === 1) sendAlone(call, first!);
    else if (first) call.lane.planner!.send(call, items);
    else close(call);
  }

  // A promise's callback runs in the context that it was added in, whoever resolves the promise.
  function keepContext(job: Job): void {
    if (!job.resume && isWaiting(job)) void new Promise<Call>((resolve) => (job.resume = resolve)).then(start);
  }

  function start(call: Call): void {
    call.job.resume = undefined;
    steps ??= [...hooks.claim, ...hooks.rewrite, ...hooks.prepare];
    const prepared = call.jobs.map(prepare);
    const isItem = (item: unknown): item is Item => item !== undefined;
    if (!hooks.transact.length && !prepared.some(isPromise)) return sendPrepared(call, prepared.filter(isItem));
    // While a call waits to be sent, the user can change or a caller can abort.
    const isStillWanted = ({ job }: Item): boolean => jobs.admit(job);
    void Promise.all(prepared).then((items) => sendPrepared(call, items.filter(isItem).filter(isStillWanted)));
  }

  function depart(call: Call, sent: Job[]): void {
    call.sentAt = clock.now();
    for (const job of sent) job.timesSent++;
    for (const hook of hooks.onSend) hook(sent, call);
  }

  function finish(call: Call, job: Job, verdict: Verdict): void {
    conclude(job, verdict, call);
    close(call, verdict);
  }

  function land(call: Call, job: Job, result: Result): void {
    call.repliedAt = clock.now();
    const verdict = judge(job, result, call);
    if (isPromise(verdict)) void verdict.then((late) => finish(call, job, late));
    else finish(call, job, verdict);
  }

  function sendAlone(call: Call, { job, request }: Item): void {
    depart(call, [job]);
    let reply: Promise<Response>;
    // A task, or a wrapped fetch, may also throw or return a plain value.
    try {
      reply = Promise.resolve(send(job, request));
    } catch (error) {
      reply = Promise.reject(error);
    }
    reply.then(
      (value) => land(call, job, resultOf(job, value)),
      (error: unknown) => land(call, job, failure(error)),
    );
  }

  function conclude(job: Job, judged: Verdict, call: Call): void {
    const { result } = judged;
    if (job.outcome) return discard(responseOf(result));
    if (isThrottled(judged)) call.refused.push(job);
    const goesAgain = judged.kind === 'refused' || judged.kind === 'retry';
    const verdict: Verdict = goesAgain && !isResendable(job) ? { kind: 'final', result } : judged;
    if (verdict.kind === 'retry' ? verdict.usesAttempt : verdict.kind !== 'refused') job.attempts++;
    for (const hook of hooks.onVerdict) hook(job, verdict, call);
    if (verdict.kind !== 'refused' && verdict.kind !== 'retry') return jobs.end(job, verdict);
    discard(responseOf(job.lastResult));
    job.lastResult = result;
    if (verdict.kind === 'retry' && verdict.wait) jobs.wait(job, verdict.wait);
  }

  function close(call: Call, verdict?: Verdict): void {
    call.verdict = verdict;
    complete(call);
    for (const job of call.jobs) jobs.requeue(job);
  }

  return { keepContext, start, sendAlone, depart, send, judge, conclude, close };
}
