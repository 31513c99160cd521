import { Contention, type Database } from '../core/database.js';
import type { Session } from '../dialects/dialect.js';
import { SILENT_AFTER_MS } from '../core/timing.js';
import type { Observation } from '../epochs/epoch.js';
import type { Nodes } from './nodes.js';
import { stampOf, type StoreRecord } from '../core/store-record.js';

const NO_HOLDER = '-';

export interface Slot {
  readonly worker: number;
  /** A node's ID. */
  readonly holder: string | undefined;
  /** No snowflake of this worker has a later time. Undefined for a worker never used. */
  readonly ceilingMs: number | undefined;
}

/** Snowflake worker slots. Time is leased like IDs: whoever raises a ceiling owns the milliseconds in between. */
export class Workers {
  readonly #database: Database;
  readonly #record: StoreRecord;
  readonly #nodes: Nodes;

  constructor(database: Database, record: StoreRecord, nodes: Nodes) {
    this.#database = database;
    this.#record = record;
    this.#nodes = nodes;
  }

  list(): Promise<Slot[]> {
    return this.#database.run((sql) => this.#read(sql));
  }

  /** The node's own slot; or else the highest whose time is the present; or else the free one least far ahead. */
  async choose(
    sql: Session,
    nodeId: string,
    range: { lowest: number; highest: number },
    nowMs: number,
  ): Promise<Slot | undefined> {
    const slots = (await this.#read(sql)).filter(({ worker }) => worker >= range.lowest && worker <= range.highest);
    const own = slots.find(({ holder }) => holder === nodeId);
    if (own) return own;

    const nodes = await this.#nodes.read(sql);
    const live = new Set(nodes.filter(({ silentMs }) => silentMs < SILENT_AFTER_MS).map(({ id }) => id));
    // A claim that landed late can leave a node named on two slots. It renews only the higher.
    const highestOf = new Map(slots.toReversed().map((slot) => [slot.holder, slot]));
    const free = slots.filter((slot) => !slot.holder || !live.has(slot.holder) || slot !== highestOf.get(slot.holder));
    const used = new Set(slots.map(({ worker }) => worker));
    let unused = range.highest;
    while (used.has(unused)) unused--;
    if (unused >= range.lowest) free.push({ worker: unused, holder: undefined, ceilingMs: undefined });
    // A slot that was freed a moment ago may be a few borrowed milliseconds ahead.
    const lead = ({ ceilingMs = 0 }: Slot): number => Math.max(0, ceilingMs - nowMs - 1000);
    return free.sort((a, b) => lead(a) - lead(b) || b.worker - a.worker)[0];
  }

  /** If it throws, the time must not be used. */
  async raise(sql: Session, slot: Slot, holder: string, ceilingMs: number, beat: Observation): Promise<void> {
    const { worker } = slot;
    const won =
      slot.ceilingMs === undefined
        ? await this.#database.insert(sql, 'segmint_workers', { worker, holder, ceiling_ms: ceilingMs })
        : await this.#swap(sql, slot, holder, ceilingMs);
    if (!won) throw new Contention(`worker ${worker}`);
    const stamp = stampOf(await this.#record.incarnation(sql), await this.#record.read(sql));
    if (stamp !== beat.epoch.stamp) throw new Contention('the database');
  }

  async ceilingOf(sql: Session, worker: number): Promise<number> {
    const [row] = await sql.rows('SELECT ceiling_ms FROM segmint_workers WHERE worker = ?', [worker]);
    return Number(row?.ceiling_ms ?? 0);
  }

  /** Frees a slot, and gives back the time after `usedMs`. */
  async release(slot: Slot, usedMs: number): Promise<void> {
    await this.#database.run(async (sql) => {
      await this.#record.read(sql);
      await this.#swap(sql, slot, NO_HOLDER, usedMs);
    });
  }

  #swap(sql: Session, slot: Slot, holder: string, ceilingMs: number): Promise<number> {
    return sql.change(
      'UPDATE segmint_workers SET holder = ?, ceiling_ms = ? WHERE worker = ? AND holder = ? AND ceiling_ms = ?',
      [holder, ceilingMs, slot.worker, slot.holder ?? NO_HOLDER, slot.ceilingMs!],
    );
  }

  async #read(sql: Session): Promise<Slot[]> {
    const rows = await sql.rows('SELECT * FROM segmint_workers ORDER BY worker DESC');
    return rows.map((row) => ({
      worker: Number(row.worker),
      holder: row.holder === NO_HOLDER ? undefined : String(row.holder),
      ceilingMs: Number(row.ceiling_ms),
    }));
  }
}
