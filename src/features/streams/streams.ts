import type { Feature } from '../../core/feature.js';
import { isWaiting, makeCancellable } from '../../core/job.js';
import type { Call, Job, Result } from '../../core/model.js';
import { responseOf } from '../../core/results.js';
import { signalFor } from '../../core/sender.js';
import { withAbortReason } from '../../http/abort-reason.js';
import { hasBody, withBody } from '../../http/rebuild.js';
import { relay } from '../relay.js';
import { cancelIfDropped } from './dropped.js';
import { aConcurrency, streamLimitOf, type StreamSettings } from './settings.js';
import { createSharedSlots } from './shared-slots.js';

/** One attempt's hold on the budgets that count until the body ends. */
interface Slot {
  /** Each undoes one part of it, and may be called twice. */
  readonly releases: (() => void)[];
  call?: Call;
  open?: { response: Response; ended: Promise<void>; signal: AbortSignal };
}

const release = (slot: Slot): void => slot.releases.forEach((undo) => undo());

/** An error's body is often left unread, and a test double's may be no web stream. */
const isStreamed = (response: Response | undefined): boolean =>
  !!response?.ok && hasBody(response) && response.body instanceof ReadableStream;

/** A page that is left gives its shared slots away, but in the back/forward cache it would keep its connections. */
function hangUpOnLeaving(slot: Slot, wire: AbortController): void {
  const hangUp = (): void => wire.abort();
  globalThis.addEventListener?.('pagehide', hangUp);
  slot.releases.push(() => globalThis.removeEventListener?.('pagehide', hangUp));
}

/** The job keeps its answer for as long as it runs, which must not keep a dropped reply alive. */
function weakly(handedOut: WeakRef<Response>, inner: Response): Result {
  return {
    kind: 'reply',
    get response() {
      return handedOut.deref() ?? inner;
    },
  };
}

/** Lets `concurrency` count a request until its reply's body has ended, in this tab or in all of them. */
export const streams: Feature<{ settings: StreamSettings }> = {
  name: 'streams',
  checks: { settings: { concurrency: aConcurrency } },
  setUp(core) {
    const { jobs, line } = core;
    const shared = createSharedSlots(core);
    const slots = new Map<Job, Slot>();

    /** The call itself ends at the headers, when its meters must hear of it. A copy stays in its place. */
    function keepCounting(slot: Slot, call: Call): void {
      const standIn = { ...call };
      for (const budget of call.lane.budgets.filter(streamLimitOf)) {
        budget.calls.add(standIn);
        slot.releases.push(() => budget.calls.delete(standIn) && line.wake(budget));
      }
    }

    return {
      plan: (plan) => ({ ...plan, concurrency: streamLimitOf({ plan })?.max ?? plan.concurrency }),
      gate: shared.require,
      onChange: shared.freeUnused,
      onClose: (drained) => drained.then(shared.close),
      onMove(job, from) {
        if (job.phase === 'running' && job.lane.budgets.some(streamLimitOf)) {
          const freeShared = shared.use(job);
          slots.set(job, { releases: freeShared ? [freeShared] : [] });
        }
        const slot = from === 'running' && slots.get(job);
        if (from === 'queued' && job.phase !== 'running') shared.freeUnused();
        if (!slot) return;
        slots.delete(job);
        // A reply that was judged a failure must not keep the next attempt waiting.
        if (!slot.open || isWaiting(job)) release(slot);
      },
      onSend(sent, call) {
        const slot = slots.get(sent[0]!);
        if (slot) slot.call = call;
      },
      send(job, request, next) {
        const slot = slots.get(job);
        if (!slot || job.task) return next(job, request);
        makeCancellable(job);
        const signal = signalFor(job, request)!;
        const wire = new AbortController();
        if (job.lane.budgets.some((budget) => streamLimitOf(budget)?.shared)) hangUpOnLeaving(slot, wire);
        const init = { ...request.init, signal: AbortSignal.any([signal, wire.signal]) };
        return Promise.resolve(next(job, { ...request, init })).then((reply) => {
          if (signal.aborted || !isStreamed(reply)) return reply;
          const { body, ended } = relay(reply.body!, () => wire.abort());
          const response = withBody(reply, body);
          keepCounting(slot, slot.call!);
          slot.open = { response, signal, ended: ended.then(() => release(slot)) };
          return response;
        });
      },
      settle(job, { result }) {
        const open = slots.get(job)?.open;
        // A stored request's caller is answered by the outbox, once the outcome is on disk.
        if (!open || open.response !== responseOf(result) || jobs.isDurable(job)) return undefined;
        // A shared read's caller has left, or has been answered by `dedupe`.
        if (job.answer) return open.ended;
        const handedOut = withBody(open.response, cancelIfDropped(open.response.body!, open.signal));
        jobs.answer(job, weakly(new WeakRef(withAbortReason(handedOut, open.signal)), open.response));
        return open.ended;
      },
    };
  },
};
