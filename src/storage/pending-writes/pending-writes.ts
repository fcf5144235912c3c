// `pending()` is a view of the outbox's entries. Before them come the notes of writes that have been delivered, and after
// them this tab's calls that are not on disk yet. That is the order in which the server gets them.
import type { Core, Feature } from '../../core/feature.js';
import type { Job } from '../../core/model.js';
import { isSuccess } from '../../core/results.js';
import { isWrite } from '../../core/safety.js';
import { placeFor } from '../../features/place.js';
import { signedInUser, userOf, type User } from '../../features/users.js';
import { addressOf, placeOf } from '../../http/address.js';
import { isWriteMethod } from '../../http/capture.js';
import { splitCredentials } from '../../http/credentials.js';
import { aNumber, check } from '../../utils/check.js';
import { orUndefined } from '../../utils/or-undefined.js';
import { createSteadier } from '../../utils/steady.js';
import { methodOf, type Entry } from '../outbox/entry.js';
import { OUTBOX } from '../outbox/shared.js';
import { DELIVERED, MOST_KEPT, noteDeliveries, type Delivery } from './deliveries.js';
import { viewOf, type Note, type PendingWrite } from './pending-write.js';

export interface PendingMembers {
  /**
   * The current user's stored and failed writes at or below a URL, from all tabs, in order. It is the same array until
   * it changes. `since` is the `Date.now()` at which the data on screen was asked for, and adds those delivered since.
   */
  pending(this: void, url?: string | URL, since?: number): readonly PendingWrite[];
  /** Resolves once `pending()` has what earlier pages left, or the disk has failed. */
  restored(this: void): Promise<void>;
}

const NONE: readonly PendingWrite[] = [];

const isAtOrBelow = (place: string, top: string): boolean =>
  !top || (place.startsWith(top) && (place.length === top.length || place[top.length] === '/'));

/** A damaged entry says nothing that could be shown. It is in `failed()`. */
const isReadableWrite = (entry: Entry): boolean =>
  !!orUndefined(() => addressOf(entry.url) && isWriteMethod(methodOf(entry)) && !entry.options.readOnly);

const isSame = (a: readonly PendingWrite[], b: readonly PendingWrite[]): boolean =>
  a.length === b.length && a.every((write, index) => write === b[index]);

/** Lists the writes that the data on screen may not have yet, for the app to lay over it. */
export const pendingWrites: Feature<{ members: PendingMembers }> = {
  name: 'pendingWrites',
  setUp(core: Core) {
    const outbox = core.peer(OUTBOX);
    if (!outbox) return { members: { pending: () => NONE, restored: async () => {} } };
    const { entries, log } = outbox;
    const delivered = new Map<string, Note>();
    const unwritten = new Map<string, Note>();
    /** The outbox forgets the id of a call that the disk has refused. */
    const ids = new WeakMap<Job, string>();
    const shown = new Map<string, PendingWrite>();
    const steady = createSteadier<readonly PendingWrite[]>();
    /** The lists that have been made or checked since the last change. */
    let upToDate: WeakSet<readonly PendingWrite[]> | undefined;

    function show(id: string, note?: Note): PendingWrite {
      const write = viewOf(core, outbox!, id, note, shown.get(id));
      shown.set(id, write);
      return write;
    }

    function forget(id: string): void {
      delivered.delete(id);
      shown.delete(id);
    }

    function list(user: User, top: string, since = Infinity): PendingWrite[] {
      function listNotes(notes: Map<string, Note>): PendingWrite[] {
        const writes: PendingWrite[] = [];
        notes.forEach((note, id) => {
          const { deliveredAt = Infinity, place } = note;
          if (note.user === user && deliveredAt >= since && isAtOrBelow(place, top)) writes.push(show(id, note));
        });
        return writes;
      }
      const onDisk = [...entries.idsIn(user, 'failed', top), ...entries.idsIn(user, 'stored', top)]
        .filter((id) => !delivered.has(id) && (shown.has(id) || isReadableWrite(entries.all.get(id)!)))
        .sort((a, b) => entries.positionOf(a) - entries.positionOf(b));
      return [...listNotes(delivered), ...onDisk.map((id) => show(id)), ...listNotes(unwritten)];
    }

    entries.watch((id, entry, previous) => {
      unwritten.delete(id);
      // One that has failed with another can be given a new `meta` where it is.
      if ((!entry || previous?.cause) && !delivered.has(id)) shown.delete(id);
    });

    log.watch<Delivery>(DELIVERED, (id, delivery) => {
      unwritten.delete(id);
      if (delivery) delivered.set(id, { ...delivery, place: placeOf(addressOf(delivery.url)) });
      else forget(id);
      core.changed();
    });

    return {
      onEnter(job) {
        const id = outbox.writeOf(job)?.id;
        if (!id || !isWrite(job) || entries.all.has(id)) return;
        const { request, options } = job;
        const { url, method, init } = request;
        const [, headers] = splitCredentials(init?.headers);
        ids.set(job, id);
        unwritten.set(id, {
          url,
          method,
          headers,
          meta: options.meta,
          user: userOf(job),
          place: placeOf(request),
          job,
        });
      },
      settle: noteDeliveries(outbox, delivered),
      onLeave(job, outcome) {
        const id = ids.get(job) ?? '';
        const note = unwritten.get(id);
        if (!unwritten.delete(id)) return;
        // It never reached the disk, so only this tab will know of it.
        if (isSuccess(outcome)) delivered.set(id, { ...note!, job: undefined, deliveredAt: Date.now() });
        else forget(id);
        if (delivered.size > MOST_KEPT) forget(delivered.keys().next().value!);
        core.changed();
      },
      onMove: () => (upToDate = undefined),
      onChange: () => (upToDate = undefined),
      members: {
        pending(url, since) {
          if (since !== undefined) check(since, aNumber, 'pending', 'since');
          const top = placeFor(url);
          const user = signedInUser(core);
          if (user === undefined) return NONE;
          const writes = steady(JSON.stringify([user, top, since]), (last) => {
            if (last && upToDate?.has(last)) return last;
            const made = list(user, top, since);
            return last && isSame(last, made) ? last : made;
          });
          (upToDate ??= new WeakSet()).add(writes);
          return writes;
        },
        restored: async () => void (await outbox.ready),
      },
    };
  },
};
