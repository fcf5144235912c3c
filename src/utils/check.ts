/** What an option must be: the words for the error, the test, and for an object the checks of its own options. */
export type Check = readonly [expected: string, accepts: (value: unknown) => boolean, inner?: Checks];

export interface Checks {
  readonly [name: string]: Check;
}

export const isObject = (value: unknown): value is object => typeof value === 'object' && value !== null;

/** A value's built-in kind, such as `[object Array]`, in whichever frame it was made. */
export const tagOf = (value: unknown): string => Object.prototype.toString.call(value);

export const aFunction: Check = ['a function', (value) => typeof value === 'function'];
export const aBoolean: Check = ['true or false', (value) => typeof value === 'boolean'];
export const aString: Check = ['a non-empty string', (value) => typeof value === 'string' && value !== ''];
// A `Map`, a list or a promise would read as an object with nothing set.
export const anObject: Check = ['an object', (value) => tagOf(value) === '[object Object]'];
export const aNumber: Check = ['a finite number', Number.isFinite];
export const anAmount: Check = ['a number from 0 up', (value) => typeof value === 'number' && value >= 0];
export const aPositive: Check = ['a finite number above 0', (value) => Number.isFinite(value) && (value as number) > 0];
export const aCount: Check = [
  'a whole number from 1 up',
  (value) => typeof value === 'number' && value >= 1 && Math.floor(value) === value,
];

export const oneOf = (...choices: unknown[]): Check => [
  choices.map(show).join(' or '),
  (value) => choices.includes(value),
];

export const either = (first: Check, second: Check): Check => [
  `${first[0]} or ${second[0]}`,
  (value) => first[1](value) || second[1](value),
  first[2] ?? second[2],
];

/** `false` unsets a setting that a broader rule has set. */
export const orUnset = (check: Check): Check => either(check, oneOf(false));

/** Of an object only the names and numbers are shown: the rest can be circular, huge or a secret. */
function show(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value);
  if (typeof value === 'bigint') return `${value}n`;
  if (Object(value) !== value) return String(value);
  if (!anObject[1](value)) return tagOf(value);
  const members = Object.entries(value!).map(([name, member]) =>
    typeof member === 'number' ? `${name}: ${member}` : name,
  );
  return `{${members.join(', ')}}`;
}

export function refuse(where: string, name: string, expected: string, value: unknown): never {
  throw new TypeError(`sluice-fetch: ${where}: ${name} must be ${expected}, but was ${show(value)}`);
}

export function check(value: unknown, test: Check, where: string, name: string): void {
  if (!test[1](value)) refuse(where, name, test[0], value);
  if (test[2] && isObject(value)) checkOptions(value, test[2], `${where}, ${name}`);
}

/** Unknown names are refused too: a silently ignored `limt` would be an unlimited queue. */
export function checkOptions(
  options: unknown,
  checks: Checks,
  where: string,
  required?: string[],
  explain?: (where: string, name: string) => void,
): void {
  check(options, anObject, where, 'the options');
  const given = options as Record<string, unknown>;
  for (const name in given) {
    if (!Object.hasOwn(checks, name)) {
      explain?.(where, name);
      refuse(where, 'an option', `one of ${Object.keys(checks).join(', ')}`, name);
    }
    if (given[name] !== undefined) check(given[name], checks[name]!, where, name);
  }
  required?.forEach((name) => check(given[name], checks[name]!, where, name));
}
