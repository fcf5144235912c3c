// The arithmetic of a rate that is found by trial. A run of refusals lengthens the gap between requests to what the
// server has been seen to keep up. A gap that has had its trial without one is shortened.

/** How many requests had been accepted before a time. */
type Mark = [time: number, accepted: number];

/** The requests that the server has accepted since it last refused. */
export interface History {
  accepted: number;
  /** The moments at which the traffic grew denser. One of them began the rush that gets refused. */
  marks: Mark[];
}

export interface Pace {
  /** The time between requests; 0 while unpaced. */
  gap: number;
  /** A guess at the server's window, and so the shortest trial of a gap. */
  period: number;
  trial: Mark;
  /** A gap that the last run of refusals showed to be too short. */
  refusedGap: number;
  /** How many runs of refusals in a row came at a longer gap than the one before. */
  misses: number;
  /** The least share by which the gap is shortened next. */
  step: number;
}

/** A run of refusals: when the first came, and the last. */
export type Run = Record<'since' | 'heardAt', number>;

const LONGEST_GAP = 60_000;
/** A gap is tried for at least so many requests. Shorter trials double the refusals of an even limiter. */
const TRIAL = 30;
const FIRST_STEP = 0.005;
/** Without it, a first guess that a long `Retry-After` made far too slow takes over three times as long. */
const BOLDEST_STEP = 0.4;
const MOST_MISSES = 4;
const MARGIN = 1.02;

export const newHistory = (): History => ({ accepted: 0, marks: [] });

export const newPace = (): Pace => ({ gap: 0, period: 0, trial: [0, 0], refusedGap: 0, misses: 0, step: 0 });

const gapBetween = (from: Mark, to: Mark): number => (to[0] - from[0]) / (to[1] - from[1]);

export function noteAccepted(history: History, sentAt: number, requests: number): void {
  const { marks, accepted } = history;
  history.accepted += requests;
  if (sentAt <= (marks.at(-1)?.[0] ?? 0)) return;
  const mark: Mark = [sentAt, accepted];
  while (marks.length > 1 && gapBetween(marks.at(-2)!, marks.at(-1)!) <= gapBetween(marks.at(-1)!, mark)) marks.pop();
  marks.push(mark);
}

/** Sets the gap to the best rate that the server has been seen to keep up, its refusals included. */
export function slowDown(pace: Pace, { marks, accepted }: History, { since, heardAt }: Run, endedAt: number): void {
  const { gap } = pace;
  const end: Mark = [endedAt, accepted];
  // What got through after the refusals began is the next window's, and would show a rate far too high.
  const [start] = marks.filter(([time]) => time <= since).toSorted((a, b) => gapBetween(a, end) - gapBetween(b, end));
  // A true limit refuses at about the same gap each time. Refusals that go on as it grows are not cured by pacing.
  pace.misses = gap > pace.refusedGap * MARGIN ? pace.misses + 1 : 0;
  pace.gap = 0;
  if (!start || pace.misses >= MOST_MISSES) return;
  // Four times the last gap at most, as the run may have been maintenance.
  pace.gap = Math.min(gapBetween(start, end) * MARGIN, 4 * gap || Infinity, LONGEST_GAP);
  // A server that takes many at once seldom allows much more. Bolder tries cost a tenth of the time in named waits.
  const likelyShare = 0.8 - 1.5 / (accepted - start[1]);
  pace.refusedGap = gap || Math.max(gapBetween(start, [heardAt, accepted]), likelyShare * pace.gap);
  // A paced run may have lasted for many windows, and trials that long would be slow to find that a limit is lifted.
  pace.period = Math.min(endedAt - start[0], gap ? Math.max(pace.period, 4 * (endedAt - since)) : Infinity);
  pace.step = FIRST_STEP;
  pace.trial = [endedAt, 0];
}

/** Shortens a gap that has had its trial. */
export function speedUp(pace: Pace, { accepted }: History, sentAt: number): void {
  const { gap, trial } = pace;
  // The true gap lies between the refused one and this. The further they are apart, the sooner and bolder the next try.
  const tooShort = Math.min(pace.refusedGap, gap);
  if (sentAt - trial[0] < Math.max(pace.period, TRIAL * tooShort)) return;
  const step = pace.step + BOLDEST_STEP * (1 - tooShort / gap) ** 2;
  pace.trial = [sentAt, accepted];
  // A pace that was not even half used is forgotten.
  pace.gap *= gapBetween(trial, pace.trial) < 2 * gap ? Math.max(0, 1 - step) : 0;
  // The limit may have been lifted.
  pace.step *= 2;
}
