import { intervalOf, type Limit } from './limit.js';

/** What one limit has counted. It is plain data, so that tabs can share it. */
export interface Count {
  used: number;
  /** A window's arrivals, oldest first. */
  arrivals: [time: number, units: number][];
  /** The time up to which a bucket has been drained. */
  drainedAt: number;
}

export interface Meter {
  /** Forgets what no longer counts at `now`. */
  age(count: Count, limit: Limit, now: number): void;
  /** Counts units that reached the server no later than `time`. */
  add(count: Count, limit: Limit, time: number, units: number): void;
  /** When so many of the used units will have been forgotten. */
  freesAt(count: Count, limit: Limit, units: number): number;
}

const slidingWindow: Meter = {
  age(count, { per }, now) {
    const { arrivals } = count;
    while (arrivals[0] && arrivals[0][0] + per <= now) count.used -= arrivals.shift()![1];
    if (!arrivals[0]) count.used = 0;
  },
  add(count, { per }, time, units) {
    const { arrivals } = count;
    // Rounding up to a thousandth of the window bounds the list, however high the limit.
    const grain = Math.ceil(per / 1000);
    const rounded = Math.ceil(time / grain) * grain;
    const at = arrivals.findLastIndex((arrival) => arrival[0] <= rounded);
    if (arrivals[at]?.[0] === rounded) arrivals[at][1] += units;
    else arrivals.splice(at + 1, 0, [rounded, units]);
    count.used += units;
  },
  freesAt({ arrivals }, { per }, units) {
    return (arrivals.find((arrival) => (units -= arrival[1]) <= 0) ?? arrivals.at(-1) ?? [-per])[0] + per;
  },
};

const tokenBucket: Meter = {
  age(count, limit, now) {
    count.used = Math.max(0, count.used - Math.max(0, now - count.drainedAt) / intervalOf(limit));
    count.drainedAt = Math.max(count.drainedAt, now);
  },
  add(count, limit, time, units) {
    // An arrival that is reported late has been draining since it happened, if the bucket was empty.
    if (!count.used) count.drainedAt = time;
    tokenBucket.age(count, limit, time);
    count.used += units;
  },
  freesAt: (count, limit, units) => count.drainedAt + units * intervalOf(limit),
};

export const meterOf = (limit: Limit): Meter => (limit.burst ? tokenBucket : slidingWindow);
