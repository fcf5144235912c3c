// What a server says holds for the route that it said it about, and for a prefix once several routes below that have
// said the same. Pauses, quotas and learned rates each keep such evidence, and read it with these functions.
//
// Say that GET /items/1 to /items/4 are refused. Each is a part of 'GET /items/', whose run is then 4, so /items/5 waits
// too. They are all one part of 'GET /', whose run stops at 2, so /users/1 does not. A success ends the runs above it.

/** A prefix of an API, or one method and path. */
export interface Scope {
  /**
   * How many routes below it have said so in a row. No part counts more than twice, so one part cannot widen it.
   * It is 0 for a part that is known to be outside the scopes above it.
   */
  run: number;
  /** From how many different parts they came. */
  parts: number;
  /** When its run last grew, or an untried route below it last had a try. */
  triedAt: number;
  /** The tries that routes below it have had. */
  tries: number;
  /** When a route below it first said so, and when one last did. */
  since: number;
  heardAt: number;
  /** The end of its pause, if it has one. */
  until: number;
  /** Set while a route's pause is that of one query alone. */
  query?: string | undefined;
}

/** By prefix, the one that was least recently heard of first. */
export type Scopes = Map<string, Scope>;

/** The prefixes of one route from wide to narrow, such as `''`, `'GET /'`, `'GET /items/'` and `'GET /items/7'`. */
export type Prefixes = readonly string[];

/** What the evidence says of one route. */
export interface Standing {
  /** The longest of its prefixes that anything is known of. Routes with the same one have the same standing. */
  prefix: string;
  /** Set if this very route has said so. */
  own: Scope | undefined;
  /** The scopes that it is in on the word of other routes, from wide to narrow. */
  shared: Scope[];
  /** The narrowest prefix above it that anything is known of. */
  nearest: Scope;
  /** When it may go whatever those say, to find out whether it belongs in them. */
  tryAt: number;
}

export const SEVERAL = 4;
const MOST_OF_A_PART = 2;
const FIRST_TRY = 250;
const MOST_SCOPES = 100;
const MOST_WITH_PAUSES = 5000;

export interface Endpoint {
  method: string;
  path: string;
  url?: string;
}

export function prefixesOf({ method, path }: Endpoint): string[] {
  let prefix = `${method} `;
  return [
    '',
    ...path.split('/').map((segment, index, all) => (prefix += segment + (index < all.length - 1 ? '/' : ''))),
  ];
}

/** Forgets the oldest scope. One in a pause goes to the back instead: it would go too early, be refused and push out more. */
function makeRoom(scopes: Scopes, now: number): void {
  if (scopes.size < MOST_SCOPES) return;
  const [prefix, oldest] = scopes.entries().next().value!;
  scopes.delete(prefix);
  if (oldest.until > now && scopes.size < MOST_WITH_PAUSES) scopes.set(prefix, oldest);
}

/** Finds or adds a scope, as the one that was last heard of. */
function touch(scopes: Scopes, prefix: string, now: number): Scope {
  const known = scopes.get(prefix);
  const scope = known?.run ? known : { run: 0, parts: 0, triedAt: now, tries: 0, since: now, heardAt: now, until: now };
  scope.heardAt = now;
  if (!scopes.delete(prefix)) makeRoom(scopes, now);
  scopes.set(prefix, scope);
  return scope;
}

/** Notes that a route has said so. Returns its scopes, from narrow to wide. */
export function include(scopes: Scopes, prefixes: Prefixes, now: number): Scope[] {
  const own = scopes.get(prefixes.at(-1)!);
  const lastHeardAt = own?.run ? own.heardAt : -1;
  let runOfPart = 0;
  return prefixes.toReversed().map((prefix, height) => {
    const scope = touch(scopes, prefix, now);
    const { run } = scope;
    // A route counts once in each run.
    if (lastHeardAt < scope.since && runOfPart < MOST_OF_A_PART) {
      scope.run++;
      if (!runOfPart) scope.parts++;
      scope.triedAt = now;
    }
    // For the prefix above: how often this part had counted before. The route itself is new to the run.
    runOfPart = height ? run : 0;
    return scope;
  });
}

/** Notes that a route's part, the next segment below all that is known of it, is outside the scopes above. */
export function exempt(scopes: Scopes, prefixes: Prefixes, now: number): void {
  const part = prefixes[prefixes.findLastIndex((prefix) => scopes.has(prefix)) + 1];
  if (part) touch(scopes, part, now);
}

/** Notes that a route has said otherwise. That frees its part, and ends the run of every prefix above it. */
export function free(scopes: Scopes, prefixes: Prefixes, now: number, sentAt = now): void {
  // What was on its way before a scope was last heard of says nothing new.
  const ended = prefixes.filter((prefix) => scopes.get(prefix)?.run && sentAt >= scopes.get(prefix)!.heardAt);
  if (ended.length && standingOf(scopes, prefixes)) exempt(scopes, prefixes, now);
  for (const prefix of ended) scopes.delete(prefix);
}

/** Nothing if the route is outside them all. A prefix speaks for untried routes once its run is `several`. */
export function standingOf(scopes: Scopes, prefixes: Prefixes, several = SEVERAL): Standing | undefined {
  const prefix = prefixes.findLast((each) => scopes.has(each)) ?? '';
  const own = scopes.get(prefixes.at(-1)!);
  const above = prefixes.slice(0, -1).flatMap((each) => scopes.get(each) ?? []);
  const shared = above.filter(({ run }) => run >= several);
  if (!scopes.get(prefix)?.run || (!own && !shared[0])) return undefined;
  const nearest = above.at(-1) ?? own!;
  // The more parts have agreed, the likelier they are ids. Collections of ids under one scope share their tries.
  const isCollection = nearest !== shared[0] && nearest.parts > 1 && nearest.parts === nearest.run;
  const doublings = Math.max(nearest.parts - SEVERAL, isCollection ? (shared[0]?.tries ?? 0) : 0);
  return { prefix, own, shared, nearest, tryAt: nearest.triedAt + FIRST_TRY * 2 ** doublings };
}

/** When a route can go that its scope holds until `time`. Nothing waits long on the word of other routes alone. */
export const boundBy = ({ own, tryAt }: Standing, time: number): number => (own ? time : Math.min(time, tryAt));

/** Notes that a route goes although its scope is closed. */
export function noteTry({ nearest, shared }: Standing, now: number): void {
  nearest.triedAt = now;
  if (shared[0]) shared[0].tries++;
}
