// Finds the few quotas that bear on a route among an origin's many. It is made from the shared state, and is no part of it.
import type { Prefixes } from '../../core/scope.js';
import { obtain } from '../../utils/maps.js';
import type { Quota } from './quota.js';

/** An origin's quotas, by id. */
export type Quotas = Map<string, Quota>;

/** For each prefix, the ids of the quotas that were last heard of below it. */
type Index = Map<string, string[]>;

/** More than any one reply carries. */
const MOST_FOR_A_PREFIX = 16;
const MEMORY = 60_000;
const SWEEP_EVERY = 10_000;

const indexes = new WeakMap<Quotas, Index>();
const sweptAt = new WeakMap<Quotas, number>();

function indexOf(quotas: Quotas): Index {
  if (!indexes.has(quotas)) {
    indexes.set(quotas, new Map());
    for (const [id, { scopes }] of [...quotas].toSorted(([, a], [, b]) => a.readAt - b.readAt)) {
      for (const [prefix, { run }] of scopes) if (run) noteHeard(quotas, id, prefix);
    }
  }
  return indexes.get(quotas)!;
}

export function noteHeard(quotas: Quotas, id: string, prefix: string): void {
  const ids = obtain(indexOf(quotas), prefix, () => []);
  if (ids.includes(id)) ids.splice(ids.indexOf(id), 1);
  if (ids.push(id) > MOST_FOR_A_PREFIX) ids.shift();
}

/** The quotas that a route, or another below one of its prefixes, is known to carry. */
export function quotasNear(quotas: Quotas, prefixes: Prefixes): Quotas {
  const index = indexOf(quotas);
  const near: Quotas = new Map();
  for (const prefix of prefixes) {
    for (const id of index.get(prefix) ?? []) {
      const quota = quotas.get(id)!;
      if (quota.scopes.get(prefix)?.run) near.set(id, quota);
    }
  }
  return near;
}

/** Forgets the quotas that have long been reset. It does the work only now and then. */
export function sweep(quotas: Quotas, now: number): void {
  if (!quotas.size || now < (sweptAt.get(quotas) ?? 0) + SWEEP_EVERY) return;
  sweptAt.set(quotas, now);
  indexes.delete(quotas);
  for (const [id, { resetAt, readAt, open }] of quotas) {
    const isAwaited = [...open.values()].some(([, , until]) => until > now);
    if (!isAwaited && now > Math.max(resetAt, readAt) + MEMORY) quotas.delete(id);
  }
}
