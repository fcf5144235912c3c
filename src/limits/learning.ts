/** A rate found by trial, for servers that refuse without saying what they allow. */
export interface Learning {
  /** When the current run of refusals began; 0 while the server accepts. */
  troubleSince: number;
  runSince: number;
  /** Requests accepted since `runSince`. */
  accepted: number;
  /** The learned time between requests; 0 while unpaced. */
  gap: number;
  /** How long the run was that the gap comes from: a guess at the server's window. */
  period: number;
  cleanRuns: number;
}

const SHORTEST_PROBE = 200;
const LONGEST_PROBE = 30_000;
const LONGEST_RUN = 60_000;

/** Returns how long to wait before the next probe. */
export function learnFromRefusal(state: Learning, now: number): number {
  state.troubleSince ||= now;
  return Math.min(Math.max((now - state.troubleSince) / 2, state.gap, SHORTEST_PROBE), LONGEST_PROBE);
}

export function learnFromSuccess(state: Learning, sentAt: number, hasRecovered: boolean, shouldPace: boolean): void {
  const elapsed = sentAt - state.runSince;
  const isRunOver = !state.troubleSince && elapsed >= (state.gap ? state.period : LONGEST_RUN);
  if (hasRecovered) {
    state.troubleSince = state.cleanRuns = 0;
    state.period = Math.min(elapsed, 2 * LONGEST_RUN);
    state.gap = shouldPace && state.accepted > 1 ? state.period / state.accepted : 0;
  } else if (isRunOver) {
    // A pace that was not even half used is forgotten. One that was is tried a little faster each time.
    state.gap *= state.accepted * state.gap > elapsed / 2 ? Math.max(0, 1 - ++state.cleanRuns / 100) : 0;
  }
  if (hasRecovered || isRunOver) {
    state.runSince = sentAt;
    state.accepted = 0;
  }
  state.accepted++;
}
