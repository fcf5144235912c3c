// A job that was too large for a call, or was in one that the server refused, is from then on put only in smaller ones.
import type { Job } from '../core/model.js';

const largestCalls = new WeakMap<Job, number>();

/** The most items of a call that has this job. */
export const largestCallFor = (job: Job): number => largestCalls.get(job) ?? Infinity;

export function limitCallsOf(job: Job, size: number): void {
  largestCalls.set(job, Math.min(Math.max(1, Math.floor(size)), largestCallFor(job)));
}

export const sendAloneNext = (job: Job): void => limitCallsOf(job, 1);
