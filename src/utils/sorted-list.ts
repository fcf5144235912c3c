/** Sorts by priority, highest first, then by order. Neither may change while the item is in a list. */
export interface Ranked {
  priority: number;
  order: number;
}

export const precedes = (a: Ranked, b: Ranked): boolean =>
  a.priority > b.priority || (a.priority === b.priority && a.order < b.order);

const MAX_CHUNK = 128;

/** The first index below `end` that is not before what is sought, or else `end`. It tries the last one first. */
function bisect(end: number, isBefore: (index: number) => boolean): number {
  let low = 0;
  let high = end;
  for (let probe = high - 1; low < high; probe = (low + high) >> 1) {
    if (isBefore(probe)) low = probe + 1;
    else high = probe;
  }
  return low;
}

/**
 * A B-tree of two levels. Unlike a heap it can tell an item's position, and the usual case of adding at the back
 * and taking from the front needs no search at all. No two items may have the same rank.
 */
export class SortedList<Item extends Ranked> {
  size = 0;
  /** Only a sole chunk is ever empty. */
  readonly #chunks: Item[][] = [[]];
  #chunkAt = 0;
  #itemAt = 0;

  first(): Item | undefined {
    return this.#chunks[0]![0];
  }

  add(item: Item): void {
    const chunk = this.#seek(item);
    if (this.#itemAt === chunk.length) chunk.push(item);
    else chunk.splice(this.#itemAt, 0, item);
    if (chunk.length > MAX_CHUNK) this.#chunks.splice(this.#chunkAt + 1, 0, chunk.splice(MAX_CHUNK / 2));
    this.size++;
  }

  delete(item: Item): void {
    let chunk = this.#chunks[(this.#chunkAt = 0)]!;
    if (chunk[0] === item) chunk.shift();
    else if ((chunk = this.#seek(item))[this.#itemAt] === item) chunk.splice(this.#itemAt, 1);
    else return;
    if (--this.size && !chunk.length) this.#chunks.splice(this.#chunkAt, 1);
  }

  /** The first item that does not precede `rank`. */
  from(rank: Ranked): Item | undefined {
    return this.#seek(rank)[this.#itemAt];
  }

  /** The last item that precedes `rank`. */
  before(rank: Ranked): Item | undefined {
    return this.#seek(rank)[this.#itemAt - 1] ?? this.#chunks[this.#chunkAt - 1]?.at(-1);
  }

  /** The item that follows one which is in the list. */
  after(item: Item): Item | undefined {
    return this.#seek(item)[this.#itemAt + 1] ?? this.#chunks[this.#chunkAt + 1]?.[0];
  }

  /** How many items precede `rank`. */
  countBefore(rank: Ranked): number {
    this.#seek(rank);
    let count = this.#itemAt;
    for (let at = this.#chunkAt; at--;) count += this.#chunks[at]!.length;
    return count;
  }

  findLast(test: (item: Item) => boolean): Item | undefined {
    let found: Item | undefined;
    this.#chunks.findLast((chunk) => (found = chunk.findLast(test)));
    return found;
  }

  toArray(): Item[] {
    return this.#chunks.flat();
  }

  /** Points `#chunkAt` and `#itemAt` to where `rank` belongs, and returns that chunk. */
  #seek(rank: Ranked): Item[] {
    const chunks = this.#chunks;
    this.#chunkAt = bisect(chunks.length - 1, (at) => precedes(chunks[at]!.at(-1)!, rank));
    const chunk = chunks[this.#chunkAt]!;
    this.#itemAt = bisect(chunk.length, (at) => precedes(chunk[at]!, rank));
    return chunk;
  }
}
