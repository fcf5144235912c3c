import { isLabel } from '../http/tracing.js';
import { holdsFrames } from '../batch/frames.js';

/** These describe the call's own body, reply or connection, and would be wrong for an item. */
const ABOUT_THE_CALL =
  /^(content-.+|accept|(repr-)?digest|if-.+|range|.*idempoten.*|connection|keep-alive|transfer-encoding|te|trailer|expect|upgrade)$/;

/** A browser puts these on every request, and a script may choose its own. */
const DEFAULTS = /^(accept-(language|encoding)|user-agent|cache-control|pragma|priority)$/;

/** A server believes these because only a browser or a proxy can set them. */
const VOUCHED_FOR = [
  /^(host|cookie2?|origin|referer|via|connection|keep-alive|transfer-encoding|te|trailer|expect|upgrade)$/,
  /^(sec|proxy|access-control-request)-/,
  /forwarded|(real|client|connecting|remote)-?(ip|addr|user)|client-?(cert|principal)/,
  /^(cf|cloudfront|fly|fastly|x-(original|rewrite|envoy|vercel|azure|appengine|middleware|ssl|auth-request))-/,
  /^x-(host|scheme|amzn-oidc-.+|goog-(iap|authenticated)-.+|(http-)?method(-override)?)$/,
];

/** Servers in the manner of CGI read an underscore as a hyphen. */
const spellingOf = (name: string): string => name.replaceAll('_', '-');

/** The call's headers that say who sent it and from where, which all its items have. */
export interface Inherited {
  list: [name: string, value: string][];
  bySpelling: Map<string, string>;
}

export function inheritedFrom(call: Headers): Inherited {
  const list = [...call].filter(([name]) => !ABOUT_THE_CALL.test(name));
  return { list, bySpelling: new Map(list.map(([name, value]) => [spellingOf(name), value])) };
}

/** An item's own headers beside the inherited ones. Throws if its own would forge one. */
export function itemHeaders(
  { list, bySpelling }: Inherited,
  own: Record<string, string>,
  bodyBytes: number,
): [string, string][] {
  const headers = new Map(list);
  const given = new Headers(own);
  if (holdsFrames(given)) throw new TypeError('an item cannot be a batch');
  for (const [name, value] of given) {
    const spelling = spellingOf(name);
    // The call's value may be a gateway's, which must win, or a client's default, which must not. Going alone settles it.
    const isContested = (bySpelling.get(spelling) ?? value) !== value && !DEFAULTS.test(name) && !isLabel(name);
    if (isContested || VOUCHED_FOR.some((names) => names.test(spelling))) {
      throw new TypeError(`an item cannot set ${name}`);
    }
    headers.set(name, value);
  }
  if (!headers.has('accept')) headers.set('accept', '*/*');
  // The browser decodes the call's reply, and nothing inside it.
  headers.set('accept-encoding', 'identity');
  if (bodyBytes > 0) headers.set('content-length', `${bodyBytes}`);
  else headers.delete('content-length');
  return [...headers];
}
