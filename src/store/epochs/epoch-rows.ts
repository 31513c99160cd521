import { Contention, type Database } from '../core/database.js';
import type { Clause, Row, Session } from '../dialects/dialect.js';
import type { Cause, Epoch } from './epoch.js';

/**
 * Reads and writes segmint_epochs. Every write sets `written_ms` from the database's clock, so a write that the
 * database saw later than that was somebody's restore.
 */
export class EpochRows {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async read(sql: Session, generation: string): Promise<Epoch | undefined> {
    return (await sql.rows('SELECT * FROM segmint_epochs WHERE generation = ?', [generation])).map(toEpoch)[0];
  }

  /** `latest` and the epochs that led to it, the newest first. */
  async history(sql: Session, latest: Epoch): Promise<Epoch[]> {
    const rows = latest.previous ? await sql.rows('SELECT * FROM segmint_epochs') : [];
    const byGeneration = new Map<string | undefined, Epoch>(rows.map(toEpoch).map((one) => [one.generation, one]));
    const history = [];
    for (let epoch: Epoch | undefined = latest; epoch; epoch = byGeneration.get(epoch.previous)) {
      history.push(epoch);
      byGeneration.delete(epoch.generation);
    }
    return history;
  }

  /** False if another process was first. */
  insert(sql: Session, epoch: Omit<Epoch, 'aliveMs' | 'writtenMs'>): Promise<boolean> {
    const { generation, previous = null, stamp, tagStamp, lineage, cause, sinceMs, noticedMs, doubtedMs } = epoch;
    return this.#database.create(
      sql,
      `INSERT INTO segmint_epochs (generation, previous_generation, stamp, tag_stamp, lineage, cause, is_settled,
        since_ms, noticed_ms, doubted_ms, alive_ms, written_ms)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ${this.#database.dialect.nowMsSql})`,
      [
        generation,
        previous,
        stamp,
        tagStamp,
        lineage,
        cause,
        Number(epoch.isSettled),
        sinceMs,
        noticedMs,
        doubtedMs,
        noticedMs,
      ],
    );
  }

  /** Changes an epoch that is not settled, and is still as it was read. */
  async revise(sql: Session, epoch: Epoch, cause: Cause, isSettled: boolean): Promise<Epoch> {
    const doubtedMs = isSettled && cause !== 'vouched' ? epoch.noticedMs : epoch.doubtedMs;
    const changed = await this.update(
      sql,
      epoch,
      ['cause = ?, is_settled = ?, doubted_ms = ?', [cause, Number(isSettled), doubtedMs]],
      ['cause = ? AND is_settled = 0', [epoch.cause]],
    );
    if (!changed) throw new Contention('the epoch');
    return { ...epoch, cause, isSettled, doubtedMs };
  }

  async update(sql: Session, { generation }: Epoch, set?: Clause, where?: Clause): Promise<boolean> {
    const changed = await sql.change(
      `UPDATE segmint_epochs SET ${set ? `${set[0]}, ` : ''}written_ms = ${this.#database.dialect.nowMsSql}
        WHERE generation = ?${where ? ` AND ${where[0]}` : ''}`,
      [...(set?.[1] ?? []), generation, ...(where?.[1] ?? [])],
    );
    return changed > 0;
  }
}

function toEpoch(row: Row): Epoch {
  return {
    generation: String(row.generation),
    previous: row.previous_generation?.toString(),
    stamp: String(row.stamp),
    tagStamp: String(row.tag_stamp),
    lineage: String(row.lineage),
    cause: row.cause as Cause,
    isSettled: Number(row.is_settled) !== 0,
    sinceMs: Number(row.since_ms),
    noticedMs: Number(row.noticed_ms),
    doubtedMs: Number(row.doubted_ms),
    aliveMs: Number(row.alive_ms),
    writtenMs: Number(row.written_ms),
  };
}
