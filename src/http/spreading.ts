// Wrappers of fetch often write `{ ...init.headers, authorization }`. That copies nothing from a plain `Headers`, and a
// write would go without its idempotency key and still be repeated.

const MOST_SPELLINGS = 100;
/** How the app last spelled each name. A wrapper's default gives way only to a header that is spelled the same. */
const spellings = new Map<string, string>();

export function noteSpellings(given: object): void {
  if (spellings.size < MOST_SPELLINGS) for (const name of Object.keys(given)) spellings.set(name.toLowerCase(), name);
}

const spellingOf = (name: string): string =>
  spellings.get(name) ?? name.replace(/\b\w/g, (letter) => letter.toUpperCase());

/** Gives a `Headers` a property for each header, as the app's own object had. */
export function makeSpreadable(headers: Headers): void {
  for (const [name, value] of headers) if (!(name in Headers.prototype)) Reflect.set(headers, spellingOf(name), value);
}
