import type { AddsOf, Feature } from '../../core/feature.js';
import { learnedRates } from './learned-rates.js';
import { quotas } from './quotas.js';
import { refusals } from './refusals.js';
import { slowStart } from './slow-start.js';

/** All the ways to follow a limit that no rule states. */
export const serverLimits: Feature<object, AddsOf<typeof refusals>> = {
  name: 'serverLimits',
  includes: [refusals, quotas, learnedRates, slowStart],
  setUp: () => ({}),
};
