// Models of servers' limiters. Each takes an arrival and gives `{ isAccepted, remaining, resetIn }`.

export function sliding(size, per) {
  let arrivals = [];
  return (now, units = 1) => {
    arrivals = arrivals.filter(({ time }) => time + per > now);
    const left = size - arrivals.reduce((sum, arrival) => sum + arrival.units, 0);
    const isAccepted = units <= left;
    if (isAccepted) arrivals.push({ time: now, units });
    return { isAccepted, remaining: isAccepted ? left - units : 0, resetIn: arrivals[0].time + per - now };
  };
}

/** The first arrival opens a window, unless windows are `aligned` to the clock. */
export function fixed(size, per, { aligned = false } = {}) {
  let resetAt = 0;
  let used = 0;
  return (now, units = 1) => {
    if (now >= resetAt) {
      resetAt = now + per - (aligned ? now % per : 0);
      used = 0;
    }
    used += units;
    return { isAccepted: used <= size, remaining: Math.max(0, size - used), resetIn: resetAt - now };
  };
}

export function leaky(size, per, burst) {
  const interval = per / size;
  let level = 0;
  let last = 0;
  return (now, units = 1) => {
    level = Math.max(0, level - (now - last) / interval);
    last = now;
    const isAccepted = level + units <= burst + 1e-6;
    if (isAccepted) level += units;
    return { isAccepted, remaining: Math.max(0, Math.floor(burst - level)), resetIn: (level % 1 || 1) * interval };
  };
}

export const unlimited = () => ({ isAccepted: true });

const seconds = (milliseconds) => Math.ceil(milliseconds / 1000);

const retryAfter = ({ isAccepted, resetIn }) => (isAccepted ? {} : { 'retry-after': seconds(resetIn) });

/** How a server tells of its limiter's answer. */
export const dialects = {
  hidden: () => ({}),
  retryAfter,
  standard: (answer) => ({
    ratelimit: `"default";r=${answer.remaining};t=${seconds(answer.resetIn)}`,
    ...retryAfter(answer),
  }),
  legacy: (answer, now) => ({
    'x-ratelimit-remaining': answer.remaining,
    'x-ratelimit-reset': seconds(now + answer.resetIn),
    date: new Date(now).toUTCString(),
    ...retryAfter(answer),
  }),
};
