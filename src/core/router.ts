import { parentOf, placeOf, placesOf, type Address } from '../http/address.js';
import { anObject, check, refuse } from '../utils/check.js';
import { listOf } from '../utils/list-of.js';
import { obtain } from '../utils/maps.js';
import type { BudgetPlan, Route } from './model.js';
import { parseKey } from './rule-key.js';
import type { Rule, Schema } from './schema.js';
import type { Hooks } from './seams.js';
import { limitMeter, slidingWindow } from './window.js';

export interface Router {
  /** Each route is compiled once, when a request first needs it. */
  routeFor(address: Address, method: string): Route;
  /** Wrong rules throw, and leave the old ones in force. Jobs keep the routes that they have. */
  setRules(rules: object): void;
}

/** The routes at and below one key's path, by method. */
type Routes = Map<string, Route>;

interface Table {
  /** By key, in one spelling. */
  rules: Map<string, Rule>;
  /** By the place of a key; `'*'` for all that is under none. */
  routes: Map<string, Routes>;
  longestPath: number;
}

// Keys are prefixes. One with a query, a wildcard or a parameter would never match, and so limit nothing.
const PATTERN = /[?#*{]|\/:/;

function readRules(rules: object, schema: Schema): Table {
  const table: Table = { rules: new Map(), routes: new Map([['*', new Map()]]), longestPath: 0 };
  check(rules, anObject, 'configure', 'rules');
  for (const [key, rule] of Object.entries(rules)) {
    const where = `rule "${key}"`;
    const [method, address] = parseKey(key);
    const place = address ? placeOf(address) : '*';
    const name = `${method} ${place}`.trim();
    if (address && PATTERN.test(key)) refuse(where, 'the key', 'a prefix with no query, wildcard or parameter', key);
    if (table.rules.has(name)) refuse(where, 'the key', 'unlike the other keys', name);
    table.rules.set(name, schema.readRule(rule, where));
    table.routes.set(place, new Map());
    table.longestPath = Math.max(table.longestPath, address?.path.length ?? 0);
  }
  return table;
}

function routesAt({ routes, longestPath }: Table, { origin, path }: Address): Routes {
  if (path.length > longestPath) path = path.slice(0, path.lastIndexOf('/', longestPath));
  while (path && !routes.has(origin + path)) path = parentOf(path);
  return routes.get(origin + path) ?? routes.get('*')!;
}

export function createRouter(rules: object, schema: Schema, hooks: Hooks): Router {
  let table = readRules(rules, schema);

  /** The keys of the rules that match, from broad to narrow. */
  function keysFor(address: Address, method: string): string[] {
    const keysAt = (place: string): string[] => [place, `${method} ${place}`].filter((key) => table.rules.has(key));
    const keys = placesOf(address).reverse().flatMap(keysAt);
    return keys.length ? keys : keysAt('*');
  }

  function planFor(name: string, rule: Rule): BudgetPlan {
    const { limit, concurrency, partition } = rule;
    const limits = listOf(limit);
    const meters = limits.map((each, index) => limitMeter(each, index, slidingWindow(each)));
    const plan: BudgetPlan = { name, rule, limits, concurrency: concurrency || Infinity, partition, meters };
    return hooks.plan.reduce((soFar, hook) => hook(soFar), plan);
  }

  /** What a server says to one partition, such as one account, it does not say to another. */
  function serverPlanFor(isCapped: boolean, partition: Rule['partition'], partitionKey = '*'): BudgetPlan {
    const meters = hooks.serverMeters.flatMap((hook) => hook(isCapped));
    const name = `${isCapped ? 'server' : 'default'} ${partitionKey}`;
    return { name, limits: [], concurrency: Infinity, partition, meters };
  }

  function compile(keys: string[]): Route {
    const settings: Rule = {};
    const sources: Record<string, string> = {};
    const plans: BudgetPlan[] = [];
    for (const key of keys) {
      const rule = table.rules.get(key)!;
      Object.assign(settings, rule);
      for (const name in rule) sources[name] = key;
      // A partition also divides the budgets of the narrower rules, and never those of the broader ones.
      if (listOf(rule.limit).length || rule.concurrency) {
        plans.push(planFor(key, { ...rule, partition: settings.partition }));
      }
    }
    plans.unshift(serverPlanFor(plans.length > 0, settings.partition, sources.partition));
    const laneKey = JSON.stringify([settings.order === 'lifo', plans.map(({ name, partition }) => [name, !partition])]);
    const limits = plans.flatMap((plan) => plan.limits);
    const defaults = schema.defaultsIn(settings);
    return { isMatched: keys.length > 0, settings, sources, defaults, plans, limits, laneKey };
  }

  return {
    routeFor: (address, method) => obtain(routesAt(table, address), method, () => compile(keysFor(address, method))),
    setRules: (next) => void (table = readRules(next, schema)),
  };
}
