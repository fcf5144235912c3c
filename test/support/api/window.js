/** A strict sliding window. The function that it returns takes a slot and gives 0, or gives the time until one is free. */
export function slidingWindow({ requests, per }) {
  const accepted = [];
  return (now) => {
    while (accepted.length > 0 && accepted[0] + per <= now) accepted.shift();
    if (accepted.length >= requests) return accepted[0] + per - now;
    accepted.push(now);
    return 0;
  };
}
