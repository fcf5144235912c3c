// The unfinished writes, in sorted lists, so that what a job must wait for is found without a look at them all. A step
// of a sequence is listed under that alone. Any other write is listed under its URL, under its path, and as being below
// each path above that: PUT /notes/7?v=2 is at `/notes/7?v=2`, at `/notes/7`, and below `/notes` and `/`.
import type { Job } from '../../core/model.js';
import { isWrite } from '../../core/safety.js';
import { placeOf, placesOf, resourceOf, type Address } from '../../http/address.js';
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
  /** When its current attempt left, or 0 if that is still to come. Only `setSentAt` changes it. */
  sentAt: number;
  /** It was to be stored, and keeps that place even if the disk has refused it. */
  wasDurable?: boolean;
}

export interface Writes {
  get(job: Job): Write | undefined;
  /** Does nothing for a job that no other has to wait for. */
  add(job: Job): void;
  delete(job: Job): void;
  /** Lists a job as if it had this address. */
  relist(job: Job, address: Address): void;
  setSentAt(write: Write, time: number): void;
  /** The writes of this one's sequence, or else those at its path. */
  listOf(job: Job): List;
  /** The earlier writes that must have an outcome or have left before this one goes. Each list gives its latest first. */
  inTheWayOf(job: Job): Iterable<Job>[];
  /** The last and the first of the earlier writes to a read's own path that have not left. */
  beforeRead(job: Job): Job[];
}

const listedAt = new WeakMap<Job, Address>();

const addressOf = (job: Job): Address => listedAt.get(job) ?? job.request;
const ownerOf = (job: Job): string => JSON.stringify(userOf(job));
const below = (placeKey: string): string => `${placeKey}?`;

function keysToListIn(job: OrderedJob): string[] {
  const { sequence } = job.options;
  if (sequence) return [`${ownerOf(job)}#${sequence}`];
  if (sequence === false || job.task || !isWrite(job)) return [];
  const owner = ownerOf(job);
  const [own, ...above] = placesOf(addressOf(job)).map((place) => owner + place);
  return [`${owner}=${resourceOf(addressOf(job))}`, own!, ...above.map(below)];
}

/** `progressAt` is when one of them last left for the first time, or had its reply. */
type List = SortedList<Write> & { progressAt?: number };

/** Writes under each of their keys, in call order. */
type Lists = Map<string, List>;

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

export function createWrites(isDurable: (job: Job) => boolean): Writes {
  const writes = new Map<Job, Write>();
  const all: Lists = new Map();
  // Listed apart, so that looking for one never walks past the thousands that may be in flight.
  const unsent: Lists = new Map();

  function add(job: Job): void {
    const listed = keysToListIn(job);
    if (!listed.length || writes.has(job)) return;
    const write: Write = { priority: 0, order: job.serial, job, listed, sentAt: 0 };
    writes.set(job, write);
    list(all, write);
    list(unsent, write);
  }

  function remove(job: Job): void {
    const write = writes.get(job);
    if (!write) return;
    writes.delete(job);
    unlist(all, write);
    if (!write.sentAt) unlist(unsent, write);
  }

  return {
    get: (job) => writes.get(job),
    add,
    delete: remove,
    relist(job, address) {
      remove(job);
      listedAt.set(job, address);
      add(job);
    },
    setSentAt(write, time) {
      if (!write.sentAt !== !time) (time ? unlist : list)(unsent, write);
      write.sentAt = time;
    },
    listOf: (job) => all.get(writes.get(job)!.listed.slice(0, 2).at(-1)!)!,
    inTheWayOf(job) {
      const write = writes.get(job)!;
      const [ownKey, ownPlace, ...belowOthers] = write.listed as [string, string, ...string[]];
      const isStrict = (write.wasDurable ||= isDurable(job));
      if (write.job.options.sequence) return [earlierIn(all, ownKey, write)];
      // Two POSTs to /notes usually make two notes, so neither waits for the other.
      if (writes.size === 1 || (!isStrict && job.request.method === 'POST')) return [];
      // A stored PUT /notes/7 waits for the outcome of POST /notes, which may yet fail. An unstored one only leaves after it.
      const lists = isStrict ? all : unsent;
      const related = [below(ownPlace), ownPlace, ...belowOthers.map((key) => key.slice(0, -1))];
      return [earlierIn(all, ownKey, write), ...related.map((key) => earlierIn(lists, key, write))];
    },
    beforeRead(job) {
      const listed = writes.size ? unsent.get(ownerOf(job) + placeOf(addressOf(job))) : undefined;
      const last = listed?.before({ priority: 0, order: job.serial });
      return last ? [last.job, listed!.first()!.job] : [];
    },
  };
}
