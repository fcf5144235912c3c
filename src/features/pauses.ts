import type { Core, Feature } from '../core/feature.js';
import type { Job } from '../core/model.js';
import type { Port } from '../core/port.js';
import { parseKey } from '../core/rule-key.js';
import { placesOf, type Address } from '../http/address.js';
import { addTo, deleteFrom } from '../utils/maps.js';
import { placeFor } from './place.js';

export interface PauseMembers {
  /** Holds every request, or those at and below a URL. Returns the function that undoes this pause and no other. */
  pause(this: void, url?: string | URL): () => void;
  /** Undoes each `pause` of this URL, or every pause. */
  resume(this: void, url?: string | URL): void;
  /** Whether everything is paused, or requests to this URL are. */
  isPaused(this: void, url?: string | URL): boolean;
}

const IS_PAUSED: Port<(address: Address) => boolean> = Symbol();

export const isPaused = (core: Core, job: Job): boolean => !!core.peer(IS_PAUSED)?.(job.request);

/** Lets the app hold requests and release them. */
export const pauses: Feature<{ members: PauseMembers }> = {
  name: 'pauses',
  setUp(core) {
    const hold = core.jobs.createHold('paused');
    /** For each paused place, the functions that undo its pauses. */
    const paused = new Map<string, Set<() => void>>();

    const covers = (address: Address | undefined): boolean =>
      paused.size > 0 && (paused.has('') || (!!address && placesOf(address).some((place) => paused.has(place))));

    function release(): void {
      hold.releaseAll();
      core.changed();
    }

    core.provide(IS_PAUSED, covers);

    return {
      gate(job) {
        // A `keepalive` request that is on its way may be the page's last.
        const isLeaving = job.phase === 'running' && job.request.init?.keepalive;
        return covers(job.request) && !isLeaving ? { kind: 'wait', hold } : undefined;
      },
      members: {
        isPaused: (url = '*') => covers(parseKey(url)[1]),
        pause(url) {
          const place = placeFor(url);
          function undo(): void {
            deleteFrom(paused, place, undo);
            release();
          }
          addTo(paused, place, undo);
          core.changed();
          return undo;
        },
        resume(url) {
          if (url === undefined) paused.clear();
          else paused.delete(placeFor(url));
          release();
        },
      },
    };
  },
};
