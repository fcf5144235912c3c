import type { Core } from '../../core/feature.js';
import type { Route } from '../../core/model.js';
import type { PrepareSettings } from '../../features/prepare.js';
import { signedInUser } from '../../features/users.js';
import type { OutboxSettings } from '../../features/without-storage.js';
import { addressOf } from '../../http/address.js';
import { orUndefined } from '../../utils/or-undefined.js';
import type { Draft } from '../log/draft.js';
import type { Disk } from './disk.js';
import { entryIn, hasPendingBody, isPending, markedNeeds, methodOf, needsOf, RECONCILE, type Entry } from './entry.js';
import type { Results } from './results.js';

// Keeps one transaction, and the jobs that it makes, from blocking the page.
const MOST_AT_ONCE = 500;

/** Returns what takes over the current user's requests from tabs that have gone or fallen silent. It never rejects. */
export function createAdoption(core: Core, disk: Disk, results: Results): () => Promise<unknown> {
  const { log, presence, entries, commands, extensions } = disk;
  let next: Promise<unknown> | undefined;

  const routeOf = (entry: Entry): Route<PrepareSettings & OutboxSettings> | undefined =>
    orUndefined(() => core.router.routeFor(addressOf(entry.url), methodOf(entry)));

  const canReconcile = (entry: Entry): boolean => !!routeOf(entry)?.settings.reconcile;

  function canServe(entry: Entry): boolean {
    // With no handler here, taking a dead tab's reply only frees the writes behind it.
    if (!isPending(entry)) return results.isOpen(entry);
    const has = (need: string): boolean =>
      need === RECONCILE ? !!entry.reply || canReconcile(entry) : extensions.some(({ name }) => name === need);
    return needsOf(entry).every(has) && (!entry.needsPrepare || !!routeOf(entry)?.settings.prepare);
  }

  function orphansAmong(draft: Draft, ids: Iterable<string>): string[] {
    if (presence.isAway() || core.jobs.isClosed) return [];
    const user = signedInUser(core);
    return [...ids].filter((id) => {
      const entry = entryIn(draft, id);
      return !!entry && entry.user === user && !presence.isActive(draft, entry.owner) && canServe(entry);
    });
  }

  function take(draft: Draft, id: string): void {
    const entry = entryIn(draft, id)!;
    const wasInFlight = isPending(entry) && !!entry.isSending;
    // An earlier release does not mark what it sends.
    const needsFeature = markedNeeds(entry, canReconcile(entry));
    presence.renew(draft);
    commands.update(draft, id, {
      owner: presence.tab,
      caller: presence.exists(draft, entry.caller) ? entry.caller : undefined,
      isSending: false,
      ...(wasInFlight && { isUncertain: true, attemptEndedAt: Date.now(), needsFeature }),
    });
    if (isPending(entry) && hasPendingBody(entry)) commands.fail(draft, id, 'unreadable');
    else if (wasInFlight && !entry.isSafeToRepeat && !canReconcile(entry)) commands.fail(draft, id, 'unknown-outcome');
    // Left to wait, it would stay ahead of the step that doomed it, should that be retried.
    else if (wasInFlight && entry.isDoomed) commands.fail(draft, id, 'dependency-failed');
  }

  /** Returns those that are left for another transaction. */
  function takeSome(draft: Draft, ids: string[]): string[] {
    for (const id of orphansAmong(draft, ids.slice(0, MOST_AT_ONCE))) {
      // It may have failed with an earlier one.
      if (results.isOpen(entryIn(draft, id))) take(draft, id);
    }
    return ids.slice(MOST_AT_ONCE);
  }

  function takeFirst(draft: Draft): string[] {
    // Whoever asks from now on may know of an orphan that this does not.
    next = undefined;
    return takeSome(draft, orphansAmong(draft, entries.all.keys()));
  }

  async function adoptAll(): Promise<void> {
    try {
      let left = await log.transact(takeFirst);
      while (left.length) left = await log.transact((draft) => takeSome(draft, left));
    } catch {
      next = undefined;
    }
  }

  const adopt = (): Promise<unknown> => (next ??= adoptAll());

  presence.onChange(adopt);
  entries.watch(
    (_id, entry) => !next && results.isOpen(entry) && !presence.isActive(log.table, entry!.owner) && adopt(),
  );
  return adopt;
}
