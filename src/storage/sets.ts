import { obtain } from '../request/maps.js';

// A map of sets that keeps no empty one.

export function addTo<Member>(sets: Map<string, Set<Member>>, key: string, member: Member): void {
  obtain(sets, key, () => new Set()).add(member);
}

export function deleteFrom<Member>(sets: Map<string, Set<Member>>, key: string, member: Member): void {
  const set = sets.get(key);
  if (set?.delete(member) && !set.size) sets.delete(key);
}
