import type { AddsOf, Core, Feature } from '../core/feature.js';
import { errorFor } from '../core/job.js';
import type { Job } from '../core/model.js';
import type { CoreRequestOptions } from '../core/options.js';
import { UserChangedError } from '../errors.js';
import { addressOf } from '../http/address.js';
import { argumentsFor } from '../http/arguments.js';
import { capture, isRequest, readInit } from '../http/capture.js';
import { aFunction, check } from '../utils/check.js';
import { orUndefined } from '../utils/or-undefined.js';
import { NOTE_PASS } from './dedupe.js';
import type { DelayOptions } from './delays.js';
import type { OrderOptions } from './ordering/writes.js';
import { prepared, type PrepareSettings } from './prepare.js';
import type { ReplaceOptions } from './replace.js';
import type { Ticket } from './tickets/ticket.js';
import { issueTicket, tickets } from './tickets/tickets.js';
import type { TimeoutOptions } from './timeouts.js';
import { belongsTo, currentUser, setUserOf, userOf } from './users.js';

/** Its `fetch` goes on the slot that the task holds, through the `prepare` of the rule for its own URL. */
export type Task<Result = unknown> = (context: {
  signal: AbortSignal;
  fetch: typeof fetch;
}) => Result | PromiseLike<Result>;

export interface RunOptions extends CoreRequestOptions, DelayOptions, OrderOptions, ReplaceOptions, TimeoutOptions {
  signal?: AbortSignal;
}

export interface TaskMembers {
  /** Runs any task under the budget of `url`. It is never repeated. */
  run<Result>(this: void, url: string | URL, task: Task<Result>, options?: RunOptions): Ticket<Result>;
}

/** Each request is routed by its own URL, so one API's credentials never go to another. */
const fetchFor =
  (core: Core, task: Job): typeof fetch =>
  async (input, init) => {
    const source = isRequest(input) ? input : undefined;
    const address = orUndefined(() => addressOf(source?.url ?? `${input}`));
    if (!address?.origin) return core.network.send(input, init);
    let request = capture(address, source, init && readInit(init));
    const job: Job<PrepareSettings> = core.intake.createJob(request, task.options, task.serial, task.createdAt);
    if (job.route.settings.prepare && !job.route.settings.bypass) {
      setUserOf(job, userOf(task));
      request = await prepared(core, job, request);
      if (!belongsTo(core, job, currentUser(core))) throw errorFor(job, UserChangedError, 'its user has signed out');
    }
    const reply = core.network.send(...argumentsFor(request, request.init?.signal));
    core.peer(NOTE_PASS)?.(request.url, { method: request.method }, reply);
    return reply;
  };

/** Lets any work wait for a slot, as a request does. */
export const tasks: Feature<{ members: TaskMembers }, AddsOf<typeof tickets>> = {
  name: 'tasks',
  includes: [tickets],
  setUp: (core) => ({
    members: {
      run(url, task, options) {
        const { signal, ...throttle } = options ?? {};
        let job: Job | undefined;
        const start = (given: AbortSignal): unknown =>
          task({ signal: given, fetch: job ? fetchFor(core, job) : core.network.send });

        function accept(): Job | undefined {
          check(task, aFunction, 'run', 'task');
          job = core.intake.accept(url, { signal, throttle }, start);
          return job;
        }

        return issueTicket(core, url, undefined, accept, () => start(signal ?? AbortSignal.any([])));
      },
    },
  }),
};
