// A bulk call that is refused as a whole says nothing of its items' routes: a limiter may guard only the endpoint, or
// dislike the call's size. So the wait falls on the requests that would share a call, and any other goes at once.
import type { Core } from '../core/feature.js';
import type { Job } from '../core/model.js';
import { deadlineOf } from '../core/patience.js';

export interface Pause {
  /** When the current run of refusals began, or 0 if a call has passed since. */
  since: number;
  until: number;
}

const SHORTEST_PAUSE = 300;
const LONGEST_PAUSE = 30_000;

/** Waits as long as the server asks, or else for half the time that it has been refusing. */
export function noteRefusal(pause: Pause, retryAfter: number | undefined, now: number): void {
  if (!pause.since || now > pause.until + LONGEST_PAUSE) pause.since = now;
  const backoff = Math.min((now - pause.since) / 2, LONGEST_PAUSE);
  pause.until = Math.max(pause.until, now + Math.max(retryAfter || backoff, SHORTEST_PAUSE));
}

export const canWaitOut = ({ since, until }: Pause, job: Job, { jobs }: Core): boolean =>
  until <= deadlineOf(job, jobs.isDurable(job), since);
