import { isEdit } from '../../http/capture.js';
import { addTo, deleteFrom } from '../../utils/maps.js';
import { orUndefined } from '../../utils/or-undefined.js';
import { resourceOf, type Entries } from '../outbox/entries.js';
import type { Entry } from '../outbox/entry.js';

/** The stored writes by the URL that they change, whichever id it is spelled with. Posts change none. */
export interface Targets {
  of(id: string): string | undefined;
  /** The ids of the writes to the same URL as this one, itself included. */
  rivalsOf(id: string): ReadonlySet<string>;
  /** Those of them that mention a temporary id. */
  dependentRivalsOf(id: string): ReadonlySet<string>;
  /** An id that this write mentions has a real one now. */
  respell(id: string): void;
}

const NONE: ReadonlySet<string> = new Set();

/** `urlOf` gives an entry's URL with the real ids that are known. */
export function followTargets(entries: Entries, urlOf: (entry: Entry) => string): Targets {
  const targets = new Map<string, string>();
  const rivals = new Map<string | undefined, Set<string>>();
  const dependentRivals = new Map<string | undefined, Set<string>>();

  const targetOf = (entry: Entry): string | undefined =>
    isEdit(entry.init.method) ? JSON.stringify([entry.user, resourceOf(urlOf(entry))]) : undefined;

  function file(id: string): void {
    const entry = entries.all.get(id);
    for (const index of [rivals, dependentRivals]) deleteFrom(index, targets.get(id), id);
    targets.delete(id);
    // The entry may be damaged.
    const target = entry && orUndefined(() => targetOf(entry));
    if (!target) return;
    targets.set(id, target);
    addTo(rivals, target, id);
    if (entry.needs) addTo(dependentRivals, target, id);
  }

  entries.watch((id, entry, previous) => {
    if (!entry || !previous || !entry.needs !== !previous.needs) file(id);
  });

  return {
    of: (id) => targets.get(id),
    rivalsOf: (id) => rivals.get(targets.get(id)) ?? NONE,
    dependentRivalsOf: (id) => dependentRivals.get(targets.get(id)) ?? NONE,
    respell: file,
  };
}
