import type { Core, Feature } from '../../core/feature.js';
import { costOf } from '../../core/job.js';
import type { Job, Result, Verdict } from '../../core/model.js';
import { standingAt } from '../../core/pause.js';
import { gaveUp, responseOf } from '../../core/results.js';
import { SEVERAL } from '../../core/scope.js';
import { readRetryAfter } from '../../http/retry-after.js';
import { aFunction, orUnset } from '../../utils/check.js';
import { askAbout, type ReplyTest } from '../call-hook.js';
import { backOff } from '../retries/backoff.js';
import { hasKey } from '../retries/idempotency.js';
import { createPressure, type Pressure } from './pressure.js';
import { readQuotas } from './quota-headers.js';

export interface RefusalSettings {
  /** Whether a reply means "refused, not run", or else the milliseconds to wait. */
  isThrottled?: ReplyTest<boolean | number> | false;
}

interface Shared {
  pressure: Pressure;
  wouldRatherBeTold(job: Job, until: number): boolean;
}

/** How long a person waits for a login or a one-time code to be taken. */
const PERSONAL_PATIENCE = 10_000;
const ROUNDING = 1500;
const MAY_REFUSE = [403, 429, 503];

export const pressureOf = (core: Core): Pressure => core.peer<Shared>('refusals')!.pressure;

/** Whether this is a lone write that somebody waits for, who should have the server's answer rather than wait so long. */
export const wouldRatherBeTold = (core: Core, job: Job, until: number): boolean =>
  core.peer<Shared>('refusals')!.wouldRatherBeTold(job, until);

/** Knows a refusal by more than the status 429, and whether it is ours to wait out. */
export const refusals: Feature<{ settings: RefusalSettings }> = {
  name: 'refusals',
  checks: { settings: { isThrottled: orUnset(aFunction) } },
  setUp(core) {
    const { clock, jobs } = core;
    const pressure = createPressure(core);
    const backoff = jobs.createHold('backoff');
    /** Settled when it is first asked, since a second click during the wait makes no rush of the first. */
    const wasPressing = new WeakMap<Job, boolean>();

    function isPressing(job: Job): boolean {
      const isFirstLook = !wasPressing.has(job);
      if (wasPressing.get(job)) return true;
      const { unfinished, successes } = pressure.companyOf(
        job,
        clock.now(),
        (other) => wasPressing.get(other) !== false,
      );
      const isWide = standingAt(job, core.prefixesOf)?.shared[0] !== undefined;
      const answer = isWide || (isFirstLook ? unfinished + successes.length > 0 : unfinished >= SEVERAL);
      wasPressing.set(job, answer);
      return answer;
    }

    function isTooLongToWait(job: Job, until: number): boolean {
      const { maxWait } = job.options;
      const isLate = until > job.createdAt + (typeof maxWait === 'number' ? maxWait : PERSONAL_PATIENCE);
      return (
        isLate && /^P(OST|ATCH)$/.test(job.request.method) && !hasKey(job) && !jobs.isDurable(job) && !isPressing(job)
      );
    }

    /** Whether a reply says that the request did not run, and the wait that it names, or 0. */
    function read(job: Job, { status, headers }: Response): [isRefusal: boolean, wait: number] {
      const asked = readRetryAfter(headers) ?? 0;
      if (asked && status === 429) return [true, asked];
      const quotas = readQuotas(headers, costOf(job));
      const spent = quotas.filter(({ remaining }) => !remaining);
      const wait = asked || Math.max(0, ...spent.map(({ resetIn }) => resetIn));
      // Some limiters put their headers on every reply, with a `Retry-After` that only repeats the reset.
      if (status === 503) return [asked > 0 && !quotas[0], wait];
      if (status !== 403) return [status === 429, wait];
      const namesWait = asked > 0 && quotas.every(({ resetIn }) => Math.abs(resetIn - asked) > ROUNDING);
      return [spent.length > 0 || (namesWait && isPressing(job)), wait];
    }

    function afterRefusal(job: Job, result: Result, retryAfter: number): Verdict {
      const now = clock.now();
      if (isTooLongToWait(job, now + retryAfter)) return gaveUp(result, 'expired');
      if (isPressing(job) || retryAfter || jobs.isDurable(job)) return { kind: 'refused', result, retryAfter };
      // Nothing suggests that waiting will help, so it counts as a failure, though one that is safe to repeat.
      return backOff(core, job, result, backoff);
    }

    function decide(job: Job, result: Result, response: Response, said?: boolean | number): Verdict {
      const isDeclared = !!said || said === 0;
      if (isDeclared || (said !== false && MAY_REFUSE.includes(response.status))) {
        const [isRefusal, wait] = read(job, response);
        if (isDeclared || isRefusal)
          return afterRefusal(job, result, typeof said === 'number' && said > 0 ? said : wait);
      } else if (response.status < 400) pressure.noteSuccess(job, clock.now());
      return { kind: 'final', result };
    }

    return {
      shared: { pressure, wouldRatherBeTold: isTooLongToWait } satisfies Shared,
      judge(job: Job<RefusalSettings>, verdict) {
        const { result } = verdict;
        const response = responseOf(result);
        const { isThrottled } = job.route.settings;
        if (!response) return verdict;
        if (!isThrottled) return decide(job, result, response);
        return askAbout(core, job, 'isThrottled', isThrottled, response).then((said) =>
          decide(job, result, response, said),
        );
      },
      onRetryNow: backoff.releaseAll,
    };
  },
};
