import type { AddsOf, Feature } from '../../core/feature.js';
import { aFunction, orUnset } from '../../utils/check.js';
import { inspectWith, type ReplyTest } from '../call-hook.js';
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
    inspect: inspectWith(
      core,
      'isTransient',
      (kind, { isCut }) => !isCut && kind !== 'throttled' && kind !== 'signed-out',
    ),
  }),
};
