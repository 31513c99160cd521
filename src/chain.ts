/** An item's place in a chain. */
export interface Link<T> {
  readonly item: T;
  /** Undefined once it has been removed. */
  chain: Chain<T> | undefined;
  older: Link<T> | undefined;
  newer: Link<T> | undefined;
}

/**
 * A list for items that come and go with each request. A Set or Map would keep them from dying young: V8 links each
 * table that it has outgrown to the next, so one old table holds all later entries until a full collection.
 */
export class Chain<T> {
  #newest: Link<T> | undefined;
  #size = 0;

  get size(): number {
    return this.#size;
  }

  add(item: T): Link<T> {
    const link: Link<T> = { item, chain: this, older: this.#newest, newer: undefined };
    if (this.#newest) this.#newest.newer = link;
    this.#size++;
    return (this.#newest = link);
  }

  /** Does nothing the second time. */
  remove(link: Link<T>): void {
    if (link.chain !== this) return;
    const { older, newer } = link;
    if (older) older.newer = newer;
    if (newer) newer.older = older;
    else this.#newest = older;
    link.chain = link.older = link.newer = undefined;
    this.#size--;
  }

  newestFirst(): T[] {
    const items: T[] = [];
    for (let link = this.#newest; link; link = link.older) items.push(link.item);
    return items;
  }

  oldestFirst(): T[] {
    return this.newestFirst().reverse();
  }
}
