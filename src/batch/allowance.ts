// What has been found out about single jobs, so that they are not drawn into the same call in vain again.
import type { Job } from '../core/model.js';
import type { Captured } from '../http/capture.js';

export const DEFAULT_MAX_BYTES = 1_000_000;

const largestCalls = new WeakMap<Job, number>();

/** The most items of a call that has this job. */
export const largestCallFor = (job: Job): number => largestCalls.get(job) ?? Infinity;

export function limitCallsOf(job: Job, size: number): void {
  largestCalls.set(job, Math.min(Math.max(1, Math.floor(size)), largestCallFor(job)));
}

export const sendAloneNext = (job: Job): void => limitCallsOf(job, 1);

export const textLength = ({ init }: Captured): number => (typeof init?.body === 'string' ? init.body.length : 0);
