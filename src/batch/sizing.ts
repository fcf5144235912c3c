/** Finds how many requests an adapter's server takes in one call. */
export interface Sizing {
  size: number;
  /** A call of so many was taken. */
  passed(count: number): void;
  /** A call of so many was refused. `isTooLarge` says that its size is known to be the cause. */
  refused(count: number, isTooLarge?: boolean): void;
}

/**
 * One bad item also gets a call refused, so the size never falls below one that has passed, and it doubles again
 * after a full call. Each time that a doubling is refused, the next is put off for much longer.
 */
export function createSizing(most: number): Sizing {
  let largestPassed = 1;
  let passesToDouble = 1;
  let passes = 0;
  const sizing: Sizing = {
    size: most,
    passed(count) {
      if (count > largestPassed) {
        largestPassed = count;
        passesToDouble = 1;
      }
      if (count < sizing.size || ++passes < passesToDouble) return;
      passes = 0;
      sizing.size = Math.min(most, 2 * sizing.size);
    },
    refused(count, isTooLarge) {
      const half = Math.ceil(count / 2);
      if (half <= largestPassed && largestPassed < Math.min(count, sizing.size))
        passesToDouble = passesToDouble ** 2 + 1;
      if (isTooLarge) largestPassed = Math.min(largestPassed, half);
      if (count <= largestPassed) return;
      sizing.size = Math.min(sizing.size, Math.max(largestPassed, half));
      passes = 0;
    },
  };
  return sizing;
}
