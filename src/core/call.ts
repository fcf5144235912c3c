import { costOf } from './job.js';
import { LONGEST_PAD } from './limit.js';
import type { Call, Job } from './model.js';

/** A call of one job that has just been given its slot. */
export const createCall = (id: number, job: Job, now: number): Call => ({
  id,
  lane: job.lane,
  job,
  jobs: [job],
  refused: [],
  requests: 1,
  cost: costOf(job),
  priority: job.priority,
  takenAt: now,
  sentAt: 0,
  repliedAt: 0,
  arrivedBy: now + LONGEST_PAD,
  verdict: undefined,
});
