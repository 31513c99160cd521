import { Contention, type Database } from '../core/database.js';
import type { Row, Session } from '../dialects/dialect.js';
import { EpochRows } from '../epochs/epoch-rows.js';
import { leftGate, type MoveEnd, readMoveEnd, refusal } from './move-end.js';
import { stampOf, WATCHED_TABLES } from '../core/store-record.js';
import { type TagRow, TagRows } from '../tags/tag-rows.js';
import { tagTables, toTagTableName } from '../core/tag-table.js';

/** All that a fenced store holds. Rows are kept as stored, so that every column travels. */
export interface Snapshot {
  readonly record: Row;
  readonly incarnation: string;
  /** False if the database may have forgotten worker claims, and no node has noticed yet. */
  readonly vouched: boolean;
  /** A tag that is not vouched for may have gone back, and must skip before its next lease. */
  readonly tags: readonly { row: Row; vouched: boolean }[];
  readonly workers: readonly Row[];
  readonly tokens: readonly Row[];
  readonly nodes: readonly Row[];
  readonly usage: readonly Row[];
  readonly witnesses: readonly Row[];
  readonly numberings: readonly Row[];
  readonly secrets: readonly Row[];
}

/** The store that a move leaves. */
export class MoveSource {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Refuses what can't be moved, before anything is changed. */
  inspect(toNative: boolean): Promise<MoveEnd> {
    const { location } = this.#database.dialect;
    return this.#database.run(async (sql) => {
      const end = await readMoveEnd(this.#database, sql);
      if (!end) throw refusal(`${location} holds no store to move`);
      if (end.kind === 'arriving') throw refusal(`A move to ${location} is unfinished. Run that move again first`);
      const table = end.record.tag_table;
      if (table !== 'native' && !toNative) {
        throw refusal(
          `The counters are in ${table}'s table, and ${table}'s own nodes can't be fenced. ` +
            'Stop them for good, then move with --to-native',
        );
      }
      await this.#readForeignTags(sql, end.record);
      return end;
    });
  }

  /** Of two moves that race, only one gets past this. Nor does one that slept until the store had come back. */
  fence({ record }: MoveEnd, location: string, moveId: string): Promise<void> {
    return this.#database.run(async (sql) => {
      await sql.change('UPDATE segmint_store SET moved_to = ? WHERE moved_to IS NULL AND generation = ?', [
        leftGate(location, moveId),
        record.generation!,
      ]);
      await this.#readFenced(sql, moveId);
    });
  }

  /**
   * A node may have read the record before the fence and swap a tag after it. So each tag first gets a stamp that no
   * node has read, which also keeps, through a crash, whether the old stamp was sound. Workers need nothing of the
   * kind: a node reads the record again after it swaps one.
   */
  snapshot(moveId: string): Promise<Snapshot> {
    const { dialect } = this.#database;
    return this.#database.run(async (sql) => {
      const incarnation = await dialect.incarnation(sql, WATCHED_TABLES);
      const tagsIncarnation = await dialect.incarnation(sql, ['segmint_tags']);
      const record = await this.#readFenced(sql, moveId);
      const state = { generation: String(record.generation) };
      const sound = stampOf(`${tagsIncarnation} ${moveId}`, state);
      const unsound = stampOf(moveId, state);

      for (const row of await this.#readForeignTags(sql, record)) {
        if (!row.stamp) await new TagRows(this.#database, undefined).insertSettings(sql, { ...row, stamp: unsound });
      }
      // With a foreign table no stamp matches, so every tag skips clear of what that system's nodes leased last.
      await sql.change('UPDATE segmint_tags SET stamp = ? WHERE stamp = ?', [sound, stampOf(tagsIncarnation, state)]);
      await sql.change('UPDATE segmint_tags SET stamp = ? WHERE stamp <> ? AND stamp <> ?', [unsound, sound, unsound]);

      const foreignTags = await this.#readForeignTags(sql, record);
      const counters = new Map(foreignTags.map(({ tag, counter, step }) => [tag, { max_id: counter, step }]));
      const tags = (await sql.rows('SELECT * FROM segmint_tags')).map((row) => ({
        row: { ...row, ...counters.get(String(row.tag)) },
        vouched: row.stamp === sound,
      }));
      const workers = await sql.rows('SELECT * FROM segmint_workers');
      const tokens = await sql.rows('SELECT * FROM segmint_tokens');
      const nodes = await sql.rows('SELECT * FROM segmint_nodes');
      const usage = await sql.rows('SELECT * FROM segmint_usage');
      const witnesses = await sql.rows('SELECT * FROM segmint_witnesses');
      const numberings = await sql.rows('SELECT * FROM segmint_numberings');
      const secrets = await sql.rows('SELECT * FROM segmint_secrets');
      const epoch = await new EpochRows(this.#database).read(sql, state.generation);
      const latest = await this.#readFenced(sql, moveId);
      const stamp = stampOf(await dialect.incarnation(sql, WATCHED_TABLES), { generation: String(latest.generation) });
      if (stamp !== stampOf(incarnation, state)) throw new Contention('the database');
      // The record's own time counts the epochs that were vouched for too.
      const kept = epoch?.isSettled ? { ...latest, stamped_ms: epoch.doubtedMs } : latest;
      const vouched = (epoch?.stamp ?? latest.stamp) === stamp;
      return {
        record: kept,
        incarnation,
        vouched,
        tags,
        workers,
        tokens,
        nodes,
        usage,
        witnesses,
        numberings,
        secrets,
      };
    });
  }

  /** A restore may have lifted the fence, or lifted it for a while. */
  confirm(moveId: string, { incarnation }: Snapshot): Promise<void> {
    const { dialect } = this.#database;
    return this.#database.run(async (sql) => {
      await this.#readFenced(sql, moveId);
      if ((await dialect.incarnation(sql, WATCHED_TABLES)) === incarnation) return;
      throw refusal(`${dialect.location} was restarted or restored during this move. Run the same move again`);
    });
  }

  async #readFenced(sql: Session, moveId: string): Promise<Row> {
    const end = await readMoveEnd(this.#database, sql);
    if (end?.kind === 'left' && end.moveId === moveId) return end.record;
    throw refusal(`${this.#database.dialect.location} was restored or moved elsewhere during this move`);
  }

  /** By rising counter, so that of two spellings of one tag the higher comes last. */
  async #readForeignTags(sql: Session, record: Row): Promise<TagRow[]> {
    const foreign = tagTables[toTagTableName(String(record.tag_table))];
    const rows = foreign ? await new TagRows(this.#database, foreign).read(sql) : [];
    const strided = rows.find(({ increment }) => increment > 1);
    if (strided) {
      throw refusal(`Tag "${strided.tag}" has a delta of ${strided.increment}, which only tinyid's table can hold`);
    }
    return rows.sort((a, b) => Number(a.counter - b.counter));
  }
}
