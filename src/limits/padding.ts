import { cycleOf, type Limit } from './limit.js';

// The server counts a request when it arrives, some time between our send and its reply. A slot is therefore
// dated to the latest that its request can have arrived, judging by how much slower it was than the fastest.

const SAMPLES = 32;
const FEWEST_SAMPLES = 12;
const OUTLIER = 200;
const AFFORDABLE_PAD = 50;
const LONGEST_STRUCK_PAD = 250;
export const LONGEST_PAD = 1000;

export interface Trips {
  /** The latest round trips, in milliseconds. */
  trips: number[];
  /** Runs of refusals, each of which says that the padding may be too thin. */
  strikes: number;
}

export function recordTrip({ trips }: Trips, trip: number): void {
  if (trips.push(trip) > SAMPLES) trips.shift();
}

/** How much later than the quickest possible request one with this round trip can have arrived. Default: a usual one. */
export function padFor({ trips }: Trips, trip?: number): number {
  let fastest = Infinity;
  let spread = 0;
  for (const sample of trips) fastest = Math.min(fastest, sample);
  for (const sample of trips) spread += Math.min(sample - fastest, OUTLIER) / trips.length;
  trip ??= trips.length && fastest + spread;
  // The true fastest lies below the fastest seen, the more so the fewer the samples.
  const unseen = trips.length < FEWEST_SAMPLES ? fastest : spread * (0.5 + FEWEST_SAMPLES / trips.length);
  return Math.max(0, trip - Math.max(0, fastest - unseen) || 0) + 2;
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
  const isSteady = strikes || trips.length < SAMPLES || padFor(state) <= 2 * cap;
  if (isSteady && trips.at(-1)! < Math.min(cycle, LONGEST_PAD)) return LONGEST_PAD;
  return Math.min(cap, padFor(state, Math.max(...trips)));
}
