// A route reports a limit when its reply is a refusal, or names a quota. That holds for the route, and for a prefix once
// several routes below it have reported the same. The pause, each quota and the learned rate keep a table of such scopes.
//
// Say that GET /items/1 to /items/4 are refused. Each is a child of 'GET /items/', whose run is then 4, so /items/5 waits
// too. They are all below one child of 'GET /', whose run stops at 2, so /users/1 does not. A success ends the runs above it.
import type { Core } from '../../core/feature.js';
import type { Endpoint } from '../../core/model.js';
import { CONCEAL } from './conceal.js';

/** A prefix of an API, or one method and path. */
export interface Scope {
  /** How many routes below it have reported it in a row. It is 0 for a child that is exempt from the scopes above it. */
  run: number;
  /** Below how many different children they are. */
  children: number;
  /** When its run last grew, or an untried route below it was last let through to see whether it belongs. */
  triedAt: number;
  tries: number;
  /** When a route below it first reported it, and when one last did. */
  since: number;
  heardAt: number;
  /** The end of its pause, if it has one. */
  until: number;
}

/** By prefix, the one that was least recently heard of first. */
export type Scopes<Entry extends Scope = Scope> = Map<string, Entry>;

/** The prefixes of one route from wide to narrow, such as `''`, `'GET /'`, `'GET /items/'` and `'GET /items/7'`. */
export type Prefixes = readonly string[];

/** The scopes that cover one route. */
export interface Cover<Entry extends Scope = Scope> {
  /** Its longest prefix in the table. Routes with the same one are covered alike. */
  prefix: string;
  /** Set if this very route has reported the limit. */
  own: Entry | undefined;
  /** The scopes that it is in because of other routes' reports, from wide to narrow. */
  shared: Entry[];
  /** The narrowest prefix above it that is in the table. */
  nearest: Entry;
  /** When it may go whatever the shared scopes say, to find out whether it belongs in them. */
  tryAt: number;
}

export const SEVERAL = 4;
/** So that trouble below one child, such as /api/export, never holds all of /api. */
const MOST_FOR_A_CHILD = 2;
const FIRST_TRY = 250;
const MOST_SCOPES = 100;
const MOST_WITH_PAUSES = 5000;

export function prefixesOf({ method, path }: Endpoint): string[] {
  let prefix = `${method} `;
  return ['', ...path.split(/(?<=\/)/).map((segment) => (prefix += segment))];
}

/** A route's prefixes, as a meter may keep them. */
export const keptPrefixesOf = (core: Core, endpoint: Endpoint): Prefixes =>
  prefixesOf(endpoint).map(core.peer(CONCEAL) ?? String);

/** Finds or adds a scope, as the one that was last heard of. */
function touch(scopes: Scopes, prefix: string, now: number): Scope {
  let scope = scopes.get(prefix);
  if (!scopes.delete(prefix) && scopes.size >= MOST_SCOPES) {
    const [key, oldest] = scopes.entries().next().value!;
    scopes.delete(key);
    // A route whose pause was forgotten would go too early, be refused, and push out another.
    if (oldest.until > now && scopes.size < MOST_WITH_PAUSES) scopes.set(key, oldest);
  }
  if (!scope?.run) scope = { run: 0, children: 0, triedAt: now, tries: 0, since: now, heardAt: now, until: now };
  scope.heardAt = now;
  scopes.set(prefix, scope);
  return scope;
}

/** Notes that a route has reported the limit. Returns its scopes, from narrow to wide. */
export function include<Entry extends Scope>(scopes: Scopes<Entry>, prefixes: Prefixes, now: number): Entry[] {
  const own = scopes.get(prefixes.at(-1)!);
  const lastHeardAt = own?.run ? own.heardAt : -1;
  let runOfChild = 0;
  return prefixes.toReversed().map((prefix, height) => {
    const scope = touch(scopes, prefix, now);
    const { run } = scope;
    // A route counts once in each run.
    if (lastHeardAt < scope.since && runOfChild < MOST_FOR_A_CHILD) {
      scope.run++;
      if (!runOfChild) scope.children++;
      scope.triedAt = now;
    }
    runOfChild = height ? Math.max(run, runOfChild) : 0;
    return scope as Entry;
  });
}

/** Notes that a route has answered without the limit. That ends the runs above it, and exempts the child that it is below. */
export function free(scopes: Scopes, prefixes: Prefixes, now: number, sentAt = now): void {
  // What was in flight before a scope was last heard of says nothing new.
  const ended = prefixes.filter((prefix) => scopes.get(prefix)?.run && sentAt >= scopes.get(prefix)!.heardAt);
  const child = prefixes[prefixes.findLastIndex((prefix) => scopes.has(prefix)) + 1];
  if (ended.length && child && coverOf(scopes, prefixes)) touch(scopes, child, now);
  for (const prefix of ended) scopes.delete(prefix);
}

/** Nothing if the route is outside them all. A prefix speaks for untried routes once its run is `several`. */
export function coverOf<Entry extends Scope>(
  scopes: Scopes<Entry>,
  prefixes: Prefixes,
  several = SEVERAL,
): Cover<Entry> | undefined {
  const prefix = prefixes.findLast((each) => scopes.has(each)) ?? '';
  const own = scopes.get(prefixes.at(-1)!);
  const above = prefixes.slice(0, -1).flatMap((each) => scopes.get(each) ?? []);
  const shared = above.filter(({ run }) => run >= several);
  if (!scopes.get(prefix)?.run || (!own && !shared[0])) return undefined;
  const nearest = above.at(-1) ?? own!;
  // Each child that agrees doubles the gap between tries. Collections of ids under one limit share their tries, or ten
  // of them would have twice the refusals.
  const isCollection = nearest !== shared[0] && nearest.children > 1 && nearest.children === nearest.run;
  const doublings = Math.max(nearest.children - SEVERAL, isCollection ? (shared[0]?.tries ?? 0) : 0);
  return { prefix, own, shared, nearest, tryAt: nearest.triedAt + FIRST_TRY * 2 ** doublings };
}

/** When a route can go that its scope holds until `time`. One with no report of its own goes by `tryAt`. */
export const boundBy = ({ own, tryAt }: Cover, time: number): number => (own ? time : Math.min(time, tryAt));

/** Notes that a route goes although its scope is closed. */
export function noteTry({ nearest, shared }: Cover, now: number): void {
  nearest.triedAt = now;
  if (shared[0]) shared[0].tries++;
}
