import type { RequestHead } from '../../http/capture.js';
import { homeUrl, NO_PAGE } from '../../http/address.js';
import { aString, checkOptions, refuse, type Check, type Checks } from '../../utils/check.js';
import { batchChecks, type BatchOptions } from '../protocol.js';
import { orUndefined } from '../../utils/or-undefined.js';

export interface EndpointOptions extends BatchOptions {
  /** The URL of the bulk call. A relative one is resolved against the page when the adapter is created. */
  endpoint: string;
}

export const resolveUrl = (url: string): URL => new URL(url, homeUrl());

export const aUrl: Check = [
  'a URL string',
  (value) => aString[1](value) && !!orUndefined(() => resolveUrl(value as string)),
];

export function checkAdapterOptions(options: EndpointOptions, adapter: string, ownChecks?: Checks): void {
  checkOptions(options, { endpoint: aUrl, ...batchChecks, ...ownChecks }, adapter, ['endpoint']);
}

/** The request's URL relative to `root`, which ends in a slash. Empty when it lies elsewhere. */
export const urlBelow = (root: string, { url }: RequestHead): string =>
  url.startsWith(root) ? url.slice(root.length).split('#')[0]! : '';

/** Resolves an option that says which requests to take. On another origin, their credentials would go astray. */
export function resolveBeside(endpoint: URL, given: string | undefined, adapter: string, option: string): URL {
  const url = given === undefined ? endpoint : resolveUrl(given);
  if (url.origin === endpoint.origin) return url;
  if (url.origin === NO_PAGE || endpoint.origin === NO_PAGE) return new URL(NO_PAGE);
  return refuse(adapter, option, "on the endpoint's origin", given);
}
