// Where a temporary id can stand in a request. One that is only part of a longer text is somebody's words, and stays.
import { orUndefined } from '../../utils/or-undefined.js';
import { randomId } from '../../utils/random-id.js';

/** A `bigint` keeps a whole number that is too large for a `number`. */
export type RealId = string | number | bigint;

export type Lookup = (temporary: string) => RealId | undefined;

const PREFIX = 'tmp-';
const ID = `${PREFIX}[\\da-f]{32}`;
const ANYWHERE = new RegExp(ID, 'g');
const ALONE = new RegExp(`^${ID}$`);
// In valid JSON, a quote that has no backslash before it and a letter after it opens a string.
const JSON_STRING = new RegExp(`(?<!\\\\)"(${ID})"(?=(\\s*:)?)`, 'g');
/** A query's value that is an id, or a filter or list such as `eq.ID` and `in.(ID,ID)`. */
const QUERY_VALUE = /(?<==)(?:[\w.,()-]|%2[89c])+(?=&|$)/gi;
const FORM_VALUE = new RegExp(`(?<==)${ID}(?=&|$)`, 'g');
const MULTIPART_VALUE = new RegExp(`(?<="\r\n\r\n)${ID}(?=\r\n--)`, 'g');

export const createTempId = (): string => PREFIX + randomId().replaceAll('-', '');

export const isTempId = (value: unknown): boolean => typeof value === 'string' && ALONE.test(value);

const replaceEncoded = (text: string, pattern: RegExp, lookUp: Lookup): string =>
  text.replace(pattern, (id) => encodeURIComponent(`${lookUp(id) ?? id}`));

/** An id that has no real one stays as it is. */
export function replaceInUrl(url: string, lookUp: Lookup): string {
  if (!url.includes(PREFIX)) return url;
  const replace = (text: string): string => replaceEncoded(text, ANYWHERE, lookUp);
  const [, path = '', query = '', fragment] = /^([^?#]*)([^#]*)(.*)/s.exec(url)!;
  return replace(path) + query.replace(QUERY_VALUE, replace) + fragment;
}

/** It works on the text, since to parse and write it again would round long numbers. */
const replaceInJson = (json: string, lookUp: Lookup): string =>
  json.replace(JSON_STRING, (_, id: string, isName: string | undefined) => {
    const real = lookUp(id) ?? id;
    return isName || typeof real === 'string' ? JSON.stringify(`${real}`) : `${real}`;
  });

/** It cuts the bytes, so that files and the boundary stay as they are. Latin-1 has one character for each byte. */
function replaceInMultipart(bytes: ArrayBuffer, lookUp: Lookup): Blob | undefined {
  const parts: BlobPart[] = [];
  let end = 0;
  for (const { 0: id, index } of new TextDecoder('latin1').decode(bytes).matchAll(MULTIPART_VALUE)) {
    parts.push(bytes.slice(end, index), `${lookUp(id) ?? id}`);
    end = index + id.length;
  }
  return end ? new Blob([...parts, bytes.slice(end)]) : undefined;
}

export const typeOf = (headers: Headers | undefined): string => headers?.get('content-type')?.toLowerCase() ?? '';

export const isJsonOrForm = (type: string): boolean => /\bjson\b|urlencoded|form-data/.test(type);

/** It may give nothing for a body that needs no change. */
export function replaceInBody(body: unknown, type: string, lookUp: Lookup): string | Blob | undefined {
  const isBytes = body instanceof ArrayBuffer && isJsonOrForm(type);
  if (isBytes && type.includes('form-data')) return replaceInMultipart(body, lookUp);
  const text = isBytes ? new TextDecoder().decode(body) : body;
  if (typeof text !== 'string' || !text.includes(PREFIX)) return undefined;
  // Many callers of `JSON.stringify` set no content type, or leave that of a form.
  if (/\bjson\b/.test(type) || orUndefined(() => typeof JSON.parse(text) === 'object'))
    return replaceInJson(text, lookUp);
  return type.includes('urlencoded') ? replaceEncoded(text, FORM_VALUE, lookUp) : undefined;
}

export function mentionsIn(url: string, body?: unknown, type = ''): string[] {
  const found = new Set<string>();
  const note: Lookup = (id) => void found.add(id);
  replaceInUrl(url, note);
  replaceInBody(body, type, note);
  return [...found];
}

/** A URL up to the last slash before its first temporary id: the nearest place that is sure to hold what it names. */
export function knownPartOf(url: string): string {
  const at = url.search(ANYWHERE);
  return at < 0 ? url : url.slice(0, url.lastIndexOf('/', at));
}
