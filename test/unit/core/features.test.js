// @vitest-environment node
import 'fake-indexeddb/auto';
import * as library from 'sluice-fetch/core';
import { describe, expect, test } from 'vitest';
import { CATALOGUE } from '../../../src/catalogue.js';
import { PRESET_CATALOGUE } from '../../../src/throttler.js';
import { seededRandom } from '../../support/random.js';
import { origin, range } from '../rig.js';
import { featureNamed, openCore, useFakeTime, featuresNamed } from './rig.js';
import { trials } from './trials.js';

useFakeTime();

const names = Object.keys(CATALOGUE);

test('the catalogue, the exports and the trials have the same features', () => {
  expect(Object.keys(trials).toSorted()).toEqual(names.toSorted());
  for (const name of names) expect(featureNamed(name).name).toBe(name);
});

test('createThrottler has the catalogue’s order, and its names for what can be missing', () => {
  expect(Object.keys(PRESET_CATALOGUE)).toEqual(names.filter((name) => name !== 'serverLimits'));
  for (const name of ['pendingWrites', 'tempIds', 'streams', 'uploadProgress']) {
    expect(PRESET_CATALOGUE[name]).toBe(CATALOGUE[name]);
  }
});

test.each(names)('the catalogue lists every name that %s adds', (name) => {
  const { checks = {} } = featureNamed(name);
  const own = Object.keys(library.createCore({ use: featuresNamed([name]), ...trials[name].options }));
  const others = Object.keys(
    library.createCore({ use: featureNamed(name).includes?.filter((included) => included.name in CATALOGUE) }),
  );
  const added = [...own.filter((member) => !others.includes(member)), ...Object.values(checks).flatMap(Object.keys)];
  // A name with a dot is a new form of the setting before the dot.
  expect(new Set(CATALOGUE[name].match(/(?<![.\w])\w+/g))).toEqual(new Set(added));
});

test.each(names)('%s works alone on the core', (name) =>
  trials[name].run(openCore(featuresNamed([name]), trials[name].options)),
);

test.each(range(25, (index) => index + 1))(
  'every feature of a random subset in random order works, with seed %i',
  async (seed) => {
    const random = seededRandom(seed);
    const chosen = names.filter(() => random() < 0.5);
    for (const name of chosen) {
      const use = featuresNamed(chosen)
        .map((feature) => [random(), feature])
        .toSorted(([a], [b]) => a - b)
        .map(([, feature]) => feature);
      const options = Object.assign({}, ...use.map((feature) => trials[feature.name].options), trials[name].options);
      await trials[name].run(openCore(use, options));
    }
  },
);

describe('without its feature', () => {
  const { createCore, retries, tasks } = library;
  const needing = (name) => new RegExp(`needs the feature ${name}: import it from 'sluice-fetch/core'`);

  test('a setting throws, and names the import', () => {
    expect(() => createCore({ rules: { [origin]: { retry: false } } })).toThrow(needing('retries'));
    expect(() => createCore({ use: [retries], user: () => null })).toThrow(needing('users'));
  });

  test('a request option rejects, and names the import', async () => {
    await expect(createCore().fetch(origin, { throttle: { dedupe: true } })).rejects.toThrow(needing('dedupe'));
  });

  test('a member throws, and names the import', () => {
    expect(() => createCore().pause()).toThrow(needing('pauses'));
  });

  test('a prerequisite comes by itself', () => {
    expect(createCore({ use: [tasks] }).tickets()).toEqual([]);
  });
});

test.for([
  [{ use: library.retries }, 'use must be a list of features'],
  [{ use: [undefined] }, 'each item of use must be a feature'],
  [{ use: [library.retries, { name: 'retries', setUp: () => ({}) }] }, 'unlike those of the others'],
])('a wrong use is refused: %#', ([options, words]) => {
  expect(() => library.createCore(options)).toThrow(words);
});
