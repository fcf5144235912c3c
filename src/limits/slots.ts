import { capacityOf, intervalOf, roomOf, unitsOf, type Limit, type Load } from './limit.js';
import { addArrival, meterOf, type Count } from './meters.js';
import { padFor, recordTrip, type Trips } from './padding.js';

/** A call that may still be on its way to the server. It fills its part of every limit, and does not age yet. */
export interface Slot extends Load {
  id: number;
  /** When it is taken to have arrived, unless its reply shows that it did so sooner. */
  arrivedBy: number;
}

/** Its own `requests` and `cost` are the sums of the open slots. */
export interface Slots extends Load, Trips {
  /** One for each limit. */
  counts: Count[];
  open: Map<number, Slot>;
  /** No open slot is due before this. */
  dueAt: number;
  /** When slots were closed whose replies are still out. No quota header has told of these yet. */
  overdue: number[];
  takenAt: number;
}

// Fractional costs do not add up exactly.
const EPSILON = 1e-9;
// A reply that takes longer is a long poll's, or went to a tab that has gone.
const LONGEST_OVERDUE = 10_000;

const isCountOf = (count: Count | undefined, { per, cost }: Limit): boolean =>
  count?.per === per && count.isCost === !!cost;

/** When the limits change, each keeps its own count or starts from that of the longest window. */
function recount(counts: Count[], limit: Limit): Count {
  const isCost = !!limit.cost;
  const [longest] = counts.filter((count) => count.isCost === isCost).toSorted((a, b) => b.per - a.per);
  const source = counts.find((count) => isCountOf(count, limit)) ?? longest;
  return { used: 0, arrivals: [], ...structuredClone(source), per: limit.per, isCost };
}

function countOf(state: Slots, limits: Limit[], index: number): Count {
  const { counts } = state;
  if (!isCountOf(counts[index], limits[index]!)) state.counts = limits.map((limit) => recount(counts, limit));
  return state.counts[index]!;
}

function removeSlot(state: Slots, id: number): Slot | undefined {
  const slot = state.open.get(id);
  if (slot) {
    state.open.delete(id);
    state.requests -= slot.requests;
    state.cost = state.requests && state.cost - slot.cost;
  }
  return slot;
}

/** Opens a slot, or moves the time of one that is open. */
export function openSlot(state: Slots, slot: Slot): void {
  removeSlot(state, slot.id);
  state.open.set(slot.id, slot);
  state.requests += slot.requests;
  state.cost += slot.cost;
  state.dueAt = Math.min(state.dueAt, slot.arrivedBy);
}

function closeSlot(state: Slots, limits: Limit[], id: number, arrivedBy: number): void {
  const slot = removeSlot(state, id);
  if (!slot) return;
  const time = Math.min(arrivedBy, slot.arrivedBy);
  limits.forEach((limit, index) => addArrival(countOf(state, limits, index), limit, time, unitsOf(limit, slot)));
}

/** Dates a slot by its reply. One that was never sent, so has no `sentAt`, is given back. */
export function answerSlot(
  state: Slots,
  limits: Limit[],
  id: number,
  sentAt: number,
  trip: number,
  hasReply: boolean,
): void {
  if (!sentAt) return void removeSlot(state, id);
  if (hasReply) recordTrip(state, limits, trip);
  // An aborted request is still on its way, for as long as any has taken.
  else trip = state.trips.length ? Math.max(trip, ...state.trips) : Infinity;
  if (!state.open.has(id)) state.overdue.shift();
  // All the trips so far may include the same handshake, so comparing them shows nothing.
  closeSlot(state, limits, id, limits.length && sentAt + (sentAt < state.warmAt ? trip : padFor(state, trip)));
}

/** Brings the state up to `now`. */
export function age(state: Slots, limits: Limit[], now: number): void {
  if (state.dueAt <= now) {
    state.dueAt = Infinity;
    for (const { id, arrivedBy } of state.open.values()) {
      if (arrivedBy > now) state.dueAt = Math.min(state.dueAt, arrivedBy);
      else {
        closeSlot(state, limits, id, arrivedBy);
        state.overdue.push(arrivedBy);
      }
    }
  }
  while (state.overdue[0]! + LONGEST_OVERDUE < now) state.overdue.shift();
  limits.forEach((limit, index) => meterOf(limit).age(countOf(state, limits, index), limit, now));
}

/** When to look again whether `load` fits every limit; 0 if it does now. The state must be aged. */
export function fitsAt(state: Slots, limits: Limit[], load: Load, priority: number): number {
  let time = 0;
  limits.forEach((limit, index) => {
    const count = countOf(state, limits, index);
    const excess = count.used + unitsOf(limit, state) + unitsOf(limit, load) - roomOf(limit, priority) - EPSILON;
    if (excess > 0)
      time = Math.max(time, excess > count.used ? state.dueAt : meterOf(limit).freesAt(count, limit, excess));
  });
  return time;
}

/** A forecast of when the last of `load` can go, where that may be many windows' worth. The state must be aged. */
export function drainsAt(state: Slots, limits: Limit[], load: Load, priority: number, now: number): number {
  const times = limits.map((limit, index) => {
    const count = countOf(state, limits, index);
    const room = roomOf(limit, priority);
    const cycle = limit.per + padFor(state);
    const units = unitsOf(limit, load);
    const cycles = limit.burst ? 0 : Math.max(0, Math.ceil(units / room) - 1);
    const excess = count.used + unitsOf(limit, state) + units - (cycles + 1) * room;
    if (limit.burst) return now + excess * intervalOf(limit);
    const first = excess <= 0 ? now : excess > count.used ? now + cycle : meterOf(limit).freesAt(count, limit, excess);
    return first + cycles * cycle;
  });
  return Math.max(now, ...times);
}

/** The share of the fullest limit that is in use. The state must be aged. */
export const usageOf = (state: Slots, limits: Limit[]): number =>
  Math.max(
    0,
    ...limits.map((limit, index) => (countOf(state, limits, index).used + unitsOf(limit, state)) / capacityOf(limit)),
  );
