import type { Core, Feature } from '../../core/feature.js';
import { LONGEST_PAD } from '../../core/limit.js';
import type { Call, Endpoint, Load, Meter } from '../../core/model.js';
import { responseOf } from '../../core/results.js';
import { isCachedReply } from './pause.js';
import { boundBy, coverOf, free, include, keptPrefixesOf, noteTry, type Cover } from './scope.js';
import { obtain } from '../../utils/maps.js';
import { readQuotas, type Reading } from './quota-headers.js';
import { allowsAt, countInFlight, newQuota, update, type Quota } from './quota.js';
import { refusals } from './refusals.js';
import { withoutIds } from './route-shape.js';

/** An origin's quotas by id, the one that was least recently read first. */
type Quotas = Map<string, Quota>;

/** A quota has a name, so fewer routes must agree than after refusals. With four, a second one would be refused. */
const AGREEING = 3;
/** Every request looks at each of its origin's quotas. */
const MOST_QUOTAS = 64;
const MEMORY = 60_000;
/** Discord counts each bucket apart for each of these. */
const MAJOR_RESOURCE = /\/(channels|guilds|webhooks)\/\d+/;

function quotaMeter(core: Core): Meter<Quotas> {
  /** The requests that each call has in flight, by the id of the quota that counts them. */
  const counted = new WeakMap<Call, Map<string, number>>();

  function count(id: string, quota: Quota, call: Call): void {
    countInFlight(quota, call, call.requests);
    obtain(counted, call, () => new Map()).set(id, call.requests);
  }

  function quotasCovering(quotas: Quotas, endpoint: Endpoint | undefined, now: number): [Quota, Cover, id: string][] {
    if (!quotas.size || !endpoint) return [];
    const prefixes = keptPrefixesOf(core, endpoint);
    return [...quotas].flatMap(([id, quota]): [Quota, Cover, id: string][] => {
      // In a burst, too many would leave before several routes have been heard from. For a moment, one speaks for them.
      const cover = coverOf(quota.scopes, prefixes, now < quota.burstAt! + LONGEST_PAD ? 1 : AGREEING);
      if (!cover) return [];
      // Once /items/1 to /items/3 share a quota, /items/4 is not sent past it to see whether it does too.
      const isId = withoutIds(endpoint).path.split('/')[prefixes.indexOf(cover.prefix)] === '*';
      if (isId && cover.shared.some(({ run }) => run >= AGREEING)) cover.tryAt = Infinity;
      return [[quota, cover, id]];
    });
  }

  function waitFor(quota: Quota, load: Load, now: number): number {
    // After a reset, a configured limit takes over unless it has led to a refusal. Waiting for a slow reply would halve it.
    const isTrusted = (quota.checkAt || quota.resetAt) <= now && !quota.hasRefused && load.job!.route.limits[0];
    return isTrusted ? 0 : allowsAt(quota, load, now);
  }

  function noteReading(quotas: Quotas, reading: Reading, call: Call, now: number): Quota {
    const { job, lane, refused } = call;
    const { calls } = lane.budgets[0]!;
    const resource = reading.id.endsWith(' null') ? undefined : MAJOR_RESOURCE.exec(job.request.path)?.[0];
    const id = resource ? `${reading.id} ${keptPrefixesOf(core, { method: '', path: resource }).at(-1)}` : reading.id;
    const quota = quotas.get(id) ?? newQuota();
    // The calls that are in flight when a quota is first heard of may count in it too.
    if (!quotas.delete(id) && quotas.size < MOST_QUOTAS) for (const other of calls) count(id, quota, other);
    if (quotas.set(id, quota).size > MOST_QUOTAS) quotas.delete(quotas.keys().next().value!);
    for (const { request } of call.jobs) include(quota.scopes, keptPrefixesOf(core, request), now);
    if (calls.size) quota.burstAt = now;
    if (refused[0] && !reading.remaining) quota.hasRefused = true;
    update(quota, reading, call, core.jobs.all.size);
    return quota;
  }

  return {
    key: 'quotas 2',
    blockedBy: 'server',
    initial: () => new Map(),
    readyAt(quotas, load, now) {
      const held = quotasCovering(quotas, load.job?.request, now);
      return Math.max(0, ...held.map(([quota, cover]) => boundBy(cover, waitFor(quota, load, now))));
    },
    take(quotas, call, now) {
      for (const [quota, cover, id] of quotasCovering(quotas, call.job.request, now)) {
        if (waitFor(quota, { ...call, requests: 1 }, now) > now) noteTry(cover, now);
        count(id, quota, call);
      }
    },
    observe(quotas, call, now) {
      const { job, refused } = call;
      counted.get(call)?.forEach((requests, id) => quotas.has(id) && countInFlight(quotas.get(id)!, call, -requests));
      const response = responseOf(call.verdict?.result);
      if (!response) return;
      const readings = readQuotas(response.headers, call.cost);
      if (readings[0] ? !refused[0] && isCachedReply(call) : !quotas.size) return;
      const heard = readings.map((reading) => noteReading(quotas, reading, call, now));
      // These may have come from in front of the limiter, so a missing header says nothing.
      if (refused[0] || response.status === 429 || response.status >= 500) return;
      const prefixes = keptPrefixesOf(core, job.request);
      for (const [id, quota] of quotas) {
        if (heard.includes(quota)) continue;
        if (now > Math.max(quota.resetAt, quota.readAt) + MEMORY) quotas.delete(id);
        else free(quota.scopes, prefixes, now);
      }
    },
    usage: (quotas, now) => Number([...quotas.values()].some(({ remaining, resetAt }) => !remaining && resetAt > now)),
    scopeOf(quotas, endpoint) {
      const prefixes = quotasCovering(quotas, endpoint, core.clock.now()).map(([, { prefix }]) => prefix);
      return prefixes.length ? { prefix: prefixes.toSorted().join(' ') } : undefined;
    },
    retryNow: (quotas, now) => quotas.forEach((quota) => (quota.resetAt = Math.min(quota.resetAt, now))),
  };
}

/** Reads the server's quota headers, and slows the routes that carry them before any is refused. */
export const quotas: Feature = {
  name: 'quotas',
  includes: [refusals],
  setUp: (core) => ({ serverMeters: () => [quotaMeter(core)] }),
};
