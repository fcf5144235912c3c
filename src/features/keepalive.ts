import type { Feature } from '../core/feature.js';
import { isResendable, isWaiting } from '../core/job.js';
import type { Job } from '../core/model.js';
import { responseOf } from '../core/results.js';
import { orUndefined } from '../utils/or-undefined.js';
import { createAllowance, withKeepalive } from './keepalive-allowance.js';
import { orderingOf } from './ordering/ordering.js';
import type { OrderedJob } from './ordering/writes.js';
import { isPaused } from './pauses.js';
import { replaced } from './replace.js';
import { unresolvedIdOf } from './unresolved-ids.js';
import { belongsTo, currentUser } from './users.js';

let isClosing = false;

/** One listener for all throttlers, which stays: a page's last request may be called after `pagehide`. */
const notePage = ({ type }: Event): void => void (isClosing = type === 'pagehide');

const isHidden = (): boolean => isClosing || globalThis.document?.visibilityState === 'hidden';

const isUnsent = (job: Job): boolean => job.phase !== 'running' && !job.outcome;

const isOverwrittenBy = ({ request: earlier }: Job, { request: later }: Job): boolean =>
  earlier.method === 'PUT' && later.method === 'PUT' && earlier.url === later.url;

/** Sends the `keepalive` requests that still wait when the page is hidden or closes, and fits them in the allowance. */
export const keepalive: Feature = {
  name: 'keepalive',
  setUp(core) {
    const { jobs } = core;
    const unfinished = new Set<Job>();
    const allowance = createAllowance(core.clock);
    let listening: AbortController | undefined;

    /** Ordinary writes that are sent ahead of a `keepalive` one, and so must outlive the page too. */
    const takenAlong = new WeakSet<Job>();

    for (const type of ['pagehide', 'pageshow']) globalThis.addEventListener?.(type, notePage, true);

    const isOfCurrentUser = (job: Job): boolean => !!orUndefined(() => belongsTo(core, job, currentUser(core)));

    /** A page that is only hidden lives on, so its ordinary writes keep their order and limits. */
    const canBeTakenAlong = (job: OrderedJob): boolean =>
      unfinished.has(job) ||
      (isClosing &&
        !job.options.sequence &&
        isResendable(job) &&
        !jobs.isDurable(job) &&
        !isPaused(core, job) &&
        !unresolvedIdOf(core, job));

    /** The unsent writes in its way leave first, as they would have with fetch. */
    function sendAtOnce(job: OrderedJob): void {
      if (!isUnsent(job) || !isOfCurrentUser(job)) return;
      const inItsWay = orderingOf(core)?.allAheadOf(job).filter(isUnsent) ?? [];
      // Two PUTs to one URL that leave together may arrive in either order, so the older is dropped.
      let later: Job = job;
      for (const earlier of inItsWay.toReversed()) {
        if (isOverwrittenBy(earlier, later) && isWaiting(earlier) && !jobs.isDurable(earlier)) {
          jobs.end(earlier, replaced(earlier));
        } else if (isClosing) later = earlier;
        else break;
      }
      const ahead = inItsWay.filter(isUnsent);
      // It overtakes a write only if it would otherwise be lost, and never a step that it depends on.
      if (!ahead.every(canBeTakenAlong) && (!isClosing || job.options.sequence)) return;
      for (const each of [...ahead.filter(canBeTakenAlong), job]) {
        if (each !== job) takenAlong.add(each);
        if (isUnsent(each)) core.dispatcher.force(each);
      }
    }

    function sendAll(due: Job[]): void {
      if (isClosing) {
        allowance.hurry();
        // They get their share of the allowance before the ordinary writes that are taken along.
        for (const job of due) if (isUnsent(job)) void allowance.fit(job, job.request, true);
      }
      due.forEach(sendAtOnce);
    }

    function listen(): AbortController {
      const controller = new AbortController();
      const flush = (): void => sendAll([...unfinished]);
      const { signal } = controller;
      globalThis.addEventListener?.('pagehide', flush, { signal });
      globalThis.document?.addEventListener('visibilitychange', () => isHidden() && flush(), { signal });
      return controller;
    }

    return {
      onVerdict: (job, { result }) => allowance.noteReply(job, responseOf(result)),
      onMove(job, from) {
        if (from === 'running' || job.phase === 'ended') allowance.release(job);
        if (job.phase === 'ended' && unfinished.delete(job) && !unfinished.size) {
          listening?.abort();
          listening = undefined;
        }
      },
      onEnter(job) {
        // A durable job outlives the page anyway.
        if (!job.request.init?.keepalive || jobs.isDurable(job)) return;
        unfinished.add(job);
        listening ??= listen();
        if (isHidden()) sendAll([job]);
      },
      prepare(job, given) {
        // The size of a body that is not text is unknown, and one that is too large would fail.
        const request = takenAlong.delete(job) && !given.carrier ? withKeepalive(given, true) : given;
        return request.init?.keepalive ? allowance.fit(job, request, isClosing) : request;
      },
    };
  },
};
