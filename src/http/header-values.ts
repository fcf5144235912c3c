// Numbers and times as servers write them in headers. What is malformed reads as NaN.

const UNITS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const LONGEST_BELIEVED = 32 * 86_400_000;

/** A header that was sent twice has its values joined by a comma and a space. */
export const numberIn = (text: string | null | undefined): number =>
  /^\d+(\.\d+)?(, |$)/.test(text ?? '') ? parseFloat(text!) : NaN;

export const isBelievable = (wait: number): boolean => wait >= 0 && wait < LONGEST_BELIEVED;

/** Whether it is written like `6m0s`. */
export const isDuration = (text: string): boolean => /^([\d.]+(ms|[hms]))+$/.test(text);

// Every legal spelling is in UTC, but one of them does not say so.
const dateIn = (text: string): number =>
  /\d:\d\d/.test(text) ? Date.parse(text.replace(/( \d{4})$/, '$1 GMT').replace(/(T[\d:.]+)$/, '$1Z')) : NaN;

/** The server's time. `Date` is cut to whole seconds, so a device clock that agrees with it is the better one. */
export function serverTime(headers: Headers): number {
  const date = dateIn(headers.get('date') ?? '');
  const now = Date.now();
  return now < date || now > date + 1500 ? date : now;
}

/**
 * The milliseconds in seconds from now, an epoch in seconds or milliseconds, a duration or a date. Without the server's
 * `Date` a far time may only be a wrong device clock, so it is cut to `longestUnchecked`.
 */
export function waitIn(text: string, headers: Headers, longestUnchecked = Infinity): number {
  const number = numberIn(text);
  if (number < 1e9) return number * 1000;
  if (isDuration(text)) {
    return [...text.matchAll(/([\d.]+)(\D+)/g)].reduce((sum, [, size, unit]) => sum + Number(size) * UNITS[unit!]!, 0);
  }
  const wait = (number ? number * (number < 1e12 ? 1000 : 1) : dateIn(text)) - serverTime(headers);
  return isBelievable(wait) && !headers.has('date') ? Math.min(wait, longestUnchecked) : wait;
}

export const isHtml = ({ headers }: Response): boolean => /^text\/html/i.test(headers.get('content-type') ?? '');
