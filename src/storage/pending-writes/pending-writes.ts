import type { Core, Feature } from '../../core/feature.js';
import { OUTBOX } from '../outbox/shared.js';
import { aNumber, check } from '../../utils/check.js';
import { placeFor } from '../../features/place.js';
import type { User } from '../../features/users.js';
import { signedInUser } from '../outbox/signed-in-user.js';
import { createLists } from './lists.js';
import { createViewer, type PendingWrite } from './pending-write.js';
import { followRecords, type WriteRecord } from './records.js';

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

/** Lists the writes that the data on screen may not have yet, for the app to lay over it. */
export const pendingWrites: Feature<{ members: PendingMembers }> = {
  name: 'pendingWrites',
  setUp(core: Core) {
    const outbox = core.peer(OUTBOX);
    if (!outbox) return { members: { pending: () => NONE, restored: async () => {} } };
    const records = followRecords(core, outbox);
    const view = createViewer(core, outbox);
    const lists = createLists<PendingWrite>();

    function list(user: User, top: string, since: number): PendingWrite[] {
      const writes: PendingWrite[] = [];
      const isListed = ({ deliveredAt = Infinity, place, user: owner }: WriteRecord): boolean =>
        owner === user && deliveredAt >= since && isAtOrBelow(place, top);
      for (const group of records.groups) {
        for (const record of group.values()) if (isListed(record)) writes.push(view(record));
      }
      return writes;
    }

    return {
      onEnter: records.onEnter,
      settle: (job, outcome) => void records.onOutcome(job, outcome),
      onLeave: records.onLeave,
      onMove: lists.invalidate,
      onChange: lists.invalidate,
      members: {
        pending(url, since) {
          if (since !== undefined) check(since, aNumber, 'pending', 'since');
          const top = placeFor(url);
          const user = signedInUser(core);
          if (user === undefined) return NONE;
          return lists.get(JSON.stringify([user, top, since]), () => list(user, top, since ?? Infinity));
        },
        restored: async () => void (await outbox.ready),
      },
    };
  },
};
