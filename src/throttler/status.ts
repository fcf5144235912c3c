import { BACK_OF_THE_LINE, blockedBy, etaOf, timeUntil } from '../queue/forecast.js';
import type { Host } from '../queue/host.js';
import { isWaiting, type Job, type Phase } from '../queue/job.js';
import type { Lane } from '../queue/lanes.js';
import { placeOf, placesOf } from '../request/address.js';
import { aFunction, check } from '../request/check.js';
import type { Outbox } from '../storage/types.js';
import { tell } from './events.js';
import { parseKey } from './router.js';
import type { Status, Throttler } from './types.js';

/** The jobs at or below one place. It is counted once, when first asked for, and kept up from then on. */
interface Scope {
  jobs: Set<Job>;
  waiting: number;
  /** How many of its jobs wait in each lane. */
  lanes: Map<Lane, number>;
  status?: Status;
}

const MAX_SCOPES = 1000;

/** The place that a member's `url` stands for; `''` for everywhere. */
export function scopeKey(url: string | URL | undefined): string {
  const address = url === undefined ? undefined : parseKey(url)[1];
  return address ? placeOf(address) : '';
}

const waits = (phase: Phase): number => Number(phase === 'queued' || phase === 'held');

export interface StatusBoard extends Pick<Throttler, 'status' | 'subscribe' | 'idle' | 'eta'> {
  /** Jobs have changed lanes. */
  recount(): void;
}

export function createStatusBoard(host: Host, outbox: Outbox | undefined): StatusBoard {
  const scopes = new Map<string, Scope>();
  const listeners = new Set<(status: Status) => void>();
  let isNotifying = false;
  let viewer: string | null = null;

  function count(scope: Scope | undefined, job: Job, from: Phase): void {
    // Another user's stored requests wait for that user, however long that is.
    if (!scope || (job.options.persist && job.user !== viewer)) return;
    const change = waits(job.phase) - waits(from);
    const inLane = (scope.lanes.get(job.lane) ?? 0) + change;
    scope.waiting += change;
    if (inLane) scope.lanes.set(job.lane, inLane);
    else scope.lanes.delete(job.lane);
    if (job.phase === 'ended') scope.jobs.delete(job);
    else scope.jobs.add(job);
  }

  function scopeAt(place: string): Scope {
    const user = host.user();
    if (user !== viewer) scopes.clear();
    viewer = user;
    let scope = scopes.get(place);
    if (!scope) {
      if (scopes.size >= MAX_SCOPES) scopes.delete(scopes.keys().next().value!);
      scopes.set(place, (scope = { jobs: new Set(), waiting: 0, lanes: new Map() }));
      for (const job of host.jobs)
        if (!place || `${placeOf(job.request)}/`.startsWith(`${place}/`)) count(scope, job, 'new');
    }
    return scope;
  }

  function oldestWaiting({ jobs, waiting }: Scope): Job | undefined {
    if (waiting) for (const job of jobs) if (isWaiting(job)) return job;
    return undefined;
  }

  function status(url?: string | URL): Status {
    const place = scopeKey(url);
    const scope = scopeAt(place);
    const { waiting, jobs } = scope;
    const oldest = oldestWaiting(scope);
    const [stored, failed] = outbox?.count(place) ?? [0, 0];
    const next = {
      waiting,
      running: jobs.size - waiting,
      stored,
      failed,
      blockedBy: oldest ? blockedBy(host, oldest) : null,
    };
    if (JSON.stringify(next) !== JSON.stringify(scope.status)) scope.status = next;
    return scope.status!;
  }

  function subscribe(listener: (status: Status) => void): () => void {
    check(listener, aFunction, 'subscribe', 'listener');
    listeners.add(listener);
    return () => void listeners.delete(listener);
  }

  host.changed = () => {
    if (isNotifying || !listeners.size) return;
    isNotifying = true;
    queueMicrotask(() => {
      isNotifying = false;
      tell(listeners, status());
    });
  };

  host.hooks.move.push((job, from) => {
    if (scopes.size) for (const place of ['', ...placesOf(job.request)]) count(scopes.get(place), job, from);
    host.changed();
  });

  return {
    status,
    subscribe,
    recount: () => scopes.clear(),
    async idle(url) {
      const place = scopeKey(url);
      await outbox?.ready;
      return new Promise((resolve) => {
        const stop = subscribe(() => {
          if (scopeAt(place).jobs.size) return;
          stop();
          resolve();
        });
        host.changed();
      });
    },
    eta(url) {
      const scope = scopeAt(scopeKey(url));
      const oldest = oldestWaiting(scope);
      const now = host.clock.now();
      let eta = oldest ? etaOf(host, oldest) : 0;
      const seen = new Set();
      for (const [lane, waiting] of scope.lanes) {
        // Held jobs mostly wait for each other, so they go one call at a time.
        const held = Math.min(lane.held, waiting);
        eta = Math.max(eta, (lane.batcher?.callsFor(held) ?? held) * lane.listener.duration);
        if (held || !seen.has(lane.stop)) eta = Math.max(eta, timeUntil(lane, BACK_OF_THE_LINE, held, now));
        seen.add(lane.stop);
      }
      return eta;
    },
  };
}
