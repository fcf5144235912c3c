import { StorageError } from '../../errors.js';
import type { User } from '../../features/users.js';
import { addressOf, placesOf, resourceOf } from '../../http/address.js';
import { isEdit } from '../../http/capture.js';
import { isObject } from '../../utils/check.js';
import { addTo, deleteFrom, obtain } from '../../utils/maps.js';
import { orUndefined } from '../../utils/or-undefined.js';
import type { Log } from '../log/log.js';
import { isDone, isPending, REQUEST, type Entry } from './entry.js';
import type { Extension } from './extension.js';
import { linksBrokenBy, linksOf } from './links.js';

/** `entry` is missing once it is gone. One that has been retried is told as gone, and then as new. */
export type EntryWatcher = (id: string, entry: Entry | undefined, previous: Entry | undefined) => void;

/** The ways in which a user's entries are grouped, so that no question takes a look at them all. */
type Group =
  /** Those in that state at or below a place; everywhere for `''`. */
  | 'stored'
  | 'failed'
  /** Those with no outcome, at that very place. */
  | 'place'
  /** The failed writes that would overwrite a URL. */
  | 'resource'
  /** Those that have a link, and those that have broken it. */
  | 'link'
  | 'broken link';

/** The stored requests of all tabs, as this tab last read them. */
export interface Entries {
  /** By id, in the order of the writes. */
  readonly all: ReadonlyMap<string, Entry>;
  /** How many have no outcome, and how many a reply that no handler has heard. */
  readonly counts: Readonly<{ pending: number; unhandled: number }>;
  /** Rises with the order of the writes. */
  positionOf(this: void, id: string): number;
  /** A request's URL, with any temporary id that is known replaced by the real one. */
  urlOf(this: void, request: Pick<Entry, 'url' | 'user'>): string;
  /** What it changes there. */
  resourceOf(request: Pick<Entry, 'url' | 'user'>): string;
  /** Brings an entry's groups up to date. */
  regroup(this: void, id: string): void;
  idsIn(this: void, user: User | undefined, group: Group, name: string): ReadonlySet<string>;
  watch(watcher: EntryWatcher): void;
}

const NONE: ReadonlySet<string> = new Set();

const keyOf = (user: User | undefined, group: Group, name: string): string =>
  `${JSON.stringify(user)} ${group} ${name}`;

export function createEntries(log: Log, extensions: readonly Extension[], report: (error: unknown) => void): Entries {
  const all = new Map<string, Entry>();
  const filed = new Map<string, { position: number; keys: string[] }>();
  const groups = new Map<string, Set<string>>();
  const counts = { pending: 0, unhandled: 0 };
  const watchers: EntryWatcher[] = [];
  let lastPosition = 0;

  const realUrlOf: Entries['urlOf'] = (request) =>
    extensions.find(({ urlOf }) => urlOf)?.urlOf!(request) ?? request.url;
  const realResourceOf: Entries['resourceOf'] = (request) => resourceOf(addressOf(realUrlOf(request)));

  function keysOf(entry: Entry | undefined): string[] {
    if (!entry || isDone(entry)) return [];
    const { user, reason } = entry;
    const state = reason ? 'failed' : 'stored';
    const keys = [keyOf(user, state, '')];
    // A damaged entry still counts.
    orUndefined(() => {
      for (const link of linksOf(entry, extensions)) keys.push(keyOf(user, 'link', link));
      for (const link of linksBrokenBy(entry, extensions)) keys.push(keyOf(user, 'broken link', link));
      const places = placesOf(addressOf(entry.url));
      for (const place of places) keys.push(keyOf(user, state, place));
      if (!reason) keys.push(keyOf(user, 'place', places[0]!));
      else if (reason !== 'unreadable' && reason !== 'superseded' && isEdit(entry.init.method)) {
        keys.push(keyOf(user, 'resource', realResourceOf(entry)));
      }
    });
    return keys;
  }

  function regroup(id: string): void {
    const file = obtain(filed, id, () => ({ position: ++lastPosition, keys: [] }));
    const keys = keysOf(all.get(id));
    for (const key of file.keys) if (!keys.includes(key)) deleteFrom(groups, key, id);
    for (const key of keys) addTo(groups, key, id);
    file.keys = keys;
    if (!all.has(id)) filed.delete(id);
  }

  function change(id: string, entry: Entry | undefined): void {
    const previous = all.get(id);
    if (entry) all.set(id, entry);
    else all.delete(id);
    // Most changes only note an attempt.
    const isAsBefore = isPending(entry) && isPending(previous) && entry!.body?.[0] === previous!.body?.[0];
    if (!isAsBefore) regroup(id);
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
    positionOf: (id) => filed.get(id)?.position ?? Infinity,
    regroup,
    urlOf: realUrlOf,
    resourceOf: realResourceOf,
    idsIn: (user, group, name) => groups.get(keyOf(user, group, name)) ?? NONE,
    watch: (watcher) => void watchers.push(watcher),
  };
}
