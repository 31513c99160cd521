import { SegmintError } from '../../errors.js';
import type { Lease, LeaseSize } from '../../range.js';
import { sleep } from '../../waiting.js';
import { cutBlock } from './cut-block.js';
import type { Database } from '../core/database.js';
import type { Session } from '../dialects/dialect.js';
import type { RewindGuard } from './rewind-guard.js';
import { type StoreRecord, unsettledMs } from '../core/store-record.js';
import type { TagChange, TagRow, TagRows } from './tag-rows.js';
import { changeFor, describeTag, rowFor, type Tag, type TagSettings } from './tag-settings.js';

/** What can be done to tags. Names arrive checked and in lower case. */
export class Tags {
  readonly #database: Database;
  readonly #record: StoreRecord;
  readonly #rows: TagRows;
  readonly #guard: RewindGuard;

  constructor(database: Database, record: StoreRecord, rows: TagRows, guard: RewindGuard) {
    this.#database = database;
    this.#record = record;
    this.#rows = rows;
    this.#guard = guard;
  }

  /** The named tags that exist, or all of them, as stored. */
  async list(tags?: readonly string[]): Promise<Tag[]> {
    const rows = await this.#database.run(async (sql) => {
      // A lagging replica, or another store, would not know every tag.
      await this.#record.read(sql);
      return this.#rows.read(sql, tags);
    });
    return rows.map(describeTag).sort((a, b) => (a.tag < b.tag ? -1 : 1));
  }

  /** The tag, with a counter that the guard vouches for. */
  async get(tag: string): Promise<Tag> {
    const { after } = await this.#database.run((sql) => this.#guard.change(sql, tag, () => undefined));
    return describeTag(after);
  }

  /** Creates the tag, or brings its step and max into line. */
  async put(tag: string, settings: TagSettings): Promise<Tag> {
    const row = rowFor(tag, settings);
    const waitMs = await this.#database.run((sql) => this.#createIfNew(sql, row, true));
    if (waitMs > 0) {
      await sleep(waitMs);
      await this.#database.run((sql) => this.#createIfNew(sql, row, false));
    }
    const change = (sql: Session): Promise<{ after: TagRow }> =>
      this.#guard.change(sql, tag, (stored) => changeFor(stored, settings));
    return describeTag((await this.#database.run(change)).after);
  }

  async lease(tag: string, size: LeaseSize, onAttempt?: () => void): Promise<Lease> {
    const cut = (row: TagRow): TagChange => {
      const { first, count, increment } = cutBlock(row, size);
      return { counter: first + BigInt((count - 1) * increment) + 1n };
    };
    const { before } = await this.#database.run((sql) => {
      onAttempt?.();
      // An ordered tag's leases come back to back, and have no use for its step, which may have changed.
      return this.#guard.change(sql, tag, cut, { guess: this.#guard.recall(tag)?.ordered });
    });
    return { ranges: [cutBlock(before, size)], ordered: before.ordered };
  }

  /** Raises the counter and the floor to `to`, and returns the version of the floors that nodes must confirm. */
  raiseFloor(tag: string, to: bigint): Promise<number> {
    return this.#database.run(async (sql) => {
      await this.#guard.change(sql, tag, ({ counter, floor, max }) => {
        if (to > max) throw new SegmintError('SEGMINT_CONFLICT', `${to} is past the max of tag "${tag}", ${max}`);
        return { counter: to > counter ? to : counter, floor: to > floor ? to : floor };
      });
      // Counting from the clock keeps a version that was lost in a rewind from being used again.
      const { nowMs } = await this.#record.read(sql);
      await sql.change(
        'UPDATE segmint_store SET floors_version = 1 + CASE WHEN floors_version > ? THEN floors_version ELSE ? END',
        [BigInt(nowMs), BigInt(nowMs)],
      );
      return (await this.#record.read(sql)).floorsVersion;
    });
  }

  /** The floor of each tag that was ever advanced. */
  async floors(sql: Session): Promise<Map<string, bigint>> {
    const advanced = (await this.#rows.read(sql)).filter((row) => row.floor > 0n);
    for (const row of advanced) if (this.#guard.recall(row.tag)) this.#guard.remember(row);
    return new Map(advanced.map((row) => [row.tag, row.floor]));
  }

  /** With `patient`, a tag that is missing just after a rewind is not created: it returns how long to wait first. */
  async #createIfNew(sql: Session, row: TagRow, patient: boolean): Promise<number> {
    const waitMs = unsettledMs(await this.#record.observe(sql));
    if (await this.#rows.readOne(sql, row.tag)) return 0;
    if (patient && waitMs > 0) return waitMs;
    // The guard puts back a tag that this process knew.
    if (!this.#guard.recall(row.tag))
      await this.#rows.insertSettings(sql, { ...row, ...(await this.#guard.presentStamp(sql)) });
    await this.#rows.insertForeignCounter(sql, row);
    return 0;
  }
}
