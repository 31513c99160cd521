import { hash, randomUUID } from 'node:crypto';
import { SegmintError } from '../../errors.js';
import { Contention, type Database } from './database.js';
import type { Session } from '../dialects/dialect.js';
import { type TagTableName, tagTables, toTagTableName } from './tag-table.js';

export const WATCHED_TABLES = ['segmint_store', 'segmint_tags', 'segmint_nodes', 'segmint_workers'];

/** The one row of segmint_store, with the database's time as it was read. */
export interface StoreState {
  readonly storeId: string;
  readonly tagTable: TagTableName;
  readonly snowflakeLayout: string | undefined;
  readonly generation: string;
  readonly stamp: string;
  readonly stampedMs: number;
  readonly floorsVersion: number;
  readonly nowMs: number;
}

/** Names a stretch of the database's life in which no commit is known to have been lost. */
export function stampOf(incarnation: string, { generation }: Pick<StoreState, 'generation'>): string {
  return hash('sha256', `${incarnation} ${generation}`).slice(0, 16);
}

/** The store's identity and shared settings. Reading it is also the check that this server may be leased from. */
export class StoreRecord {
  readonly #database: Database;
  readonly opened: StoreState;
  #isAnotherStore = false;

  private constructor(database: Database, opened: StoreState) {
    this.#database = database;
    this.opened = opened;
  }

  /** With no `tagTable` given, the recorded one is used, so that a forgotten setting starts no second counter. */
  static open(database: Database, tagTable: TagTableName | undefined): Promise<StoreRecord> {
    return database.run(async (sql) => {
      const stored = await readState(database, sql);
      if (!tagTable && (!stored || stored.tagTable === 'native')) await refuseSecondCounter(database, sql);
      const state = stored ?? (await createState(database, sql, tagTable ?? 'native'));
      if (!tagTable || tagTable === state.tagTable) return new StoreRecord(database, state);
      const unusedSql = 'WHERE NOT EXISTS (SELECT 1 FROM segmint_tags)';
      // The epochs hold stamps of the other table, by which this one would look restored.
      await sql.change(`DELETE FROM segmint_epochs ${unusedSql}`);
      const switched = await sql.change(`UPDATE segmint_store SET tag_table = ? ${unusedSql}`, [tagTable]);
      if (switched) return new StoreRecord(database, { ...state, tagTable });
      const message = `This store keeps its tags in the ${state.tagTable} table; the ${tagTable} table would repeat IDs`;
      throw new SegmintError('SEGMINT_BAD_CONFIG', message);
    });
  }

  /** Whether the address led to some other store when it last answered. */
  get isAnotherStore(): boolean {
    return this.#isAnotherStore;
  }

  async read(sql: Session): Promise<StoreState> {
    const state = await readState(this.#database, sql);
    if (!state) throw new Error('segmint_store is empty');
    this.#isAnotherStore = state.storeId !== this.opened.storeId;
    if (this.#isAnotherStore) throw new Error('it is not the store that this node started on');
    if (state.tagTable !== this.opened.tagTable) throw new Error(`its tags are now in the ${state.tagTable} table`);
    return state;
  }

  incarnation(sql: Session): Promise<string> {
    return this.#database.dialect.incarnation(sql, WATCHED_TABLES);
  }

  /** Stores `layout` unless one is there, and returns the one that is. */
  async settleSnowflakeLayout(sql: Session, layout: string): Promise<string> {
    await sql.change('UPDATE segmint_store SET snowflake_layout = ? WHERE snowflake_layout IS NULL', [layout]);
    const stored = (await this.read(sql)).snowflakeLayout;
    if (!stored) throw new Contention('the snowflake layout');
    return stored;
  }
}

async function readState({ dialect }: Database, sql: Session): Promise<StoreState | undefined> {
  const [row] = await sql.rows(
    `SELECT s.*, ${dialect.nowMsSql} AS now_ms, ${dialect.readOnlySql} AS read_only FROM segmint_store s`,
  );
  if (!row) return undefined;
  if (Number(row.read_only) !== 0) throw new Error('the server is read-only');
  if (row.moved_to) throw new Error(`it has moved to ${row.moved_to}`);
  return {
    storeId: String(row.store_id),
    tagTable: toTagTableName(String(row.tag_table)),
    snowflakeLayout: row.snowflake_layout?.toString(),
    generation: String(row.generation),
    stamp: String(row.stamp),
    stampedMs: Number(row.stamped_ms),
    floorsVersion: Number(row.floors_version),
    nowMs: Number(row.now_ms),
  };
}

/** Native tags beside Leaf's or tinyid's table would start at 1, below all that those have issued. */
async function refuseSecondCounter(database: Database, sql: Session): Promise<void> {
  if ((await sql.rows('SELECT MIN(tag) AS tag FROM segmint_tags'))[0]?.tag) return;
  for (const [system, table] of Object.entries(tagTables)) {
    if (!table || !(await database.rowsIfPresent(sql, `SELECT max_id FROM ${table.name} WHERE 1 = 0`))) continue;
    throw new SegmintError(
      'SEGMINT_BAD_CONFIG',
      `${database.dialect.location} holds ${table.name}, and new tags beside it would repeat its IDs. Set ` +
        `SEGMINT_TAG_TABLE=${system} to go on from its counters, or SEGMINT_TAG_TABLE=native to ignore them`,
    );
  }
}

async function createState(database: Database, sql: Session, tagTable: TagTableName): Promise<StoreState> {
  const generation = randomUUID();
  await database.insert(sql, 'segmint_store', {
    id: 1,
    store_id: randomUUID(),
    tag_table: tagTable,
    generation,
    stamp: stampOf(await database.dialect.incarnation(sql, WATCHED_TABLES), { generation }),
    stamped_ms: 0,
    floors_version: 0,
  });
  const state = await readState(database, sql);
  if (!state) throw new Contention('the store record');
  return state;
}
