// The server counts a request when it arrives, some time between our send and its reply. A slot is therefore dated to
// the latest that its request can have arrived, judging by how much slower its round trip was than the fastest.
import { LONGEST_PAD, timeToEmpty, type SizedLimit } from '../../core/limit.js';
import type { Call } from '../../core/model.js';

/** What is known of the round trips to one server. */
export interface RoundTrips {
  /** The latest ones, in milliseconds. */
  trips: number[];
  /** No trip is expected to be quicker. */
  floor: number;
  /** Runs of refusals, each of which doubles the padding. With 200 ms of jitter that halves the refusals. */
  refusalRuns: number;
  refusedAt: number;
  /** Until then, requests may be waiting for a new connection's handshake. */
  warmAt: number;
  /** When the latest call that has had a reply was sent. */
  answeredAt: number;
}

const SAMPLES = 128;
const RECENT = 32;
const FEW = 14;
const PAD = 50;
const LONGEST_DOUBLED_PAD = 250;

/** The true fastest lies below the fastest seen, by less than the `FEW` fastest lie apart. */
function floorOf(trips: number[]): number {
  const sorted = Int32Array.from(trips).sort();
  return Math.max(0, 2 * (sorted[0] ?? 0) - (sorted[FEW - 1] ?? Infinity));
}

/** Learns from a call that is over, and returns the latest that it can have arrived. */
export function noteRoundTrip(known: RoundTrips, call: Call, isCongested: boolean, now: number): number {
  const { sentAt, repliedAt, verdict, refused, lane } = call;
  const { trips } = known;
  if (refused[0] && sentAt >= known.refusedAt && lane.size > 1) {
    known.refusalRuns++;
    known.refusedAt = now;
  }
  // An aborted request is still on its way, for as long as any has taken.
  if (verdict?.result.kind === 'error') {
    return trips.length ? sentAt + Math.max(repliedAt - sentAt, ...trips) - known.floor + 1 : call.arrivedBy;
  }
  if (trips.push(repliedAt - sentAt) > SAMPLES) trips.shift();
  known.floor = floorOf(trips);
  known.answeredAt = Math.max(known.answeredAt, sentAt);
  // All the trips so far may include the same handshake or wait in the browser, so comparing them shows nothing.
  return Math.max(sentAt, repliedAt - (isCongested || sentAt < known.warmAt ? 0 : known.floor));
}

/** How long after its send a request is taken to have arrived; nothing if its reply is worth waiting for. */
export function allowanceFor(
  { trips, floor, refusalRuns }: RoundTrips,
  limits: readonly SizedLimit[],
): number | undefined {
  // A twentieth of the shortest limit's cycle can be spared, and covers more jitter.
  const cycle = Math.min(...limits.map(timeToEmpty));
  const pad = Math.max(Math.min(PAD * 2 ** refusalRuns, LONGEST_DOUBLED_PAD), Math.min(cycle / 20, LONGEST_PAD));
  if (!trips.length) return pad;
  // Waiting for quick, steady replies costs next to nothing and covers the rare late arrival. For uneven ones it costs
  // a fifth of the limit. The first replies look uneven for their handshakes alone.
  const recent = trips.slice(-RECENT);
  const usual = recent.reduce((sum, trip) => sum + trip) / RECENT;
  const isSteady = refusalRuns > 0 || trips.length < RECENT || usual - floor <= 2 * pad;
  if (pad === LONGEST_PAD || (isSteady && trips.at(-1)! < Math.min(cycle, LONGEST_PAD))) return undefined;
  // Where slow replies are all alike, less will do: 30 calls in 10 s then use 97% of the limit, and not 94%.
  return Math.min(pad, Math.max(...recent) - floor + 1);
}
