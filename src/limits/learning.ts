/** How many requests had been accepted before a time. */
type Mark = [time: number, accepted: number];

/** A rate found by trial, for servers that refuse without saying what they allow. */
export interface Learning {
  /** When the current run of refusals began; 0 while the server accepts. */
  troubleSince: number;
  /** The latest refusal of a request that was sent after the one before. */
  refusedAt: number;
  recoveredAt: number;
  /** Requests accepted since `recoveredAt`. */
  accepted: number;
  /** The moments since then at which the traffic grew denser. One of them began the rush that gets refused. */
  marks: Mark[];
  /** The learned time between requests; 0 while unpaced. */
  gap: number;
  /** A guess at the server's window, and so the shortest trial of a gap. While unpaced, how long it last refused. */
  period: number;
  trial: Mark;
  /** A gap that the last run of refusals showed to be too short. */
  refusedGap: number;
  /** How many runs of refusals in a row came at a longer gap than the one before. */
  misses: number;
  /** The least share by which the gap is shortened next. */
  step: number;
}

export const LONGEST_GAP = 60_000;
const SHORTEST_PROBE = 200;
const LONGEST_PROBE = 30_000;
const PROBE_GROWTH = 0.4;
const TRIAL = 30;
const FIRST_STEP = 0.005;
const BOLDEST_STEP = 0.4;
const MOST_MISSES = 4;
const MARGIN = 1.02;
const LONG_RUN = 20;
const JITTER_SPAN = 1000;
const REPEAT_WITHIN = 10_000;

/** How long to wait after a refusal that names no time. */
export function probeWait({ troubleSince, recoveredAt, period, gap }: Learning, now: number): number {
  // Refusals that soon come again at full speed will last about as long as before.
  const expected = !gap && troubleSince < recoveredAt + REPEAT_WITHIN ? period / 2 : 0;
  return Math.min(Math.max((now - troubleSince) * PROBE_GROWTH, expected, SHORTEST_PROBE), LONGEST_PROBE);
}

const gapBetween = (from: Mark, to: Mark): number => (to[0] - from[0]) / (to[1] - from[1]);

/** The server accepts again. Sets the gap to the best rate that it has been seen to keep up, its refusals included. */
export function learnFromRecovery(state: Learning, sentAt: number, shouldPace: boolean): void {
  const { gap, accepted, refusedAt } = state;
  const lasted = sentAt - state.troubleSince;
  const end: Mark = [sentAt, accepted];
  const [start] = state.marks.toSorted((a, b) => gapBetween(a, end) - gapBetween(b, end));
  // A true limit refuses at about the same gap each time. Refusals that go on as it grows are not cured by pacing.
  state.misses = gap > state.refusedGap * MARGIN ? state.misses + 1 : 0;
  if (start && shouldPace && state.misses < MOST_MISSES) {
    state.gap = Math.min(gapBetween(start, end) * MARGIN, 4 * gap || Infinity, LONGEST_GAP);
    // A wait may have hidden when the refusals ended, but a server that takes many at once seldom allows much more.
    const likelyShare = 0.8 - 1.5 / (accepted - start[1]);
    state.refusedGap = gap || Math.max(gapBetween(start, [refusedAt, accepted]), likelyShare * state.gap);
    // A paced run may have lasted for many windows.
    state.period = Math.min(sentAt - start[0], gap ? Math.max(state.period, 4 * lasted) : Infinity);
  } else {
    state.gap = 0;
    state.period = lasted;
  }
  state.step = FIRST_STEP;
  state.recoveredAt = sentAt;
  state.trial = [sentAt, 0];
  state.marks = [];
  state.troubleSince = state.accepted = 0;
}

/**
 * Whether the refusals that end `now` show a rate, and are no accident. `isBlind` says that they were plainly a
 * limiter's, and named no wait. Under a configured limit, requests that bunched can be refused for a whole `cycle`.
 */
export function showsRate(state: Learning, now: number, isBlind: boolean, cycle: number): boolean {
  const { gap, troubleSince, recoveredAt, accepted } = state;
  const lasted = now - troubleSince;
  if (gap || (isBlind && lasted >= Math.min(2 * cycle, REPEAT_WITHIN))) return true;
  const isBlip = lasted < 2 * SHORTEST_PROBE && accepted >= LONG_RUN;
  return !isBlip && troubleSince < recoveredAt + (cycle ? JITTER_SPAN : REPEAT_WITHIN);
}

export function learnFromSuccess(state: Learning, sentAt: number, requests: number): void {
  const { marks, gap, refusedGap, trial, accepted } = state;
  state.accepted += requests;
  if (sentAt <= (marks.at(-1)?.[0] ?? 0)) return;
  const mark: Mark = [sentAt, accepted];
  while (marks.length > 1 && gapBetween(marks.at(-2)!, marks.at(-1)!) <= gapBetween(marks.at(-1)!, mark)) marks.pop();
  marks.push(mark);
  // The true gap lies between the refused one and this. The further they are apart, the sooner and bolder the next try.
  const tooShort = Math.min(refusedGap, gap);
  if (!gap || state.troubleSince || sentAt - trial[0] < Math.max(state.period, TRIAL * tooShort)) return;
  const step = state.step + BOLDEST_STEP * (1 - tooShort / gap) ** 2;
  // A pace that was not even half used is forgotten.
  state.gap *= gapBetween(trial, mark) < 2 * gap ? Math.max(0, 1 - step) : 0;
  // The limit may have been lifted.
  state.step *= 2;
  state.trial = mark;
}
