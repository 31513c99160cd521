import { randomUUID } from 'node:crypto';
import { Contention, type Database } from '../core/database.js';
import type { Row, Session } from '../dialects/dialect.js';
import { copyRows, missingWrites } from './move-copy.js';
import { arrivingGate, type MoveEnd, readMoveEnd, refusal } from './move-end.js';
import type { Snapshot } from './move-source.js';
import { stampOf, WATCHED_TABLES } from '../core/store-record.js';
import { VOID_STAMP } from '../tags/tag-rows.js';

const UNUSED_SQL = ['segmint_tags', 'segmint_workers', 'segmint_tokens', 'segmint_nodes']
  .map((table) => `NOT EXISTS (SELECT 1 FROM ${table})`)
  .join(' AND ');

/** The store that a move arrives in. It is closed to nodes until it holds everything. */
export class MoveTarget {
  readonly #database: Database;
  readonly #location: string;

  constructor(database: Database) {
    this.#database = database;
    this.#location = database.dialect.location;
  }

  /** Closes the database and gives it the store's identity. Returns the move's ID. */
  reserve(storeId: string): Promise<string> {
    return this.#database.run(async (sql) => {
      const end = await readMoveEnd(this.#database, sql);
      const isSameStore = end?.record.store_id === storeId;
      // Two runs of one move share an ID, or each could close one end under its own.
      if (isSameStore && end.kind === 'arriving') return end.moveId!;
      if (isSameStore && end.kind === 'open') {
        throw refusal(`${this.#location} is this same store, or a copy of it that nodes may be using`);
      }
      const moveId = randomUUID();
      const stamp = stampOf(await this.#incarnation(sql), { generation: moveId });
      const record = { store_id: storeId, tag_table: 'native', generation: moveId, stamp };
      const closed = { ...record, moved_to: arrivingGate(moveId) };
      const won = end
        ? await this.#takeOver(sql, end, closed)
        : await this.#database.insert(sql, 'segmint_store', { id: 1, stamped_ms: 0, floors_version: 0, ...closed });
      if (!won) throw new Contention('the store record');
      return moveId;
    });
  }

  /** Whether the move that fenced `source` has yet to open this database. Refuses one that it was not going to. */
  awaits(source: MoveEnd): Promise<boolean> {
    return this.#database.run(async (sql) => {
      const end = await readMoveEnd(this.#database, sql);
      if (end?.kind === 'arriving' && end.moveId === source.moveId) return true;
      if (end?.kind === 'open' && end.record.store_id === source.record.store_id) return false;
      throw refusal(`The store has moved to ${source.record.moved_to}, and can't go on from here to ${this.#location}`);
    });
  }

  /** Copies the snapshot in and reads it back. Returns what opens the store. */
  async fill(
    moveId: string,
    snapshot: Snapshot,
    onProgress: (copied: number, total: number) => void,
  ): Promise<() => Promise<void>> {
    const database = this.#database;
    const gate = arrivingGate(moveId);
    const { incarnation, stamps } = await database.run((sql) => this.#readStamps(sql));
    const lostRows = refusal(
      `${this.#location} was restarted or changed, and may have lost rows. Run the same move again`,
    );
    const checkIncarnation = async (sql: Session): Promise<void> => {
      if ((await this.#incarnation(sql)) !== incarnation) throw lostRows;
    };
    const tags = snapshot.tags.map(({ row, vouched }) => ({ ...row, stamp: vouched ? stamps.tags : VOID_STAMP }));
    await copyRows(database, gate, { ...snapshot, tags }, onProgress);
    // Rows can go without a new incarnation, as in a data-only restore.
    if ((await missingWrites(database, gate, { ...snapshot, tags })).length > 0) throw lostRows;

    const { snowflake_layout = null, stamped_ms, floors_version } = snapshot.record;
    return () =>
      database.run(async (sql) => {
        await checkIncarnation(sql);
        await sql.change(
          `UPDATE segmint_store SET moved_to = NULL, snowflake_layout = ?, stamp = ?, stamped_ms = ?, floors_version = ?
            WHERE moved_to = ?`,
          [snowflake_layout, snapshot.vouched ? stamps.record : VOID_STAMP, stamped_ms!, floors_version!, gate],
        );
      });
  }

  /** A database restored since it was reserved may have been open in between, so then nothing is vouched for. */
  async #readStamps(sql: Session): Promise<{ incarnation: string; stamps: { record: string; tags: string } }> {
    const tagsIncarnation = await this.#database.dialect.incarnation(sql, ['segmint_tags']);
    const incarnation = await this.#incarnation(sql);
    const record = (await readMoveEnd(this.#database, sql))?.record;
    const state = { generation: String(record?.generation) };
    const stamps = { record: stampOf(incarnation, state), tags: stampOf(tagsIncarnation, state) };
    return { incarnation, stamps: stamps.record === record?.stamp ? stamps : { record: VOID_STAMP, tags: VOID_STAMP } };
  }

  /** Takes a database that this store once left, or one whose own store was never used. */
  async #takeOver(sql: Session, { record }: MoveEnd, closed: Row): Promise<boolean> {
    const isReturn = record.store_id === closed.store_id;
    if (!isReturn && (await sql.rows(`SELECT id FROM segmint_store WHERE ${UNUSED_SQL}`)).length === 0) {
      throw refusal(`${this.#location} holds another store, which has been used. Move to an empty database`);
    }
    const assignments = Object.keys(closed).map((column) => `${column} = ?`);
    const changed = await sql.change(
      `UPDATE segmint_store SET ${assignments.join(', ')}
        WHERE generation = ? AND ${isReturn ? 'moved_to IS NOT NULL' : UNUSED_SQL}`,
      [...Object.values(closed), record.generation!],
    );
    return changed > 0;
  }

  #incarnation(sql: Session): Promise<string> {
    return this.#database.dialect.incarnation(sql, WATCHED_TABLES);
  }
}
