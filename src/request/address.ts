/** A URL, cut up as rules and ordering see it. */
export interface Address {
  url: string;
  /** `undefined` for `data:`, `blob:` and whatever else does not go to a server. */
  origin: string | undefined;
  /** Without a trailing slash, so the root is the empty string. */
  path: string;
}

// Parsing a URL costs more than scheduling it, so the usual spellings are only cut up.
const PLAIN_URL = /^(https?:\/\/[\w.:-]+|(?=\/))((?:\/[\w~-][\w~.-]*)*)\/?(?:[?#]|$)/;
const MAX_CACHED_ORIGINS = 5000;
const origins = new Map<string, string>();

export const baseUrl = (): string | undefined => globalThis.document?.baseURI ?? globalThis.location?.href;

export function originOf(url: string): string {
  let origin = origins.get(url);
  if (!origin) {
    if (origins.size > MAX_CACHED_ORIGINS) origins.clear();
    origins.set(url, (origin = new URL(url).origin));
  }
  return origin;
}

export function addressOf(text: string, base?: string): Address {
  const plain = PLAIN_URL.exec(text);
  const root = plain && (plain[1] || base || baseUrl());
  if (root && root.startsWith('http')) {
    const origin = originOf(root);
    return { url: origin === plain[1] ? text : origin + text.slice(plain[1]!.length), origin, path: plain[2]! };
  }
  const { href, origin, pathname } = new URL(text, base ?? baseUrl());
  return { url: href, origin: href.startsWith('http') ? origin : undefined, path: pathname.replace(/\/$/, '') };
}

export const parentOf = (path: string): string => path.slice(0, path.lastIndexOf('/'));

/** An address as one key: its origin and path. */
export const placeOf = ({ origin, path }: Address): string => origin + path;

/** The place itself, then each one above it, up to the origin. */
export function placesOf({ origin, path }: Address): string[] {
  const places = [origin + path];
  while (path) places.push(origin + (path = parentOf(path)));
  return places;
}
