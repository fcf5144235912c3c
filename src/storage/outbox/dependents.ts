// Finds the writes that fail along with a write, and whether one that it needs has failed. `links.ts` ties them.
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
   * The later writes that fail too, directly or through another, if this one fails for this reason. It follows only
   * those that pass `test`. Maps each id to that of the write it needs, or to `undefined` if only a sequence ties them.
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
      /** The position from which each group has been searched. Without it, a long chain would take quadratic time. */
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
        // An expired write may be a create that never arrived, so later writes at, above or below its path fail too.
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
