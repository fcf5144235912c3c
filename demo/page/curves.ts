import { WINDOW } from '../api/contract.js';

const STEP = 100;

export interface Curves {
  seconds: number[];
  /** For each service, the calls within the last window at each of those times. The future is `null`. */
  counts: (number | null)[][];
}

/** The highest count during one step, so that no peak falls between two points. */
function peakDuring(ages: number[], stepAge: number): number {
  const countAt = (moment: number): number => ages.filter((age) => age >= moment && age < moment + WINDOW).length;
  const arrivals = ages.filter((age) => age >= stepAge && age < stepAge + STEP);
  return Math.max(...[stepAge + STEP, ...arrivals].map(countAt));
}

/** Covers the calls of the last `longest` milliseconds, on an axis of at least `shortest`. */
export function curvesOf(services: number[][], shortest: number, longest: number): Curves {
  const oldest = Math.max(-Infinity, ...services.flat().filter((age) => age <= longest));
  const startAge = oldest + STEP;
  const times = Array.from({ length: Math.ceil(Math.max(shortest, startAge) / STEP) + 1 }, (_, index) => index * STEP);
  return {
    seconds: times.map((time) => time / 1000),
    counts: services.map((ages) => times.map((time) => (time > startAge ? null : peakDuring(ages, startAge - time)))),
  };
}
