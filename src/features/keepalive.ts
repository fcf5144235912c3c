import type { Feature } from '../core/feature.js';
import { isResendable, isWaiting } from '../core/job.js';
import type { Job } from '../core/model.js';
import { responseOf } from '../core/results.js';
import type { Captured } from '../http/capture.js';
import { toRequest } from '../http/changes.js';
import { cloneOf } from '../http/clone.js';
import { orUndefined } from '../utils/or-undefined.js';
import { unwatched } from '../utils/unwatched.js';
import { orderingOf } from './ordering/ordering.js';
import type { OrderedJob } from './ordering/writes.js';
import { isPaused } from './pauses.js';
import { replaced } from './replace.js';
import { belongsTo, currentUser } from './users.js';

/** Browsers fail a `keepalive` request when the bodies of all those in flight would come to more. */
const ALLOWANCE = 65_536;
/** A browser counts a body until the whole reply is in, which is a little later than we hear of it. */
const COUNTED_AFTER_REPLY = 1000;

let isClosing = false;

/** One listener for all throttlers, which stays: a page's last request may be called after `pagehide`. */
const notePage = ({ type }: Event): void => void (isClosing = type === 'pagehide');

const isHidden = (): boolean => isClosing || globalThis.document?.visibilityState === 'hidden';

const isUnsent = (job: Job): boolean => job.phase !== 'running' && !job.outcome;

const isOverwrittenBy = ({ request: earlier }: Job, { request: later }: Job): boolean =>
  earlier.method === 'PUT' && later.method === 'PUT' && earlier.url === later.url;

const withKeepalive = (request: Captured, keepalive: boolean): Captured => ({
  ...request,
  init: { ...request.init, keepalive },
});

const textSizeOf = ({ init }: Captured): number => (init?.body ? new Blob([init.body as BlobPart]).size : 0);

function sizeOf(request: Captured): number | Promise<number> {
  if (!request.carrier) return textSizeOf(request);
  // A page that may be closing has no time to read a body.
  if (isHidden()) return 0;
  return toRequest(request)
    .blob()
    .then(
      ({ size }) => size,
      () => 0,
    );
}

/** Sends the `keepalive` requests that still wait when the page is hidden or closes, and fits them in the allowance. */
export const keepalive: Feature = {
  name: 'keepalive',
  setUp(core) {
    const { clock, jobs } = core;
    const unfinished = new Set<Job>();
    const inFlight = new Map<Job, { size: number; until: number; isDraining?: boolean }>();
    let listening: AbortController | undefined;

    /** Ordinary writes that are sent ahead of a `keepalive` one, and so must outlive the page too. */
    const takenAlong = new WeakSet<Job>();

    for (const type of ['pagehide', 'pageshow']) globalThis.addEventListener?.(type, notePage, true);

    const isUsers = (job: Job): boolean => !!orUndefined(() => belongsTo(core, job, currentUser(core)));

    const canBeTakenAlong = (job: Job): boolean =>
      unfinished.has(job) ||
      (isResendable(job) &&
        !jobs.isDurable(job) &&
        !isPaused(core, job) &&
        !core.peer<{ unresolvedIn(job: Job): readonly string[] }>('tempIds')?.unresolvedIn(job).length);

    /** The unsent writes in its way leave first, as they would have with fetch. */
    function sendAtOnce(job: OrderedJob): void {
      if (!isUnsent(job) || !isUsers(job)) return;
      const line = [...(orderingOf(core)?.allAheadOf(job) ?? []), job].filter(isUnsent);
      // Two that leave together may arrive in either order.
      for (const [index, later] of line.slice(1).entries()) {
        const earlier = line[index]!;
        if (isOverwrittenBy(earlier, later) && isWaiting(earlier) && !jobs.isDurable(earlier)) {
          jobs.end(earlier, replaced(earlier));
        }
      }
      const ahead = line.filter((other) => other !== job && isUnsent(other));
      // It overtakes a write only if it would otherwise be lost, and never a step that it depends on.
      if (!ahead.every(canBeTakenAlong) && (!isClosing || job.options.sequence)) return;
      for (const each of [...ahead.filter(canBeTakenAlong), job]) {
        if (each !== job) takenAlong.add(each);
        if (isUnsent(each)) core.dispatcher.force(each);
      }
    }

    /** They get their share of the allowance before those that are taken along. */
    function sendAll(due: Job[]): void {
      for (const job of due) if (isUnsent(job) && !job.request.carrier) fit(job, job.request, textSizeOf(job.request));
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

    /** One that does not fit goes as an ordinary request, which arrives unless the page closes first. */
    function fit(job: Job, request: Captured, size: number): Captured {
      let used = 0;
      for (const [other, counted] of inFlight) {
        if (other === job || counted.until < clock.now()) inFlight.delete(other);
        else used += counted.size;
      }
      if (used + size > ALLOWANCE) return withKeepalive(request, false);
      if (size) inFlight.set(job, { size, until: Infinity });
      return request;
    }

    return {
      onVerdict(job, { result }) {
        const counted = inFlight.get(job);
        const response = responseOf(result);
        if (!counted || !response?.body) return;
        // Chromium leaves a reply unfinished while nobody reads it, and callers of a beacon seldom do.
        counted.isDraining = true;
        const drained = orUndefined(() => cloneOf(response).body!.pipeTo(new WritableStream())) ?? Promise.resolve();
        void unwatched(drained).then(() => (counted.until = clock.now() + COUNTED_AFTER_REPLY));
      },
      onMove(job, from) {
        if (!inFlight.size && !unfinished.size) return;
        const counted = inFlight.get(job);
        const isOver = from === 'running' || job.phase === 'ended';
        if (counted && isOver && !counted.isDraining) counted.until = clock.now() + COUNTED_AFTER_REPLY;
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
        if (!request.init?.keepalive) return request;
        const size = sizeOf(request);
        return typeof size === 'number' ? fit(job, request, size) : size.then((read) => fit(job, request, read));
      },
    };
  },
};
