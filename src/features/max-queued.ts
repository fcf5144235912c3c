import type { Feature } from '../core/feature.js';
import { errorFor, isWaiting } from '../core/job.js';
import type { Job } from '../core/model.js';
import { cancelled } from '../core/results.js';
import { QueueFullError } from '../errors.js';
import { aCount, orUnset } from '../utils/check.js';
import { precedes } from '../utils/sorted-list.js';
import { replacingOf } from './replace.js';

export interface MaxQueuedSettings {
  /** Past this many waiting requests a call rejects with `QueueFullError`. Default 100,000. */
  maxQueued?: number | false;
}

const DEFAULT_MAX_QUEUED = 100_000;

const ruleOf = ({ route }: Job): string | undefined => route.sources.maxQueued;

/** Caps how many requests wait under one rule, so that a runaway producer gets errors and not all the memory. */
export const maxQueued: Feature<{ settings: MaxQueuedSettings }> = {
  name: 'maxQueued',
  checks: { settings: { maxQueued: orUnset(aCount) } },
  setUp(core) {
    const { jobs } = core;
    /** How many wait, by the key of the rule that sets their cap. */
    const counts = new Map<string | undefined, number>();

    const waitingBeside = (job: Job): number => counts.get(ruleOf(job)) ?? 0;
    const count = (job: Job, change: number): void => void counts.set(ruleOf(job), waitingBeside(job) + change);

    /** The job that a full `'lifo'` queue drops for this one: the oldest unstored one of the lowest priority. */
    function stalestBeside(job: Job): Job | undefined {
      const mayGiveWay = (other: Job): boolean => !jobs.isDurable(other) && ruleOf(other) === ruleOf(job);
      let stalest: Job | undefined;
      for (const list of core.lanes.all().flatMap(({ queued, held }) => [queued, held])) {
        const last = list.first()?.route.settings.order === 'lifo' ? list.findLast(mayGiveWay) : undefined;
        if (last && (!stalest || precedes(stalest, last))) stalest = last;
      }
      return stalest;
    }

    return {
      accept(job: Job<MaxQueuedSettings>) {
        const { maxQueued: cap, order } = job.route.settings;
        const most = cap || DEFAULT_MAX_QUEUED;
        if (waitingBeside(job) < most || replacingOf(core)?.wouldReplace(job)) return;
        const stalest = order === 'lifo' ? stalestBeside(job) : undefined;
        const error = errorFor(stalest ?? job, QueueFullError, `${most} requests are waiting already`);
        if (!stalest) throw error;
        jobs.end(stalest, cancelled(error));
      },
      onMove: (job, from) => count(job, Number(isWaiting(job)) - Number(isWaiting({ phase: from }))),
      onRules() {
        counts.clear();
        for (const job of jobs.all) if (isWaiting(job)) count(job, 1);
      },
    };
  },
};
