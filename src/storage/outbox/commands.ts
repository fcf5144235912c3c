import type { FailureReason } from '../../core/model.js';
import type { User } from '../../features/users.js';
import type { Draft } from '../log/draft.js';
import type { Body } from '../log/format.js';
import { sizeOf } from '../log/packs.js';
import { dependentsOf } from './dependents.js';
import { resourceOf, type Entries } from './entries.js';
import { entriesIn, entryIn, isDone, REQUEST, type Entry } from './entry.js';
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
  /** Marks the failed writes that would undo a PUT or DELETE which was called at that time and has succeeded. */
  supersede(draft: Draft, user: User, url: string, calledAt: number): void;
}

const failedAs = (reason: FailureReason): Partial<Entry> => ({ endedAt: Date.now(), reason, owner: undefined });

export function createCommands(entries: Entries, extensions: readonly Extension[]): Commands {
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

  function failDependents(draft: Draft, id: string, isByPath = false): void {
    for (const [dependent, cause] of dependentsOf(draft, id, isByPath, entries, extensions)) {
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
      // The server has not refused one that expires, and may never have seen it: edits must not go without their create.
      failDependents(draft, id, reason === 'expired');
      update(draft, id, failedAs(reason));
    },
    discard(draft, id) {
      failDependents(draft, id);
      draft.delete(REQUEST + id);
    },
    supersede(draft, user, url, calledAt) {
      if (!entries.idsIn(user, 'failed', '').size) return;
      for (const [id, { reason, createdAt }] of entriesIn(draft, entries.idsIn(user, 'resource', resourceOf(url)))) {
        if (reason && createdAt <= calledAt) update(draft, id, { reason: 'superseded' });
      }
    },
  };
}
