import { SegmintError } from '../../errors.js';
import { MAX_BLOCK, MAX_IDS_PER_CALL } from '../../limits.js';
import type { Lease, LeaseSize } from '../../range.js';
import { sleep } from '../../waiting.js';
import type { Database } from '../core/database.js';
import type { StoreRecord } from '../core/store-record.js';
import type { Session } from '../dialects/dialect.js';
import { graceLeftMs, type Observation } from '../epochs/epoch.js';
import type { Epochs } from '../epochs/epochs.js';
import { cutBlock, SLIVERS } from './cut-block.js';
import { advancedBetween, announceFloor } from './floors.js';
import type { Decide, RewindGuard } from './rewind-guard.js';
import { roomOf } from './skip-target.js';
import type { TagChange, TagRow, TagRows } from './tag-rows.js';
import { changeFor, describeTag, type Tag, type TagSettings } from './tag-settings.js';

const CHANGES_AT_ONCE = 8;

/** What can be done to tags. Names arrive checked and in lower case. */
export class Tags {
  readonly #database: Database;
  readonly #record: StoreRecord;
  readonly #epochs: Epochs;
  readonly #rows: TagRows;
  readonly #guard: RewindGuard;

  constructor(database: Database, record: StoreRecord, epochs: Epochs, rows: TagRows, guard: RewindGuard) {
    this.#database = database;
    this.#record = record;
    this.#epochs = epochs;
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

  /** The tag, with a counter that the guard trusts. */
  async get(tag: string): Promise<Tag> {
    const { after } = await this.#database.run((sql) => this.#guard.change(sql, tag, () => undefined));
    return describeTag(after);
  }

  /** Writes a tag's row, unless it has one. */
  protected async create(row: TagRow, neverUsed: boolean | undefined): Promise<void> {
    const create = (isPatient: boolean): Promise<number> =>
      this.#database.run((sql) => this.#createIfNew(sql, row, isPatient, neverUsed));
    const waitMs = await create(!neverUsed);
    if (waitMs > 0) await sleep(waitMs).then(() => create(false));
  }

  /** Brings a tag's step and max into line. */
  protected async adjust(tag: string, settings: TagSettings): Promise<Tag> {
    const change = (stored: TagRow): TagChange | undefined => changeFor(stored, settings);
    const decide: Decide = (stored) => {
      const raise = change(stored);
      return raise && { raise };
    };
    return describeTag((await this.#database.run((sql) => this.#guard.change(sql, tag, decide, change))).after);
  }

  async lease(tag: string, size: LeaseSize, onAttempt?: () => void): Promise<Lease> {
    const cut: Decide = (row) => {
      const { first, count, increment } = cutBlock(row, size);
      const span = BigInt(size.needed * increment);
      if (row.ordered && row.counter + span <= row.max + 1n) return { add: span };
      return { swap: { counter: first + BigInt((count - 1) * increment) + 1n } };
    };
    const { before } = await this.#database.run(async (sql) => {
      onAttempt?.();
      return (await this.#guard.addUnread(sql, tag, BigInt(size.needed))) ?? this.#guard.change(sql, tag, cut);
    });
    return { ranges: [cutBlock(before, size)], ordered: before.ordered };
  }

  /** The most that one call for ranges is granted. It grows with the tag's leases, as the skip after a restore does. */
  grantLimit(tag: string): number {
    const memory = this.#guard.memories.get(tag);
    const span = memory ? Math.max(roomOf(memory.row) / SLIVERS, 4 * memory.blockIds) : 0;
    const most = memory
      ? Math.min(span, Number(memory.row.max - memory.row.counter) / SLIVERS) / memory.row.increment
      : 0;
    return Math.min(Math.max(Math.floor(most), MAX_IDS_PER_CALL), MAX_BLOCK);
  }

  /** Raises the counter and the floor to `to`, and returns the version of the floors that nodes must confirm. */
  raiseFloor(tag: string, to: bigint): Promise<number> {
    return this.#database.run(async (sql) => {
      await this.#guard.change(sql, tag, ({ counter, floor, max }) => {
        if (to > max) throw new SegmintError('SEGMINT_CONFLICT', `${to} is past the max of tag "${tag}", ${max}`);
        return { raise: { counter: to > counter ? to : counter, floor: to > floor ? to : floor } };
      });
      return announceFloor(this.#database, this.#record, sql, tag);
    });
  }

  /** Makes every skip that is due. */
  async catchUp(): Promise<void> {
    const { epoch } = await this.#database.run((sql) => this.#epochs.settled(sql));
    await this.#changeEach(
      ({ stamp }) => stamp !== epoch.tagStamp,
      () => undefined,
    );
  }

  /** The same, and then raises each floor to its counter. Returns the version of the floors that nodes must confirm. */
  async recallBlocks(): Promise<number> {
    await this.#changeEach(
      () => true,
      ({ counter }) => ({ raise: { floor: counter } }),
    );
    return this.#database.run((sql) => announceFloor(this.#database, this.#record, sql));
  }

  /** The floors that may have risen between two looks at the store. */
  async floorsBetween(sql: Session, last: Observation, now: Observation): Promise<Map<string, bigint>> {
    if (last.floorsVersion === now.floorsVersion) return new Map();
    const floors = await this.#rows.floors(sql, await advancedBetween(sql, last.floorsVersion, now.floorsVersion));
    for (const [tag, floor] of floors) this.#guard.noteFloor(tag, floor);
    return floors;
  }

  async #changeEach(isDue: (row: TagRow) => boolean, decide: Decide): Promise<void> {
    const rows = (await this.#database.run((sql) => this.#rows.read(sql))).filter(isDue);
    for (let done = 0; done < rows.length; done += CHANGES_AT_ONCE) {
      const batch = rows.slice(done, done + CHANGES_AT_ONCE);
      await Promise.all(batch.map(({ tag }) => this.#database.run((sql) => this.#guard.change(sql, tag, decide))));
    }
  }

  /** With `isPatient`, a tag that is missing just after a rewind is not created: it returns how long to wait first. */
  async #createIfNew(sql: Session, row: TagRow, isPatient: boolean, isNeverUsed = false): Promise<number> {
    const seen = await this.#epochs.assume(sql);
    if (await this.#rows.readOne(sql, row.tag)) return 0;
    await this.#epochs.confirm(sql, seen);
    if (isPatient && graceLeftMs(seen) > 0) return graceLeftMs(seen);
    // The guard puts back a tag that this process knew.
    if (!this.#guard.recall(row.tag)) await this.#guard.insert(sql, row, seen, { isNeverUsed });
    await this.#rows.insertForeignCounter(sql, row);
    return 0;
  }
}
