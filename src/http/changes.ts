import { addressOf } from './address.js';
import { capture, inputOf, isRequest, isStream, withHeaders, type Captured } from './capture.js';
import { asTextOrFile } from './text-or-file.js';

export interface RequestChanges {
  url?: string | URL;
  /** Merged into the request's own. */
  headers?: HeadersInit;
  body?: BodyInit | null;
}

/** A copy for hooks and adapters to read. A stream is left out, since it can be read only once. */
export function toRequest(request: Captured): Request {
  const body = request.init?.body;
  return new Request(inputOf(request), { ...request.init, signal: null, body: isStream(body) ? null : body });
}

/** Firefox has no `request.body`, so a missing body can be told only by its size. */
export async function contentOf(request: Request): Promise<string | File | null> {
  const bytes = await request.arrayBuffer();
  return bytes.byteLength ? asTextOrFile(bytes, request.headers) : null;
}

/** A hook may also hand back a whole `Request` as its changes. */
export async function withChanges(request: Captured, changes: RequestChanges): Promise<Captured> {
  const changed = withHeaders(request, changes.headers);
  const { url, carrier, init, style } = changed;
  let { body } = changes;
  if (isRequest(changes)) body = isStream(init!.body) ? undefined : await contentOf(changes);
  if (changes.url === undefined && body === undefined) return changed;
  if (body === undefined) body = carrier ? (style?.given?.body ?? (await contentOf(toRequest(changed)))) : init!.body;
  // The old type names the old form's boundary.
  if (body instanceof FormData) init!.headers!.delete('content-type');
  const next = capture(addressOf(String(changes.url ?? url), url), undefined, { ...init, body });
  // It is still sent as the app wrote it, with the new body where the old one was.
  const given =
    style?.isRequest && !style.given?.body ? style.given : { ...style?.given, body: next.style!.given!.body };
  return { ...next, style: { ...next.style, isRequest: !!style?.isRequest, names: style ? style.names : [], given } };
}
