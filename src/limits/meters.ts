import { cycleOf, intervalOf, type Limit } from './limit.js';

/** What one limit has counted. It is plain data, so that tabs can share it. */
export interface Count {
  /** Which limit it is for. */
  per: number;
  isCost: boolean;
  used: number;
  /** Oldest first. A bucket folds them into one, which is its level at the time of the last. */
  arrivals: [time: number, units: number][];
}

interface Meter {
  /** Forgets what no longer counts at `now`. */
  age(count: Count, limit: Limit, now: number): void;
  /** When so many of the used units will have been forgotten. The count must be aged. */
  freesAt(count: Count, limit: Limit, units: number): number;
}

export const COARSEST_GRAIN = 60_000;

/** Counts units that reached the server no later than `time`. They may be reported late and in any order. */
export function addArrival(count: Count, limit: Limit, time: number, units: number): void {
  const { arrivals } = count;
  // Rounding up to a thousandth of the window bounds the list, however high the limit.
  const grain = Math.min(Math.ceil(cycleOf(limit) / 1000), COARSEST_GRAIN);
  // What a bucket drained before its last arrival is spent, and cannot drain a late one too.
  const rounded = Math.max(Math.ceil(time / grain) * grain, (limit.burst && arrivals[0]?.[0]) || 0);
  const at = arrivals.findLastIndex((arrival) => arrival[0] <= rounded);
  if (arrivals[at]?.[0] === rounded) arrivals[at][1] += units;
  else arrivals.splice(at + 1, 0, [rounded, units]);
  count.used += units;
}

const slidingWindow: Meter = {
  age(count, { per }, now) {
    const { arrivals } = count;
    while (arrivals[0] && arrivals[0][0] + per <= now) count.used -= arrivals.shift()![1];
    if (!arrivals[0]) count.used = 0;
  },
  freesAt({ arrivals }, { per }, units) {
    return (arrivals.find((arrival) => (units -= arrival[1]) <= 0) ?? arrivals.at(-1) ?? [-per])[0] + per;
  },
};

const tokenBucket: Meter = {
  age(count, limit, now) {
    const { arrivals } = count;
    const levelAt = (time: number): number =>
      arrivals[0] ? Math.max(0, arrivals[0][1] - Math.max(0, time - arrivals[0][0]) / intervalOf(limit)) : 0;
    // The last arrival is kept even once it has drained, since one that is reported late may have come on top of it.
    for (; arrivals[1]; arrivals.shift()) arrivals[1][1] += levelAt(arrivals[1][0]);
    count.used = levelAt(now);
  },
  freesAt({ arrivals: [[time, level] = [0, 0]], used }, limit, units) {
    return Math.ceil(time + (level - used + units) * intervalOf(limit));
  },
};

export const meterOf = (limit: Limit): Meter => (limit.burst ? tokenBucket : slidingWindow);
