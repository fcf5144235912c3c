import { learnFromRecovery, learnFromSuccess, probeWait, showsRate, type Learning } from './learning.js';
import { cycleOf, type Limit } from './limit.js';
import { observeQuota, quotaAllowsAt, type KnownQuota, type Reading } from './quota.js';
import type { Slots } from './slots.js';

/** What the server has told a budget. */
export interface Feedback extends Learning {
  quota?: KnownQuota;
  pausedUntil: number;
  /** The end of the pause of each refused method and path. */
  pausedPaths: Record<string, number>;
  refusedPath?: string;
  /** The latest refusal was plainly a rate limit's, and gave no time to wait. */
  isBlind: boolean;
}

/** What one reply means for its budget. */
export interface Observation extends Reading {
  /** The method and path that was refused, if the reply was a refusal or looked like one. */
  refused?: string;
  /** It may as well be an outage: a bare 503, or a network error. */
  isDoubtful?: boolean;
  /** For how long this request has been refused while others get through. */
  singledOutFor?: number;
  /** How many of its requests got through, if it is a batch whose items count one by one. */
  accepted?: number;
  retryAfter?: number;
  /** The budget's own, which can hold a probe back too. */
  limits: Limit[];
}

// One route's long pause must not hold its whole origin, so after this the others try again.
export const WHOLE_PAUSE = 5000;
// When refusals go on, the refused path waits this much longer than the rest, so that another one probes.
const HEAD_START = 100;
const LATEST_PROBE = 2000;

const pauseOfRefusedPath = ({ pausedPaths, refusedPath }: Feedback): number => pausedPaths[refusedPath!] ?? 0;

function observeRefusal(state: Feedback & Slots, path: string, observation: Observation): void {
  const { sentAt, repliedAt, retryAfter, quota, singledOutFor, isDoubtful } = observation;
  const { pausedPaths } = state;
  const isSpent = quota?.remaining === 0;
  const told = retryAfter ?? (isSpent ? quota.resetIn : 0);
  if (singledOutFor && !isSpent) {
    pausedPaths[path] = repliedAt + Math.max(told, singledOutFor);
    // Under a pace found by trial, it is as likely to have met the limit more than once.
    if (!state.gap) return;
  }
  let until = repliedAt + (isSpent ? told : Math.min(told, WHOLE_PAUSE));
  if (told > WHOLE_PAUSE) pausedPaths[path] = repliedAt + told;
  // Requests that were already on their way say nothing new.
  if (sentAt >= state.refusedAt) {
    if (!state.troubleSince) state.strikes++;
    // A second route is refused too, so the limit is not the first one's alone.
    else if (path !== state.refusedPath) until = Math.max(until, pauseOfRefusedPath(state));
    state.troubleSince ||= repliedAt;
    state.refusedAt = repliedAt;
    state.refusedPath = path;
    state.isBlind = !told && !isDoubtful;
    // A server that keeps naming tiny waits is not hammered either.
    until = Math.max(until, repliedAt + Math.min(probeWait(state, repliedAt), told ? 1000 : Infinity));
    if (told <= WHOLE_PAUSE && repliedAt > state.troubleSince + WHOLE_PAUSE) pausedPaths[path] = until + HEAD_START;
  }
  if (isSpent && state.quota) state.quota.resetAt = until;
  state.pausedUntil = Math.max(state.pausedUntil, until);
}

/** Ends the run of refusals, if this reply shows that it is over. */
function followTrouble(state: Feedback, { sentAt, refused }: Observation, cycle: number): void {
  // Time in which nobody asked says nothing of how long the server went on refusing.
  if (sentAt >= Math.max(state.pausedUntil, pauseOfRefusedPath(state)) + state.gap + LATEST_PROBE + cycle) {
    state.troubleSince = 0;
    state.marks = [];
  } else if (!refused && sentAt >= state.refusedAt) {
    for (const path in state.pausedPaths)
      if (state.pausedPaths[path]! <= sentAt + HEAD_START) delete state.pausedPaths[path];
    // A rate is worth guessing only when nothing else explains the refusals.
    const isExplained = state.quota || (!state.gap && pauseOfRefusedPath(state));
    learnFromRecovery(state, sentAt, !isExplained && showsRate(state, sentAt, state.isBlind, cycle));
  }
}

export function observe(state: Feedback & Slots, observation: Observation): void {
  const { sentAt, refused, requests, accepted, limits } = observation;
  observeQuota(state, observation);
  if (state.troubleSince) followTrouble(state, observation, Math.max(0, ...limits.map(cycleOf)));
  if (!refused || accepted) learnFromSuccess(state, sentAt, refused ? accepted! : requests);
  if (refused) observeRefusal(state, refused, observation);
}

/** When to look again whether the server would take so many more requests; no later than `now` if it would. */
export function welcomeAt(state: Feedback & Slots, requests: number, now: number): number {
  const time = Math.max(state.pausedUntil, state.takenAt + state.gap * requests);
  if (time > now) return time;
  // After a refusal, one goes first.
  if (state.troubleSince && state.requests + requests > 1) return state.dueAt;
  return state.quota ? quotaAllowsAt(state, state.quota, requests, now) : 0;
}
