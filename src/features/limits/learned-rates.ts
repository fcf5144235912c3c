import type { Core, Feature } from '../../core/feature.js';
import type { Call, Meter, Verdict } from '../../core/model.js';
import { standingAt } from '../../core/pause.js';
import { hasFailed } from '../../core/results.js';
import {
  boundBy,
  exempt,
  include,
  noteTry,
  standingOf,
  type Endpoint,
  type Scopes,
  type Standing,
} from '../../core/scope.js';
import { newHistory, newPace, noteAccepted, slowDown, speedUp, type History, type Pace, type Trouble } from './pace.js';
import { limitsOf } from './padding.js';
import { withoutIds } from './route-shape.js';

interface Learning {
  /** The routes that have been refused and have then got through. They share the pace. */
  scopes: Scopes;
  pace: Pace;
  takenAt: number;
  /** The run of refusals that the paced routes are in. */
  trouble: Trouble | undefined;
  /** Of all routes, and of the paced ones. */
  all: History;
  paced: History;
  recoveredAt: number;
  /** How long the run of refusals that ended then had lasted. */
  lasted: number;
  /** The latest refusal was plainly a limiter's, and named no wait. */
  isBlind: boolean;
  /** Its route, with the ids left out. */
  refusedRoute: string;
  /** The same with its ids. */
  refusedPath: string;
  /** That path has got through and been refused again, and no other in between. The pace is then its alone. */
  isConfined: boolean;
}

const BLIP = 400;
const LONG_RUN = 20;
const JITTER_SPAN = 1000;
const REPEAT_WITHIN = 10_000;
/** A longer wait is more likely to be one resource's than the rate's. */
const LONGEST_SHARED_WAIT = 5000;

/** Whether a run of refusals that this call has ended shows a rate, and is no accident. */
function showsRate({ pace, all, recoveredAt, isBlind }: Learning, { since }: Trouble, call: Call): boolean {
  const lasted = call.sentAt - since;
  // Under a configured limit, requests that bunched can be refused for a whole window.
  const window = Math.max(0, ...limitsOf(call.job).map(({ per }) => per));
  if (pace.gap || (isBlind && lasted >= Math.min(2 * window, REPEAT_WITHIN))) return true;
  const isBlip = lasted < BLIP && all.accepted >= LONG_RUN;
  return !isBlip && since < recoveredAt + (window ? JITTER_SPAN : REPEAT_WITHIN);
}

