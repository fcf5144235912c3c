// The plain pause after a refusal. The feature `refusals` takes its place with pauses by route, which tabs can share.
import { collectionOf } from '../http/address.js';
import { obtain } from '../utils/maps.js';
import type { Core, Feature, Parts } from './feature.js';
import { expired, serverDeadlineOf } from './patience.js';

interface Pause {
  /** When the current run of refusals began, or 0 if a call has passed since. */
  since: number;
  until: number;
}

export const SHORTEST_PAUSE = 300;
export const LONGEST_PAUSE = 30_000;

/** Waits as long as the server asks, or else for half the time that it has been refusing. */
function noteRefusal(pause: Pause, retryAfter: number, now: number): void {
  if (!pause.since || now > pause.until + LONGEST_PAUSE) pause.since = now;
  const backoff = Math.min((now - pause.since) / 2, LONGEST_PAUSE);
  pause.until = Math.max(pause.until, now + Math.max(retryAfter || backoff, SHORTEST_PAUSE));
}

/** Holds the requests to a collection that has refused one. */
function pauseCollections({ clock, jobs, backlog }: Core): Parts {
  const hold = jobs.createHold('server');
  const pauses = new Map<string, Pause>();

  return {
    onVerdict({ request }, { retryAfter }) {
      if (retryAfter === undefined && !pauses.size) return;
      const collection = collectionOf(request);
      const pause = obtain(pauses, collection, () => ({ since: 0, until: 0 }));
      if (retryAfter !== undefined) noteRefusal(pause, retryAfter, clock.now());
      else if (pause.until <= clock.now()) pauses.delete(collection);
    },
    gate(job) {
      const pause = pauses.size && pauses.get(collectionOf(job.request));
      if (!pause || pause.until <= clock.now()) return undefined;
      const { since, until } = pause;
      if (until <= serverDeadlineOf(job, false, since, backlog)) return { kind: 'wait', hold, until };
      // The pause outlasts this job's patience. The server may be back early, so a job that has not been tried is sent.
      return job.lastResult && expired(job);
    },
    onRetryNow() {
      pauses.clear();
      hold.releaseAll();
    },
  };
}

/** `createCore` adds it by itself. `createThrottler` has `refusals`, and so does not bundle it. */
export const plainPause: Feature = { name: 'plainPause', setUp: pauseCollections };
