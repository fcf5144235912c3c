// The fetch beneath us is often another wrapper: a tracer, a native bridge or the app's own. Each was tried only on
// calls as the app writes them, and many change what they are given. So each attempt gets new objects, in that form.
import { copyOf, inputOf, type Captured } from './capture.js';

/** In Node a `Request` stops following its signal once it is collected. */
const followers = new WeakMap<AbortSignal, Request>();

/** A wrapper's default gives way to `...init.headers` only where the name is spelled the same. */
function asObject(headers: Headers, names: string[]): Record<string, string> {
  const spell = (name: string): string =>
    names.find((given) => given.toLowerCase() === name) ?? name.replace(/\b\w/g, (letter) => letter.toUpperCase());
  return Object.fromEntries([...headers].map(([name, value]) => [spell(name), value]));
}

/** What to call fetch with, for one attempt. */
export function argumentsFor(request: Captured, signal: RequestInit['signal']): Parameters<typeof fetch> {
  const { url, init, carrier, form } = request;
  const sent: RequestInit | undefined = signal ? { ...init, signal } : init && { ...init };
  // A stored write has bytes in the place of the app's form or Blob.
  const body = (carrier || init?.body === form?.given?.body) && form?.given?.body;
  if (init?.headers) {
    const headers = new Headers(init.headers);
    const names = form ? form.names : [];
    // Fetch adds it again, and for a form with another boundary.
    if (body && headers.get('content-type') === form.impliedType) headers.delete('content-type');
    sent!.headers = names ? asObject(headers, names) : headers;
  }
  // Some wrappers drop the `init` that comes with a `Request`, so the `Request` has everything, our key too.
  const whole = (form ? form.isRequest : carrier) && new Request(inputOf(request), sent);
  if (body) sent!.body = copyOf(body);
  if (!whole) return [url, sent];
  if (signal) followers.set(signal, whole);
  if (!form) return [whole, sent];
  return [whole, form.given && Object.fromEntries(Object.entries(sent!).filter(([name]) => name in form.given!))];
}
