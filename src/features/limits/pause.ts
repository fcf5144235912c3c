// A refused route is paused: for the wait that the server names, or else for a backoff. Afterwards one request goes
// first, as a probe, and the others follow when it is not refused. `scope.ts` says which routes a pause covers.
import type { Core } from '../../core/feature.js';
import type { Call, Endpoint, Job, Load, Meter } from '../../core/model.js';
import { PATIENCE } from '../../core/patience.js';
import { LONGEST_PAUSE, SHORTEST_PAUSE } from '../../core/pause.js';
import { hasFailed, responseOf } from '../../core/results.js';
import { mayBeCached } from '../../http/cache.js';
import { isTurnToAsk, putOffAsking, type Asking } from './asking.js';
import { boundBy, coverOf, free, include, keptPrefixesOf, noteTry } from './scope.js';
import type { Cover, Prefixes, Scope, Scopes } from './scope.js';

interface Pause extends Scope, Asking {
  /** When the probe that is in flight left. */
  probedAt?: number;
  /** Set while a route's pause is that of one query alone. */
  query?: string | undefined;
}

type Pauses = Scopes<Pause>;

/** Without a named wait, each pause is this share of the time that the server has been refusing. */
const GROWTH = 0.5;
/** How long the others wait for the probe's reply. */
const PROBE = 1000;
/** How much later than the other routes one that keeps being refused may probe. */
const HEAD_START = 100;
/** Time in which nobody asked says nothing of how long the server went on refusing. */
const MEMORY = 60_000;

const endOf = (pause: Pause | undefined, load?: Load): number =>
  pause ? Math.max(isTurnToAsk(pause, load) ? 0 : pause.until, pause.probedAt ? pause.probedAt + PROBE : 0) : 0;

/** The end of the narrowest pause that other routes have brought on this one. */
function sharedEndOf({ own, shared }: Cover<Pause>, load?: Load): number {
  const pause = shared.at(-1);
  // An hour's wait that was named to another route does not replace this one's own.
  if (!pause || (own && pause.until > pause.heardAt + PATIENCE)) return 0;
  // A route that is refused again and again may be so for good, and must not be the probe for all.
  return endOf(pause, load) + (own && own.heardAt > own.since ? HEAD_START : 0);
}

/** Whether a cache may have answered a call, whose success then says nothing of the server. */
export function isCachedReply({ job, verdict, sentAt, repliedAt }: Call): boolean {
  const response = responseOf(verdict?.result);
  return !!response && job.request.method === 'GET' && mayBeCached(response.headers, repliedAt - sentAt);
}

export function pauseAfterRefusal(core: Core): Meter<Pauses> {
  const prefixesFor = (endpoint: Endpoint): Prefixes => keptPrefixesOf(core, endpoint);

  /** Written as a prefix, so that it is hidden on disk as they are. */
  const queryOf = ({ url = '' }: Endpoint): string =>
    prefixesFor({ method: '?', path: url.split('?')[1] ?? '' }).at(-1)!;

  /** While only /proxy?to=dead is refused, the other queries of /proxy are a route of their own. */
  function prefixesIn(pauses: Pauses, endpoint: Endpoint): Prefixes {
    const prefixes = prefixesFor(endpoint);
    const query = pauses.get(prefixes.at(-1)!)?.query;
    return query && query !== queryOf(endpoint) ? prefixes.with(-1, `${prefixes.at(-1)}?`) : prefixes;
  }

  const coverFor = (pauses: Pauses, endpoint: Endpoint | undefined): Cover<Pause> | undefined =>
    pauses.size && endpoint ? coverOf(pauses, prefixesIn(pauses, endpoint)) : undefined;

  function forgetOld(pauses: Pauses, { request }: Job, now: number): void {
    const forget = (prefix: string): boolean =>
      now > (pauses.get(prefix)?.until ?? now) + MEMORY && pauses.delete(prefix);
    prefixesFor(request).forEach(forget);
    // Routes that nobody asks for again are forgotten from the oldest on.
    for (const prefix of pauses.keys()) if (!forget(prefix)) break;
  }

  function noteRefusal(pauses: Pauses, { request }: Job, { verdict, sentAt }: Call, now: number): void {
    const named = verdict!.retryAfter;
    const query = queryOf(request);
    const included = include(pauses, prefixesFor(request), now);
    const own = included[0]!;
    own.query = !named && (!own.askAt || own.query === query) ? query : undefined;
    for (const pause of included) {
      const backoff = Math.min(Math.max((now - pause.since) * GROWTH, SHORTEST_PAUSE), LONGEST_PAUSE);
      // A server that keeps naming tiny waits is not hammered either.
      const until = now + (named ? Math.max(named, Math.min(backoff, PROBE)) : backoff);
      putOffAsking(pause, sentAt, pause.until, now);
      // A route waits out all that it was asked to. A prefix goes by the latest, as a long wait may be one route's.
      pause.until = pause === own ? Math.max(until, own.until) : until;
    }
  }

  function noteAnswer(pauses: Pauses, { request }: Job, call: Call, now: number): void {
    const own = coverFor(pauses, request)?.own;
    if (own && own.until > now && (hasFailed(call.verdict!.result) || isCachedReply(call))) return;
    free(pauses, prefixesIn(pauses, request), now, call.sentAt);
    // One limit may cover several collections, so the end of a long wait is progress for the callers of them all.
    if (own && now > own.since + LONGEST_PAUSE) for (const pause of pauses.values()) pause.since = now;
  }

  return {
    key: 'pause 2',
    blockedBy: 'server',
    initial: () => new Map(),
    readyAt(pauses, load, now) {
      if (pauses.size && load.job) forgetOld(pauses, load.job, now);
      const cover = coverFor(pauses, load.job?.request);
      return cover ? Math.max(endOf(cover.own, load), boundBy(cover, sharedEndOf(cover, load))) : 0;
    },
    take(pauses, { job }, now) {
      const cover = coverFor(pauses, job.request);
      if (!cover) return;
      if (sharedEndOf(cover) > now) noteTry(cover, now);
      // A probe shows as much as a try would. Tries beside it make a limit over ten collections a third slower.
      else cover.nearest.triedAt = now;
      for (const pause of [cover.own, cover.shared.at(-1)]) if (pause) pause.probedAt = now;
    },
    observe(pauses, call, now) {
      const { job, jobs, refused, verdict } = call;
      if (!pauses.size && !refused[0]) return;
      const known = prefixesFor(job.request).map((prefix) => pauses.get(prefix));
      for (const pause of known) if (pause?.probedAt === call.takenAt) pause.probedAt = 0;
      // An abort or a lost connection does not show that the refusals have ended.
      if (!verdict || (!refused[0] && verdict.result.kind === 'error')) return;
      const cover = coverFor(pauses, job.request);
      const run = cover?.shared.at(-1) ?? cover?.own;
      call.refusals = run && { since: run.since, heardAt: run.heardAt, isOwn: !!cover!.own };
      for (const each of refused) noteRefusal(pauses, each, call, now);
      if (!refused[0]) for (const each of jobs) noteAnswer(pauses, each, call, now);
    },
    usage: (pauses, now) => Number([...pauses.values()].some(({ until }) => until > now)),
    scopeOf(pauses, endpoint) {
      const cover = coverFor(pauses, endpoint);
      return cover && { prefix: cover.prefix, since: (cover.shared.at(-1) ?? cover.own!).since, isSlowed: true };
    },
    retryNow: (pauses, now) => pauses.forEach((pause) => (pause.until = now - HEAD_START)),
  };
}
