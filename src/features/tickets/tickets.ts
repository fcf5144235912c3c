import type { Core, Feature } from '../../core/feature.js';
import { makeCancellable } from '../../core/job.js';
import type { Job } from '../../core/model.js';
import { failure } from '../../core/results.js';
import { isWrite } from '../../core/safety.js';
import { unwatched } from '../../utils/unwatched.js';
import { isAbandoned } from '../dedupe.js';
import type { ReplaceOptions } from '../replace.js';
import { belongsTo, currentUser } from '../users.js';
import { resultOf, tellTicket, ticketOf, type Ticket } from './ticket.js';

export interface TicketMembers {
  /** Like `fetch`, but returns a ticket. */
  enqueue(this: void, input: RequestInfo | URL, init?: RequestInit): Ticket;
  /** This tab's unfinished tickets, oldest first. */
  tickets(this: void): Ticket<unknown>[];
}

/** A job for the ticket of a call that never enters the queue, which ends as `direct` does. */
function standIn(core: Core, input: unknown, init: RequestInit | undefined, direct: unknown): Job {
  const { url = input instanceof URL || typeof input === 'string' ? `${input}` : '', method = 'GET' } = Object(input);
  const request = { url, method: init?.method ?? method, origin: undefined, path: '', init: {}, carrier: undefined };
  const job = core.intake.createJob(request, {}, 0, core.clock.now());
  Promise.resolve(direct).then(
    (value) => core.jobs.end(job, { kind: 'final', result: { kind: 'value', value } }),
    (error: unknown) => core.jobs.end(job, { kind: 'final', result: failure(error) }),
  );
  return job;
}

/**
 * The ticket of a call. `accept` makes its job, and `bypass` runs it if it has none.
 * It never throws: bad arguments reject the result, as with fetch.
 */
export function issueTicket<Result>(
  core: Core,
  input: unknown,
  init: RequestInit | undefined,
  accept: () => Job<object, ReplaceOptions> | undefined,
  bypass: () => unknown,
): Ticket<Result> {
  let accepted: ReturnType<typeof accept>;
  let direct: unknown;
  try {
    accepted = accept();
    if (!accepted) direct = bypass();
  } catch (error) {
    direct = Promise.reject(error);
  }
  const job = accepted ?? standIn(core, input, init, direct);
  const ticket = ticketOf<Result>(core, job);
  const { promise } = resultOf(job);
  if (!accepted) return ticket;
  // These end in `failed()` or were meant to end, so it is no fault not to look at the result.
  if (core.jobs.isDurable(job) || accepted.options.replace) void unwatched(promise);
  core.jobs.enter(job);
  return ticket;
}

/** Gives the app a handle on each request, to watch and to steer it. */
export const tickets: Feature<{ members: TicketMembers }> = {
  name: 'tickets',
  setUp: (core) => ({
    onEnter(job) {
      // A ticket from `tickets()` can cut off only an attempt that left with a signal. For reads that is not worth the
      // cost. Nor does a `keepalive` write get one: with it, Firefox loses about half of those from a closing tab.
      if (isWrite(job) && !job.request.init?.keepalive) makeCancellable(job);
    },
    onAnswer: tellTicket,
    members: {
      enqueue: (input, init) =>
        issueTicket(
          core,
          input,
          init,
          () => core.intake.accept(input, init),
          () => core.network.pass(input, init),
        ),
      tickets() {
        const user = currentUser(core);
        return [...core.jobs.all]
          .filter((job) => belongsTo(core, job, user) && !isAbandoned(job))
          .map((job) => ticketOf(core, job));
      },
    },
  }),
};
