import type { Core, Feature } from '../../core/feature.js';
import { LONGEST_PAD } from '../../core/limit.js';
import type { Call, Job, Load, Meter } from '../../core/model.js';
import { responseOf } from '../../core/results.js';
import { boundBy, free, include, noteTry, standingOf, type Endpoint, type Standing } from '../../core/scope.js';
import { mayBeCached } from '../../http/cache.js';
import { obtain } from '../../utils/maps.js';
import { limitsOf } from './padding.js';
import { shapeOf, withoutIds } from './route-shape.js';
import { readQuotas, type Reading } from './quota-headers.js';
import { noteHeard, quotasNear, sweep, type Quotas } from './quota-index.js';
import { addOpen, allowsAt, newQuota, removeOpen, update, type Quota } from './quota.js';
import { refusals } from './refusals.js';

/** A reply that takes longer is a long poll's, or went to a tab that has gone. */
const LONGEST_REPLY = 10_000;
/** A quota has a name, so fewer routes must agree than after refusals. */
const AGREEING = 3;
const MANY_PARTS = 20;
/** How many of the calls that are out a new quota looks at. */
const MOST_ADOPTED = 256;
/** Discord counts each bucket apart for each of these. */
const MAJOR_RESOURCE = /\/(channels|guilds|webhooks)\/\d+/;

function quotaMeter(core: Core): Meter<Quotas> {
  /** The quotas that count a call as out, by id, each with the call's group and its requests. */
  const counted = new WeakMap<Call, Map<string, [key: number, requests: number]>>();

  function count(id: string, quota: Quota, call: Call, until: number): void {
    obtain(counted, call, () => new Map()).set(id, [addOpen(quota, call, until), call.requests]);
  }

  /** The quotas that govern a route. */
  function governing(quotas: Quotas, endpoint: Endpoint | undefined, now: number): [Quota, Standing, id: string][] {
    if (!quotas.size || !endpoint) return [];
    const prefixes = core.prefixesOf(endpoint);
    return [...quotasNear(quotas, prefixes)].flatMap(([id, quota]): [Quota, Standing, id: string][] => {
      // In a rush, more routes would be out before several have been heard from. For a moment, one speaks for them.
      const standing = standingOf(quota.scopes, prefixes, now < quota.rushedAt + LONGEST_PAD ? 1 : AGREEING);
      if (!standing) return [];
      // One more id, where ids have agreed, is not worth a refusal to find out.
      const shape = withoutIds(endpoint);
      const depth = prefixes.indexOf(standing.prefix);
      const isId = shape.path.split('/')[depth] === '*' && quota.shapes.has(core.prefixesOf(shape)[depth + 1]!);
      const isKnown = isId && standing.shared.some(({ run }) => run >= AGREEING);
      return [[quota, isKnown ? { ...standing, tryAt: Infinity } : standing, id]];
    });
  }

  function waitFor(quota: Quota, job: Job, load: Load, now: number): number {
    const isOver = (quota.checkAt || quota.resetAt) <= now;
    // A configured limit is trusted until it has led to a refusal.
    if (isOver && !quota.hasRefused && limitsOf(job)[0]) return 0;
    return allowsAt(quota, load, now);
  }

  /** The calls that are out when a quota is first heard of may count in it too. Only those like this one surely do. */
  function startQuota(id: string, { job, lane }: Call, now: number): Quota {
    const quota = newQuota();
    const shape = shapeOf(job.request);
    let adopted = 0;
    for (const other of lane.budgets[0]!.calls) {
      if (++adopted > MOST_ADOPTED) break;
      count(id, quota, other, now + (shapeOf(other.job.request) === shape ? LONGEST_REPLY : LONGEST_PAD));
    }
    return quota;
  }

  function hear(quotas: Quotas, reading: Reading, call: Call, now: number): Quota {
    const { job, lane, refused } = call;
    const resource = reading.id.endsWith(' null') ? undefined : MAJOR_RESOURCE.exec(job.request.path)?.[0];
    const id = resource ? `${reading.id} ${core.prefixesOf({ method: '', path: resource }).at(-1)}` : reading.id;
    const quota = obtain(quotas, id, () => startQuota(id, call, now));
    for (const { request } of call.jobs) {
      const prefixes = core.prefixesOf(request);
      for (const prefix of prefixes) noteHeard(quotas, id, prefix);
      // One more id would only push out what is known of other routes.
      if ((standingOf(quota.scopes, prefixes)?.nearest.parts ?? 0) >= MANY_PARTS) continue;
      include(quota.scopes, prefixes, now);
      include(quota.shapes, core.prefixesOf(withoutIds(request)), now);
    }
    if (lane.budgets[0]!.calls.size) quota.rushedAt = now;
    if (refused[0] && !reading.remaining) quota.hasRefused = true;
    // A reply that took longer than the wait that it names tells of a window that is over.
    if (reading.resetIn >= call.repliedAt - call.sentAt) update(quota, reading, call, core.jobs.all.size);
    else quota.remaining = quota.resetAt > now ? Math.max(0, quota.remaining - call.requests) : reading.remaining;
    return quota;
  }

  return {
    key: 'quotas',
    blockedBy: 'server',
    initial: () => new Map(),
    readyAt(quotas, load, now) {
      const { job } = load;
      let time = 0;
      for (const [quota, standing] of governing(quotas, job?.request, now)) {
        time = Math.max(time, boundBy(standing, waitFor(quota, job!, load, now)));
      }
      return time;
    },
    take(quotas, call, now) {
      const { job } = call;
      for (const [quota, standing, id] of governing(quotas, job.request, now)) {
        if (waitFor(quota, job, { ...call, requests: 1 }, now) > now) noteTry(standing, now);
        count(id, quota, call, now + LONGEST_REPLY);
      }
    },
    observe(quotas, call, now) {
      const { job, refused, sentAt, repliedAt } = call;
      counted.get(call)?.forEach((group, id) => quotas.has(id) && removeOpen(quotas.get(id)!, ...group));
      sweep(quotas, now);
      const response = responseOf(call.verdict?.result);
      const readings = response ? readQuotas(response.headers, call.cost) : [];
      if (!response || (!readings[0] && !quotas.size)) return;
      const mayBeOld = readings[0] && !refused[0] && job.request.method === 'GET';
      if (mayBeOld && mayBeCached(response.headers, repliedAt - sentAt)) return;
      const heard = readings.map((reading) => hear(quotas, reading, call, now));
      // These may have come from in front of the limiter.
      if (refused[0] || response.status === 429 || response.status >= 500) return;
      const prefixes = core.prefixesOf(job.request);
      for (const quota of quotasNear(quotas, prefixes).values())
        if (!heard.includes(quota)) free(quota.scopes, prefixes, now);
    },
    usage: (quotas, now) => Number([...quotas.values()].some(({ remaining, resetAt }) => !remaining && resetAt > now)),
    scopeOf(quotas, endpoint) {
      const prefixes = governing(quotas, endpoint, core.clock.now()).map(([, { prefix }]) => prefix);
      return prefixes.length ? { prefix: prefixes.join(' ') } : undefined;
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
