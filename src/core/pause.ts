import type { Budget, Call, Job, Meter, Verdict } from './model.js';
import { PATIENCE } from './patience.js';
import {
  boundBy,
  free,
  include,
  noteTry,
  standingOf,
  type Endpoint,
  type Prefixes,
  type Scopes,
  type Standing,
} from './scope.js';

const SHORTEST_PAUSE = 300;
const LONGEST_PAUSE = 30_000;
/** Without a named wait, each pause is this share of the time that the server has been refusing. */
const GROWTH = 0.5;
/** How long the others wait for the reply to the one that goes first. */
const PROBE = 1000;
const HEAD_START = 100;
/** Time in which nobody asked says nothing of how long the server went on refusing. */
const MEMORY = 60_000;

/** The end of the narrowest pause that other routes have brought on this one. */
function sharedPauseOf({ own, shared }: Standing): number {
  const { until = 0, heardAt = 0 } = shared.at(-1) ?? {};
  if (!own || !until) return until;
  // A long wait that was named to another route does not replace this one's own.
  if (until > heardAt + PATIENCE) return 0;
  // A route that is refused again and again may be so for good, and must not be the one to ask for all.
  return own.heardAt > own.since ? until + HEAD_START : until;
}

/** Forgets a scope if its pause is long over, and says whether it did. */
const forgetIfOld = (scopes: Scopes, prefix: string, now: number): boolean =>
  now > (scopes.get(prefix)?.until ?? now) + MEMORY && scopes.delete(prefix);

/** If this call went first, the others stop waiting for it. */
function endProbe(scopes: Scopes, prefixes: Prefixes, { takenAt }: Call, now: number): void {
  for (const prefix of prefixes) {
    const scope = scopes.get(prefix);
    if (scope?.until === takenAt + PROBE && scope.heardAt < takenAt) scope.until = now;
  }
}

type PrefixesFor = (endpoint: Endpoint) => Prefixes;

/** Written as a prefix, so that it is hidden on disk as they are. */
const queryOf = ({ url = '' }: Endpoint, prefixesFor: PrefixesFor): string =>
  prefixesFor({ method: '?', path: url.split('?')[1] ?? '' }).at(-1)!;

/** A request's prefixes. While only another query of its path is refused, it is a route of its own. */
function prefixesIn(scopes: Scopes, endpoint: Endpoint, prefixesFor: PrefixesFor): Prefixes {
  const prefixes = prefixesFor(endpoint);
  const { query } = scopes.get(prefixes.at(-1)!) ?? {};
  return query && query !== queryOf(endpoint, prefixesFor) ? prefixes.with(-1, `${prefixes.at(-1)}?`) : prefixes;
}

/** The pauses that a server's budget holds. */
export const pausesOf = ({ states }: Budget): Scopes | undefined => states.pause as Scopes | undefined;

/** What the refusals so far say of a job's route. */
export function standingAt({ lane, request }: Job, prefixesFor: PrefixesFor): Standing | undefined {
  const scopes = pausesOf(lane.budgets[0]!);
  return scopes?.size ? standingOf(scopes, prefixesIn(scopes, request, prefixesFor)) : undefined;
}

/** Holds the routes that have been refused. Afterwards one request goes first, and its success frees the others. */
export function pauseAfterRefusal(prefixesFor: PrefixesFor): Meter<Scopes> {
  const standingFor = (scopes: Scopes, endpoint: Endpoint | undefined): Standing | undefined =>
    scopes.size && endpoint ? standingOf(scopes, prefixesIn(scopes, endpoint, prefixesFor)) : undefined;

  function forgetOld(scopes: Scopes, job: Job | undefined, now: number): void {
    if (!scopes.size || !job) return;
    for (const prefix of prefixesFor(job.request)) forgetIfOld(scopes, prefix, now);
    // Routes that nobody asks for again are forgotten from the oldest on.
    for (const prefix of scopes.keys()) if (!forgetIfOld(scopes, prefix, now)) break;
  }

  function noteRefusal(scopes: Scopes, { request }: Job, verdict: Verdict, expectedPause: number, now: number): void {
    const asked = verdict.retryAfter;
    const prefixes = prefixesFor(request);
    const query = queryOf(request, prefixesFor);
    const known = scopes.get(prefixes.at(-1)!);
    // A refusal that names no wait is evidence about its own query, until a second one is refused.
    const isAlone = !asked && (!known?.run || known.query === query);
    const included = include(scopes, prefixes, now);
    const own = included[0]!;
    own.query = isAlone ? query : undefined;
    for (const scope of included) {
      const pause = Math.min(Math.max((now - scope.since) * GROWTH, expectedPause, SHORTEST_PAUSE), LONGEST_PAUSE);
      // A server that keeps naming tiny waits is not hammered either.
      const until = now + (asked ? Math.max(asked, Math.min(pause, PROBE)) : pause);
      // A route waits out all that it was asked to. A prefix goes by the latest, as a long wait may be one route's.
      scope.until = scope === own ? Math.max(until, own.until) : until;
    }
  }

  return {
    key: 'pause',
    blockedBy: 'server',
    initial: () => new Map(),
    readyAt(scopes, { job }, now) {
      forgetOld(scopes, job, now);
      const standing = standingFor(scopes, job?.request);
      return standing ? Math.max(standing.own?.until ?? 0, boundBy(standing, sharedPauseOf(standing))) : 0;
    },
    take(scopes, { job }, now) {
      const standing = standingFor(scopes, job.request);
      if (!standing) return;
      if (sharedPauseOf(standing) > now) noteTry(standing, now);
      // The pause is over, and this call will show whether the server still refuses, so the next try can wait.
      else standing.nearest.triedAt = now;
      for (const scope of [standing.own, standing.shared.at(-1)])
        if (scope && scope.until <= now) scope.until = now + PROBE;
    },
    observe(scopes, call, now) {
      const { jobs, refused, verdict, sentAt, expectedPause = 0 } = call;
      if (scopes.size) {
        for (const job of jobs) forgetOld(scopes, job, now);
        endProbe(scopes, prefixesFor(call.job.request), call, now);
      }
      if (!verdict) return;
      for (const job of refused) noteRefusal(scopes, job, verdict, expectedPause, now);
      // An abort or a lost connection does not show that the refusals have ended.
      if (refused[0] || !scopes.size || verdict.result.kind === 'error') return;
      for (const { request } of jobs) {
        const own = standingFor(scopes, request)?.own;
        free(scopes, prefixesIn(scopes, request, prefixesFor), now, sentAt);
        // One limit may cover several scopes, so the end of a long wait is progress for them all.
        if (own && now > own.since + LONGEST_PAUSE) for (const scope of scopes.values()) scope.since = now;
      }
    },
    usage: (scopes, now) => Number([...scopes.values()].some(({ until }) => until > now)),
    scopeOf(scopes, endpoint) {
      const standing = standingFor(scopes, endpoint);
      return standing && { prefix: standing.prefix, since: (standing.shared.at(-1) ?? standing.own!).since };
    },
    retryNow: (scopes, now) => scopes.forEach((scope) => (scope.until = now - HEAD_START)),
  };
}
