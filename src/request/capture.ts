import { addressOf, type Address } from './address.js';
import type { RequestHead } from './options.js';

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

const hasNoBody = (method: string): boolean => method === 'GET' || method === 'HEAD';

export const isWrite = (method: string): boolean => !hasNoBody(method) && method !== 'OPTIONS';

export const isStream = (body: unknown): boolean =>
  body instanceof ReadableStream || Symbol.asyncIterator in Object(body);

/** Whether `init` is so ordinary that the platform need not be asked to check it. */
function isPlain(init: RequestInit): boolean {
  const { method = 'GET', body, signal, priority = 'auto' } = init;
  for (const name in init) if (!/^(throttle|signal|priority|method|headers|body)$/.test(name)) return false;
  return (
    Object.getPrototypeOf(init) === Object.prototype &&
    (hasNoBody(method) ? body == null : /^(POST|PUT|PATCH|DELETE)$/.test(method) && typeof (body ?? '') === 'string') &&
    (signal == null || signal instanceof AbortSignal) &&
    (priority === 'auto' || priority === 'high' || priority === 'low')
  );
}

/** Throws what fetch would for bad arguments. */
export function capture({ url, origin, path }: Address, input: RequestInfo | URL, given?: RequestInit): Captured {
  const source = input instanceof Request ? input : undefined;
  let init: Captured['init'];
  let carrier: Request | undefined;
  if (given) {
    const { throttle: _ours, headers, ...rest } = given;
    init = rest;
    if (headers !== undefined) init.headers = new Headers(headers);
  }
  if (source || (given && !isPlain(given)) || url.includes('@')) {
    const request = source && !given && hasNoBody(source.method) ? source : new Request(source ?? url, given);
    const body = given?.body;
    init = { ...init, headers: new Headers(request.headers) };
    for (const name of REQUEST_MEMBERS) (init as Record<string, unknown>)[name] = request[name];
    if (init.mode === 'navigate') init.mode = 'same-origin';
    if (given?.signal === undefined) init.signal = source?.signal;
    if (typeof body === 'string' || isStream(body)) init.body = body;
    else if (source || body != null) {
      carrier = request;
      delete init.body;
    }
  }
  return { url, origin, path, method: init?.method?.toUpperCase() ?? 'GET', init, carrier };
}

/** The first argument for fetch. The carrier is copied, so that its body is still there for a retry. */
export const inputOf = ({ url, method, carrier }: Captured): string | Request =>
  carrier ? (hasNoBody(method) ? carrier : carrier.clone()) : url;

/** A copy for hooks and adapters to read. A stream is left out, since it can be read only once. */
export function toRequest(request: Captured): Request {
  const body = request.init?.body;
  return new Request(inputOf(request), { ...request.init, signal: null, body: isStream(body) ? null : body });
}

export const headOf = (request: Captured): RequestHead => new Head(request);

class Head implements RequestHead {
  readonly url: string;
  readonly method: string;
  readonly #request: Captured;

  constructor(request: Captured) {
    this.url = request.url;
    this.method = request.method;
    this.#request = request;
  }

  get headers(): Headers {
    return new Headers(this.#request.init?.headers);
  }
}

export interface RequestChanges {
  url?: string | URL;
  /** Merged into the request's own. */
  headers?: HeadersInit;
  body?: BodyInit | null;
}

export function withHeaders(request: Captured, added: HeadersInit | undefined): Captured {
  const headers = new Headers(request.init?.headers);
  new Headers(added).forEach((value, name) => headers.set(name, value));
  return { ...request, init: { ...request.init, headers } };
}

export async function withChanges(request: Captured, { url, headers, body }: RequestChanges): Promise<Captured> {
  const changed = withHeaders(request, headers);
  if (url === undefined && body === undefined) return changed;
  // The old type names the old form's boundary.
  if (body instanceof FormData) changed.init!.headers!.delete('content-type');
  if (body === undefined) {
    body = request.carrier && !hasNoBody(request.method) ? await request.carrier.clone().blob() : request.init?.body;
  }
  const address = addressOf(String(url ?? request.url), request.url);
  return capture(address, address.url, { ...changed.init, body });
}
