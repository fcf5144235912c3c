import type { Core } from '../../core/feature.js';
import type { Job, Outcome } from '../../core/model.js';
import { isSuccess } from '../../core/results.js';
import { isWrite } from '../../core/safety.js';
import { userOf } from '../../features/users.js';
import { addressOf, placeOf } from '../../http/address.js';
import { isWriteMethod } from '../../http/capture.js';
import { splitCredentials } from '../../http/credentials.js';
import { orUndefined } from '../../utils/or-undefined.js';
import { isDone, type Entry } from '../outbox/entry.js';
import type { Outbox } from '../outbox/shared.js';
import { DELIVERED, describe, noteDeliveries, type Delivery, type Description } from './deliveries.js';

/** One write, as this tab knows it. */
export interface WriteRecord extends Description {
  readonly id: string;
  /** Its origin and path. */
  readonly place: string;
  /** It has a job while it is unsent, an entry once that is on disk, and in the end only the time of its delivery. */
  job?: Job;
  entry?: Entry;
  deliveredAt?: number;
}

/** Every user's writes, in the order that the server gets them. */
export interface Records {
  /** Delivered ones, those on disk, and those on their way to it. */
  readonly groups: readonly ReadonlyMap<string, WriteRecord>[];
  onEnter(job: Job): void;
  onOutcome(job: Job, outcome: Outcome): void;
  onLeave(job: Job, outcome: Outcome): void;
}

const recordOf = (id: string, { url, method, headers, meta, user }: Description): WriteRecord => ({
  id,
  url,
  method,
  headers,
  meta,
  user,
  place: placeOf(addressOf(url)),
});

export function followRecords(core: Core, outbox: Outbox): Records {
  const delivered = new Map<string, WriteRecord>();
  const stored = new Map<string, WriteRecord>();
  const unwritten = new Map<string, WriteRecord>();
  const called = new WeakMap<Job, WriteRecord>();

  function followEntry(id: string, entry: Entry | undefined): void {
    const known = stored.get(id) ?? unwritten.get(id);
    unwritten.delete(id);
    if (!entry || isDone(entry) || delivered.has(id)) return void stored.delete(id);
    // A damaged entry says nothing that could be shown. It is in `failed()`.
    const record = known ?? orUndefined(() => recordOf(id, describe(entry)));
    if (!record || !isWriteMethod(record.method) || entry.options?.readOnly) return;
    stored.set(id, Object.assign(record, { entry, job: entry.reason ? undefined : outbox.jobOf(id) }));
  }

  function followDelivered(id: string, entry: Delivery | undefined): void {
    if (!entry) return void delivered.delete(id);
    stored.delete(id);
    unwritten.delete(id);
    delivered.set(id, { ...recordOf(id, entry), deliveredAt: entry.deliveredAt });
  }

  outbox.entries.watch(followEntry);
  outbox.log.watch<Delivery>(DELIVERED, (id, entry) => {
    followDelivered(id, entry);
    core.changed();
  });

  return {
    groups: [delivered, stored, unwritten],
    onOutcome: noteDeliveries(outbox, delivered),
    onEnter(job) {
      const id = outbox.idOf(job);
      const { url, method, init } = job.request;
      if (!id || !isWrite(job) || stored.has(id)) return;
      const [, headers] = splitCredentials(init?.headers);
      const description = { url, method, headers, meta: job.options.meta, user: userOf(job) };
      const record = { ...recordOf(id, description), job };
      called.set(job, record);
      unwritten.set(id, record);
    },
    onLeave(job, outcome) {
      const record = called.get(job);
      if (!record || !unwritten.delete(record.id)) return;
      // It never reached the disk, so only this tab will know of it.
      if (isSuccess(outcome)) delivered.set(record.id, { ...record, job: undefined, deliveredAt: Date.now() });
      core.changed();
    },
  };
}
