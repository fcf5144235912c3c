import type { Draft } from '../log/draft.js';
import type { Entries } from '../outbox/entries.js';
import { entriesIn, entryIn, isPending, REQUEST, type Entry } from '../outbox/entry.js';
import type { Extension } from '../outbox/extension.js';
import { calledAtOf, type DatedEntry } from './overtaken.js';
import { createsOf, type StoredLinks } from './stored-links.js';
import type { Targets } from './targets.js';

/**
 * What fails with a create, and comes back with its retry: the requests that need its id, and the later writes to their
 * URLs. If those went ahead, the retry would put an older edit over a newer.
 */
export interface Casualties extends Required<Pick<Extension, 'dependentsOf' | 'reviseRetry'>> {
  /** The temporary id whose failed create a stored request has come too late to fail with. */
  causeFor(id: string): string | undefined;
  /** This PUT or DELETE has succeeded. Marks the failed writes that would undo it, whichever id they have. */
  supersede(draft: Draft, id: string, entry: Entry): void;
}

export function createCasualties(entries: Entries, links: StoredLinks, targets: Targets): Casualties {
  const isBefore = (id: string, other: string): boolean => entries.positionOf(id) < entries.positionOf(other);

  function failedNeedOf(id: string): string | undefined {
    const entry = entries.all.get(id);
    if (!isPending(entry) && entry?.reason !== 'dependency-failed') return undefined;
    return entry?.needs?.find((temporary) => {
      const create = entries.all.get(links.createOf(temporary) ?? '');
      return create?.reason && create.user === entry.user;
    });
  }

  function causeFor(id: string): string | undefined {
    if (!entries.idsIn(entries.all.get(id)?.user, 'failed', '').size) return undefined;
    for (const rival of targets.dependentRivalsOf(id)) {
      const temporary = isBefore(rival, id) && failedNeedOf(rival);
      if (temporary) return temporary;
    }
    return failedNeedOf(id);
  }

  function dependentsOf(_id: string, create: Entry): Set<string> {
    const direct = [...links.dependentsOf(createsOf(create) ?? '')]
      .filter((id) => entries.all.get(id)!.user === create.user)
      .sort((a, b) => entries.positionOf(a) - entries.positionOf(b));
    const found = new Set<string>();
    for (const id of direct) {
      // The later writes to its URL were found with it.
      if (found.has(id)) continue;
      found.add(id);
      for (const rival of targets.rivalsOf(id)) if (isBefore(id, rival)) found.add(rival);
    }
    return found;
  }

  /** It has been called since the create failed, and its own failure has not reached the disk yet. */
  const isAboutToFail = (id: string, entry: Entry): boolean => isPending(entry) && !entry.isSending && !!causeFor(id);

  function reviseRetry(draft: Draft, moved: Map<string, Entry>, staying: Set<string>): void {
    /** For each URL, the latest write to it that has been moved so far. */
    const latest = new Map<string | undefined, string>();
    const blocked = new Set<string>();
    const staysFailed = (id: string): boolean => (moved.has(id) ? blocked.has(id) : !!entryIn(draft, id)?.reason);
    for (const [id, entry] of entriesIn(draft, entries.all.keys())) {
      if (entry.reason !== 'dependency-failed' && !isAboutToFail(id, entry)) continue;
      const target = targets.of(id);
      const needed = [...(entry.needs ?? []).map(links.createOf), latest.get(target)].flatMap((other) => other ?? []);
      if (!moved.has(id) && !needed.some((other) => moved.has(other))) continue;
      moved.set(id, moved.get(id) ?? entry);
      if (needed.some(staysFailed)) blocked.add(id);
      // One that has not failed moves as it is, with the caller that it may still have.
      if (blocked.has(id) || isPending(entry)) staying.add(id);
      if (target) latest.set(target, id);
    }
    // The one that the app has retried is called anew. Those that only come back with it are as old as they were.
    const [retried] = moved.keys();
    for (const [id, entry] of moved) {
      const dated: DatedEntry = { ...entry, calledAt: id === retried ? undefined : calledAtOf(entry) };
      if (entry.needs) moved.set(id, dated);
    }
  }

  function supersede(draft: Draft, id: string, { user, createdAt }: Entry): void {
    if (!entries.idsIn(user, 'failed', '').size) return;
    for (const [rival, entry] of entriesIn(draft, targets.rivalsOf(id))) {
      const isUndone = entry.reason && entry.reason !== 'unreadable' && entry.createdAt <= createdAt;
      if (isUndone) draft.set(REQUEST + rival, { ...entry, reason: 'superseded' });
    }
  }

  return { dependentsOf, reviseRetry, causeFor, supersede };
}
