/** A URL, cut up as rules and ordering see it. */
export interface Address {
  /** Absolute, though not always in its normal form. */
  url: string;
  /** `undefined` for `data:`, `blob:` and whatever else does not go to a server. */
  origin: string | undefined;
  /** In one spelling, for use as a key. It has no trailing slash, so the root is the empty string. */
  path: string;
}

// Parsing a URL costs more than scheduling it, so the usual spellings are only cut up.
const PLAIN_URL = /^(https?:\/\/[\w.:-]+|(?=\/))((?:\/[\w~-][\w~.-]*)*)\/?(?:[?#]|$)/;
// These are part of a character, or would mean something else as they are: # % / ?
const NEEDED_ESCAPE = /%([89a-f].|2[35f]|3f)/i;
// Most calls go where the one before did.
let lastUrl: string | undefined;
let lastOrigin: string;

export const baseUrl = (): string | undefined => globalThis.document?.baseURI ?? globalThis.location?.href;

/** Whether the page needs CORS to read a reply from there. */
export const isCrossOrigin = ({ origin }: Address): boolean => !!baseUrl() && !homeUrl().startsWith(`${origin}/`);

const isHttp = (url: string | undefined): url is string => /^https?:/.test(url!);

/** A server that renders the page has no origin of its own, and must still be able to create the throttler. */
export const NO_PAGE = 'http://page.invalid';

/** What the bare paths of rules, tasks and adapters are relative to. */
export function homeUrl(): string {
  // A worker that is made from a Blob has its page's origin after `blob:`.
  const base = baseUrl()?.replace(/^blob:/, '');
  return isHttp(base) ? base : NO_PAGE;
}

function originOf(url: string): string {
  if (url !== lastUrl) [lastUrl, lastOrigin] = [url, new URL(url).origin];
  return lastOrigin;
}

const respell = (escape: string): string =>
  NEEDED_ESCAPE.test(escape) ? escape.toUpperCase() : decodeURIComponent(escape);

/** Throws for what is not a URL. */
export function addressOf(text: string, base?: string): Address {
  const plain = PLAIN_URL.exec(text);
  const written = plain?.[1];
  if (!written) base ??= baseUrl();
  if (written || (plain && isHttp(base))) {
    const origin = originOf(written || base!);
    return { url: origin === written ? text : origin + text.slice(written!.length), origin, path: plain[2]! };
  }
  const { href, origin, pathname } = new URL(text, base);
  const path = pathname.replace(/\/$/, '').replace(/%[\da-f]{2}/gi, respell);
  return { url: href, origin: isHttp(href) ? origin : undefined, path };
}

/** Without its fragment too. */
export const withoutQuery = (url: string): string => url.split(/[?#]/)[0]!;

export const parentOf = (path: string): string => path.slice(0, path.lastIndexOf('/'));

/** An address as one key: its origin and path. */
export const placeOf = ({ origin, path }: Address): string => origin + path;

/** What a write changes, as one key: its origin, path and query. */
export const resourceOf = (address: Address): string =>
  placeOf(address) + (address.url.includes('?') ? new URL(address.url).search : '');

/** An origin and the first segment after any leading `api`, `rest` or `v2`, so `/api/v2/notes/7` is in `notes`. */
export const collectionOf = ({ origin, path }: Pick<Address, 'origin' | 'path'>): string =>
  origin + /^(?:\/(?:api|rest|v\d+)(?![^/]))*(\/[^/]*|)/i.exec(path)![1]!;

/** The place itself, then each one above it, up to the origin. */
export function placesOf({ origin, path }: Address): string[] {
  const places = [origin + path];
  while (path) places.push(origin + (path = parentOf(path)));
  return places;
}
