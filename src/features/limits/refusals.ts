import type { Findings } from '../../core/classify.js';
import type { Core, Feature } from '../../core/feature.js';
import { costOf } from '../../core/job.js';
import type { Job } from '../../core/model.js';
import { isSafeToRepeat } from '../../core/safety.js';
import { readRetryAfter } from '../../http/retry-after.js';
import { aFunction, orUnset } from '../../utils/check.js';
import { askAbout, type ReplyTest } from '../call-hook.js';
import { createAside } from './aside.js';
import { pauseAfterRefusal } from './pause.js';
import { readQuotas } from './quota-headers.js';

export interface RefusalSettings {
  /** Whether a reply means "refused, not run", or else the milliseconds to wait. */
  isThrottled?: ReplyTest<boolean | number> | false;
}

/** Both are rounded to seconds, so a `Retry-After` within so many milliseconds of a quota's reset only repeats it. */
const ROUNDING = 1500;
const MAY_REFUSE = [403, 429, 503];

/** Whether a reply's headers say that the request did not run, and the wait that they name, or 0. */
function readRefusal(core: Core, job: Job, { status, headers }: Response): Findings {
  const asked = readRetryAfter(headers) ?? 0;
  const quotas = readQuotas(headers, costOf(job));
  const spent = quotas.filter(({ remaining }) => !remaining);
  const retryAfter = asked || Math.max(0, ...spent.map(({ resetIn }) => resetIn));
  // Some limiters put their headers on every reply, with a `Retry-After` that only repeats the reset.
  if (status === 503) return { isThrottled: asked > 0 && !quotas[0] && isSafeToRepeat(job), retryAfter };
  if (status !== 403) return { isThrottled: status === 429, retryAfter };
  const namesWait = asked > 0 && quotas.every(({ resetIn }) => Math.abs(resetIn - asked) > ROUNDING);
  return { isThrottled: spent.length > 0 || (namesWait && core.backlog.has(job)), retryAfter };
}

function findingsOn(core: Core, job: Job, response: Response, said?: boolean | number): Findings | undefined {
  if (said === false) return { isThrottled: false };
  if (typeof said === 'number' && said > 0) return { isThrottled: true, retryAfter: said };
  if (said || said === 0) return { ...readRefusal(core, job, response), isThrottled: true };
  return MAY_REFUSE.includes(response.status) ? readRefusal(core, job, response) : undefined;
}

/** Knows a refusal by more than the status 429, and pauses only the routes that it is about. */
export const refusals: Feature<{ settings: RefusalSettings }> = {
  name: 'refusals',
  checks: { settings: { isThrottled: orUnset(aFunction) } },
  setUp(core) {
    const pause = pauseAfterRefusal(core);
    return {
      serverMeters: () => [pause],
      aside: createAside(core),
      inspect(job: Job<RefusalSettings>, { response }) {
        const { isThrottled } = job.route.settings;
        if (!isThrottled) return findingsOn(core, job, response);
        return askAbout(core, job, 'isThrottled', isThrottled, response).then((said) =>
          findingsOn(core, job, response, said),
        );
      },
    };
  },
};
