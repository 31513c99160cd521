import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { Contention, type Database } from '../core/database.js';
import { DEAD_AFTER_MS } from '../core/timing.js';
import { type Session, TryAgain } from '../dialects/dialect.js';
import type { Observation } from '../epochs/epoch.js';
import type { Epochs } from '../epochs/epochs.js';

/** This process's row in the registry. Its rising beat is also a canary for commits that the database has lost. */
export class Registration {
  readonly nodeId = `${hostname().slice(0, 80)}-${process.pid}-${randomBytes(4).toString('hex')}`;
  readonly #database: Database;
  readonly #epochs: Epochs;
  #sent = 0;
  #stored: { beat: number; seenMs: number; startedMs: number } | undefined;

  constructor(database: Database, epochs: Epochs) {
    this.#database = database;
    this.#epochs = epochs;
    epochs.checkCanary = (sql) => this.#checkCanary(sql);
  }

  /** Says that the node is alive and has applied the floors of `seen`. Returns whether the store had its last beat. */
  async beat(sql: Session, seen: Observation, { isLast = false } = {}): Promise<boolean> {
    const [beat, last] = [++this.#sent, this.#stored];
    const startedMs = last?.startedMs ?? seen.nowMs;
    // The upper bound keeps a delayed statement from lowering the beat.
    const writeOver = (least: number): Promise<number> =>
      sql.change(
        'UPDATE segmint_nodes SET beat = ?, seen_ms = ?, floors_version = ? WHERE node_id = ? AND beat >= ? AND beat < ?',
        [beat, seen.nowMs, seen.floorsVersion, this.nodeId, least, beat],
      );

    const isIntact = last !== undefined && (await writeOver(last.beat)) > 0;
    if (!isIntact) {
      const found = await this.#readBeat(sql);
      if (found > beat) throw new Contention("this node's row");
      const mayBeDismissed = !found && last && seen.nowMs - last.seenMs > DEAD_AFTER_MS;
      // Before the row is written again, which would hide the loss.
      const hasObjected = last && !mayBeDismissed && (await this.#epochs.object(sql, seen, last.seenMs));
      if (hasObjected) throw new Contention('the epoch');
      const row = {
        node_id: this.nodeId,
        started_ms: startedMs,
        seen_ms: seen.nowMs,
        beat,
        floors_version: seen.floorsVersion,
      };
      const isWritten = found ? await writeOver(0) : await this.#database.insert(sql, 'segmint_nodes', row);
      if (!isWritten) throw new Contention("this node's row");
    }
    if (beat > (this.#stored?.beat ?? 0)) this.#stored = { beat, seenMs: seen.nowMs, startedMs };
    if (isIntact && seen.epoch.isSettled) await this.#epochs.noteAlive(sql, seen, { id: this.nodeId, beat }, isLast);
    return isIntact;
  }

  async #checkCanary(sql: Session): Promise<void> {
    const last = this.#stored;
    if (last && (await this.#readBeat(sql)) < last.beat) throw new TryAgain("it has lost this node's heartbeat");
  }

  /** 0 if the store has no row for this node. */
  async #readBeat(sql: Session): Promise<number> {
    const [row] = await sql.rows('SELECT beat FROM segmint_nodes WHERE node_id = ?', [this.nodeId]);
    return Number(row?.beat ?? 0);
  }
}
