import type { Address } from './address.js';
import { isObject, tagOf } from '../utils/check.js';
import { cloneOf } from './clone.js';
import { noteSpellings } from './spreading.js';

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
function isPlain(init: RequestInit): boolean {
  const { method = 'GET', body, signal, priority = 'auto', credentials = 'include' } = init;
  for (const name in init) if (!/^(signal|priority|method|headers|body|credentials)$/.test(name)) return false;
  return (
    (hasNoBody(method) ? body == null : /^(POST|PUT|PATCH|DELETE)$/.test(method) && typeof (body ?? '') === 'string') &&
    (signal == null || signal instanceof AbortSignal) &&
    ['auto', 'high', 'low'].includes(priority) &&
    ['omit', 'same-origin', 'include'].includes(credentials)
  );
}

/** Everything but the body. It runs for each `Request`, so it avoids a loop over names and the slow `Headers` copy. */
function membersOf(request: Request, signal: AbortSignal | null | undefined): NonNullable<Captured['init']> {
  const { method, mode, credentials, cache, redirect, referrer, referrerPolicy, integrity, keepalive } = request;
  const headers = new Headers();
  for (const [name, value] of request.headers) headers.append(name, value);
  return {
    method,
    // Only the browser itself may make a navigation.
    mode: mode === 'navigate' ? 'same-origin' : mode,
    credentials,
    cache,
    redirect,
    referrer,
    referrerPolicy,
    integrity,
    keepalive,
    headers,
    signal,
  };
}

/** Takes `given`, which comes from `readInit`, as its own. Throws what fetch would for bad arguments. */
export function capture({ url, origin, path }: Address, source: Request | undefined, given?: RequestInit): Captured {
  let init = given as Captured['init'];
  let carrier: Request | undefined;
  if (given?.headers) noteSpellings(given.headers);
  if (source && !given && hasNoBody(source.method)) {
    init = membersOf((carrier = source), source.signal);
  } else if (source || (given && !isPlain(given)) || url.includes('@')) {
    // The platform checks the arguments, a password in the URL too, and takes its copy of the body.
    const request = new Request(source ?? url, given);
    const { body, signal = source?.signal, ...rest } = init ?? {};
    init = { ...rest, ...membersOf(request, signal) };
    // Firefox's copy of a `Request` loses its `keepalive`.
    if (source?.keepalive && rest.keepalive === undefined) init.keepalive = true;
    if (typeof body === 'string' || isStream(body)) init.body = body;
    else if (source || body != null) carrier = request;
  } else if (init?.headers !== undefined) init.headers = new Headers(init.headers);
  return { url, origin, path, method: init?.method?.toUpperCase() ?? 'GET', init, carrier };
}

/** The first argument for fetch. The carrier is copied, so that its body is still there for a retry. */
export const inputOf = ({ url, method, carrier }: Captured): string | Request =>
  carrier ? (hasNoBody(method) ? carrier : cloneOf(carrier)) : url;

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
