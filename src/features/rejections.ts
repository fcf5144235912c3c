import { classify } from '../core/classify.js';
import type { Feature } from '../core/feature.js';
import type { Job } from '../core/model.js';
import { aFunction, orUnset } from '../utils/check.js';
import { askAbout, type ReplyTest } from './call-hook.js';

export interface RejectionSettings {
  /** Whether a reply that would be a success is a failure for good, though part of it may have run. */
  isRejected?: ReplyTest | false;
}

/** Lets a rule say which replies fail under a good status, as GraphQL's do. */
export const rejections: Feature<{ settings: RejectionSettings }> = {
  name: 'rejections',
  checks: { settings: { isRejected: orUnset(aFunction) } },
  setUp: (core) => ({
    inspect(job: Job<RejectionSettings>, reply, found) {
      const test = job.route.settings.isRejected;
      if (!test || classify(job, reply, found) !== 'ok') return found;
      return askAbout(core, job, 'isRejected', test, reply.response).then((isRejected) => ({ ...found, isRejected }));
    },
  }),
};
