import { SegmintError } from '../../errors.js';
import { sleep } from '../../waiting.js';
import type { Database } from '../core/database.js';
import { DEAD_AFTER_MS, HEARD_WITHIN_MS, HEARTBEAT_MS, SILENT_AFTER_MS } from '../core/timing.js';
import type { Session } from '../dialects/dialect.js';
import type { StoreRecord } from '../core/store-record.js';

const CONFIRM_POLL_MS = 100;
const CONFIRM_POLLS = 80;

export interface NodeRow {
  readonly id: string;
  readonly startedAt: Date;
  readonly silentMs: number;
  readonly seenMs: number;
  readonly beat: number;
  readonly floorsVersion: number;
}

/** The registry of every process that may hold IDs. A crashed one stays for a while: it looks like a cut-off one. */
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
      seenMs: Number(row.seen_ms),
      beat: Number(row.beat),
      floorsVersion: Number(row.floors_version),
    }));
  }

  /** Whether a node of the release before may be running. It has no row in segmint_witnesses. */
  async includeEarlierRelease(sql: Session): Promise<boolean> {
    const witnesses = new Set((await sql.rows('SELECT node_id FROM segmint_witnesses')).map((row) => row.node_id));
    return (await this.read(sql)).some(({ id, silentMs }) => !witnesses.has(id) && silentMs < DEAD_AFTER_MS);
  }

  async remove(id: string): Promise<void> {
    await this.#database.run(async (sql) => {
      await this.#record.read(sql);
      await sql.change('DELETE FROM segmint_nodes WHERE node_id = ?', [id]);
      await sql.change('DELETE FROM segmint_witnesses WHERE node_id = ?', [id]);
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

  /**
   * Resolves once the nodes that are running have written a heartbeat after this one's first. If the database then
   * loses what this node leases, it loses those heartbeats too, so they can't vouch for it without knowing of this node.
   */
  async awaitIntroduction(id: string): Promise<void> {
    const isHeard = (node: NodeRow): boolean => node.id !== id && node.silentMs < HEARD_WITHIN_MS;
    let waited = (await this.list()).filter(isHeard);
    for (let poll = 0; waited.length > 0 && poll < CONFIRM_POLLS; poll++) {
      await sleep(CONFIRM_POLL_MS);
      const nodes = new Map((await this.list()).filter(isHeard).map((node) => [node.id, node]));
      // One is enough, unless it is so new that it may be lost as well.
      const isEstablished = ({ seenMs, startedAt }: NodeRow): boolean => seenMs - startedAt.getTime() > SILENT_AFTER_MS;
      if (waited.some((node) => isEstablished(node) && (nodes.get(node.id)?.beat ?? 0) > node.beat)) return;
      waited = waited.filter((node) => nodes.get(node.id)?.beat === node.beat);
    }
  }

  /**
   * Waits for every node to apply this version of the floors, and returns those that did not. The long dead are
   * dismissed. A restore makes live nodes look so too, so their silence counts from `doubtedMs` at the earliest.
   */
  async awaitConfirmation(floorsVersion: number, doubtedMs: number): Promise<NodeRow[]> {
    let behind: NodeRow[] = [];
    for (let poll = 0; poll < CONFIRM_POLLS; poll++) {
      // Not at once: after a leap of the store's clock, live nodes look dead until their next heartbeat.
      if (poll * CONFIRM_POLL_MS === HEARD_WITHIN_MS) await this.#dismissDead(doubtedMs);
      behind = (await this.list()).filter((node) => node.floorsVersion < floorsVersion);
      if (behind.length === 0) break;
      await sleep(CONFIRM_POLL_MS);
    }
    return behind;
  }

  /** A node of the release before has no row in segmint_witnesses. It never stops by itself, so it is not dismissed. */
  #dismissDead(doubtedMs: number): Promise<void> {
    return this.#database.run(async (sql) => {
      const beforeMs = (await this.#record.read(sql)).nowMs - DEAD_AFTER_MS;
      if (doubtedMs > beforeMs) return;
      const deadSql = 'FROM segmint_nodes WHERE seen_ms < ? AND node_id IN (SELECT node_id FROM segmint_witnesses)';
      const dead = await sql.rows(`SELECT node_id ${deadSql}`, [beforeMs]);
      for (const id of dead.map(({ node_id }) => String(node_id))) {
        const isGone = await sql.change('DELETE FROM segmint_nodes WHERE node_id = ? AND seen_ms < ?', [id, beforeMs]);
        if (isGone) await sql.change('DELETE FROM segmint_witnesses WHERE node_id = ?', [id]);
      }
    });
  }
}
