import { isWriteMethod } from '../../http/capture.js';
import { canHaveBody } from '../../http/rebuild.js';
import { orUndefined } from '../../utils/or-undefined.js';
import type { ItemOutcome } from '../protocol.js';

/** The request's body, or `undefined` when it would not survive as text. */
export async function bodyText(request: Request): Promise<string | undefined> {
  if (request.method === 'GET') return '';
  const bytes = await request.arrayBuffer();
  return orUndefined(() => new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes));
}

/** An id that is answered twice has no answer: either one could be meant for another caller. */
export function byUniqueId<T extends { id?: unknown }>(items: T[]): Map<string, T | undefined> {
  const found = new Map<string, T | undefined>();
  for (const item of items) {
    const id = String(item.id);
    found.set(id, found.has(id) ? undefined : item);
  }
  return found;
}

/** Nothing follows a redirect inside a batch. A read can go again, and 307 and 308 say that nothing ran. */
export const mustGoAlone = ({ method }: Request, status: number): boolean =>
  [307, 308].includes(status) || (!isWriteMethod(method) && [301, 302, 303].includes(status));

/** The headers that `Headers` can hold, so that one bad header does not cost an item its result. */
export function itemHeaders(fields: [name: string, value: unknown][]): Headers {
  const headers = new Headers();
  for (const [name, value] of fields) orUndefined(() => headers.append(name, asOnTheWire(String(value))));
  return headers;
}

/** Alone, a header with other characters than Latin-1 would have arrived as the bytes of its UTF-8. */
const asOnTheWire = (value: string): string =>
  /[\u0100-\uffff]/.test(value) ? byteString(new TextEncoder().encode(value)) : value;

export const byteString = (bytes: Uint8Array): string =>
  Array.from(bytes, (byte) => String.fromCharCode(byte)).join('');

/** The outcome for an item that has its own status and headers. Throws when the status is none of HTTP's. */
export function itemOutcome(request: Request, status: number, headers: Headers, body?: BodyInit): ItemOutcome {
  if (mustGoAlone(request, status)) return 'alone';
  headers.delete('content-length');
  return new Response(canHaveBody(status) ? body : null, { status, headers });
}
