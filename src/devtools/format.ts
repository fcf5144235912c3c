/** The most text that is kept of any one value. */
export const MAX_TEXT = 10_000;

/** What stands for a secret. */
export const HIDDEN = '•••';

const MAX_LINE = 200;
const ENCODED_LETTERS = /(%[89a-f][\da-f]|%20)+/gi;

export function toOneLine(text: string): string {
  const line = text.replace(/\s+/g, ' ');
  return line.length > MAX_LINE ? `${line.slice(0, MAX_LINE)}…` : line;
}

export const formatCount = (count: number): string => count.toLocaleString('en');

export function formatDuration(milliseconds: number): string {
  if (milliseconds < 999.5) return `${Math.round(milliseconds)} ms`;
  if (milliseconds < 120_000) return `${Number((milliseconds / 1000).toFixed(1))} s`;
  return `${Number((milliseconds / 60_000).toFixed(1))} min`;
}

/** Unlike `decodeURIComponent`, it never throws. */
export const decode = (text: string): string => new URLSearchParams(`=${text}`).get('') ?? '';

/** Leaves out the scheme, and the host too if it is the page's. `caf%C3%A9` reads as `café`. */
export const shortenUrl = (url: string): string =>
  url
    .replace(`${location.origin}/`, '/')
    .replace(/(?<=^|^\w+ )https?:\/\//, '')
    .replace(ENCODED_LETTERS, decode);

export function describeValue(value: unknown): string {
  try {
    const isPlain = value instanceof Error || typeof value !== 'object';
    return (isPlain ? String(value) : JSON.stringify(value, null, 2)).slice(0, MAX_TEXT);
  } catch {
    return 'A value that cannot be written as JSON';
  }
}
