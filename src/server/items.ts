import { isWriteMethod } from '../http/capture.js';
import type { Client } from './client.js';
import { inheritedFrom, itemHeaders } from './item-headers.js';
import { itemUrl } from './item-url.js';
import type { Settings } from './options.js';
import type { ItemFrame } from './read-call.js';

/** An item that may run, or one that may not and why. */
export type Item = { index: number; chain: number | undefined } & (
  | { request: Request; setsCookies: boolean }
  | { refusal: string }
);

/** Makes each frame into the request that it would have been alone. */
export function itemsOf(call: Request, frames: ItemFrame[], settings: Settings, client: Client): Item[] {
  const endpoint = new URL(call.url);
  // Where Cloudflare Workers keep what they know of the client, such as its country.
  const cloudflare = 'cf' in call && { cf: call.cf };
  const inherited = inheritedFrom(call.headers);

  function requestOf({ method, url, headers, body }: ItemFrame): Request {
    return new Request(itemUrl(endpoint, url), {
      ...cloudflare,
      method,
      headers: itemHeaders(inherited, headers, body.length),
      body: body.length > 0 ? body : null,
      // Where `handle` passes the item to `fetch`, a redirect must not lead it out of the directory.
      redirect: 'manual',
      // A write that has begun is left to finish, so that a repeat finds its result.
      signal: isWriteMethod(method.toUpperCase()) ? null : client.signal(),
    });
  }

  return frames.map((frame, index) => {
    const place = { index, chain: frame.chain };
    let request: Request;
    try {
      request = requestOf(frame);
    } catch (error) {
      return { ...place, refusal: (error as Error).message };
    }
    try {
      // The promise of an async `match` is truthy, and would let every item in.
      if (settings.match(request) === true) return { ...place, request, setsCookies: settings.setsCookies(request) };
    } catch (error) {
      settings.onError(error);
    }
    return { ...place, refusal: 'the endpoint does not take this request' };
  });
}
