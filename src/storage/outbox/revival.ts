import { randomId } from '../../utils/random-id.js';
import type { Draft } from '../log/draft.js';
import type { Disk } from './disk.js';
import { entriesIn, entryIn, isPending, markedNeeds, mayHaveRun, REQUEST, type Entry } from './entry.js';
import { sequenceLinkOf } from './links.js';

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
const renewed = (entry: Entry, calledAt: number | undefined): Entry => ({
  ...(isKeySpent(entry) ? withNewKey(entry, entry.key) : entry),
  needsFeature: markedNeeds(entry, false),
  createdAt: Date.now(),
  calledAt,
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
  caller: undefined,
});

/**
 * Queues a failed request again at the back, with those that failed because of it, in their old order. One that also needs
 * another failed write then fails again with that one.
 */
export function revive({ entries, dependents }: Disk, draft: Draft, id: string, correct: Correction): void {
  const failed = entryIn(draft, id);
  if (!failed?.reason) return;
  // While its cause is in `failed()` it would only fail again, so it keeps the correction for that one's retry.
  if (failed.cause && entryIn(draft, failed.cause)?.reason) return draft.set(REQUEST + id, correct(failed, failed));
  // One that was called a moment ago may not have had its failure written yet.
  const hasFailedToo = (entry: Entry, each: string): boolean =>
    isPending(entry) ? !entry.isSending && dependents.hasFailedNeed(each, entry) : entry.reason === 'dependency-failed';
  // If step 1 of a sequence was discarded, and steps 2 and 3 failed with it, a retry of step 3 starts from step 2.
  const steps = entriesIn(draft, entries.idsIn(failed.user, 'link', sequenceLinkOf(failed)[0] ?? ''));
  const first = [...steps].find(([, step]) => step.reason === 'dependency-failed')?.[0] ?? id;
  const found = [id, first].flatMap((root) => [
    root,
    ...dependents.of(draft, root, failed.reason!, hasFailedToo).keys(),
  ]);
  const ids = [...new Set(found)].sort((a, b) => entries.positionOf(a) - entries.positionOf(b));
  for (const [each, entry] of entriesIn(draft, ids)) {
    const calledAt = each !== id && entry.needs ? (entry.calledAt ?? entry.createdAt) : undefined;
    const moved = {
      ...(isPending(entry) ? entry : renewed(entry, calledAt)),
      owner: undefined,
      revivals: (entry.revivals ?? 0) + 1,
    };
    draft.delete(REQUEST + each);
    draft.set(REQUEST + each, each === id ? correct(moved, failed) : moved);
  }
}
