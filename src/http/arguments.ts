// The fetch beneath us is often another wrapper: a tracer, a native bridge or the app's own. Each was tried only on
// calls as the app writes them, and many change what they are given. So each attempt gets new objects, in that style.
import { copyOf, inputOf, type Captured } from './capture.js';

/** In Node a `Request` stops following its signal once it is collected. */
const keptAlive = new WeakMap<AbortSignal, Request>();

/** A wrapper's default gives way to `...init.headers` only where the name is spelled the same. */
function asObject(headers: Headers, names: string[]): Record<string, string> {
  const spell = (name: string): string =>
    names.find((given) => given.toLowerCase() === name) ?? name.replace(/\b\w/g, (letter) => letter.toUpperCase());
  return Object.fromEntries([...headers].map(([name, value]) => [spell(name), value]));
}

/** What to call fetch with, for one attempt. */
export function argumentsFor(request: Captured, signal: RequestInit['signal']): Parameters<typeof fetch> {
  const { url, init, carrier, style } = request;
  const sent: RequestInit | undefined = signal ? { ...init, signal } : init && { ...init };
  // The app's own body, unless a stored write has put bytes in the place of its `FormData` or `Blob`.
  const body = (carrier || init?.body === style?.given?.body) && style?.given?.body;
  if (init?.headers) {
    const headers = new Headers(init.headers);
    const names = style ? style.names : [];
    // Fetch will add the type itself. For a `FormData` it must, since it picks a new boundary.
    if (body && headers.get('content-type') === style.impliedType) headers.delete('content-type');
    sent!.headers = names ? asObject(headers, names) : headers;
  }
  // Some wrappers drop the `init` that comes with a `Request`, so the `Request` has everything, our key too.
  const whole = (style ? style.isRequest : carrier) && new Request(inputOf(request), sent);
  if (body) sent!.body = copyOf(body);
  if (!whole) return [url, sent];
  if (signal) keptAlive.set(signal, whole);
  if (!style) return [whole, sent];
  return [whole, style.given && Object.fromEntries(Object.entries(sent!).filter(([name]) => name in style.given!))];
}
