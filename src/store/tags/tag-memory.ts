import type { Session } from '../dialects/dialect.js';
import type { Observation } from '../epochs/epoch.js';
import type { TagRow } from './tag-rows.js';

/** What this process has seen of one tag, which outlasts whatever the database forgets. */
export interface TagMemory {
  /** The tag as it was at its highest counter. */
  row: TagRow;
  /** When it was last seen, on the monotonic clock. */
  notedMs: number;
  /** The largest recent lease of any node. */
  blockIds: number;
  /** IDs that this process has leased and not yet added to the tag's usage. */
  unreported: number;
  /** For an ordered tag: when, where and in which epoch it was last checked in full. */
  checked: { readonly atMs: number; readonly sql: Session; readonly seen: Observation } | undefined;
}

export class TagMemories {
  readonly #memories = new Map<string, TagMemory>();

  get(tag: string): TagMemory | undefined {
    return this.#memories.get(tag);
  }

  /** The rows of the tags that were seen at or after this time. */
  since(monotonicMs: number): TagRow[] {
    return [...this.#memories.values()].filter(({ notedMs }) => notedMs >= monotonicMs).map(({ row }) => row);
  }

  note(row: TagRow, monotonicMs: number): TagMemory {
    const memory = this.#memories.get(row.tag) ?? { row, notedMs: 0, blockIds: 0, unreported: 0, checked: undefined };
    if (row.counter >= memory.row.counter) memory.row = row;
    memory.notedMs = monotonicMs;
    this.#memories.set(row.tag, memory);
    return memory;
  }
}
