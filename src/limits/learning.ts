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
  /** How long a gap is tried before a shorter one: a guess at the server's window. */
  period: number;
  trial: Mark;
  /** The gap at the last run of refusals. */
  refusedGap: number;
  /** How many runs of refusals in a row came at a longer gap than the one before. */
  misses: number;
  /** The share by which the gap is shortened next. */
  step: number;
}

export const LONGEST_GAP = 60_000;
const SHORTEST_PROBE = 200;
const LONGEST_PROBE = 30_000;
const PROBE_GROWTH = 0.4;
const FEWEST_IN_TRIAL = 20;
const SMALLEST_STEP = 0.005;
const MOST_MISSES = 4;
const MARGIN = 1.02;
const JITTER_SPAN = 1000;
const REPEAT_WITHIN = 10_000;

/** How long to wait after a refusal that names no time. */
export const probeWait = ({ troubleSince }: Learning, now: number): number =>
  Math.min(Math.max((now - troubleSince) * PROBE_GROWTH, SHORTEST_PROBE), LONGEST_PROBE);

const gapBetween = (from: Mark, to: Mark): number => (to[0] - from[0]) / (to[1] - from[1]);

/** The server accepts again. Sets the gap to the best rate that it has been seen to keep up, its refusals included. */
export function learnFromRecovery(state: Learning, sentAt: number, shouldPace: boolean): void {
  const { gap, accepted, troubleSince } = state;
  const end: Mark = [sentAt, accepted];
  const [start] = state.marks.toSorted((a, b) => gapBetween(a, end) - gapBetween(b, end));
  const span = start ? sentAt - start[0] : 0;
  // A true limit refuses at about the same gap each time. Refusals that go on as it grows are not cured by pacing.
  state.misses = gap > state.refusedGap * MARGIN ? state.misses + 1 : 0;
  state.refusedGap = gap;
  const longest = shouldPace && state.misses < MOST_MISSES ? Math.min(4 * gap || Infinity, LONGEST_GAP) : 0;
  state.gap = start ? Math.min(gapBetween(start, end) * MARGIN, longest) : 0;
  // A paced run may have lasted for many windows.
  state.period = gap ? Math.min(span, Math.max(state.period, 4 * (sentAt - troubleSince))) : span;
  // The fewer requests a gap rests on, the sooner it is doubted.
  state.step = Math.max(SMALLEST_STEP, 0.1 / (accepted || 1));
  state.recoveredAt = sentAt;
  state.trial = [sentAt, 0];
  state.marks = [];
  state.troubleSince = state.accepted = 0;
}

/**
 * Whether the refusals that end `now` show a rate, and are no accident. `isBlind` says that they were plainly a
 * limiter's, and named no wait. Under a configured limit, jitter is the likelier cause of a short run.
 */
export function showsRate(state: Learning, now: number, isBlind: boolean, hasLimit: boolean): boolean {
  const { gap, troubleSince, recoveredAt, accepted } = state;
  const lasted = now - troubleSince;
  if (gap || (isBlind && (!hasLimit || lasted > JITTER_SPAN))) return true;
  const isBlip = lasted < 2 * SHORTEST_PROBE && accepted >= FEWEST_IN_TRIAL;
  return !isBlip && troubleSince < recoveredAt + (hasLimit ? JITTER_SPAN : REPEAT_WITHIN);
}

export function learnFromSuccess(state: Learning, sentAt: number, requests: number): void {
  const { marks, gap, trial, accepted } = state;
  state.accepted += requests;
  if (sentAt <= (marks.at(-1)?.[0] ?? 0)) return;
  const mark: Mark = [sentAt, accepted];
  while (marks.length > 1 && gapBetween(marks.at(-2)!, marks.at(-1)!) <= gapBetween(marks.at(-1)!, mark)) marks.pop();
  marks.push(mark);
  if (!gap || state.troubleSince || sentAt - trial[0] < Math.max(state.period, FEWEST_IN_TRIAL * gap)) return;
  // A pace that was not even half used is forgotten. One that was is tried faster, and then much faster.
  state.gap *= gapBetween(trial, mark) < 2 * gap ? Math.max(0, 1 - state.step) : 0;
  state.step *= 2;
  state.trial = mark;
}
