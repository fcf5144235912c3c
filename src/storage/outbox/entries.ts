import { StorageError } from '../../errors.js';
import type { User } from '../../features/users.js';
import { addressOf, placeOf, placesOf } from '../../http/address.js';
import { isEdit } from '../../http/capture.js';
import { isObject } from '../../utils/check.js';
import { addTo, deleteFrom } from '../../utils/maps.js';
import { orUndefined } from '../../utils/or-undefined.js';
import type { Log } from '../log/log.js';
import { isDone, isPending, REQUEST, type Entry } from './entry.js';

/** `entry` is missing once it is gone. One that has been retried is told as gone, and then as new. */
export type EntryWatcher = (id: string, entry: Entry | undefined, previous: Entry | undefined) => void;

/** The ways in which a user's entries are grouped, so that no question takes a look at them all. */
type Group =
  /** Those in that state at or below a place; everywhere for `''`. */
  | 'stored'
  | 'failed'
  /** Those with no outcome, at that very place. */
  | 'place'
  /** The stored and failed steps of a sequence. */
  | 'sequence'
  /** The failed writes that would overwrite a URL. */
  | 'resource'
  /** Those that failed with the request of that id. */
  | 'cause';

/** The stored requests of all tabs, as this tab last read them. */
export interface Entries {
  /** By id, in the order of the writes. */
  readonly all: ReadonlyMap<string, Entry>;
  /** How many have no outcome, and how many a reply that no handler has heard. */
  readonly counts: Readonly<{ pending: number; unhandled: number }>;
  /** Rises with the order of the writes. */
  positionOf(id: string): number;
  idsIn(user: User | undefined, group: Group, name: string): ReadonlySet<string>;
  watch(watcher: EntryWatcher): void;
}

const NONE: ReadonlySet<string> = new Set();

const keyOf = (user: User | undefined, group: Group, name: string): string =>
  `${JSON.stringify(user)} ${group} ${name}`;

export const resourceOf = (url: string): string => placeOf(addressOf(url)) + new URL(url).search;

export const stepsOf = (entries: Entries, { user, options }: Entry): ReadonlySet<string> =>
  entries.idsIn(user, 'sequence', options?.sequence || '');

function keysOf(entry: Entry | undefined): string[] {
  if (!entry || isDone(entry)) return [];
  const { user, options, reason, cause } = entry;
  const state = reason ? 'failed' : 'stored';
  const keys = [keyOf(user, state, '')];
  if (options?.sequence) keys.push(keyOf(user, 'sequence', options.sequence));
  if (cause) keys.push(keyOf(user, 'cause', cause));
  // A damaged entry still counts.
  orUndefined(() => {
    const places = placesOf(addressOf(entry.url));
    for (const place of places) keys.push(keyOf(user, state, place));
    if (!reason) keys.push(keyOf(user, 'place', places[0]!));
    else if (reason !== 'unreadable' && reason !== 'superseded' && isEdit(entry.init.method)) {
      keys.push(keyOf(user, 'resource', resourceOf(entry.url)));
    }
  });
  return keys;
}

export function createEntries(log: Log, report: (error: unknown) => void): Entries {
  const all = new Map<string, Entry>();
  const positions = new Map<string, number>();
  const groups = new Map<string, Set<string>>();
  const counts = { pending: 0, unhandled: 0 };
  const watchers: EntryWatcher[] = [];
  let lastPosition = 0;

  function regroup(id: string, entry: Entry | undefined, previous: Entry | undefined): void {
    if (isPending(entry) === isPending(previous) && entry?.reason === previous?.reason) return;
    const keys = keysOf(entry);
    for (const key of keysOf(previous)) if (!keys.includes(key)) deleteFrom(groups, key, id);
    for (const key of keys) addTo(groups, key, id);
  }

  function change(id: string, entry: Entry | undefined): void {
    const previous = all.get(id);
    if (entry) all.set(id, entry);
    else all.delete(id);
    if (!entry) positions.delete(id);
    else if (!previous) positions.set(id, ++lastPosition);
    regroup(id, entry, previous);
    counts.pending += Number(isPending(entry)) - Number(isPending(previous));
    counts.unhandled += Number(!!entry?.isUnhandled) - Number(!!previous?.isUnhandled);
    for (const watcher of watchers) watcher(id, entry, previous);
  }

  log.watch<Entry>(REQUEST, (id, entry) => {
    if (entry !== undefined && !isObject(entry)) {
      return report(new StorageError(`stored request ${id} is not an object, and is set aside`));
    }
    if (entry && all.has(id) && entry.revivals !== all.get(id)!.revivals) change(id, undefined);
    change(id, entry);
  });

  return {
    all,
    counts,
    positionOf: (id) => positions.get(id) ?? Infinity,
    idsIn: (user, group, name) => groups.get(keyOf(user, group, name)) ?? NONE,
    watch: (watcher) => void watchers.push(watcher),
  };
}
