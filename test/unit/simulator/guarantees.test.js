// @vitest-environment node
// The quick form of `npm run simulate`.
import * as main from 'sluice-fetch';
import { batchHandler } from 'sluice-fetch/server';
import { expect, test } from 'vitest';
import { median } from '../../bench/measure.js';
import { modes } from '../../simulator/modes.js';
import { simulate } from '../../simulator/simulate.js';
import { troubles } from '../../simulator/troubles.js';

const sluice = { ...main, batchHandler };
const KINDS = Object.keys(troubles);

test.each(KINDS)('keeps the five guarantees in every mode on a server that is: %s', async (kind) => {
  const results = await simulate(sluice, KINDS.length + KINDS.indexOf(kind), modes);
  expect(results[0].record.trouble.name).toBe(kind);
  expect(results.flatMap(({ mode, violations }) => violations.map(({ what }) => `${mode}: ${what}`))).toEqual([]);
});

test.each(['dead route', 'refusing route'])(
  'beside a %s, the usual request is as quick as with fetch',
  async (kind) => {
    const took = ({ calledAt, endedAt }) => endedAt - calledAt;
    const excess = [];
    for (let round = 0; round < 10; round++) {
      const seed = round * KINDS.length + KINDS.indexOf(kind);
      const [{ record, plain, violations }] = await simulate(sluice, seed, { unconfigured: modes.unconfigured });
      expect(violations).toEqual([]);
      for (const outcome of record.outcomes.filter(({ call }) => !record.trouble.affects(call.collection))) {
        excess.push(took(outcome) - took(plain.outcomes.find(({ call }) => call === outcome.call)));
      }
    }
    expect(median(excess)).toBeLessThanOrEqual(50);
  },
);

test('one seed gives one run', async () => {
  async function timeline() {
    const results = await simulate(sluice, KINDS.indexOf('flaky'), { batched: modes.batched, tabs: modes.tabs });
    return results.map(({ record }) => record.attempts.map(({ call, sentAt, status }) => [call?.id, sentAt, status]));
  }
  expect(await timeline()).toEqual(await timeline());
});
