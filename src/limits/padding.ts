import { cycleOf, type Limit } from './limit.js';

// The server counts a request when it arrives, some time between our send and its reply. A slot is therefore
// dated to the latest that its request can have arrived, judging by how much slower it was than the fastest.

const SAMPLES = 128;
const RECENT = 32;
const FEW = 14;
const OUTLIER = 200;
const AFFORDABLE_PAD = 50;
const LONGEST_STRUCK_PAD = 250;
const LONGEST_HOLD = 10_000;
export const LONGEST_PAD = 1000;

export interface Trips {
  /** The latest round trips, in milliseconds. */
  trips: number[];
  /** What they show, once it has been worked out. */
  path?: Path;
  /** Runs of refusals, each of which says that the padding may be too thin. */
  strikes: number;
  /** Until then, requests may be waiting for a new connection. */
  warmAt: number;
}

interface Path {
  /** No round trip is expected to be quicker. */
  floor: number;
  /** The mean of the recent ones, but for their outliers. */
  usual: number;
}

export function recordTrip(state: Trips, limits: Limit[], trip: number): void {
  // Only padding needs the long memory, which is several times as slow to shift.
  if (state.trips.push(trip) > (limits.length ? SAMPLES : RECENT)) state.trips.shift();
  state.path = undefined;
}

function pathOf(trips: number[]): Path {
  const sorted = Float64Array.from(trips).toSorted();
  const [fastest = 0] = sorted;
  const recent = trips.slice(-RECENT);
  return {
    // The true fastest lies below the fastest seen, by less than the fastest few lie apart.
    floor: Math.max(0, 2 * fastest - (sorted[FEW - 1] ?? Infinity)),
    usual: recent.reduce((sum, trip) => sum + Math.min(trip, fastest + OUTLIER) / recent.length, 0),
  };
}

/** How much later than the quickest possible request one with this round trip can have arrived. Default: a usual one. */
export function padFor(state: Trips, trip?: number): number {
  const { floor, usual } = (state.path ??= pathOf(state.trips));
  // Both ends of a trip are cut to whole milliseconds.
  return Math.max(0, (trip ?? usual) - floor) + 2;
}

/** How long after its send a request without a reply is taken to have arrived. */
export function allowanceFor(state: Trips & { troubleSince: number }, limits: Limit[]): number {
  const { trips, strikes } = state;
  // Where no slot ages, or a probe is out, what matters is only the reply.
  if (!limits.length || state.troubleSince) return LONGEST_PAD;
  const cycle = Math.min(...limits.map(cycleOf));
  const affordable = Math.min(AFFORDABLE_PAD * 2 ** strikes, LONGEST_STRUCK_PAD);
  const cap = Math.max(affordable, Math.min(cycle / 20, LONGEST_PAD));
  if (!trips.length) return cap;
  // Where replies are quick and steady, waiting for each costs next to nothing and also covers the rare late one.
  // The first replies look unsteady for their handshakes alone, and after a refusal any wait is the cheaper loss.
  const isSteady = strikes || trips.length < RECENT || padFor(state) <= 2 * cap;
  if (isSteady && trips.at(-1)! < Math.min(cycle, LONGEST_PAD)) return LONGEST_PAD;
  return Math.min(cap, padFor(state, Math.max(...trips.slice(-RECENT))));
}

/** For how long a request without a reply may not have left the browser, if so many are `silent` together. */
export function longestHold(
  state: Trips & { troubleSince: number },
  limits: Limit[],
  sentAt: number,
  silent: number,
): number {
  const isReplyDue = state.trips.length && allowanceFor(state, limits) === LONGEST_PAD;
  if (isReplyDue && silent > 1) return LONGEST_HOLD;
  // A slow route looks the same as one held request, and a slow server the same as a slow first connection.
  return isReplyDue || sentAt < state.warmAt ? 2 * LONGEST_PAD : 0;
}
