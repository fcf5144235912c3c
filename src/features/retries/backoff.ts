import type { Job } from '../../core/model.js';

export interface RetryOptions {
  /** Attempts in all, the first included. Default 3, or 10 for a stored request. */
  attempts?: number;
  /** The first pause, in milliseconds. It doubles each time, and is jittered. Default 300. */
  minDelay?: number;
  /** The longest pause, in milliseconds. Default 30,000. */
  maxDelay?: number;
}

export interface BackoffSettings {
  /** How to repeat a failed request that is safe to repeat. `false` allows one attempt. */
  retry?: RetryOptions | false;
}

export function attemptsAllowed(job: Job<BackoffSettings>, isDurable: boolean): number {
  const { retry } = job.route.settings;
  return retry === false ? 1 : (retry?.attempts ?? (isDurable ? 10 : 3));
}

/** The pause after so many failures: between half and all of a doubling delay. */
export function backoffAfter(job: Job<BackoffSettings>, failures: number): number {
  const { minDelay = 300, maxDelay = 30_000 } = job.route.settings.retry || {};
  return Math.min(maxDelay, minDelay * 2 ** Math.max(0, failures - 1)) * (1 - Math.random() / 2);
}