function rateMeter(core: Core): Meter<Learning> {
  const prefixesFor = (endpoint: Endpoint): readonly string[] => core.prefixesOf(withoutIds(endpoint));
  const pathOf = (endpoint: Endpoint): string => core.prefixesOf(endpoint).at(-1)!;

  function standingFor(learning: Learning, endpoint: Endpoint | undefined): Standing | undefined {
    if (!learning.pace.gap || !endpoint) return undefined;
    if (learning.isConfined && pathOf(endpoint) !== learning.refusedPath) return undefined;
    return standingOf(learning.scopes, prefixesFor(endpoint));
  }

  function noteRefusal(learning: Learning, call: Call, verdict: Verdict, now: number): void {
    const { job, sentAt } = call;
    const asked = verdict.retryAfter ?? 0;
    learning.isBlind = !asked;
    learning.refusedRoute = prefixesFor(job.request).at(-1)!;
    const { own, shared = [] } = standingAt(job, core.prefixesOf) ?? {};
    const path = pathOf(job.request);
    learning.isConfined = path === learning.refusedPath && (learning.isConfined || !own);
    learning.refusedPath = path;
    if (sentAt <= learning.recoveredAt) return;
    // Refusals that soon come again at full speed will last about as long as before.
    const isRepeat = ((shared.at(-1) ?? own)?.since ?? now) < learning.recoveredAt + REPEAT_WITHIN;
    if (isRepeat && !learning.pace.gap) call.expectedPause = learning.lasted / 2;
    if (!standingFor(learning, job.request)) {
      // The limit may be wider than the pace, and then other routes have been spending it too.
      if (!own) learning.paced = structuredClone(learning.all);
      return;
    }
    // A path that is refused again and again may be so for good, and then says nothing of the rate.
    if (!learning.trouble && own && own.tries++) return;
    learning.trouble = { since: learning.trouble?.since ?? now, heardAt: now };
    learning.takenAt = Math.max(learning.takenAt, now + Math.min(asked, LONGEST_SHARED_WAIT) - learning.pace.gap);
  }

  function noteSuccess(learning: Learning, call: Call, now: number): void {
    const { job, sentAt } = call;
    const isPaced = standingFor(learning, job.request) !== undefined;
    const pause = standingAt(job, core.prefixesOf);
    // The success of a route that was never refused only shows that it is outside the limit.
    const wasRefused = pause && (pause.own || prefixesFor(job.request).at(-1) === learning.refusedRoute);
    const paused = wasRefused ? (pause.shared.at(-1) ?? pause.own) : undefined;
    const trouble = isPaced ? learning.trouble : paused;
    // The first route to get through tells all that there is to learn of the rate.
    if (trouble && sentAt >= trouble.heardAt && trouble.heardAt > learning.recoveredAt) {
      if (!learning.pace.gap) learning.scopes.clear();
      if (showsRate(learning, trouble, call))
        slowDown(learning.pace, isPaced ? learning.paced : learning.all, trouble, sentAt);
      Object.assign(learning, {
        trouble: undefined,
        recoveredAt: sentAt,
        lasted: sentAt - trouble.since,
        takenAt: sentAt,
        all: newHistory(),
        paced: newHistory(),
      });
    }
    if (paused && learning.pace.gap) include(learning.scopes, prefixesFor(job.request), now);
  }

  return {
    key: 'rate',
    blockedBy: 'server',
    initial: () => ({
      scopes: new Map(),
      pace: newPace(),
      takenAt: 0,
      trouble: undefined,
      all: newHistory(),
      paced: newHistory(),
      recoveredAt: 0,
      lasted: 0,
      isBlind: false,
      refusedRoute: '',
      refusedPath: '',
      isConfined: false,
    }),
    readyAt(learning, { job, requests }) {
      const standing = standingFor(learning, job?.request);
      return standing ? boundBy(standing, learning.takenAt + learning.pace.gap * requests) : 0;
    },
    take(learning, { job }, now) {
      const standing = standingFor(learning, job.request);
      if (!standing) return;
      if (standing.own || standing.tryAt > now) return void (learning.takenAt = now);
      // Its part stays free unless it is refused. The parts may be ids, so the next try comes twice as late.
      noteTry(standing, now);
      standing.nearest.parts++;
      exempt(learning.scopes, prefixesFor(job.request), now);
    },
    observe(learning, call, now) {
      const { job, jobs, refused, verdict, sentAt } = call;
      if (!verdict) return;
      if (refused[0]) noteRefusal(learning, call, verdict, now);
      else if (verdict.result.kind === 'error') return;
      else if (!hasFailed(verdict.result)) noteSuccess(learning, call, now);
      const accepted = call.requests * (1 - refused.length / jobs.length);
      if (accepted <= 0) return;
      noteAccepted(learning.all, sentAt, accepted);
      if (!standingFor(learning, job.request)) return;
      if (!learning.trouble) speedUp(learning.pace, learning.paced, sentAt);
      noteAccepted(learning.paced, sentAt, accepted);
    },
    usage: () => 0,
    scopeOf(learning, endpoint) {
      const standing = standingFor(learning, endpoint);
      return standing && { prefix: standing.prefix, isSlowed: true };
    },
    retryNow: (learning) => void (learning.takenAt = 0),
  };
}

/** Finds the rate of a server that refuses without saying what it allows, and paces the routes that it refused. */
export const learnedRates: Feature = {
  name: 'learnedRates',
  setUp: (core) => ({ serverMeters: () => [rateMeter(core)] }),
};
