import type { Job } from '../core/model.js';
import type { BatchAdapter } from '../features/batching.js';
import type { OrderOptions } from '../features/ordering/writes.js';
import type { TimeoutOptions } from '../features/timeouts.js';
import { aBoolean, aFunction, checkOptions } from '../utils/check.js';
import { groupOf, kindOf } from './grouping.js';
import { createHealth } from './health.js';
import { createPlanner } from './planner.js';
import { batchChecks, type BatchProtocol } from './protocol.js';
import { createSizing } from './sizing.js';
import { unpackStream } from './unpack-stream.js';
import { unpackWhole, type Unpack } from './unpack.js';

export type { BatchAdapter };

const DEFAULT_MAX_SIZE = 100;
let defined = 0;

/** Turns a bulk protocol into an adapter for a rule's `batch`. */
export function defineBatch(protocol: BatchProtocol): BatchAdapter & { protocol: BatchProtocol } {
  const checks = {
    ...batchChecks,
    group: aFunction,
    accepts: aFunction,
    encode: aFunction,
    decode: aFunction,
    decodeStream: aFunction,
    decodesErrors: aBoolean,
    keepsOrder: aBoolean,
    carriesHeaders: aBoolean,
  };
  const decoder = protocol?.decodeStream ? 'decodeStream' : 'decode';
  checkOptions(protocol, checks, 'defineBatch', ['match', 'encode', decoder]);
  return createAdapter(protocol, protocol.decodeStream && unpackStream);
}

/** For the ready adapters, which need no checks of their protocols, and most of them no code for streams. */
export function createAdapter(
  protocol: BatchProtocol,
  unpack: Unpack = unpackWhole,
): BatchAdapter & { protocol: BatchProtocol } {
  const id = ++defined;
  const sizing = createSizing(protocol.maxSize ?? DEFAULT_MAX_SIZE);
  const endpoint = { protocol, sizing, health: createHealth(), passedAt: 0, pausedUntil: 0 };
  return {
    protocol,
    keyOf(job: Job<object, OrderOptions & TimeoutOptions>, core) {
      try {
        const group = groupOf(protocol, job);
        // A sequence's steps may be of several kinds, so they have one lane, where the planner tells them apart.
        return group && id + group + (job.options.sequence ? 'step' : kindOf(job));
      } catch (error) {
        // A broken `match` must not lose a stored write, which can still go alone.
        if (core.jobs.isDurable(job)) return undefined;
        throw error;
      }
    },
    plan: (lane, core) => createPlanner(endpoint, unpack, lane, core),
  };
}
