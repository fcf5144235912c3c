import { classify } from '../../core/classify.js';
import type { AddsOf, Feature } from '../../core/feature.js';
import type { Job } from '../../core/model.js';
import { aFunction, orUnset } from '../../utils/check.js';
import { askAbout, type ReplyTest } from '../call-hook.js';
import { retries } from './retries.js';

export interface TransienceSettings {
  /** Whether a reply is a failure that may pass. Default: 408, and any 5xx but 501 and 505. */
  isTransient?: ReplyTest | false;
}

/** Lets a rule say which replies are worth another attempt. */
export const transience: Feature<{ settings: TransienceSettings }, AddsOf<typeof retries>> = {
  name: 'transience',
  includes: [retries],
  checks: { settings: { isTransient: orUnset(aFunction) } },
  setUp: (core) => ({
    inspect(job: Job<TransienceSettings>, reply, found) {
      const test = job.route.settings.isTransient;
      if (!test || found.isCut || ['throttled', 'signed-out'].includes(classify(job, reply, found))) return found;
      return askAbout(core, job, 'isTransient', test, reply.response).then((isTransient) => ({
        ...found,
        isTransient,
      }));
    },
  }),
};
