// For protocols whose items have no headers: requests share a call only when one set of headers serves them all.
import type { RequestHead } from '../../http/capture.js';
import { canHaveBody } from '../../http/rebuild.js';
import { isLabel } from '../../http/tracing.js';

const ABOUT_ONE_REQUEST = /^(if-.+|range|content-(digest|encoding|md5|range)|(repr-)?digest|signature)$/;
const ABOUT_WHOLE_REPLY =
  /^(content-(?!type|language).+|transfer-encoding|etag|last-modified|location|link|(repr-)?digest|x-total-count)$/;

const without = (headers: Headers, names: RegExp): [string, string][] =>
  [...headers].filter(([name]) => !names.test(name));

/** A precondition, range or checksum would be applied to the bulk call, where it means something else. */
export const canShareHeaders = (request: RequestHead): boolean =>
  ![...request.headers].some(([name]) => ABOUT_ONE_REQUEST.test(name));

/** Any header may change the answer, except a trace id. */
export const headersKey = (request: Request): string =>
  JSON.stringify(without(request.headers, /^content-length$/).filter(([name]) => !isLabel(name)));

/** The headers of the bulk call. It joins the trace of its first request. */
export const callHeaders = (requests: Request[]): [string, string][] =>
  without(requests[0]!.headers, /^content-length$/);

/** Returns what makes one caller's share of a reply, without the headers that describe the whole. */
export function sharesOf(whole: Response): (body: string, status?: number) => Response {
  const headers = without(whole.headers, ABOUT_WHOLE_REPLY);
  // A string would add a content type that the server did not send.
  const contentOf = whole.headers.has('content-type') ? String : (text: string) => new TextEncoder().encode(text);
  return (body, status = whole.status) =>
    new Response(canHaveBody(status) ? contentOf(body) : null, { status, headers });
}
