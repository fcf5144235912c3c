import { obtain } from '../../utils/maps.js';
import { randomId } from '../../utils/random-id.js';
import { unwatched } from '../../utils/unwatched.js';
import type { Transaction } from './connection.js';
import type { Body, BodyRef } from './format.js';
import { tolerant } from './tolerant.js';

/** The bodies, as one transaction sees them. */
export interface Packs {
  /** Stores a body. Different users' bodies never share a pack, so that one user's can be deleted. */
  pack(body: Body, user: string | null): BodyRef;
  /** Gives nothing for a body that is missing or cannot be read. */
  read(ref: BodyRef | undefined): Promise<Body | undefined>;
  /** Writes the pack that is being filled. */
  flush(): void;
}

/** A body that is still needed never changes, and a backlog reads each one many times in a row. */
export type PackCache = Map<string, Promise<Body[] | undefined>>;

const PACK_SIZE = 48_000;
const CACHED_PACKS = 4;

export const sizeOf = (body: Body): number => (typeof body === 'string' ? body.length : body.byteLength);

/** Gives nothing if it fails. If it is the transaction that has failed, nothing that follows from this is committed. */
export const readPack = (tx: Transaction, key: string): Promise<Body[] | undefined> =>
  unwatched(tolerant(tx.objectStore('packs').get(key) as Promise<Body[]>));

export function openPacks(tx: Transaction, cache: PackCache): Packs {
  const store = tx.objectStore('packs');
  let filling: { key: string; user: string | null; bodies: Body[]; room: number } | undefined;

  function flush(): void {
    if (filling) unwatched(store.add(filling.bodies, filling.key));
    filling = undefined;
  }

  return {
    flush,
    pack(body, user) {
      if (filling && (sizeOf(body) > filling.room || filling.user !== user)) flush();
      filling ??= { key: randomId(), user, bodies: [], room: PACK_SIZE };
      filling.room -= sizeOf(body);
      return [filling.key, filling.bodies.push(body) - 1];
    },
    async read(ref) {
      if (!ref) return undefined;
      const [key, index] = ref;
      if (key === filling?.key) return filling.bodies[index];
      const bodies = await obtain(cache, key, () => readPack(tx, key));
      // One that failed to be read gets another try, and one with a single body may be huge.
      if (bodies?.[1] === undefined) cache.delete(key);
      if (cache.size > CACHED_PACKS) cache.delete(cache.keys().next().value!);
      return bodies?.[index];
    },
  };
}
