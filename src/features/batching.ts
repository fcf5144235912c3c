import type { Core, Feature } from '../core/feature.js';
import type { Job, Lane, Planner } from '../core/model.js';
import { aBoolean, isObject, orUnset } from '../utils/check.js';
import { listOf } from '../utils/list-of.js';
import { mayShare } from './users.js';

/** Made by `defineBatch` or one of the ready adapters, for a rule's `batch`. It brings the planner with it. */
export interface BatchAdapter {
  /** Jobs with the same key can share a call. There is none for a job that this adapter does not take. */
  keyOf(job: Job, core: Core): string | undefined;
  plan(lane: Lane, core: Core): Planner;
}

export interface BatchSettings {
  /** The bulk endpoints that can take this rule's requests. */
  batch?: BatchAdapter | BatchAdapter[] | false;
}

export interface BatchRequestOptions {
  /** `false` keeps the request out of batches. Default `true`. */
  batch?: boolean;
}

const isAdapter = (value: unknown): boolean => isObject(value) && 'plan' in value;

/** Lets a rule's adapters send its requests together. */
export const batching: Feature<{ settings: BatchSettings; requestOptions: BatchRequestOptions }> = {
  name: 'batching',
  checks: {
    settings: { batch: orUnset(['one or a list of batch adapters', (value) => [value].flat().every(isAdapter)]) },
    requestOptions: { batch: aBoolean },
  },
  setUp: (core) => ({
    group(job: Job<BatchSettings, BatchRequestOptions>) {
      if (job.options.batch === false || !mayShare(core)) return undefined;
      for (const adapter of listOf(job.route.settings.batch)) {
        const key = adapter.keyOf(job, core);
        if (key) return { key, plan: (lane) => adapter.plan(lane, core) };
      }
      return undefined;
    },
    onEnter: (job) => job.lane.planner?.onEnter(job),
    onMove: (job) => job.lane.planner?.onMove(job),
    onVerdict: (job, verdict, call) => job.lane.planner?.onVerdict(verdict, call),
    onRetryNow: () => core.lanes.all().forEach(({ planner }) => planner?.onRetryNow()),
  }),
};
