// When a run of refusals ends, the requests that the server accepted before it show a rate. The routes that were refused
// are then spaced to that rate, together. `pace.ts` has the arithmetic, and `pause.ts` sets each `call.refusals`.
import type { Core, Feature } from '../../core/feature.js';
import type { Call, Endpoint, Meter } from '../../core/model.js';
import { hasFailed } from '../../core/results.js';
import { refusals } from './refusals.js';
import { coverOf, include, keptPrefixesOf, type Cover, type Prefixes, type Scopes } from './scope.js';
import { collectionOf } from '../../http/address.js';
import { newHistory, newPace, noteAccepted, slowDown, speedUp, type History, type Pace, type Run } from './pace.js';
import { withoutIds } from './route-shape.js';

interface Learning extends Pace {
  /** The refused routes, with the ids in their paths left out. They are paced while `gap` is above 0. */
  scopes: Scopes;
  /** When one of them last left. */
  takenAt: number;
  /** The run of refusals that they are in, and when the last one ended. */
  run?: Run | undefined;
  recoveredAt: number;
  /** The accepted requests of all routes, and of the paced ones. */
  all: History;
  paced: History;
  /** The latest refusal. `isConfined` if its path recovered and was refused again, with no other refused in between. */
  last?: { path: string; namesWait: boolean; isConfined: boolean };
}

const REPEAT_WITHIN = 10_000;

function countingFrom(time: number): Omit<Learning, keyof Pace | 'scopes'> {
  return { run: undefined, recoveredAt: time, takenAt: time, all: newHistory(), paced: newHistory() };
}

/**
 * Whether a run of refusals sets a pace. A first run does not if it named a wait, as maintenance does, or was brief under
 * a configured limit, as when requests bunch on the way. Then it takes a second run soon after.
 */
function showsRate({ gap, recoveredAt, last }: Learning, { since }: Run, { job, sentAt }: Call): boolean {
  const window = Math.max(0, ...job.route.limits.map(({ per }) => per));
  if (gap || (!last?.namesWait && sentAt - since >= Math.min(2 * window, REPEAT_WITHIN))) return true;
  return since < recoveredAt + (window ? 1000 : REPEAT_WITHIN);
}

function rateMeter(core: Core): Meter<Learning> {
  /** No prefix is wider than a collection, so one that has had no refusal is never paced. */
  const prefixesFor = (endpoint: Endpoint): Prefixes =>
    keptPrefixesOf(core, withoutIds(endpoint)).slice(
      collectionOf({ origin: '', path: endpoint.path }).split('/').length,
    );
  const pathOf = (endpoint: Endpoint): string => keptPrefixesOf(core, endpoint).at(-1)!;

  function coverFor({ gap, last, scopes }: Learning, endpoint: Endpoint | undefined): Cover | undefined {
    // One flaky id must not pace its whole collection.
    if (!gap || !endpoint || (last?.isConfined && pathOf(endpoint) !== last.path)) return undefined;
    return coverOf(scopes, prefixesFor(endpoint));
  }

  function noteRefusal(learning: Learning, { job: { request }, sentAt, verdict, refusals }: Call, now: number): void {
    const path = pathOf(request);
    const isConfined = path === learning.last?.path && (learning.last.isConfined || !refusals?.isOwn);
    learning.last = { path, namesWait: !!verdict?.retryAfter, isConfined };
    // An unpaced route was refused, so the limit covers more than the paced routes: count every route's requests.
    if (learning.gap && !refusals?.isOwn && !coverFor(learning, request))
      learning.paced = structuredClone(learning.all);
    if (!refusals?.isOwn) include(learning.scopes, prefixesFor(request), now);
    // A path that is refused again while the others get through may be so for good, and says nothing of the rate.
    if (sentAt <= learning.recoveredAt || !coverFor(learning, request) || (refusals?.isOwn && !learning.run)) return;
    learning.run = { since: learning.run?.since ?? now, heardAt: now };
  }

  function noteSuccess(learning: Learning, call: Call): void {
    const { job, sentAt, refusals } = call;
    const { gap, scopes, recoveredAt } = learning;
    if (!refusals && !learning.run) return;
    const isPaced = !!coverFor(learning, job.request);
    // The first refused route to get through tells all that there is to learn of the rate.
    const run = isPaced ? learning.run : scopes.has(prefixesFor(job.request).at(-1)!) && refusals;
    if (!run || sentAt < run.heardAt || run.heardAt <= recoveredAt) return;
    // A new pace is not for the routes of an earlier run.
    if (!gap) for (const [prefix, { heardAt }] of scopes) if (heardAt < run.since) scopes.delete(prefix);
    if (showsRate(learning, run, call)) slowDown(learning, isPaced ? learning.paced : learning.all, run, sentAt);
    Object.assign(learning, countingFrom(sentAt));
  }

  return {
    key: 'rate 2',
    blockedBy: 'server',
    initial: () => ({ scopes: new Map(), ...newPace(), ...countingFrom(0) }),
    // `calledAt` means that the wait would make the job fail. The pace is only our guess, so such a job goes now.
    readyAt: (learning, { job, requests, calledAt }) =>
      !calledAt && coverFor(learning, job?.request) ? learning.takenAt + learning.gap * requests : 0,
    take(learning, { job }, now) {
      if (coverFor(learning, job.request)) learning.takenAt = now;
    },
    observe(learning, call, now) {
      const { job, jobs, refused, verdict, sentAt } = call;
      if (refused[0]) noteRefusal(learning, call, now);
      else if (!verdict || verdict.result.kind === 'error') return;
      else if (!hasFailed(verdict.result)) noteSuccess(learning, call);
      const accepted = call.requests * (1 - refused.length / jobs.length);
      if (accepted <= 0) return;
      noteAccepted(learning.all, sentAt, accepted);
      if (!coverFor(learning, job.request)) return;
      if (!learning.run) speedUp(learning, learning.paced, sentAt);
      noteAccepted(learning.paced, sentAt, accepted);
    },
    usage: () => 0,
    scopeOf(learning, endpoint) {
      const cover = coverFor(learning, endpoint);
      return cover && { prefix: cover.prefix, isSlowed: true };
    },
    retryNow: (learning) => void (learning.takenAt = 0),
  };
}

/** Finds the rate of a server that refuses without saying what it allows, and paces the routes that it refused. */
export const learnedRates: Feature = {
  name: 'learnedRates',
  includes: [refusals],
  setUp: (core) => ({ serverMeters: () => [rateMeter(core)] }),
};
