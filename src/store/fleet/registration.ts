import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { Contention, type Database } from '../core/database.js';
import type { Session } from '../dialects/dialect.js';
import type { Observation, StoreRecord } from '../core/store-record.js';
import type { Telemetry } from '../core/telemetry.js';

interface Parts {
  readonly database: Database;
  readonly record: StoreRecord;
  readonly telemetry: Telemetry;
}

/** This process's row in the registry. Its rising beat is also a canary for commits that the database has lost. */
export class Registration {
  readonly nodeId = `${hostname().slice(0, 80)}-${process.pid}-${randomBytes(4).toString('hex')}`;
  readonly #store: Parts;
  #sent = 0;
  #stored: { beat: number; incarnation: string; startedMs: number } | undefined;

  constructor(store: Parts) {
    this.#store = store;
  }

  /** Says that the node is alive and has applied the floors of `state`. */
  async beat(sql: Session, state: Observation): Promise<void> {
    const { database, record, telemetry } = this.#store;
    const [beat, last] = [++this.#sent, this.#stored];
    const startedMs = last?.startedMs ?? state.nowMs;
    // The upper bound keeps a delayed statement from lowering the beat.
    const writeOver = (least: number): Promise<number> =>
      sql.change(
        'UPDATE segmint_nodes SET beat = ?, seen_ms = ?, floors_version = ? WHERE node_id = ? AND beat >= ? AND beat < ?',
        [beat, state.nowMs, state.floorsVersion, this.nodeId, least, beat],
      );

    const intact = await writeOver(last?.beat ?? 0);
    const lostUnseen = !intact && last?.incarnation === state.incarnation;
    if (lostUnseen) {
      await record.startGeneration(sql);
      telemetry.rewind('heartbeat', 'every tag will skip forward before its next lease');
    }
    if (!intact && !(await writeOver(0))) {
      const row = { node_id: this.nodeId, started_ms: startedMs, seen_ms: state.nowMs, beat };
      const inserted = await database.insert(sql, 'segmint_nodes', { ...row, floors_version: state.floorsVersion });
      if (!inserted) throw new Contention("this node's row");
    }
    if (beat > (this.#stored?.beat ?? 0)) this.#stored = { beat, incarnation: state.incarnation, startedMs };
    // The state that this beat began with is void now.
    if (lostUnseen) throw new Contention('the store record');
  }
}
