import type { InspectorOptions } from './options.js';

export type IsSecret = (name: string) => boolean;

// Wider than what is kept off the disk: hiding too much costs little here, and screens get shared.
const SECRET_PART =
  /auth(?!or(?!i[sz]))|token|secret|passw|passphrase|cookie|session|jwt|[cx]srf|signature|credential|cardnumber/;
const SECRET_ENDING = /(?<!idempotency)key$|(?<!zip|postal|country|currency|status|error)code$|verifier$|assertion$/;
/** Secrets only as a whole name, as in `{ access, refresh }`: `refresh_interval` and `card_id` are none. */
const SECRET_NAME = /^(access|refresh|(credit|payment)?card)$/;
const SECRET_WORDS = ['sig', 'pwd', 'pass', 'pin', 'otp', 'totp', 'sid', 'ssn', 'cvv', 'cvc', 'iban'];

const PATH_SEPARATOR = /[[\]./]/;
const WORD_BREAK = /[^\p{L}\d]+|(?<=\p{Ll})(?=[\p{Lu}\d])/u;

const normalize = (name: string): string => name.toLowerCase().replace(/[^\p{L}\d]/gu, '');

/** Judges a name however it is spelled: `codeVerifier` as `code_verifier`, and `user[ssn]` as `ssn`. */
export function recogniseSecrets({ mask = [], unmask = [] }: InspectorOptions): IsSecret {
  const listed = new Set([...SECRET_WORDS, ...mask.map(normalize).filter(Boolean)]);
  const shown = new Set(unmask.map(normalize));

  return (name) => {
    const whole = normalize(name);
    const parts = [...name.split(PATH_SEPARATOR), ...name.split(WORD_BREAK)].map(normalize);
    const looksSecret = [SECRET_PART, SECRET_ENDING, SECRET_NAME].some((pattern) => pattern.test(whole));
    return !shown.has(whole) && (looksSecret || [whole, ...parts].some((part) => listed.has(part)));
  };
}
