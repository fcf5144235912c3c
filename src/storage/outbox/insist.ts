import type { Clock } from '../../core/clock.js';
import type { Draft } from '../log/draft.js';
import type { Log } from '../log/log.js';

export type InsistentStep = (draft: Draft, isMinimal: boolean) => unknown;

/**
 * Runs a step until the disk takes it. Resolves after the first try, to whether that was enough. If the disk is full,
 * or still fails after a pause, the step is also tried with `isMinimal`, and then leaves out what it can do without.
 */
export type Insist = (step: InsistentStep) => Promise<boolean>;

const RETRY_AFTER = 1000;

export function createInsist(log: Log, clock: Clock, isClosed: () => boolean): Insist {
  async function attempt(step: InsistentStep, isRetry: boolean): Promise<boolean> {
    try {
      await log
        .transact((draft) => step(draft, false), true)
        .catch((error: Error) => {
          if (!isRetry && (error.cause as Error | undefined)?.name !== 'QuotaExceededError') throw error;
          return log.transact((draft) => step(draft, true), true);
        });
      return true;
    } catch {
      if (!isClosed()) clock.after(RETRY_AFTER, () => void attempt(step, true));
      return false;
    }
  }

  return (step) => attempt(step, false);
}
