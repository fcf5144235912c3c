import { addressOf, placesOf } from '../request/address.js';
import { obtain } from '../request/maps.js';
import type { RequestEntry } from './format.js';

export interface Counts {
  /** Follows one entry's change. */
  move(from: RequestEntry | undefined, to: RequestEntry | undefined): void;
  /** `place` is `''` for everywhere, or `#` and a key for a sequence. */
  at(user: string | null | undefined, place: string): [stored: number, failed: number];
}

/** 0 for a stored request, 1 for a failed one, and neither for one that only keeps a reply. */
const columnOf = (entry: RequestEntry | undefined): number => (entry?.reason ? 1 : entry && !entry.endedAt ? 0 : -1);

function placesFor({ url, options }: RequestEntry): string[] {
  try {
    return ['', `#${options.sequence}`, ...placesOf(addressOf(url))];
  } catch {
    return [''];
  }
}

export function createCounts(): Counts {
  const counts = new Map<string, [number, number]>();
  const keyOf = (user: unknown, place: string): string => JSON.stringify(user) + place;

  function add(entry: RequestEntry | undefined, sign: number): void {
    const column = columnOf(entry);
    if (column < 0) return;
    for (const place of placesFor(entry!)) {
      const key = keyOf(entry!.user, place);
      const count = obtain(counts, key, (): [number, number] => [0, 0]);
      count[column]! += sign;
      if (!count[0] && !count[1]) counts.delete(key);
    }
  }

  return {
    move(from, to) {
      if (columnOf(from) === columnOf(to)) return;
      add(to, 1);
      add(from, -1);
    },
    at: (user, place) => counts.get(keyOf(user, place)) ?? [0, 0],
  };
}
