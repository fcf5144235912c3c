import type { BudgetPlan, Route, Rule, Rules } from '../queue/rule.js';
import { addressOf, baseUrl, isHttp, parentOf, placeOf, type Address } from '../request/address.js';
import { anObject, check, refuse } from '../request/check.js';
import { obtain } from '../request/maps.js';
import { requestChecks } from '../request/options.js';
import { listOf, readRule } from './check-rules.js';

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

/** The places of one origin. */
interface Site {
  places: Map<string, Place>;
  /** The length of its longest path. */
  longest: number;
}

const DEFAULT_CONCURRENCY = 6;
// A server that renders the page has no origin of its own, and must still be able to create the throttler.
const NO_PAGE = 'http://page.invalid';
const KEY = /^(?:(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS|QUERY)\s+)?(\*$|(?:https?:\/)?\/.*)/i;
// Keys are prefixes. One with a query, a wildcard or a parameter would never match, and so limit nothing.
const PATTERN = /[?#*{]|\/:/;

const newPlace = (): Place => ({ entries: new Map(), routes: new Map() });

/** What the bare paths of keys and tasks are relative to. */
export function homeUrl(): string {
  const base = baseUrl();
  return isHttp(base) ? base : NO_PAGE;
}

/** Reads a rule's key, or a URL that narrows a member. `'*'` has no address. */
export function parseKey(key: string | URL): [method: string, address: Address | undefined] {
  const text = String(key).trim();
  try {
    const [, method = '', target] = KEY.exec(text)!;
    return [method.toUpperCase(), target === '*' ? undefined : addressOf(target!, homeUrl())];
  } catch {
    return refuse('rules', 'a key or URL', 'an origin, a URL prefix, a path or "*", optionally after a method', text);
  }
}

/** `entries` run from broad to narrow. */
function compile(entries: Entry[], sharedBacklog: Route['backlog']): Route {
  const merged: Rule = {};
  const plans: BudgetPlan[] = [];
  let backlog = sharedBacklog;
  let authKey: string | undefined;
  for (const { name, rule, backlog: own } of entries) {
    const { concurrency, maxQueued, reauthenticate } = rule;
    const limits = listOf(rule.limit);
    Object.assign(merged, rule);
    // A partition also divides the budgets of the narrower rules, and never those of the broader ones.
    if (limits.length || concurrency || rule.partition) {
      plans.push({ name, limits, concurrency: concurrency || Infinity, partition: merged.partition });
    }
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
    laneKey: JSON.stringify([merged.order === 'lifo', plans.map(({ name, partition }) => [name, !partition])]),
    defaults: Object.entries(merged).filter(
      ([name, value]) => name in requestChecks && name !== 'batch' && (value !== false || name === 'sequence'),
    ) as Route['defaults'],
  };
}

export function createRouter(rules: Rules, canStore: boolean): Router {
  const sites = new Map<string | undefined, Site>();
  const fallback = newPlace();
  const sharedBacklog = { waiting: 0 };

  function placeAt({ origin, path }: Address): Place {
    const site = obtain(sites, origin, () => ({ places: new Map(), longest: 0 }));
    site.longest = Math.max(site.longest, path.length);
    return obtain(site.places, path, newPlace);
  }

  check(rules, anObject, 'createThrottler', 'rules');
  for (const [key, given] of Object.entries(rules)) {
    const where = `rule "${key}"`;
    const [method, address] = parseKey(key);
    if (address && PATTERN.test(key)) refuse(where, 'the key', 'a prefix with no query, wildcard or parameter', key);
    const { entries } = address ? placeAt(address) : fallback;
    const name = `${method} ${address ? placeOf(address) : '*'}`.trim();
    if (entries.has(method)) refuse(where, 'the key', 'unlike the other keys', name);
    entries.set(method, { name, rule: readRule(given, where, canStore), backlog: { waiting: 0 } });
  }

  const entriesAt = (place: Place | undefined, method: string): Entry[] =>
    [place?.entries.get(''), place?.entries.get(method)].filter((entry) => entry !== undefined);

  function compileFor(site: Site | undefined, path: string, method: string): Route {
    const entries = entriesAt(site?.places.get(path), method);
    while (site && path) entries.unshift(...entriesAt(site.places.get((path = parentOf(path))), method));
    return compile(entries.length ? entries : entriesAt(fallback, method), sharedBacklog);
  }

  return ({ origin, path }, method) => {
    const site = sites.get(origin);
    let place: Place | undefined;
    if (site) {
      if (path.length > site.longest) path = path.slice(0, path.lastIndexOf('/', site.longest));
      while (!(place = site.places.get(path)) && path) path = parentOf(path);
    }
    const { routes } = place ?? fallback;
    return routes.get(method) ?? obtain(routes, method, () => compileFor(site, path, method));
  };
}
