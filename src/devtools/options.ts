import type { Throttler } from '../index.js';

export interface InspectorOptions {
  /** How many done, failed and aborted requests to keep, of each. Default 1,000. */
  history?: number;
  /** More names of headers, query parameters and body fields whose values are hidden, in any letter case. */
  mask?: string[];
  /** Names whose values are shown although they look like a credential's, such as `'code'`. */
  unmask?: string[];
}

export type Checks = Record<string, [expected: string, test: (value: unknown) => boolean]>;

const areNames = (value: unknown): boolean => Array.isArray(value) && value.every((name) => typeof name === 'string');

export const inspectorChecks: Checks = {
  history: ['a whole number from 0 up', (value) => Number.isInteger(value) && (value as number) >= 0],
  mask: ['a list of names', areNames],
  unmask: ['a list of names', areNames],
};

function refuse(name: string, expected: string, value: unknown): never {
  const shown = typeof value === 'string' ? `"${value}"` : String(value);
  throw new TypeError(`sluice-inspector: ${name} must be ${expected}, but was ${shown}.`);
}

export function checkOptions(options: object, checks: Checks): void {
  if (typeof options !== 'object' || !options) refuse('options', 'an object', options);
  for (const [name, value] of Object.entries(options)) {
    if (!Object.hasOwn(checks, name)) refuse('an option', `one of ${Object.keys(checks).join(', ')}`, name);
    const [expected, test] = checks[name]!;
    if (value !== undefined && !test(value)) refuse(name, expected, value);
  }
}

export function checkThrottler(throttler: Throttler): void {
  if (typeof throttler?.tickets !== 'function') refuse('throttler', 'made by createThrottler', throttler);
}
