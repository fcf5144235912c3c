import { randomId } from '../../utils/random-id.js';
import type { Draft } from '../log/draft.js';
import type { Disk } from './disk.js';
import { stepsOf } from './entries.js';
import { entriesIn, entryIn, markedNeeds, mayHaveRun, REQUEST, type Entry } from './entry.js';

/** The app's changes to the write that it brings back. `failed` is that write as it was. */
export type Correction = (renewed: Entry, failed: Entry) => Entry;

/** Puts a random key in place of `old`, and keeps the quotes if that has any. */
export function withNewKey(entry: Entry, old: string | undefined): Entry {
  if (!old) return entry;
  const key = old.startsWith('"') ? `"${randomId()}"` : randomId();
  const headers = entry.init.headers.map(([name, value]): [string, string] => [name, value === old ? key : value]);
  return { ...entry, key, init: { ...entry.init, headers } };
}

/**
 * Whether the server would answer the old key with the old refusal. A 409 may be its key store's answer to a browser
 * that has resent the write by itself, and then the write has run.
 */
const isKeySpent = (entry: Entry): boolean => !!entry.reply && entry.reply.status !== 409 && !mayHaveRun(entry);

/** A failed entry as if it had just been called. With no owner, any tab that can send it will adopt it. */
const renewed = (entry: Entry): Entry => ({
  ...(isKeySpent(entry) ? withNewKey(entry, entry.key) : entry),
  needsFeature: markedNeeds(entry, false),
  createdAt: Date.now(),
  revivals: (entry.revivals ?? 0) + 1,
  isUncertain: mayHaveRun(entry),
  isSending: false,
  isDoomed: false,
  isUnhandled: false,
  attempts: 0,
  firstSentAt: undefined,
  endedAt: undefined,
  reason: undefined,
  cause: undefined,
  reply: undefined,
  owner: undefined,
  caller: undefined,
});

/** Queues a failed request again at the back, with those that failed because of it, in their old order. */
export function revive(
  { entries, extensions }: Pick<Disk, 'entries' | 'extensions'>,
  draft: Draft,
  id: string,
  correct?: Correction,
): void {
  const failed = entryIn(draft, id);
  // While its cause is in `failed()`, it would only fail again.
  if (!failed?.reason || (failed.cause && entryIn(draft, failed.cause)?.reason)) return;
  const revived = new Map([[id, failed]]);
  const searched = new Set<ReadonlySet<string>>();
  for (const [cause, entry] of revived) {
    for (const ids of [stepsOf(entries, entry), entries.idsIn(entry.user, 'cause', cause)]) {
      if (searched.has(ids)) continue;
      searched.add(ids);
      for (const [other, dependent] of entriesIn(draft, ids)) {
        if (other !== id && dependent.reason === 'dependency-failed') revived.set(other, dependent);
      }
    }
  }
  const staying = new Set<string>();
  for (const { reviseRetry } of extensions) reviseRetry?.(draft, revived, staying);
  for (const [each, entry] of [...revived].sort(([a], [b]) => entries.positionOf(a) - entries.positionOf(b))) {
    const moved = staying.has(each) ? { ...entry, revivals: (entry.revivals ?? 0) + 1 } : renewed(entry);
    draft.delete(REQUEST + each);
    draft.set(REQUEST + each, correct && each === id ? correct(moved, failed) : moved);
  }
}
