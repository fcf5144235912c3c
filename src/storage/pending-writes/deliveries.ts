import { isSuccess } from '../../core/results.js';
import { isWrite } from '../../core/safety.js';
import type { Seams } from '../../core/seams.js';
import type { Draft } from '../log/draft.js';
import { entriesIn } from '../outbox/entry.js';
import type { Outbox } from '../outbox/shared.js';
import { describe, type Description } from './pending-write.js';

/** On users' disks, under the key `delivered:` and the request's id. */
export interface Delivery extends Description {
  /** By the device's clock, since that is what the app compares it with. */
  deliveredAt: number;
  expiresAt: number;
}

export const DELIVERED = 'delivered:';

const KEPT_FOR = 7 * 86_400_000;
export const MOST_KEPT = 10_000;

/**
 * Leaves a note on disk of each write that the server has taken, in the transaction that records that or in an earlier one.
 * `noted` has the notes so far, oldest first. Returns what must hear of each job's outcome.
 */
export function noteDeliveries(outbox: Outbox, noted: ReadonlyMap<string, unknown>): Seams['settle'] {
  /** The outcomes of one batch can reach the disk in any order, so each takes those before it along. */
  const unnoted = new Set<string>();

  function dropOldest(draft: Draft): void {
    let surplus = noted.size + unnoted.size - MOST_KEPT;
    for (const id of noted.keys()) {
      const delivery = draft.get<Delivery>(DELIVERED + id);
      if (surplus-- <= 0 && delivery && delivery.expiresAt > Date.now()) return;
      if (delivery) draft.delete(DELIVERED + id);
    }
  }

  outbox.log.watch(DELIVERED, (id) => unnoted.delete(id));
  outbox.entries.watch((id, entry) => entry ?? unnoted.delete(id));
  outbox.extend({
    onOutcome(draft, _job, _outcome, id) {
      if (!unnoted.has(id) || draft.get(DELIVERED + id)) return;
      const deliveredAt = Date.now();
      for (const [each, entry] of entriesIn(draft, unnoted)) {
        const delivery: Delivery = { ...describe(entry), deliveredAt, expiresAt: deliveredAt + KEPT_FOR };
        if (!draft.get(DELIVERED + each)) draft.set(DELIVERED + each, delivery);
      }
      dropOldest(draft);
    },
  });

  return (job, outcome): undefined => {
    const id = outbox.writeOf(job)?.id;
    // The job of another tab's write ends here too, with no reply or with the one on disk.
    const isOpen = id && !noted.has(id) && outbox.entries.all.has(id);
    if (isOpen && outcome.result.kind === 'reply' && isSuccess(outcome) && isWrite(job)) unnoted.add(id);
  };
}
