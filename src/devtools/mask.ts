export type HeaderList = [name: string, value: string][];

/** Hides the values that have a credential's name. */
export interface Mask {
  /** For a URL, a form body, JSON, or a message that quotes one of them. */
  text(text: string): string;
  headers(headers: Headers): HeaderList;
}

const HIDDEN = '•••';
// Wider than what is kept off the disk: hiding too much costs little here, and screens get shared.
const SECRET_PART = /auth(?!or(?!i[sz]))|token|secret|passw|passphrase|cookie|session|jwt|[cx]srf|signature|credential/;
const SECRET_ENDING = /(?<!idempotency[-_]?)key\]?$|(^|[^a-z])(sig|pwd|pass|pin|otp|sid|assertion|verifier)\]?$|^code$/;

const USER_INFO = /(?<=\/\/)[^/?#\s"]*@/g;
const PARAMETER = /(?<=^|[?&#;\s"])([^?&#;=\s"]+)=([^&#\s"]*)/g;
const INNER_NAME = /(?<=[?&#;])[^?&#;=]+(?==)|(?<=")[^"]+(?="\s*:)/g;
// A string may lack its closing quote, since long bodies are cut.
const JSON_TOKEN = /("(?:[^"\\]|\\.)*"?)(\s*:)?|[{}[\]]|[^\s"{}[\],]+/g;

const decode = (text: string): string => new URLSearchParams(`=${text}`).get('') ?? '';

/** Works on the source, so that numbers keep every digit and broken JSON is masked too. */
function maskJson(source: string, isSecret: (name: string) => boolean): string {
  let isHiding = false;
  let depth = 0;
  return source.replace(JSON_TOKEN, (token, name: string, colon: string | undefined) => {
    if (colon) {
      isHiding ||= isSecret(name.slice(1, -1));
      return token;
    }
    if (!isHiding) return token;
    const step = Number('{['.includes(token)) - Number('}]'.includes(token));
    depth += step;
    isHiding = depth > 0;
    return step ? token : `"${HIDDEN}"`;
  });
}

export function createMask(extraNames: string[] = []): Mask {
  const extra = new Set(extraNames.map((name) => name.toLowerCase()));

  function isSecret(given: string): boolean {
    const name = given.toLowerCase();
    return extra.has(name) || SECRET_PART.test(name) || SECRET_ENDING.test(name);
  }

  function maskParameter(parameter: string, name: string, value: string): string {
    // The value may itself be a URL or JSON with a credential in it.
    const names = [decode(name), ...(decode(value).match(INNER_NAME) ?? [])];
    return names.some(isSecret) ? `${name}=${HIDDEN}` : parameter;
  }

  const text = (source: string): string =>
    (source.includes('"') ? maskJson(source, isSecret) : source)
      .replace(USER_INFO, `${HIDDEN}@`)
      .replace(PARAMETER, maskParameter)
      .replace(/\bBearer [\w.~+/=-]+/gi, `Bearer ${HIDDEN}`);

  return {
    text,
    headers: (headers) => Array.from(headers, ([name, value]) => [name, isSecret(name) ? HIDDEN : text(value)]),
  };
}
