// What must not reach the disk, told by its name: in a header, in a URL, or in a body.

const IN_HEADER =
  /auth(?!or\b)|token|secret|passw|cookie|session|jwt|[cx]srf|signature|credential|dpop|nonce|otp\b|key$/i;
// Narrower, since a query's `key` or `pageToken` is seldom a secret.
const IN_QUERY =
  /^((access|o?auth|id|refresh|api|client|private|session)[-_]?(token|key|secret)|_?token|auth(orization)?|bearer|jwt|secret|sig)$|[cx]srf|(authenticity_token|security-token|sess(ion)?id|signature)$/i;
const PASSWORD = /pass(word|phrase)[\d[\]]*$/i;
// In JSON, a quote with a letter before it and a colon after it can only end a name.
const PASSWORD_IN_JSON = /pass(word|phrase)[\d[\]]*"\s*:[\s[]*"[^"]/i;
const ESCAPED_LETTER = /\\u00(3\d|[4-7][\da-f])/gi;

type Pair = [name: string, value: string];

/** A header list in two parts: the credentials, and the rest. `spared` names a header that only looks like one, such as a key's. */
export function splitCredentials(headers: Iterable<Pair> | undefined, spared?: string): [Pair[], Pair[]] {
  const parts: [Pair[], Pair[]] = [[], []];
  for (const header of headers ?? []) {
    const [name] = header;
    parts[IN_HEADER.test(name) && !/idempot|partition/.test(name) && name !== spared ? 0 : 1].push(header);
  }
  return parts;
}

/** The name of a credential in a URL's query or fragment. */
export function credentialIn(url: string): string | undefined {
  const query = /[?#].*/.exec(url)?.[0].replace(/[?#]/g, '&');
  return query && [...new URLSearchParams(query).keys()].find((name) => IN_QUERY.test(name) || PASSWORD.test(name));
}

const isJson = (text: string): boolean => /^\s*[[{]/.test(text);

/** It searches the text, since parsing would fail on a long or deep one and miss a repeated name. */
const isInJson = (text: string): boolean =>
  isJson(text) &&
  PASSWORD_IN_JSON.test(text.replace(ESCAPED_LETTER, (_, code: string) => String.fromCharCode(parseInt(code, 16))));

function fieldsOf(text: string, type: string): Iterable<Pair> {
  const boundary = /^multipart.*boundary="?([^";]+)/i.exec(type)?.[1];
  // Text with a space in it is somebody's words, unless it is declared to be a form.
  if (!boundary) return /urlencoded/i.test(type) || !/\s/.test(text.trim()) ? new URLSearchParams(text) : [];
  return text.split(`\r\n--${boundary}`).map((part) => {
    const [head] = part.split('\r\n\r\n', 1) as [string];
    // A file's content is no field. A part with no file name of its own is called "blob".
    const isFile = /filename="(?!blob")/i.test(head);
    return [/\bname="?([^"\r]*)/i.exec(head)?.[1] ?? '', isFile ? '' : part.slice(head.length + 4)];
  });
}

/** Whether a JSON or form field, at any depth, holds text under a name that ends in "password" or "passphrase". */
export function hasPassword(body: string | ArrayBuffer, type: string): boolean {
  if (typeof body !== 'string' && !/^$|json|form|text/i.test(type)) return false;
  const text = typeof body === 'string' ? body : new TextDecoder().decode(body);
  if (isJson(text)) return isInJson(text);
  return [...fieldsOf(text, type)].some(([name, value]) => value && (PASSWORD.test(name) || isInJson(value)));
}
