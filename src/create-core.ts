import { CATALOGUE, type Catalogue } from './catalogue.js';
import { createEngine } from './core/engine.js';
import type { CoreMembers, Feature, MembersOf, OptionsOf, RuleOf } from './core/feature.js';
import { plainPause } from './core/pause.js';
import { anObject, check, isObject, refuse } from './utils/check.js';

export type CoreOptions<Features extends Feature> = OptionsOf<NoInfer<Features>> & {
  /** The features to add. Ours may come in any order; the app's own run after them, in the order given. */
  use?: readonly Features[];
};

/** `configure` takes the rules of all the features, which no one feature can know. */
export type ThrottlerOf<Features extends Feature> = Omit<MembersOf<Features>, 'configure'> &
  (MembersOf<Features> extends { configure: unknown }
    ? {
        /** Replaces the rules, also for requests that already wait. */
        configure(this: void, rules: Record<string, RuleOf<Features>>): void;
      }
    : unknown);

function refuseWithout(feature: string, where: string, name: string): never {
  throw new TypeError(
    `sluice-fetch: ${where}: ${name} needs the feature ${feature}: import it from 'sluice-fetch/core', and add it to use`,
  );
}

function withIncluded(feature: Feature, where: string): Feature[] {
  if (!isObject(feature) || !('setUp' in feature)) refuse(where, 'each item of use', 'a feature', feature);
  return [feature, ...(feature.includes ?? []).flatMap((included) => withIncluded(included, where))];
}

/** Each feature once, in the catalogue's order and then the app's own as given. */
function arrange(use: readonly Feature[], builtIn: string[], where: string): Feature[] {
  const byName = new Map<string, Feature>();
  for (const feature of use.flatMap((given) => withIncluded(given, where))) {
    const other = byName.get(feature.name) ?? feature;
    if (other !== feature) refuse(where, 'the name of a feature', 'unlike those of the others', feature.name);
    byName.set(feature.name, feature);
  }
  // Its pauses by route take the place of the plain one.
  if (byName.has('refusals')) byName.delete('plainPause');
  return [...new Set([...builtIn, ...byName.keys()])].flatMap((name) => byName.get(name) ?? []);
}

/** Builds a throttler from its options, `use` among them, and from the features that it always has. */
export function assemble(
  options: { use?: readonly Feature[] },
  always: Feature[],
  catalogue: Catalogue,
  where: string,
): CoreMembers {
  const builtIn = Object.keys(catalogue);
  const namesOf = (feature: string): string[] => catalogue[feature]!.split(' ');
  check(options, anObject, where, 'the options');
  const { use = [], ...rest } = options;
  check(use, ['a list of features', Array.isArray], where, 'use');
  const features = arrange([...always, ...use], builtIn, where);
  const missing = builtIn.filter((name) => !features.some((feature) => feature.name === name));
  const throttler = createEngine(rest, features, where, (at, name) => {
    for (const feature of missing) if (namesOf(feature).includes(name)) refuseWithout(feature, at, name);
  });
  // Without types, a missing member would only be "not a function".
  for (const feature of missing) {
    for (const name of namesOf(feature).filter((each) => !(each in throttler))) {
      Object.defineProperty(throttler, name, { value: () => refuseWithout(feature, where, name), writable: true });
    }
  }
  return throttler;
}

/** Makes a throttler that has only the features in `use`. Wrong options throw here. */
export const createCore = <Features extends Feature = Feature>(
  options?: CoreOptions<Features>,
): ThrottlerOf<Features> => assemble(options ?? {}, [plainPause], CATALOGUE, 'createCore') as ThrottlerOf<Features>;
