import type { AddsOf, Feature } from '../core/feature.js';
import { isWaiting } from '../core/job.js';
import type { FailureReason, Job, Result } from '../core/model.js';
import { errorOf, responseOf } from '../core/results.js';
import { aFunction, check, oneOf } from '../utils/check.js';
import { addTo, deleteFrom } from '../utils/maps.js';
import { tell } from '../utils/tell.js';
import { ticketOf, type Ticket } from './tickets/ticket.js';
import { tickets } from './tickets/tickets.js';

interface TicketEvent {
  ticket: Ticket<unknown>;
  /** Its time in the queue so far, in milliseconds. */
  waited: number;
  /** Its time on the network so far, in milliseconds. */
  ran: number;
}

interface Reply {
  /** Read its status and headers only: the body is the caller's. */
  response?: Response;
  error?: unknown;
}

export interface ThrottlerEvents {
  queued: TicketEvent;
  /** An attempt has been sent. Requests that share a bulk call have the same `batch`. */
  started: TicketEvent & { batch?: number };
  /** An attempt failed or was throttled, and the request waits for another. */
  retrying: TicketEvent & Reply;
  finished: TicketEvent & Reply & { reason?: FailureReason };
  /** Storage or a hook failed where no caller would hear of it. */
  error: { error: unknown; ticket?: Ticket<unknown> };
}

export interface EventMembers {
  /** Returns the function that stops listening. */
  on<Type extends keyof ThrottlerEvents>(
    this: void,
    type: Type,
    listener: (event: ThrottlerEvents[Type]) => void,
  ): () => void;
}

const replyIn = (result: Result | undefined): Reply => ({ response: responseOf(result), error: errorOf(result) });

/** Tells the app of each step in a request's life. It costs next to nothing while nobody listens. */
export const events: Feature<{ members: EventMembers }, AddsOf<typeof tickets>> = {
  name: 'events',
  includes: [tickets],
  setUp(core) {
    const listeners = new Map<keyof ThrottlerEvents, Set<(event: never) => void>>();
    const timeOnNetwork = new WeakMap<Job, number>();
    /** Jobs that have a verdict and are about to wait again, unless they cannot wait that long. */
    const retrying = new WeakSet<Job>();
    /** Jobs whose caller has the reply while its body still arrives, and since when. */
    const openedAt = new WeakMap<Job, number>();

    function emit(type: keyof ThrottlerEvents, job: Job | undefined, details?: object): void {
      const interested = listeners.get(type);
      if (!interested) return;
      const now = core.clock.now();
      const ran = job ? (timeOnNetwork.get(job) ?? 0) + now - (openedAt.get(job) ?? now) : 0;
      const about = job && { ticket: ticketOf(core, job), ran, waited: now - job.createdAt - ran };
      const event: unknown = { ...about, ...details };
      // Later, so that a listener which steers the queue never finds it half way through a step.
      queueMicrotask(() => tell(interested, event as never));
    }

    return {
      onMove(job, from) {
        if (!listeners.size) return;
        if (job.phase === 'settling' && job.answer) openedAt.set(job, core.clock.now());
        if (from === 'new') emit('queued', job);
        if (from === 'running' && isWaiting(job) && retrying.delete(job))
          emit('retrying', job, replyIn(job.lastResult));
        if (job.phase !== 'ended') return;
        const outcome = job.outcome!;
        emit('finished', job, {
          ...replyIn(outcome.result),
          reason: outcome.kind === 'gave-up' ? outcome.reason : undefined,
        });
      },
      onSend(jobs, { id }) {
        for (const job of jobs) emit('started', job, { batch: jobs.length > 1 ? id : undefined });
      },
      onVerdict(job, { kind }, { sentAt, repliedAt }) {
        if (kind === 'final' && !listeners.size) return;
        timeOnNetwork.set(job, (timeOnNetwork.get(job) ?? 0) + repliedAt - sentAt);
        if (kind === 'retry' || kind === 'refused') retrying.add(job);
      },
      onError: (error, job) => emit('error', job, { error }),
      members: {
        on(type, listener) {
          check(type, oneOf('queued', 'started', 'retrying', 'finished', 'error'), 'on', 'type');
          check(listener, aFunction, 'on', 'listener');
          addTo(listeners, type, listener);
          return () => deleteFrom(listeners, type, listener);
        },
      },
    };
  },
};
