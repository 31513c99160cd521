import { sleep } from '../../waiting.js';
import type { Database } from '../core/database.js';
import type { StoreRecord } from '../core/store-record.js';
import type { Session } from '../dialects/dialect.js';
import { isPlaceholder, ownerOf } from '../numbered/row-names.js';
import type { TagRow, TagRows } from '../tags/tag-rows.js';
import { describeTag } from '../tags/tag-settings.js';
import { extendTrace, type Trace } from './trace.js';

export const SAMPLE_MS = 5000;
/** Only the fullest tags are traced. */
export const MAX_TRACES = 500;
/** A sample reads every tag, so a store with many is sampled less often. */
const MS_FOR_EACH_TAG = 20;
/** No tag can have this name. Its row holds the time between samples. */
const TURN = '/';

export interface Traces {
  /** By the store's clock. Undefined before the first sample. */
  readonly sampledMs: number | undefined;
  readonly byTag: ReadonlyMap<string, Trace>;
}

/** Each tag's use over time. It is sampled from the counters, so it counts every lessee and costs a lease nothing. */
export class History {
  readonly #database: Database;
  readonly #record: StoreRecord;
  readonly #rows: TagRows;

  constructor(database: Database, record: StoreRecord, rows: TagRows) {
    this.#database = database;
    this.#record = record;
    this.#rows = rows;
  }

  async read(): Promise<Traces> {
    const stored = await this.#readAll();
    const traces = [...stored].filter(([tag]) => tag !== TURN);
    return {
      sampledMs: stored.get(TURN)?.sampledMs,
      byTag: new Map(traces.map(([tag, { samples }]) => [tag, JSON.parse(samples) as Trace])),
    };
  }

  /** Takes a sample, unless this node or another has lately. */
  async sampleIfDue(): Promise<void> {
    const nowMs = await this.#database.run((sql) => this.#takeTurn(sql));
    if (nowMs === undefined) return;
    const rows = await this.#database.run((sql) => this.#rows.read(sql));
    const stored = await this.#readAll();
    const intervalMs = Math.max(SAMPLE_MS, rows.length * MS_FOR_EACH_TAG);
    const wanted = new Map([[TURN, String(intervalMs)]]);
    for (const [tag, row] of fullestCounters(rows)) {
      const samples = stored.get(tag)?.samples;
      wanted.set(tag, JSON.stringify(extendTrace(samples ? (JSON.parse(samples) as Trace) : undefined, row, nowMs)));
    }
    for (const tag of new Set([...wanted.keys(), ...stored.keys()])) {
      const [old, samples] = [stored.get(tag), wanted.get(tag)];
      if (old?.samples === samples) continue;
      await this.#database.run<unknown>((sql) =>
        samples
          ? this.#write(sql, tag, old, nowMs, samples)
          : sql.change('DELETE FROM segmint_history WHERE tag = ?', [tag]),
      );
      // SQLite writes on this thread, and callers must not wait behind many.
      await sleep(1);
    }
  }

  /** Gives the store's time if it is this node's turn. */
  async #takeTurn(sql: Session): Promise<number | undefined> {
    const { nowMs } = await this.#record.read(sql);
    const [row] = await sql.rows('SELECT sampled_ms, samples FROM segmint_history WHERE tag = ?', [TURN]);
    // This waits out a restore in progress, whose own INSERT must not meet ours.
    if (!row) await this.#database.dialect.incarnation(sql, ['segmint_history']);
    const last = row && { sampledMs: Number(row.sampled_ms) };
    const intervalMs = Number(row?.samples ?? SAMPLE_MS);
    // Timers are never exact, and one that is a little early must not lose a whole turn.
    if (last && Math.abs(nowMs - last.sampledMs) < 0.9 * intervalMs) return undefined;
    return (await this.#write(sql, TURN, last, nowMs, String(intervalMs))) ? nowMs : undefined;
  }

  /** False if another node has written the row since it was read. */
  async #write(
    sql: Session,
    tag: string,
    old: { sampledMs: number } | undefined,
    nowMs: number,
    samples: string,
  ): Promise<boolean> {
    if (!old) return this.#database.insert(sql, 'segmint_history', { tag, sampled_ms: nowMs, samples });
    const update = 'UPDATE segmint_history SET sampled_ms = ?, samples = ? WHERE tag = ? AND sampled_ms = ?';
    return (await sql.change(update, [nowMs, samples, tag, old.sampledMs])) > 0;
  }

  async #readAll(): Promise<Map<string, { sampledMs: number; samples: string }>> {
    const rows = await this.#database.run((sql) => sql.rows('SELECT * FROM segmint_history'));
    return new Map(
      rows.map((row) => [String(row.tag), { sampledMs: Number(row.sampled_ms), samples: String(row.samples) }]),
    );
  }
}

/** Of a daily tag's counters, the latest. */
function fullestCounters(rows: TagRow[]): [tag: string, TagRow][] {
  const byName = rows.filter((row) => !isPlaceholder(row)).sort((a, b) => (a.tag < b.tag ? -1 : 1));
  return [...new Map(byName.map((row) => [ownerOf(row.tag).tag, row]))]
    .map(([tag, row]) => ({ tag, row, used: describeTag(row).used }))
    .sort((a, b) => b.used - a.used)
    .slice(0, MAX_TRACES)
    .map(({ tag, row }) => [tag, row]);
}
