/** The times, in whole milliseconds, of a Poisson stream of `perSecond` that starts at `from` and lasts `length`. */
export function stream(random, perSecond, from, length) {
  const times = [];
  for (let time = 0; time < length; time -= (Math.log(1 - random()) * 1000) / perSecond) {
    times.push(Math.round(from + time));
  }
  return times;
}

/** A stream of each of these lengths, one starting `every` so many milliseconds. */
export const bursts = (random, perSecond, every, lengths) =>
  lengths.flatMap((length, index) => stream(random, perSecond, index * every, length));

export const merge = (...streams) => streams.flat().toSorted((a, b) => a - b);

/** Calls `load(index)` at each time from now, and gives how long each took to finish. */
export async function waitsOf(times, load, now) {
  const origin = now();
  const waits = [];
  for (const [index, time] of times.entries()) {
    if (origin + time > now()) await new Promise((resolve) => setTimeout(resolve, origin + time - now()));
    const start = now();
    waits.push(load(index).then(() => now() - start));
  }
  return Promise.all(waits);
}

export const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
