import { decode, describeValue, HIDDEN } from './format.js';
import { maskJson } from './mask-json.js';
import type { InspectorOptions } from './options.js';
import { recogniseSecrets, type IsSecret } from './secret-names.js';

export type HeaderList = [name: string, value: string][];

/** Hides the values that have a credential's name. */
export interface Mask {
  /** For a URL, a form body, JSON, plain text, or any of them inside another. */
  text(text: string): string;
  /** For an error or a `meta`. */
  value(value: unknown): string | undefined;
  headers(headers: Headers): HeaderList;
}

/** Text that is wrapped in more layers than this is hidden unread. */
const MAX_NESTING = 5;

const USER_INFO = /(?<=\/\/)[^/?#\s"]*@/g;
/** A bearer token, or a JSON Web Token under any name or none. */
const TOKEN = /(?<=\bBearer )[\w.~+/=-]+|(?<![\w-])eyJ[\w-]+\.[\w-]*\.[\w.-]*/gi;
/** Its value goes on past a space, as in `password=two words`, up to the next parameter or the end of the line. */
const PARAMETER = /(?<=^|[?&#;\s"])([^?&#;=\s"]+)=(?!\\*["'])([^&#\s"]+(?: +[^&#=\s"]+(?![^&#\s"]))*)/g;

const NAME = /(?<![\p{L}\d_.[\]/@=%-])[\p{L}\d_.[\]-]+/u;
/** A colon, an equals sign that is not a parameter's, or the end of a tag. A JSON container is `maskJson`'s. */
const SEPARATOR = /(?!"\s*:\s*[{[])(?:\\*["'])?(?:\s*(?::|=>)|\s+=|=(?=\s|\\*["'])|>)\s*/u;
const LABEL = new RegExp(`(${NAME.source})${SEPARATOR.source}`, 'gu');
/** Up to the closing quote. Without one: up to the end of the line, or of the element or JSON string that it is in. */
const LABELLED_VALUE = /(\\*["'])(?:(?!\1)\\?[^])*|(?:(?!<\/|"\s*(?:[,}\]]|$)).)*/y;

/** For `token: x`, `token="x"`, `'token' => 'x'` and `<token>x</token>`. */
function maskLabelled(source: string, isSecret: IsSecret): string {
  let masked = '';
  let copied = 0;
  for (const { 0: label, 1: name, index } of source.matchAll(LABEL)) {
    // What follows `TokenError:` is a message.
    if (index < copied || name!.endsWith('Error') || !isSecret(name!)) continue;
    const start = (LABELLED_VALUE.lastIndex = index + label.length);
    const [value, quote = ''] = LABELLED_VALUE.exec(source)!;
    if (!value || source.startsWith(HIDDEN, start + quote.length)) continue;
    masked += source.slice(copied, start) + quote + HIDDEN;
    copied = start + value.length;
  }
  return masked + source.slice(copied);
}

function maskParameters(source: string, isSecret: IsSecret, maskInner: (text: string) => string): string {
  // As in `name=token&value=x`.
  const namesSecret = [...source.matchAll(PARAMETER)].some(([, , value]) => isSecret(decode(value!)));
  return source.replace(PARAMETER, (parameter, encodedName: string, encodedValue: string) => {
    const name = decode(encodedName);
    const value = decode(encodedValue);
    const isHidden = isSecret(name) || (namesSecret && /value\]?$/i.test(name)) || maskInner(value) !== value;
    return isHidden ? `${encodedName}=${HIDDEN}` : parameter;
  });
}

export function createMask(options: InspectorOptions = {}): Mask {
  const isSecret = recogniseSecrets(options);

  function maskAt(nesting: number, source: string): string {
    if (nesting > MAX_NESTING) return HIDDEN;
    const maskInner = (inner: string): string => maskAt(nesting + 1, inner);
    const plain = maskLabelled(maskJson(source, isSecret, maskInner), isSecret);
    return maskParameters(plain.replace(USER_INFO, `${HIDDEN}@`), isSecret, maskInner).replace(TOKEN, HIDDEN);
  }

  const text = (source: string): string => maskAt(0, source);

  return {
    text,
    value: (value) => (value === undefined ? undefined : text(describeValue(value))),
    headers: (headers) => Array.from(headers, ([name, value]) => [name, isSecret(name) ? HIDDEN : text(value)]),
  };
}
