/** The marks that a transaction keeps on the tables that it has used, until it ends. See `LockWatch`. */
export class KeptMarks {
  readonly #tables = new Set<string>();
  readonly #unmarks: (() => void)[] = [];
  /** The connection that holds them. */
  #holder: object | undefined;
  #isClosed = false;

  /** None if they were held by another connection than this, and so are lost. */
  tablesOn(holder: object): string[] {
    return holder === this.#holder ? [...this.#tables] : [];
  }

  /** Shares a statement's marks, if any is new. Gives what the statement is to call in place of `unmark`. */
  share(holder: object, tables: readonly string[], unmark: () => void): () => void {
    if (holder !== this.#holder) this.release();
    if (this.#isClosed || tables.every((table) => this.#tables.has(table))) return unmark;
    let owners = 2;
    const leave = (): void => void (--owners === 0 && unmark());
    this.#holder = holder;
    this.#unmarks.push(leave);
    for (const table of tables) this.#tables.add(table);
    return leave;
  }

  /** A stream may still be waiting to enter when its transaction ends. */
  close(): void {
    this.#isClosed = true;
    this.release();
  }

  release(): void {
    this.#tables.clear();
    for (const unmark of this.#unmarks.splice(0)) unmark();
  }
}
