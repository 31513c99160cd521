import { SegmintError } from '../../errors.js';
import { sleep } from '../../waiting.js';
import type { Database } from '../core/database.js';
import type { Session } from '../dialects/dialect.js';
import type { StoreRecord } from '../core/store-record.js';

export const HEARTBEAT_MS = 1000;
/** A node silent for this long is taken for dead where a mistake can cost no duplicate. */
export const SILENT_AFTER_MS = 5000;
const CONFIRM_POLL_MS = 100;
const CONFIRM_POLLS = 80;

export interface NodeRow {
  readonly id: string;
  readonly startedAt: Date;
  readonly silentMs: number;
  readonly floorsVersion: number;
}

/** The registry of every process that may hold IDs. A crashed one stays until dismissed: it looks like a cut-off one. */
export class Nodes {
  readonly #database: Database;
  readonly #record: StoreRecord;

  constructor(database: Database, record: StoreRecord) {
    this.#database = database;
    this.#record = record;
  }

  list(): Promise<NodeRow[]> {
    return this.#database.run((sql) => this.read(sql));
  }

  async read(sql: Session): Promise<NodeRow[]> {
    const { nowMsSql } = this.#database.dialect;
    const rows = await sql.rows(`SELECT n.*, ${nowMsSql} AS now_ms FROM segmint_nodes n ORDER BY node_id`);
    return rows.map((row) => ({
      id: String(row.node_id),
      startedAt: new Date(Number(row.started_ms)),
      // A time in the future was written by a clock that has been set back since. A live node writes over it.
      silentMs: Math.abs(Number(row.now_ms) - Number(row.seen_ms)),
      floorsVersion: Number(row.floors_version),
    }));
  }

  async remove(id: string): Promise<void> {
    await this.#database.run(async (sql) => {
      await this.#record.read(sql);
      await sql.change('DELETE FROM segmint_nodes WHERE node_id = ?', [id]);
    });
  }

  /** Dismisses nodes on the operator's word that they are dead, unless one plainly is not. */
  async forget(ids: readonly string[]): Promise<void> {
    const live = (await this.list()).find(({ id, silentMs }) => ids.includes(id) && silentMs < 2 * HEARTBEAT_MS);
    if (live) {
      throw new SegmintError('SEGMINT_CONFLICT', `Node ${live.id} is not dead: it was heard ${live.silentMs} ms ago`);
    }
    for (const id of ids) await this.remove(id);
  }

  /** Resolves once every node has applied this version of the floors. */
  async awaitConfirmation(floorsVersion: number): Promise<void> {
    let behind: NodeRow[] = [];
    for (let poll = 0; poll < CONFIRM_POLLS; poll++) {
      behind = (await this.list()).filter((node) => node.floorsVersion < floorsVersion);
      if (behind.length === 0) return;
      await sleep(CONFIRM_POLL_MS);
    }
    const names = behind.map(({ id, silentMs }) => `${id} (silent for ${Math.round(silentMs / 1000)} s)`);
    throw new SegmintError(
      'SEGMINT_UNCONFIRMED',
      `The counter has moved, but these nodes did not confirm and may still issue lower IDs: ${names.join(', ')}. ` +
        `If they are dead, advance again with ${behind.map(({ id }) => `--forget ${id}`).join(' ')}`,
    );
  }
}
