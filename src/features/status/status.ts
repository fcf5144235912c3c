import type { Feature } from '../../core/feature.js';
import { isWaiting } from '../../core/job.js';
import type { BlockedBy, Job } from '../../core/model.js';
import { aFunction, check } from '../../utils/check.js';
import { createSteadier } from '../../utils/steady.js';
import { tell } from '../../utils/tell.js';
import { blockedByOf } from '../blocked-by.js';
import { isAbandoned, followerOf } from '../dedupe.js';
import { etaOfAll } from '../forecast.js';
import { placeFor } from '../place.js';
import { storedOf } from '../stored.js';
import { createTallies, type Tally } from './tallies.js';

export interface Status {
  readonly waiting: number;
  readonly running: number;
  /** The current user's stored requests that have no outcome yet, in all tabs. */
  readonly stored: number;
  /** The length of `failed()`. */
  readonly failed: number;
  /** What holds up the request that has waited longest. */
  readonly blockedBy: BlockedBy | null;
}

/** A `url` narrows a member to the requests under a prefix of whole path segments. */
export interface StatusMembers {
  /** The same object until something in it changes. */
  status(this: void, url?: string | URL): Status;
  /** Calls the listener, at most once a tick, when a status may have changed. Returns the function that stops it. */
  subscribe(this: void, listener: (status: Status) => void): () => void;
  /** Resolves when nothing waits or runs, stored requests from earlier pages included. */
  idle(this: void, url?: string | URL): Promise<void>;
  /** Milliseconds until nothing waits; `Infinity` while that is not known. */
  eta(this: void, url?: string | URL): number;
}

function oldestWaiting({ jobs, waiting }: Tally): Job | undefined {
  if (waiting) for (const job of jobs) if (isWaiting(job)) return job;
  return undefined;
}

/** Tells the app how much waits, why, and for how long. */
export const status: Feature<{ members: StatusMembers }> = {
  name: 'status',
  setUp(core) {
    const tallies = createTallies(core);
    const steady = createSteadier<Status>();
    const listeners = new Set<(status: Status) => void>();
    let isNotifying = false;

    function statusAt(place: string): Status {
      const tally = tallies.at(place);
      const oldest = oldestWaiting(tally);
      const now: Status = {
        waiting: tally.waiting,
        running: tally.jobs.size - tally.waiting,
        stored: storedOf(core)?.count('stored', place) ?? 0,
        failed: storedOf(core)?.count('failed', place) ?? 0,
        blockedBy: oldest ? blockedByOf(core, oldest) : null,
      };
      return steady(place, (last) => (JSON.stringify(last) === JSON.stringify(now) ? last! : now));
    }

    function subscribe(listener: (status: Status) => void): () => void {
      check(listener, aFunction, 'subscribe', 'listener');
      listeners.add(listener);
      return () => void listeners.delete(listener);
    }

    function notify(): void {
      if (isNotifying || !listeners.size) return;
      isNotifying = true;
      queueMicrotask(() => {
        isNotifying = false;
        tell(listeners, statusAt(''));
      });
    }

    return {
      onChange: notify,
      onMove(job, from) {
        tallies.follow(job, from);
        notify();
      },
      onAnswer(job) {
        if (!isAbandoned(job)) return;
        tallies.follow(job, job.phase);
        notify();
      },
      members: {
        subscribe,
        status: (url) => statusAt(placeFor(url)),
        async idle(url) {
          const place = placeFor(url);
          await storedOf(core)?.ready;
          return new Promise((resolve) => {
            const stop = subscribe(() => {
              if (tallies.at(place).jobs.size) return;
              stop();
              resolve();
            });
            notify();
          });
        },
        eta(url) {
          const { jobs, waiting } = tallies.at(placeFor(url));
          return waiting && etaOfAll(core, (job) => jobs.has(followerOf(job)));
        },
      },
    };
  },
};
