import type { BudgetPlan, Route, Rule, Rules } from '../queue/rule.js';
import { addressOf, baseUrl, parentOf, type Address } from '../request/address.js';
import { anObject, check, refuse } from '../request/check.js';
import { obtain } from '../request/maps.js';
import { requestChecks } from '../request/options.js';
import { checkRule, listOf } from './check-rules.js';

/** Finds a request's route. Each is compiled once, when a request first needs it. */
export type Router = (address: Address, method: string) => Route;

interface Entry {
  /** The key, in one spelling. */
  name: string;
  rule: Rule;
  backlog: Route['backlog'];
}

/** The rules for one origin and path. The method `''` stands for all. */
interface Place {
  entries: Map<string, Entry>;
  routes: Map<string, Route>;
}

const DEFAULT_CONCURRENCY = 6;
// A server that renders the page has no origin of its own, and must still be able to create the throttler.
const NO_PAGE = 'http://page.invalid';

const newPlace = (): Place => ({ entries: new Map(), routes: new Map() });

/** Reads a rule's key, or a URL that narrows a member. `'*'` has no address. */
export function parseKey(key: string | URL): [method: string, address: Address | undefined] {
  const [, method = '', target] = /^\s*(?:([a-z]+)\s+)?(\*|(?:https?:\/|)\/[^*]*?)\s*$/i.exec(String(key)) ?? [];
  const base = baseUrl()?.startsWith('http') ? baseUrl() : NO_PAGE;
  try {
    return [method.toUpperCase(), target === '*' ? undefined : addressOf(target!.trim(), base)];
  } catch {
    return refuse('rules', 'a key or URL', 'an origin, a URL prefix, a path or "*", optionally after a method', key);
  }
}

/** `entries` run from broad to narrow. */
function compile(entries: Entry[], sharedBacklog: Route['backlog']): Route {
  const merged: Rule = {};
  const plans: BudgetPlan[] = [];
  let backlog = sharedBacklog;
  let authKey: string | undefined;
  for (const { name, rule, backlog: own } of entries) {
    const { concurrency, partition, maxQueued, reauthenticate } = rule;
    const limits = listOf(rule.limit);
    for (const [setting, value] of Object.entries(rule))
      if (value !== undefined) Object.assign(merged, { [setting]: value });
    if (limits.length || concurrency || partition)
      plans.push({ name, limits, concurrency: concurrency || Infinity, partition });
    if (maxQueued !== undefined) backlog = own;
    if (reauthenticate !== undefined) authKey = name;
  }
  if (!entries.some(({ rule }) => listOf(rule.limit).length || rule.concurrency)) {
    plans.unshift({ name: 'default *', limits: [], concurrency: DEFAULT_CONCURRENCY, isImplicit: true });
  }
  const listener = Math.max(
    0,
    plans.findLastIndex(({ limits, partition }) => limits.length || partition),
  );
  const adapters = listOf(merged.batch);
  return {
    ...merged,
    plans,
    listener,
    adapters,
    backlog,
    authKey,
    isMatched: entries.length > 0,
    laneKey: JSON.stringify([merged.order === 'lifo', plans.map(({ name }) => name)]),
    defaults: Object.entries(merged).filter(
      ([name, value]) => name in requestChecks && name !== 'batch' && (value !== false || name === 'sequence'),
    ) as Route['defaults'],
  };
}

export function createRouter(rules: Rules, canStore: boolean): Router {
  const origins = new Map<string | undefined, Map<string, Place>>();
  const fallback = newPlace();
  const sharedBacklog = { waiting: 0 };

  check(rules, anObject, 'createThrottler', 'rules');
  for (const [key, rule] of Object.entries(rules)) {
    const where = `rule "${key}"`;
    const [method, address] = parseKey(key);
    checkRule(rule, where, canStore);
    const paths = address && obtain(origins, address.origin, () => new Map<string, Place>());
    const { entries } = paths ? obtain(paths, address.path, newPlace) : fallback;
    if (entries.has(method) || /[?#]/.test(key)) refuse(where, 'the key', 'unlike the others and without a query', key);
    const name = `${method} ${address ? address.origin + address.path : '*'}`.trim();
    entries.set(method, { name, rule, backlog: { waiting: 0 } });
  }

  const entriesAt = (place: Place | undefined, method: string): Entry[] =>
    [place?.entries.get(''), place?.entries.get(method)].filter((entry) => entry !== undefined);

  function compileFor(paths: Map<string, Place> | undefined, path: string, method: string): Route {
    const entries = entriesAt(paths?.get(path), method);
    while (path) entries.unshift(...entriesAt(paths?.get((path = parentOf(path))), method));
    return compile(entries.length ? entries : entriesAt(fallback, method), sharedBacklog);
  }

  return ({ origin, path }, method) => {
    const paths = origins.get(origin);
    let place = paths?.get(path);
    while (paths && !place && path) place = paths.get((path = parentOf(path)));
    const { routes } = place ?? fallback;
    return routes.get(method) ?? obtain(routes, method, () => compileFor(paths, path, method));
  };
}
