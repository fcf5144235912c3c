import type { Clock } from '../core/clock.js';
import type { Job } from '../core/model.js';
import type { Captured } from '../http/capture.js';
import { toRequest } from '../http/changes.js';
import { cloneOf } from '../http/clone.js';
import { orUndefined } from '../utils/or-undefined.js';
import { unwatched } from '../utils/unwatched.js';

/** Counts the bodies of `keepalive` requests, as the browser does. */
export interface Allowance {
  /** One that does not fit goes as an ordinary request, which arrives unless the page closes first. */
  fit(job: Job, request: Captured, isClosing: boolean): Captured | Promise<Captured>;
  /** Stops waiting for the sizes of bodies, because the page is closing. */
  hurry(): void;
  noteReply(job: Job, response: Response | undefined): void;
  /** Its attempt is over, or there will be none. */
  release(job: Job): void;
}

/** Browsers fail a `keepalive` request when the bodies of all those in flight would come to more. */
const ALLOWANCE = 65_536;
/** A browser counts a body until the whole reply is in, which is a little later than we hear of it. */
const COUNTED_AFTER_REPLY = 1000;

export const withKeepalive = (request: Captured, keepalive: boolean): Captured => ({
  ...request,
  init: { ...request.init, keepalive },
});

export function createAllowance(clock: Clock): Allowance {
  const inFlight = new Map<Job, { size: number; until: number; isDraining?: boolean }>();
  const measuring = new Set<() => void>();

  function count(job: Job, request: Captured, size: number): Captured {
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
    fit(job, request, isClosing) {
      const body = request.init?.body;
      if (!request.carrier) return count(job, request, body ? new Blob([body as BlobPart]).size : 0);
      // A `Request` tells its size only when it is read, which a closing page has no time for.
      if (isClosing) return count(job, request, 0);
      return new Promise<Blob | void>((resolve) => {
        measuring.add(resolve);
        void unwatched(toRequest(request).blob())
          .then(resolve)
          .then(() => measuring.delete(resolve));
      }).then((blob) => count(job, request, blob?.size ?? 0));
    },
    hurry: () => measuring.forEach((stop) => stop()),
    noteReply(job, response) {
      const counted = inFlight.get(job);
      if (!counted || !response?.body) return;
      // Chromium leaves a reply unfinished while nobody reads it, and callers of a beacon seldom do.
      counted.isDraining = true;
      const drained = orUndefined(() => cloneOf(response).body!.pipeTo(new WritableStream())) ?? Promise.resolve();
      void unwatched(drained).then(() => (counted.until = clock.now() + COUNTED_AFTER_REPLY));
    },
    release(job) {
      const counted = inFlight.get(job);
      if (counted && !counted.isDraining) counted.until = clock.now() + COUNTED_AFTER_REPLY;
    },
  };
}
