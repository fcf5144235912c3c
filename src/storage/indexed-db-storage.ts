import type { Host } from '../queue/host.js';
import { aFunction, aString, check, checkOptions } from '../request/check.js';
import { createAdoption } from './adoption.js';
import { createCounts } from './counts.js';
import { guardStored } from './guards.js';
import { createIntake } from './intake.js';
import { createLedger } from './ledger.js';
import { createListing } from './listing.js';
import { createLog } from './log.js';
import { mirrorRequests } from './mirror.js';
import { createOnce } from './once.js';
import { createPresence } from './presence.js';
import { createReachability } from './reachability.js';
import type { Shelf } from './shelf.js';
import { createTakeover } from './takeover.js';
import type { Outbox, ThrottlerStorage } from './types.js';
import { keepUp } from './upkeep.js';

export interface IndexedDbStorageOptions {
  /** Throttlers with the same name share their limits and stored requests. The database is `sluice-fetch:<name>`. */
  name: string;
}

function openOutbox(name: string, host: Host): Outbox {
  const closing = new AbortController();
  const { signal } = closing;
  const log = createLog(name, host);
  const presence = createPresence(host, log, signal, () => void adopt());
  const reachability = createReachability(host, signal);
  const takeover = createTakeover(host);
  const shelf: Shelf = {
    host,
    log,
    presence,
    reachability,
    filed: new Map(),
    handlers: new Set(),
    unseen: new Set(),
    written: Promise.resolve(),
    counts: createCounts(),
    onAbandoned: takeover.offer,
  };
  const adopt = createAdoption(shelf);
  host.ledger = createLedger(host, log, presence.tab, () => shelf.filed.size > 0);
  host.once = createOnce(host, log, presence);
  mirrorRequests(shelf, () => void adopt());
  guardStored(shelf);
  keepUp(shelf, adopt, signal);

  return {
    ...createListing(shelf),
    ready: adopt()
      .then(presence.surveyed)
      .then(adopt, () => {}),
    keep: createIntake(shelf, takeover),
    count: (place) => shelf.counts.at(host.user(), place),
    onResult(handler) {
      check(handler, aFunction, 'onResult', 'handler');
      shelf.handlers.add(handler);
      host.hasResultHandler = true;
      void adopt();
      return () => {
        shelf.handlers.delete(handler);
        host.hasResultHandler = shelf.handlers.size > 0;
      };
    },
    retryNow() {
      host.releaseAll('user');
      reachability.probeNow();
      void adopt();
    },
    async close(idle) {
      // These wait for a handler or another tab, and what they came to is on disk.
      for (const { job, record } of shelf.filed.values())
        if (job?.outcome && record) void record().then(() => host.finish(job, job.outcome!));
      await Promise.all([idle, shelf.written]);
      await log.transact(() => {}).catch(() => {});
      await presence.leave();
      closing.abort();
      await log.close();
    },
  };
}

/** Shares a throttler's limits among tabs and reloads, and holds its stored requests. */
export function indexedDbStorage(options: IndexedDbStorageOptions): ThrottlerStorage {
  checkOptions(options, { name: aString }, 'indexedDbStorage', ['name']);
  return { attach: (host) => openOutbox(`sluice-fetch:${options.name}`, host) };
}
