/** The same function, except that what it throws goes to `report` and it then returns nothing. */
export const guarded =
  <Args extends unknown[], Value>(work: (...args: Args) => Value, report: (error: unknown) => void) =>
  (...args: Args): Value | undefined => {
    try {
      return work(...args);
    } catch (error) {
      return void report(error);
    }
  };
