import type { Database } from '../core/database.js';
import type { Session } from '../dialects/dialect.js';
import type { Epochs } from '../epochs/epochs.js';
import type { Numberings } from '../numbered/numberings.js';
import type { RewindGuard } from './rewind-guard.js';
import type { TagRow, TagRows } from './tag-rows.js';
import { readUsage, usageAfter, writeUsage } from './usage.js';

const TAGS_PER_QUERY = 500;

/** Compares the store with what this process knows of its tags, before a node that doesn't know leases. */
export class Review {
  readonly #database: Database;
  readonly #epochs: Epochs;
  readonly #rows: TagRows;
  readonly #guard: RewindGuard;
  readonly #numberings: Numberings;

  constructor(database: Database, epochs: Epochs, rows: TagRows, guard: RewindGuard, numberings: Numberings) {
    this.#database = database;
    this.#epochs = epochs;
    this.#rows = rows;
    this.#guard = guard;
    this.#numberings = numberings;
  }

  /** Gives the store back what it has lost of the tags seen since this monotonic time. Says whether it had lost any. */
  async mend(sinceMs: number, nowMs: number): Promise<boolean> {
    // First, so that a tag which is back can't be given another rule.
    await this.#numberings.mend();
    const known = this.#guard.memories.since(sinceMs);
    let hasLost = false;
    for (let done = 0; done < known.length; done += TAGS_PER_QUERY) {
      const batch = known.slice(done, done + TAGS_PER_QUERY);
      const rows = await this.#database.run((sql) =>
        this.#rows.read(
          sql,
          batch.map(({ tag }) => tag),
        ),
      );
      const stored = new Map(rows.map((row) => [row.tag, row]));
      for (const row of batch) {
        const found = stored.get(row.tag);
        if (found?.stamp && found.counter >= row.counter) continue;
        // A foreign row is its owner's to delete.
        hasLost ||= found !== undefined || row.foreignKey === undefined;
        await this.#database.run((sql) => this.#mendOne(sql, row, !found?.stamp, nowMs));
      }
    }
    return hasLost;
  }

  /** The sum of the counters in Leaf's or tinyid's table, or 0 with neither. */
  async foreignTotal(): Promise<number> {
    const sumSql = this.#rows.foreignSumSql;
    return sumSql ? Number((await this.#database.run((sql) => sql.rows(sumSql)))[0]?.total ?? 0) : 0;
  }

  /** Puts the new rows of Leaf's or tinyid's table under the guard. */
  async enrolForeignRows(): Promise<void> {
    const rows = await this.#database.run((sql) => this.#rows.read(sql));
    for (const row of rows.filter(({ tag, stamp }) => !stamp && !this.#guard.recall(tag))) {
      await this.#database.run(async (sql) => this.#guard.insert(sql, row, await this.#epochs.assume(sql)));
    }
  }

  async #mendOne(sql: Session, known: TagRow, isMissing: boolean, nowMs: number): Promise<void> {
    // This waits out a restore in progress, whose own INSERT must not meet ours.
    await this.#epochs.observe(sql);
    const usage = await readUsage(sql, known.tag);
    await writeUsage(this.#database, sql, known.tag, usageAfter(usage, known.counter, 0, nowMs), !usage);
    if (isMissing) await this.#guard.putBack(sql, known);
  }
}
