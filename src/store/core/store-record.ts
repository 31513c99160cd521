import { hash, randomUUID } from 'node:crypto';
import { MAX_LEAP_MS } from '../../clock.js';
import { SegmintError } from '../../errors.js';
import { Contention, type Database } from './database.js';
import type { Session } from '../dialects/dialect.js';
import { type TagTableName, toTagTableName } from './tag-table.js';

const SETTLE_MS = 5000;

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

export type Observation = StoreState & { readonly incarnation: string };

/** Names a stretch of the database's life in which no commit is known to have been lost. */
export function stampOf(incarnation: string, { generation }: Pick<StoreState, 'generation'>): string {
  return hash('sha256', `${incarnation} ${generation}`).slice(0, 16);
}

/** How much longer nodes get, after a rewind, to register again and to put back the tags that the store lost. */
export function unsettledMs({ stampedMs, nowMs }: StoreState): number {
  const ageMs = nowMs - stampedMs;
  return ageMs < 0 ? 0 : Math.max(0, SETTLE_MS - ageMs);
}

/** The store's identity and shared settings. Reading it is also the check that this server may be leased from. */
export class StoreRecord {
  readonly #database: Database;
  readonly opened: StoreState;

  private constructor(database: Database, opened: StoreState) {
    this.#database = database;
    this.opened = opened;
  }

  /** With no `tagTable` given, the recorded one is used, so that a forgotten setting starts no second counter. */
  static open(database: Database, tagTable: TagTableName | undefined): Promise<StoreRecord> {
    return database.run(async (sql) => {
      const state = (await readState(database, sql)) ?? (await createState(database, sql));
      if (!tagTable || tagTable === state.tagTable) return new StoreRecord(database, state);
      const switched = await sql.change(
        'UPDATE segmint_store SET tag_table = ? WHERE NOT EXISTS (SELECT 1 FROM segmint_tags)',
        [tagTable],
      );
      if (switched) return new StoreRecord(database, { ...state, tagTable });
      const message = `This store keeps its tags in the ${state.tagTable} table; the ${tagTable} table would repeat IDs`;
      throw new SegmintError('SEGMINT_BAD_CONFIG', message);
    });
  }

  async read(sql: Session): Promise<StoreState> {
    const state = await readState(this.#database, sql);
    if (!state) throw new Error('segmint_store is empty');
    if (state.storeId !== this.opened.storeId) throw new Error('it is not the store that this node started on');
    if (state.tagTable !== this.opened.tagTable) throw new Error(`its tags are now in the ${state.tagTable} table`);
    return state;
  }

  incarnation(sql: Session): Promise<string> {
    return this.#database.dialect.incarnation(sql, WATCHED_TABLES);
  }

  /** Reads the state, and first records when this incarnation was noticed if it is new since the `last` look. */
  async observe(sql: Session, last?: Observation): Promise<Observation> {
    const incarnation = await this.incarnation(sql);
    const state = await this.read(sql);
    const stamp = stampOf(incarnation, state);
    // A server that the address comes back to still has its stamp, but knows nothing of the leases in between.
    const cameBack = last && last.incarnation !== incarnation && state.stampedMs < last.nowMs;
    // A time far in the future was written by a clock that has been set right since.
    const isFuture = state.stampedMs > state.nowMs + MAX_LEAP_MS;
    if (state.stamp === stamp && !cameBack && !isFuture) return { ...state, incarnation };
    const stamped = await sql.change('UPDATE segmint_store SET stamp = ?, stamped_ms = ? WHERE stamp = ?', [
      stamp,
      state.nowMs,
      state.stamp,
    ]);
    if (!stamped) throw new Contention('the store record');
    return { ...state, incarnation, stamp, stampedMs: state.nowMs };
  }

  /** Voids every stamp, for a loss of commits that the incarnation doesn't show. */
  async startGeneration(sql: Session): Promise<void> {
    await sql.change('UPDATE segmint_store SET generation = ?', [randomUUID()]);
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

async function createState(database: Database, sql: Session): Promise<StoreState> {
  const generation = randomUUID();
  await database.insert(sql, 'segmint_store', {
    id: 1,
    store_id: randomUUID(),
    tag_table: 'native',
    generation,
    stamp: stampOf(await database.dialect.incarnation(sql, WATCHED_TABLES), { generation }),
    stamped_ms: 0,
    floors_version: 0,
  });
  const state = await readState(database, sql);
  if (!state) throw new Contention('the store record');
  return state;
}
