// "A write that this one needed has failed", asked from either end. `links.ts` says which write needs which.
import type { FailureReason } from '../../core/model.js';
import { addressOf, placesOf } from '../../http/address.js';
import { orUndefined } from '../../utils/or-undefined.js';
import type { Draft } from '../log/draft.js';
import type { Entries } from './entries.js';
import { entriesIn, type Entry } from './entry.js';
import type { Extension } from './extension.js';
import { linksBrokenBy, linksOf, sequenceLinkOf } from './links.js';

export interface Dependents {
  /**
   * The later writes that need this one, directly or through another, if it fails for this reason. It follows only those
   * that pass the test. Each comes with the id of the one that it needs, unless their sequence says so.
   */
  of(draft: Draft, id: string, reason: FailureReason, test: Test): Map<string, string | undefined>;
  /** Whether an earlier write that this one needs is in `failed()`. */
  hasFailedNeed(id: string, entry: Entry): boolean;
}

type Test = (entry: Entry, id: string) => boolean;

const isOrderedByPath = ({ options }: Entry): boolean => options?.sequence === undefined;

export function createDependents(entries: Entries, extensions: readonly Extension[]): Dependents {
  const { idsIn, positionOf } = entries;

  return {
    of(draft, id, reason, test) {
      const found = new Map<string, string | undefined>([[id, undefined]]);
      /** For each group, the position past which all of it has been found. It keeps a long chain from costing its square. */
      const searched = new Map<Iterable<string>, number>();

      function search(ids: Iterable<string>, ahead: string, cause?: string, isByPath?: boolean): void {
        const position = positionOf(ahead);
        if ((searched.get(ids) ?? Infinity) <= position) return;
        searched.set(ids, position);
        for (const [other, entry] of entriesIn(draft, ids)) {
          const isBehind = positionOf(other) > position && (!isByPath || isOrderedByPath(entry));
          if (isBehind && !found.has(other) && test(entry, other)) found.set(other, cause);
        }
      }

      for (const [ahead, entry] of entriesIn(draft, found.keys())) {
        const { user, url } = entry;
        const failed: Entry = { ...entry, reason: ahead === id ? reason : 'dependency-failed' };
        for (const link of sequenceLinkOf(entry)) search(idsIn(user, 'link', link), ahead);
        for (const link of [ahead, ...linksBrokenBy(failed, extensions)])
          search(idsIn(user, 'link', link), ahead, ahead);
        // The server may never have seen one that expires, and edits must not go without their create.
        if (reason !== 'expired' || !isOrderedByPath(entry)) continue;
        const places = orUndefined(() => placesOf(addressOf(url))) ?? [];
        places.forEach((place, isAbove) => search(idsIn(user, isAbove ? 'place' : 'stored', place), ahead, id, true));
      }
      found.delete(id);
      return found;
    },
    hasFailedNeed(id, entry) {
      for (const link of linksOf(entry, extensions)) {
        for (const other of idsIn(entry.user, 'broken link', link)) if (positionOf(other) < positionOf(id)) return true;
      }
      return false;
    },
  };
}
