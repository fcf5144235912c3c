import {
  aBoolean,
  aCount,
  aFunction,
  anAmount,
  aNumber,
  aPositive,
  checkOptions,
  isObject,
  oneOf,
  orUnset,
  refuse,
  type Check,
  type Checks,
} from '../utils/check.js';
import { listOf } from '../utils/list-of.js';
import type { Limit, SizedLimit } from './limit.js';
import type { CoreSettings } from './options.js';

type GivenRule = CoreSettings & Record<string, unknown>;

/** Its limits are a list, with the longest window first. */
export type Rule = Omit<CoreSettings, 'limit'> & Record<string, unknown> & { limit?: SizedLimit[] | false };

/** Checks what the app writes against the names that the core and its features know. */
export interface Schema {
  /** Returns a copy with only the settings that the rule sets. */
  readRule(rule: GivenRule, where: string): Rule;
  checkRequestOptions(options: unknown, where: string): void;
  /** The defaults for request options among a rule's settings. */
  defaultsIn(rule: Rule): [name: string, value: unknown][];
}

/** Gets each name that nothing knows before it is refused, and may throw a more helpful error. */
export type Explain = (where: string, name: string) => void;

const orItsFunction = ([expected, accepts]: Check): Check => [
  `${expected}, or a function that gives that`,
  (value) => value === false || typeof value === 'function' || accepts(value),
];

export function createSchema(
  addedTo: (kind: 'settings' | 'limit' | 'requestOptions') => Checks,
  capacityOf: ((limit: Limit) => number | undefined) | undefined,
  explain: Explain,
): Schema {
  const optionChecks: Checks = {
    priority: aNumber,
    cost: ['a finite number from 0 up', (value) => value === 0 || aPositive[1](value)],
    maxWait: orUnset(anAmount),
    readOnly: aBoolean,
    idempotent: aBoolean,
    meta: ['any value', () => true],
    ...addedTo('requestOptions'),
  };
  const settingChecks: Checks = {
    limit: orUnset(['one or a list of limits', isObject]),
    partition: orUnset(aFunction),
    concurrency: orUnset(aCount),
    order: oneOf('fifo', 'lifo', false),
    bypass: aBoolean,
    ...addedTo('settings'),
  };
  const ruleChecks: Checks = {
    ...Object.fromEntries(Object.entries(optionChecks).map(([name, check]) => [name, orItsFunction(check)])),
    ...settingChecks,
  };
  const limitChecks: Checks = {
    requests: [aCount[0], (value) => aCount[1](value) && aPositive[1](value)],
    cost: aPositive,
    per: aPositive,
    reserve: anAmount,
    ...addedTo('limit'),
  };

  function readLimit(limit: Limit, where: string): SizedLimit {
    checkOptions(limit, limitChecks, where, ['per'], explain);
    if (!limit.requests === !limit.cost) refuse(where, 'it', 'either { requests, per } or { cost, per }', limit);
    const capacity = capacityOf?.(limit) ?? limit.cost ?? limit.requests!;
    if (capacity - (limit.reserve ?? 0) < (limit.cost ? Number.MIN_VALUE : 1)) {
      refuse(where, 'its size less its reserve', 'enough for one request', limit);
    }
    return { ...limit, capacity };
  }

  return {
    readRule(given, where) {
      // A feature may add an object as a new form of a setting.
      for (const name in given) {
        if (isObject(given[name])) for (const inner in given[name]) explain(where, `${name}.${inner}`);
      }
      checkOptions(given, ruleChecks, where, undefined, explain);
      const rule: Rule = {};
      for (const name in ruleChecks) if (given[name] !== undefined) rule[name] = given[name];
      const limits = listOf(given.limit).map((limit) => readLimit(limit, `${where}, limit`));
      rule.limit &&= limits.sort((a, b) => b.per - a.per);
      return rule;
    },
    checkRequestOptions: (options, where) => checkOptions(options, optionChecks, where, undefined, explain),
    // `false` is a default only where it is also a value of the option. Elsewhere it unsets.
    defaultsIn: (rule) =>
      Object.entries(rule).filter(
        ([name, value]) =>
          !(name in settingChecks) && (value !== false || (name !== 'meta' && optionChecks[name]![1](value))),
      ),
  };
}
