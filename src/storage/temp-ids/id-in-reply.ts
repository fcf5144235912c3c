// Finds the real id in a create's reply. What is not plainly an id is left for the rule's `idOf`: a wrong one would send
// the later edits to something else.
import { jsonAt } from '../../utils/json-source.js';
import { orUndefined } from '../../utils/or-undefined.js';
import type { RealId } from './mentions.js';

/** `Sites(31)`, `Sites(ID=31)` or `Sites('a')`, but no key of several parts. */
const ODATA_KEY = /^[\w.]+\((?:\w+=)?(?:(\d+)|'([^']*)'|([\da-f-]{36}))\)$/i;
const NUMBER_OR_UUID = /^(\d+|[\da-f-]{36})$/i;

/** A dot or two would turn a URL into another's. */
export const isRealId = (value: unknown): value is RealId =>
  typeof value === 'bigint' || Number.isSafeInteger(value) || (typeof value === 'string' && !/^\.{0,2}$/.test(value));

const wholeNumber = (digits: string): RealId => (Number.isSafeInteger(+digits) ? +digits : BigInt(digits));

function idInJson(json: string): unknown {
  const fields = Object(JSON.parse(json));
  const name = ['id', 'ID', 'Id'].find((each) => each in fields) ?? 'id';
  const id = fields[name];
  return typeof id === 'number' && !Number.isSafeInteger(id) ? BigInt(jsonAt(json, name)!) : id;
}

const segmentsOf = (url: URL): string[] => url.pathname.split('/').filter(Boolean).map(decodeURIComponent);

function idInLocation(location: string, createUrl: string): RealId | undefined {
  const segments = segmentsOf(new URL(location, createUrl));
  const own = segmentsOf(new URL(createUrl));
  const last = segments.at(-1)!;
  const [, digits, text, uuid] = ODATA_KEY.exec(last) ?? [];
  if (last.endsWith(')')) return digits ? wholeNumber(digits) : (text ?? uuid);
  // After a POST to `/notes`, `/notes/first-post` names the note. `/notes` and `/notes/7/edit` do not.
  const isInCollection = own.includes(segments.at(-2)!) && last !== own.at(-1);
  return isInCollection || NUMBER_OR_UUID.test(last) ? last : undefined;
}

/** The JSON `id`, or else the end of `Location`. */
export async function usualIdOf(response: Response, createUrl: string): Promise<RealId | undefined> {
  const text = await response.text();
  const id = orUndefined(() => idInJson(text));
  // That of a 202 names a page on which to watch the work.
  const location = response.status !== 202 && response.headers.get('location');
  return isRealId(id) ? id : location ? orUndefined(() => idInLocation(location, createUrl)) : undefined;
}
