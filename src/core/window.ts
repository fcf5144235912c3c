import { roomOf, unitsOf, type Limit, type SizedLimit } from './limit.js';
import type { Call, Meter } from './model.js';

/** Units that reach the server no later than a time. */
export type Arrival = [time: number, units: number];

/** What one limit has counted. */
export interface Count {
  /** The calls that may still be on their way, by id. They fill their part of the limit, and do not age yet. */
  open: Map<number, Arrival>;
  /** Oldest first. */
  arrivals: Arrival[];
  /** The units of both. */
  used: number;
}

/** How a limit forgets. */
export interface Ageing {
  /** Arrivals are rounded up to so many milliseconds. */
  grain: number;
  /** Drops the arrivals that no longer count, and returns the units in use. */
  age(count: Count, now: number): number;
  /** When the last of so many units fits, if `excess` is by how much they all overfill the room now. */
  freesAt(count: Count, excess: number, units: number, room: number, now: number): number;
}

// Fractional costs do not add up exactly.
const EPSILON = 1e-6;
const COARSEST_GRAIN = 60_000;

/** Where a budget keeps the count of its rule's `index`th longest limit. */
export const countKey = (limit: Limit, index: number): string => `limit ${index} ${!limit.cost}`;

/** The meter of a rule's `index`th longest limit. It takes over the count of the limit that had its place before. */
export function limitMeter(limit: SizedLimit, index: number, { grain, age, freesAt }: Ageing): Meter<Count> {
  function startAgeing({ open, arrivals }: Count, id: number, [arrivedBy, units]: Arrival): void {
    const time = (Math.floor(arrivedBy / grain) + 1) * grain;
    const before = arrivals.findLastIndex((arrival) => arrival[0] <= time);
    if (arrivals[before]?.[0] === time) arrivals[before][1] += units;
    else arrivals.splice(before + 1, 0, [time, units]);
    open.delete(id);
  }

  function usedAt(count: Count, now: number): number {
    for (const [id, arrival] of count.open) {
      if (arrival[0] > now) break;
      startAgeing(count, id, arrival);
    }
    return age(count, now);
  }

  function take(count: Count, call: Call, now: number): void {
    const arrival: Arrival = [call.arrivedBy, unitsOf(limit, call)];
    count.used += arrival[1];
    if (call.arrivedBy > now) count.open.set(call.id, arrival);
    else startAgeing(count, call.id, arrival);
  }

  function renew(count: Count, call: Call, now: number): void {
    count.used -= count.open.get(call.id)?.[1] ?? 0;
    if (count.open.delete(call.id)) take(count, call, now);
  }

  return {
    key: countKey(limit, index),
    blockedBy: 'limit',
    initial: () => ({ open: new Map(), arrivals: [], used: 0 }),
    readyAt(count, load, now) {
      const room = roomOf(limit, load.priority);
      const units = unitsOf(limit, load);
      const excess = usedAt(count, now) + units - room - EPSILON;
      return excess > 0 ? freesAt(count, excess, units, room, now) : now;
    },
    take,
    renew,
    observe: renew,
    usage(count, now) {
      const used = usedAt(count, now);
      return used > EPSILON ? Math.min(1, used / limit.capacity) : 0;
    },
  };
}

export const slidingWindow = ({ per }: Limit): Ageing => ({
  // A thousandth of the window bounds the list of arrivals, however high the limit.
  grain: Math.min(Math.ceil(per / 1000), COARSEST_GRAIN),
  age(count, now) {
    const { arrivals } = count;
    while (arrivals[0] && arrivals[0][0] + per <= now) count.used -= arrivals.shift()![1];
    return count.used;
  },
  freesAt({ arrivals }, excess, units, room, now) {
    const wholeWindows = Math.max(0, Math.ceil(units / room) - 1);
    let left = excess - wholeWindows * room;
    const first = left <= 0 ? now : (arrivals.find((arrival) => (left -= arrival[1]) <= 0)?.[0] ?? now) + per;
    return first + wholeWindows * per;
  },
});
