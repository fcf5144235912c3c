import type { Core, Feature } from '../core/feature.js';
import type { Call, Job, Lane, Planner, Verdict } from '../core/model.js';
import { aBoolean, isObject, orUnset } from '../utils/check.js';
import { listOf } from '../utils/list-of.js';
import { obtain } from '../utils/maps.js';
import { mayShare } from './users.js';

/** A planner, and what it has to hear of its lane's jobs. */
export interface BatchPlanner extends Planner {
  onEnter(job: Job): void;
  onMove(job: Job): void;
  onVerdict(verdict: Verdict, call: Call): void;
  onRetryNow(): void;
}

/** Made by `defineBatch` or one of the ready adapters, for a rule's `batch`. It brings the planner with it. */
export interface BatchAdapter {
  /** Jobs with the same key can share a call. There is none for a job that this adapter does not take. */
  keyOf(job: Job, core: Core): string | undefined;
  plan(lane: Lane, core: Core): BatchPlanner;
}

export interface BatchSettings {
  /** The bulk endpoints that can take this rule's requests. */
  batch?: BatchAdapter | BatchAdapter[] | false;
}

export interface BatchRequestOptions {
  /** `false` keeps the request out of batches. Default `true`. */
  batch?: boolean;
}

const planners = new WeakMap<Lane, BatchPlanner>();

const plannerOf = ({ lane }: Job): BatchPlanner | undefined => lane.planner && planners.get(lane);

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
        if (key) return { key, plan: (lane) => obtain(planners, lane, () => adapter.plan(lane, core)) };
      }
      return undefined;
    },
    onEnter: (job) => plannerOf(job)?.onEnter(job),
    onMove: (job) => plannerOf(job)?.onMove(job),
    onVerdict: (job, verdict, call) => plannerOf(job)?.onVerdict(verdict, call),
    onRetryNow: () => core.lanes.all().forEach((lane) => planners.get(lane)?.onRetryNow()),
  }),
};
