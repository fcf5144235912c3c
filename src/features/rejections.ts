import type { Feature } from '../core/feature.js';
import { aFunction, orUnset } from '../utils/check.js';
import { inspectWith, type ReplyTest } from './call-hook.js';

export interface RejectionSettings {
  /** Whether a reply that would be a success is a failure for good, though part of it may have run. */
  isRejected?: ReplyTest | false;
}

/** Lets a rule say which replies fail under a good status, as GraphQL's do. */
export const rejections: Feature<{ settings: RejectionSettings }> = {
  name: 'rejections',
  checks: { settings: { isRejected: orUnset(aFunction) } },
  setUp: (core) => ({ inspect: inspectWith(core, 'isRejected', (kind) => kind === 'ok') }),
};
