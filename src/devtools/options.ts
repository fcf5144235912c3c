import type { Check, Checks } from '../utils/check.js';

export interface InspectorOptions {
  /** How many done, failed and aborted requests to keep, of each. Default 1,000. */
  history?: number;
  /** More names of headers, query parameters and body fields whose values are hidden, in any letter case. */
  mask?: string[];
  /** Names whose values are shown although they look like a credential's, such as `'code'`. */
  unmask?: string[];
}

const aNameList: Check = [
  'a list of names',
  (value) => Array.isArray(value) && value.every((name) => typeof name === 'string'),
];

export const inspectorChecks: Checks = {
  history: ['a whole number from 0 up', (value) => Number.isInteger(value) && (value as number) >= 0],
  mask: aNameList,
  unmask: aNameList,
};

export const aThrottler: Check = ['made by createThrottler', (value) => typeof Object(value).tickets === 'function'];
