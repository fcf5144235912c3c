interface LimitShape {
  /** The length of the window, in milliseconds. */
  per: number;
  /** Units kept for priorities above 0. Default 0. */
  reserve?: number;
}

/** So many requests, or so much of their `cost`, in any span of `per` milliseconds. */
export type Limit = LimitShape & ({ requests: number; cost?: never } | { cost: number; requests?: never });

/** A limit that has been checked. Its `capacity` is the most that fits at once. */
export type SizedLimit = Limit & { capacity: number };

/** How long after its send a request is taken to have reached the server, unless its reply comes sooner. */
export const LONGEST_PAD = 1000;

export const unitsOf = (limit: Limit, load: { requests: number; cost: number }): number =>
  limit.cost ? load.cost : load.requests;

/** How long a full limit takes to have all its room again: `per` for a window, and the refill time for a bucket. */
export const timeToEmpty = ({ capacity, per, cost, requests }: SizedLimit): number =>
  (capacity * per) / (cost ?? requests);

/** The part of the capacity that a request of this priority may use. */
export const roomOf = (limit: SizedLimit, priority: number): number =>
  limit.capacity - (priority > 0 ? 0 : (limit.reserve ?? 0));
