import type { FailureReason } from '../../core/model.js';
import type { Draft } from '../log/draft.js';
import type { Body } from '../log/format.js';
import { sizeOf } from '../log/packs.js';
import type { Dependents } from './dependents.js';
import type { Entries } from './entries.js';
import { entriesIn, entryIn, isDone, isPending, REQUEST, type Entry } from './entry.js';
import type { Extension } from './extension.js';

/** The changes to stored requests. What one's fate means for the others goes in the same draft, so no reload comes between. */
export interface Commands {
  /** Changes an entry, and deletes it once nobody has anything more to learn from it. */
  update(draft: Draft, id: string, changes: Partial<Entry>): void;
  /** Packs a body, and returns the entry that has it. */
  giveBody(draft: Draft, entry: Entry, body: Body | undefined): Entry;
  /** Fails the requests that need this one, such as the steps behind it in its sequence. */
  failDependents(draft: Draft, id: string): void;
  /** Puts a request in `failed()`, with those that need it. */
  fail(draft: Draft, id: string, reason: FailureReason): void;
  /** Deletes a request, and fails those that need it. */
  discard(draft: Draft, id: string): void;
  /** A request that was called at `createdAt` has succeeded. If it is a PUT or DELETE, this marks the failed writes that would undo it. */
  supersede(draft: Draft, method: string, success: Pick<Entry, 'url' | 'user' | 'createdAt'>): void;
}

const failedAs = (reason: FailureReason): Partial<Entry> => ({ endedAt: Date.now(), reason, owner: undefined });

export function createCommands(entries: Entries, dependents: Dependents, extensions: readonly Extension[]): Commands {
  function update(draft: Draft, id: string, changes: Partial<Entry>): void {
    const previous = entryIn(draft, id);
    if (!previous) return;
    const entry = { ...previous, ...changes };
    const isSpent = isDone(entry) && !entry.isUnhandled && !entry.caller;
    if (isSpent) draft.delete(REQUEST + id);
    else draft.set(REQUEST + id, entry);
  }

  function giveBody(draft: Draft, entry: Entry, body: Body | undefined): Entry {
    const given = {
      ...entry,
      body: body === undefined ? body : draft.pack(body, entry.user),
      size: sizeOf(body ?? ''),
    };
    for (const { annotate } of extensions) Object.assign(given, annotate?.(given, body));
    return given;
  }

  function failDependents(draft: Draft, id: string, reason: FailureReason = 'rejected'): void {
    if (!isPending(entryIn(draft, id))) return;
    for (const [dependent, cause] of dependents.of(draft, id, reason, isPending)) {
      // One that is on its way may finish that attempt.
      if (entryIn(draft, dependent)!.isSending) update(draft, dependent, { isDoomed: true });
      else update(draft, dependent, { ...failedAs('dependency-failed'), cause });
    }
  }

  return {
    update,
    giveBody,
    failDependents,
    fail(draft, id, reason) {
      failDependents(draft, id, reason);
      update(draft, id, failedAs(reason));
    },
    discard(draft, id) {
      failDependents(draft, id);
      draft.delete(REQUEST + id);
    },
    supersede(draft, method, success) {
      if (!/^(PUT|DELETE)$/.test(method)) return;
      const rivals = entries.idsIn(success.user, 'resource', entries.resourceOf(success));
      for (const [id, { reason, createdAt }] of entriesIn(draft, rivals)) {
        if (reason && createdAt <= success.createdAt) update(draft, id, { reason: 'superseded' });
      }
    },
  };
}
