import type { TagRow } from './tag-rows.js';

const FIRST_FLAP_WAIT_MS = 1000;
const REMEMBERED_STAMPS = 16;

/** What this process has seen of one tag, which outlasts whatever the database forgets. */
export class TagMemory {
  #row: TagRow;
  #stamps: (string | undefined)[];
  #flaps = 0;
  #nextFlapMs = -Infinity;

  constructor(row: TagRow) {
    this.#row = row;
    this.#stamps = [row.stamp];
  }

  /** The tag as it was at its highest counter. */
  get row(): TagRow {
    return this.#row;
  }

  note(row: TagRow): void {
    if (row.counter >= this.#row.counter) this.#row = row;
    if (this.#stamps.includes(row.stamp)) return;
    this.#stamps = [...this.#stamps.slice(1 - REMEMBERED_STAMPS), row.stamp];
    this.#flaps = 0;
  }

  /**
   * Going back to a server that the tag had left costs a skip like any other. So that a flapping proxy can't burn
   * the range, each such return must wait twice as long as the one before.
   */
  admitSkip(stored: TagRow, stamp: string, monotonicMs: number): boolean {
    const isReturn = this.#stamps.includes(stamp) && (stored.stamp !== stamp || this.#row.stamp !== stamp);
    if (!isReturn) return true;
    if (monotonicMs < this.#nextFlapMs) return false;
    this.#nextFlapMs = monotonicMs + FIRST_FLAP_WAIT_MS * 2 ** this.#flaps++;
    return true;
  }
}
