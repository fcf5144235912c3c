// The server counts a request when it arrives, some time between our send and its reply. A slot is therefore dated to
// the latest that its request can have arrived, judging by how much slower it was than the fastest.
import { capacityOf, LONGEST_PAD, type Limit } from '../../core/limit.js';
import type { Call } from '../../core/model.js';

/** What is known of the way to a server. */
export interface Way {
  /** The latest round trips, in milliseconds. */
  trips: number[];
  floor: number;
  /** Runs of refusals, each of which says that the padding may be too thin. */
  strikes: number;
  struckAt: number;
  /** Until then, requests may be waiting for a new connection. */
  warmAt: number;
  /** When the latest call that has had a reply was sent. */
  answeredAt: number;
  /** By then, the calls that are out have most likely arrived. */
  likelyBy: number;
}

const SAMPLES = 128;
const RECENT = 32;
const FEW = 14;
const OUTLIER = 200;
const AFFORDABLE_PAD = 50;
const LONGEST_STRUCK_PAD = 250;
const IDLE_CONNECTION = 30_000;

export const newWay = (): Way => ({
  trips: [],
  floor: 0,
  strikes: 0,
  struckAt: 0,
  warmAt: 0,
  answeredAt: 0,
  likelyBy: 0,
});

export function recordTrip(trips: number[], trip: number): void {
  if (trips.push(trip) > SAMPLES) trips.shift();
}

/** No trip is expected to be quicker. The true fastest lies below the fastest seen, by less than the fastest few lie apart. */
export function floorOf(trips: number[]): number {
  // Each reply asks, so only the fastest few are sorted.
  const fastest: number[] = [];
  for (const trip of trips) {
    if (trip >= (fastest[FEW - 1] ?? Infinity)) continue;
    fastest.splice(fastest.findLastIndex((other) => other <= trip) + 1, 0, trip);
  }
  return Math.max(0, 2 * (fastest[0] ?? 0) - (fastest[FEW - 1] ?? Infinity));
}

export function noteTaken(way: Way, now: number): void {
  if (now > way.likelyBy + IDLE_CONNECTION) way.warmAt = now + LONGEST_PAD;
  way.likelyBy = Math.max(way.likelyBy, way.warmAt, now + Math.min(LONGEST_PAD, Math.max(0, ...way.trips)));
}

/** Learns from a call that is over, and returns the latest that it can have arrived. */
export function noteOver(way: Way, call: Call, floor: number | undefined, now: number): number {
  const { sentAt, repliedAt, verdict, refused, lane } = call;
  const trip = repliedAt - sentAt;
  if (refused[0] && sentAt >= way.struckAt && lane.size > 1) {
    way.strikes++;
    way.struckAt = now;
  }
  // An aborted request is still on its way, for as long as any has taken.
  if (verdict?.result.kind === 'error') {
    return way.trips.length ? sentAt + Math.max(trip, ...way.trips) - way.floor + 1 : call.arrivedBy;
  }
  recordTrip(way.trips, trip);
  way.floor = floorOf(way.trips);
  way.answeredAt = Math.max(way.answeredAt, sentAt);
  // All the trips so far may include the same handshake, so comparing them shows nothing.
  return Math.max(sentAt, repliedAt - (floor ?? (sentAt < way.warmAt ? 0 : way.floor)));
}

/** How long after its send a request is taken to have arrived; nothing if its reply is worth waiting for. */
export function allowanceFor({ trips, floor, strikes }: Way, limits: readonly Limit[]): number | undefined {
  // How long the shortest limit takes to empty.
  const cycle = Math.min(...limits.map((limit) => (capacityOf(limit) * limit.per) / (limit.cost ?? limit.requests!)));
  const affordable = Math.min(AFFORDABLE_PAD * 2 ** strikes, LONGEST_STRUCK_PAD);
  const cap = Math.max(affordable, Math.min(cycle / 20, LONGEST_PAD));
  const recent = trips.slice(-RECENT);
  if (!recent.length) return cap;
  const ceiling = Math.min(...trips) + OUTLIER;
  const usual = recent.reduce((sum, trip) => sum + Math.min(trip, ceiling), 0) / recent.length;
  // Where replies are quick and steady, waiting for each costs next to nothing and also covers the rare late one.
  // The first replies look unsteady for their handshakes alone, and after a refusal any wait is the cheaper loss.
  const isSteady = strikes > 0 || trips.length < RECENT || usual - floor <= 2 * cap;
  if (cap === LONGEST_PAD || (isSteady && recent.at(-1)! < Math.min(cycle, LONGEST_PAD))) return undefined;
  return Math.min(cap, Math.max(...recent) - floor + 1);
}
