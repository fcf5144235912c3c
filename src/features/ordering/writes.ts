import type { Job } from '../../core/model.js';
import { isWrite } from '../../core/safety.js';
import { placeOf, placesOf, type Address } from '../../http/address.js';
import { obtain } from '../../utils/maps.js';
import { SortedList, type Ranked } from '../../utils/sorted-list.js';
import { userOf } from '../users.js';

export interface OrderOptions {
  /**
   * Requests with one key go in call order, and each depends on the one before. `false` makes a request independent.
   * By default a write waits for earlier writes to its URL, and overtakes none to a path above or below it.
   */
  sequence?: string | false;
}

export type OrderedJob = Job<object, OrderOptions>;

/** A job's place among the writes, or among the steps of its sequence. It is ranked by call order. */
export interface Write extends Ranked {
  readonly job: OrderedJob;
  /** The keys of the lists that it is in. */
  readonly listed: string[];
  /** Its current attempt has left. Only `setSent` changes it. */
  isSent: boolean;
  /** It was to be stored, and keeps that place even if the disk has refused it. */
  wasDurable?: boolean;
}

/** The unfinished writes, listed so that what is in a job's way is found without a look at them all. */
export interface Writes {
  get(job: Job): Write | undefined;
  /** Does nothing for a job that no other has to wait for. */
  add(job: Job): void;
  delete(job: Job): void;
  setSent(write: Write, isSent: boolean): void;
  /** The earlier writes that must have an outcome or have left before this one goes. Each list gives its latest first. */
  inTheWayOf(job: Job, isDurable: boolean): Iterable<Job>[];
  /** The last and the first of the earlier writes to a read's own path that have not left. */
  beforeRead(job: Job): Job[];
}

/** Jobs that are ordered as if they had another address. */
export const listedAt = new WeakMap<Job, Address>();

const addressOf = (job: Job): Address => listedAt.get(job) ?? job.request;
const ownerOf = (job: Job): string => JSON.stringify(userOf(job));
const sequenceKeyOf = (job: OrderedJob): string => `${ownerOf(job)}#${job.options.sequence}`;
const urlKeyOf = (job: Job): string =>
  `${ownerOf(job)}=${placeOf(addressOf(job))}${/\?[^#]+|#|$/.exec(addressOf(job).url)}`;
/** The job's own place first, and then each above it. */
const placeKeysOf = (job: Job): string[] => placesOf(addressOf(job)).map((place) => ownerOf(job) + place);
const below = (placeKey: string): string => `${placeKey}?`;

function keysToListIn(job: OrderedJob): string[] {
  const { sequence } = job.options;
  if (sequence) return [sequenceKeyOf(job)];
  if (sequence === false || job.task || !isWrite(job)) return [];
  const [own, ...above] = placeKeysOf(job);
  return [urlKeyOf(job), own!, ...above.map(below)];
}

/** Writes under each of their keys, in call order. */
type Lists = Map<string, SortedList<Write>>;

function list(lists: Lists, write: Write): void {
  for (const key of write.listed) obtain(lists, key, () => new SortedList<Write>()).add(write);
}

function unlist(lists: Lists, write: Write): void {
  for (const key of write.listed) {
    const listed = lists.get(key)!;
    listed.delete(write);
    if (!listed.size) lists.delete(key);
  }
}

function* earlierIn(lists: Lists, key: string, write: Write): Generator<Job> {
  const listed = lists.get(key);
  for (let earlier = listed?.before(write); earlier; earlier = listed!.before(earlier)) yield earlier.job;
}

export function createWrites(): Writes {
  const writes = new Map<Job, Write>();
  const all: Lists = new Map();
  // Listed apart, so that looking for one never walks past the thousands that may be in flight.
  const unsent: Lists = new Map();

  return {
    get: (job) => (writes.size ? writes.get(job) : undefined),
    add(job) {
      const listed = keysToListIn(job);
      if (!listed.length || writes.has(job)) return;
      const write: Write = { priority: 0, order: job.serial, job, listed, isSent: false };
      writes.set(job, write);
      list(all, write);
      list(unsent, write);
    },
    delete(job) {
      const write = writes.get(job)!;
      writes.delete(job);
      unlist(all, write);
      if (!write.isSent) unlist(unsent, write);
    },
    setSent(write, isSent) {
      if (write.isSent === isSent) return;
      write.isSent = isSent;
      if (isSent) unlist(unsent, write);
      else list(unsent, write);
    },
    inTheWayOf(job, isDurable) {
      const write = writes.get(job)!;
      const [ownKey] = write.listed;
      const isStrict = (write.wasDurable ||= isDurable);
      if (write.job.options.sequence) return [earlierIn(all, ownKey!, write)];
      // Posts to one URL are separate things more often than not.
      if (writes.size === 1 || (!isStrict && job.request.method === 'POST')) return [];
      const places = placeKeysOf(job);
      // A durable write is replayed with nobody watching, so it takes no chance on a related one that may yet fail.
      const lists = isStrict ? all : unsent;
      const related = [below(places[0]!), ...places].filter((key) => lists.has(key));
      return [earlierIn(all, ownKey!, write), ...related.map((key) => earlierIn(lists, key, write))];
    },
    beforeRead(job) {
      const listed = writes.size ? unsent.get(ownerOf(job) + placeOf(addressOf(job))) : undefined;
      const last = listed?.before({ priority: 0, order: job.serial });
      return last ? [last.job, listed!.first()!.job] : [];
    },
  };
}
