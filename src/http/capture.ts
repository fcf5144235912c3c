import type { Address } from './address.js';
import { isObject, tagOf } from '../utils/check.js';
import { cloneOf } from './clone.js';

/** A request without its body. */
export type RequestHead = Pick<Request, 'url' | 'method' | 'headers'>;

/** What a rule's functions get. */
export interface RequestSummary extends RequestHead {
  /** `init.body`, if that is a string. */
  readonly body: string | undefined;
}

/** A request as it was at the call, which can be sent any number of times. */
export interface Captured extends Address {
  method: string;
  init: (Omit<RequestInit, 'headers'> & { headers?: Headers }) | undefined;
  /** Holds what `init` cannot: a body that is not text, and a `Request`'s own priority. */
  carrier: Request | undefined;
  /** A call with only a URL, or one that was restored from the disk, has none. */
  style?: CallStyle | undefined;
}

/** How the app wrote its call, so that the fetch beneath can be called in the same way. */
export interface CallStyle {
  isRequest: boolean;
  /** Its `init`, with a copy of the body. */
  given: RequestInit | undefined;
  /** Its headers' names as it spelled them, unless it gave a `Headers` or a list. */
  names: string[] | undefined;
  /** The content type that only its body implied. */
  impliedType?: string | null;
}

export const REQUEST_MEMBERS = [
  'method',
  'mode',
  'credentials',
  'cache',
  'redirect',
  'referrer',
  'referrerPolicy',
  'integrity',
  'keepalive',
] as const;

const INIT_MEMBERS = [...REQUEST_MEMBERS, 'headers', 'body', 'signal', 'priority', 'duplex'];

const hasNoBody = (method: string): boolean => method === 'GET' || method === 'HEAD';

export const isWriteMethod = (method: string): boolean =>
  !hasNoBody(method) && method !== 'OPTIONS' && method !== 'QUERY';

/** Whether it changes the thing at its URL, so that a later one there can undo it. */
export const isEdit = (method = ''): boolean => /^(PUT|PATCH|DELETE)$/i.test(method);

export const isStream = (body: unknown): boolean =>
  isObject(body) && (body instanceof ReadableStream || Symbol.asyncIterator in body);

/** A `Request` from an iframe is no instance of this page's class. */
export const isRequest = (input: unknown): input is Request =>
  isObject(input) && (input instanceof Request || tagOf(input) === '[object Request]');

/**
 * Reads each member of `init` once, as fetch does, be it inherited or a getter. Unknown ones are kept for the wrapped
 * function. There is no copy if `init` holds nothing but `throttle`.
 */
export function readInit(init: Omit<RequestInit, 'throttle'>): RequestInit | undefined {
  const own = Object.getOwnPropertyNames(init);
  let copy: Record<string, unknown> | undefined;
  for (const name of Object.getPrototypeOf(init) === Object.prototype ? own : new Set(own.concat(INIT_MEMBERS))) {
    const value = name === 'throttle' ? undefined : init[name as keyof typeof init];
    if (value !== undefined) (copy ??= {})[name] = value;
  }
  return copy;
}

/** Whether `init` is so ordinary that the platform need not be asked to check it. */
const isPlain = ({ method, body, signal, headers: _checkedApart, ...rest }: RequestInit): boolean =>
  (/^(POST|PUT|PATCH|DELETE)$/.test(method!)
    ? typeof (body ?? '') === 'string'
    : (method ?? 'GET') === 'GET' && body == null) &&
  (signal == null || signal instanceof AbortSignal) &&
  !Object.keys(rest).length;

/** A body of the same kind, which no later change to this one can reach. A `Blob` cannot change. */
export function copyOf(body: BodyInit): BodyInit {
  const kind = tagOf(body);
  if (ArrayBuffer.isView(body)) return new Uint8Array(body.buffer, body.byteOffset, body.byteLength).slice();
  if (/ArrayBuffer/.test(kind)) return (body as ArrayBuffer).slice(0);
  if (!/FormData|URLSearchParams/.test(kind)) return isObject(body) ? body : `${body}`;
  const copy = new (body.constructor as typeof FormData)();
  (body as FormData).forEach((value, name) => copy.append(name, value));
  return copy;
}

/** Takes `given`, which comes from `readInit`, as its own. Throws what fetch would for bad arguments. */
export function capture({ url, origin, path }: Address, source: Request | undefined, given?: RequestInit): Captured {
  // Of a `Request` with no body only the headers can change. A copy is slow to make, since it follows the signal.
  const unchanging = source && !given && hasNoBody(source.method) && source;
  // The platform checks the arguments, a password in the URL too, and takes its copy of the body.
  const checked =
    unchanging || ((source || (given && !isPlain(given)) || url.includes('@')) && new Request(source ?? url, given));
  const method = (checked || given)?.method?.toUpperCase() ?? 'GET';
  const request: Captured = { url, origin, path, method, init: given as Captured['init'], carrier: undefined };
  const { headers = source?.headers, body } = given ?? {};
  if (!checked && headers === undefined) return request;

  const init: RequestInit = (request.init = { ...given, headers: new Headers(checked ? checked.headers : headers) });
  const names = Symbol.iterator in Object(headers) ? undefined : Object.keys(headers ?? {});
  request.style = { isRequest: !!source, given, names };
  if (!checked) return request;

  for (const name of REQUEST_MEMBERS) if (source || name in init) init[name] = checked[name] as never;
  if (source) {
    // Only the browser itself may make a navigation, and Firefox's copy of a `Request` loses its `keepalive`.
    if (init.mode === 'navigate') init.mode = 'same-origin';
    init.keepalive ||= given?.keepalive ?? source.keepalive;
    if (init.signal === undefined) init.signal = source.signal;
  }
  if (body && !new Headers(headers).has('content-type'))
    request.style.impliedType = checked.headers.get('content-type');
  if (body == null ? source : typeof body !== 'string' && !isStream(body)) {
    if (body != null) given!.body = copyOf(body);
    delete init.body;
    request.carrier = checked;
  }
  return request;
}

/** What a `Request` is made from. The carrier is copied, so that its body is still there for a retry. */
export const inputOf = ({ url, method, init, carrier }: Captured): string | Request =>
  carrier ? (hasNoBody(method) || init?.body ? carrier : cloneOf(carrier)) : url;

export const headOf = (request: Captured): RequestSummary => new Head(request);

class Head implements RequestSummary {
  readonly url: string;
  readonly method: string;
  readonly #request: Captured;

  constructor(request: Captured) {
    this.url = request.url;
    this.method = request.method;
    this.#request = request;
  }

  get body(): string | undefined {
    const body = this.#request.init?.body;
    return typeof body === 'string' ? body : undefined;
  }

  get headers(): Headers {
    return new Headers(this.#request.init?.headers);
  }
}

export function withHeaders(request: Captured, added: HeadersInit | undefined): Captured {
  const headers = new Headers(request.init?.headers);
  for (const [name, value] of new Headers(added)) headers.set(name, value);
  return { ...request, init: { ...request.init, headers } };
}
