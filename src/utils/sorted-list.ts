/** Sorts by priority, highest first, then by order. Neither may change while the item is in a list. */
export interface Ranked {
  priority: number;
  order: number;
}

export const precedes = (a: Ranked, b: Ranked): boolean =>
  a.priority > b.priority || (a.priority === b.priority && a.order < b.order);

const MAX_CHUNK = 128;

/**
 * A B-tree of two levels. Unlike a heap it can tell an item's position, and the usual case of adding at the back
 * and taking from the front needs no search at all. No two items may have the same rank.
 */
export class SortedList<Item extends Ranked> {
  size = 0;
  /** Only a sole chunk is ever empty. */
  readonly #chunks: Item[][] = [[]];
  #first: Item | undefined;
  #chunkAt = 0;
  #itemAt = 0;

  first(): Item | undefined {
    return this.#first;
  }

  add(item: Item): void {
    const chunk = this.#seek(item);
    if (this.#itemAt === chunk.length) chunk.push(item);
    else chunk.splice(this.#itemAt, 0, item);
    if (chunk.length > MAX_CHUNK) this.#chunks.splice(this.#chunkAt + 1, 0, chunk.splice(MAX_CHUNK / 2));
    this.#first = this.#chunks[0]![0];
    this.size++;
  }

  delete(item: Item): void {
    let chunk = this.#chunks[(this.#chunkAt = 0)]!;
    if (chunk[0] === item) chunk.shift();
    else if ((chunk = this.#seek(item))[this.#itemAt] === item) chunk.splice(this.#itemAt, 1);
    else return;
    if (--this.size && !chunk.length) this.#chunks.splice(this.#chunkAt, 1);
    this.#first = this.#chunks[0]![0];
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
    let low = 0;
    let high = chunks.length - 1;
    let chunk = chunks[high]!;
    if (!this.size || precedes(chunk[chunk.length - 1]!, rank)) {
      this.#chunkAt = high;
      this.#itemAt = chunk.length;
      return chunk;
    }
    while (low < high) {
      const middle = (low + high) >> 1;
      chunk = chunks[middle]!;
      if (precedes(chunk[chunk.length - 1]!, rank)) low = middle + 1;
      else high = middle;
    }
    chunk = chunks[(this.#chunkAt = low)]!;
    for (low = 0, high = chunk.length; low < high;) {
      const middle = (low + high) >> 1;
      if (precedes(chunk[middle]!, rank)) low = middle + 1;
      else high = middle;
    }
    this.#itemAt = low;
    return chunk;
  }
}
