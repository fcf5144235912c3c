// Bodies leave the disk once no write waits. In a backlog, erasing each in turn would rewrite its pack many times.
import { addTo } from '../../utils/maps.js';
import { unwatched } from '../../utils/unwatched.js';
import type { Transaction } from './connection.js';
import type { Body, BodyRef, Retention } from './format.js';
import { readPack } from './packs.js';

type Value = Retention | null | undefined;

const refsOf = (value: unknown): (BodyRef | undefined)[] => [(value as Value)?.body, (value as Value)?.reply?.body];

export const isWaiting = (value: unknown): boolean =>
  !!(value as Value)?.body && (!(value as Retention).endedAt || !!(value as Retention).owner);

/** Adds the packs in which a change from `old` to `value` leaves a body behind. */
export function noteLeftBehind(packs: Set<string>, old: unknown, value: unknown): void {
  const kept = refsOf(value);
  refsOf(old).forEach((ref, index) => ref && ref[0] !== kept[index]?.[0] && packs.add(ref[0]));
}

/** Deletes the packs that none of the values names. In those that are `untidy`, it blanks the bodies that none names. */
export async function eraseBodies(
  tx: Transaction,
  values: Iterable<unknown>,
  untidy: ReadonlySet<string>,
): Promise<void> {
  const store = tx.objectStore('packs');
  const named = new Map<string, Set<number>>();
  for (const value of values) for (const ref of refsOf(value)) if (ref) addTo(named, ref[0], ref[1]);
  for (const key of await store.getAllKeys()) {
    if (typeof key !== 'string') continue;
    const kept = named.get(key);
    const bodies = kept && untidy.has(key) && (await readPack(tx, key));
    if (!kept) unwatched(store.delete(key));
    else if (bodies && bodies.length > kept.size)
      unwatched(
        store.put(
          bodies.map((body, at): Body => (kept.has(at) ? body : '')),
          key,
        ),
      );
  }
}
