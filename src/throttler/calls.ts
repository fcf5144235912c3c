import type { Host } from '../queue/host.js';
import { failure, type Caller, type Job, type Task } from '../queue/job.js';
import { newJob } from '../queue/new-job.js';
import { aFunction, check } from '../request/check.js';
import type { Submitter } from './submit.js';
import { quiet, ticketOf } from './ticket.js';
import type { Throttler, Ticket } from './types.js';

/** The three ways in. None of them throws: bad arguments reject, as with fetch. */
export function createCalls(host: Host, { accept, submit }: Submitter): Pick<Throttler, 'fetch' | 'enqueue' | 'run'> {
  function ticketFor<Result>(input: RequestInfo | URL, init: RequestInit | undefined, task?: Task): Ticket<Result> {
    let caller!: Caller;
    let job: Job | undefined;
    let direct: unknown;
    const result = new Promise((resolve, reject) => (caller = { resolve, reject, isDeaf: true }));
    try {
      if (task !== undefined) check(task, aFunction, 'run', 'task');
      job = accept(input, init, task);
      if (!job)
        direct = task ? task({ signal: init?.signal ?? new AbortController().signal }) : host.fetch(input, init);
    } catch (error) {
      direct = Promise.reject(error);
    }
    const { url = String(input), method = init?.method ?? 'GET' } = Object(input) as Partial<Request>;
    const own =
      job ??
      newJob(
        { url, method, origin: undefined, path: '', init: undefined, carrier: undefined },
        {},
        null,
        ++host.serial,
        0,
      );
    const ticket = ticketOf<Result>(host, own, result);
    own.caller = caller;
    // These end in `failed()` or were meant to end, so it is no fault not to look at the result.
    if (own.keeper || own.options.replace) void quiet(result);
    if (job) submit(job);
    else
      Promise.resolve(direct).then(
        (value) => host.end(own, { value }),
        (error: unknown) => host.end(own, failure(error)),
      );
    return ticket;
  }

  return {
    fetch: (input, init) =>
      new Promise((resolve, reject) => {
        const job = accept(input, init);
        if (!job) return resolve(host.fetch(input, init));
        job.caller = { resolve, reject, isDeaf: false } as Caller;
        submit(job);
      }),
    enqueue: (input, init) => ticketFor(input, init),
    run: (url, task, { signal, ...throttle } = {}) => ticketFor(url, { signal, throttle }, task ?? null),
  };
}
