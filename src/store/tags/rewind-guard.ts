import type { Clock } from '../../clock.js';
import { hasCode, SegmintError } from '../../errors.js';
import { Contention, type Database } from '../core/database.js';
import type { Session } from '../dialects/dialect.js';
import { skipTarget } from './skip-target.js';
import { stampOf, unsettledMs, type StoreRecord, type StoreState } from '../core/store-record.js';
import { TagMemory } from './tag-memory.js';
import { type TagChange, type TagRow, type TagRows, unknownTag, VOID_STAMP } from './tag-rows.js';
import type { Telemetry } from '../core/telemetry.js';

const MAX_TURNS = 32;

type Decide = (row: TagRow) => TagChange | undefined;

interface Swap {
  readonly before: TagRow;
  readonly after: TagRow;
}

/**
 * The only way that a counter is moved. It vouches for a counter that carries the stamp of the database's present
 * incarnation and is no lower than it is known to have been. Any other is first skipped forward.
 */
export class RewindGuard {
  readonly #database: Database;
  readonly #record: StoreRecord;
  readonly #rows: TagRows;
  readonly #telemetry: Telemetry;
  readonly #clock: Clock;
  readonly #memories = new Map<string, TagMemory>();
  #lastIncarnation = '';

  constructor(database: Database, record: StoreRecord, rows: TagRows, telemetry: Telemetry, clock: Clock) {
    this.#database = database;
    this.#record = record;
    this.#rows = rows;
    this.#telemetry = telemetry;
    this.#clock = clock;
  }

  recall(tag: string): TagRow | undefined {
    return this.#memories.get(tag)?.row;
  }

  remember(row: TagRow): void {
    const memory = this.#memories.get(row.tag) ?? new TagMemory(row);
    memory.note(row);
    this.#memories.set(row.tag, memory);
  }

  /**
   * One attempt at the change that `decide` makes of a vouched row. If it throws, the change must not be used.
   * With `guess`, the row is first taken to be as this process left it, which saves a read.
   */
  async change(sql: Session, tag: string, decide: Decide, { guess = false } = {}): Promise<Swap> {
    // Taken first, so that this process's own lease in between can't look like a rewind.
    const known = this.recall(tag);
    const state = await this.#record.read(sql);
    const stamp = stampOf(this.#lastIncarnation, state);
    const guessed = guess && known?.stamp === stamp ? await this.#swapUnread(sql, known, decide) : undefined;
    const swap = guessed ?? (await this.#readAndSwap(sql, tag, known?.counter ?? 0n, stamp, decide));
    // Asked after the swap and on its connection: a restore may have come between the read and the swap.
    if (stampOf(await this.#incarnation(sql), state) !== swap.before.stamp) throw new Contention('the database');
    this.remember(await this.#refreshMarkTime(sql, swap.after, state));
    return swap;
  }

  /** The stamp and time for a row that is written now. */
  async presentStamp(sql: Session): Promise<{ stamp: string; markMs: number }> {
    const incarnation = await this.#incarnation(sql);
    // Read second, so that the time is from within this incarnation.
    const state = await this.#record.read(sql);
    return { stamp: stampOf(incarnation, state), markMs: state.nowMs };
  }

  /**
   * Run at a node's start and after a rewind. It puts a foreign table's new rows under the guard, and gives the store
   * back what only this process knows, before a node that doesn't know leases.
   */
  async review(): Promise<void> {
    const known = [...this.#memories.values()].map(({ row }) => row);
    if (known.length === 0 && this.#record.opened.tagTable === 'native') return;
    const rows = await this.#database.run((sql) => this.#rows.read(sql));
    const unguarded = rows.filter(({ tag, stamp }) => !stamp && !this.recall(tag));
    const enrolment = unguarded.length > 0 ? await this.#database.run((sql) => this.#enrolmentStamp(sql)) : undefined;
    for (const row of unguarded) {
      await this.#database.run((sql) => this.#rows.insertSettings(sql, { ...row, ...enrolment! }));
    }

    const stored = new Map(rows.filter((row) => row.stamp).map((row) => [row.tag, row.counter]));
    const failures: unknown[] = [];
    for (const { tag } of known.filter(({ tag, counter }) => (stored.get(tag) ?? -1n) < counter)) {
      await this.#database.run((sql) => this.change(sql, tag, () => undefined)).catch((error) => failures.push(error));
    }
    const outage = failures.find((error) => hasCode(error, 'SEGMINT_UNAVAILABLE'));
    if (outage) throw outage;
  }

  /** A foreign row that is first met just after a rewind may have had leases that were lost with its settings. */
  async #enrolmentStamp(sql: Session): Promise<{ stamp: string; markMs: number }> {
    const present = await this.presentStamp(sql);
    return unsettledMs(await this.#record.observe(sql)) > 0 ? { ...present, stamp: VOID_STAMP } : present;
  }

  async #incarnation(sql: Session): Promise<string> {
    this.#lastIncarnation = await this.#database.dialect.incarnation(sql, this.#rows.tables);
    return this.#lastIncarnation;
  }

  async #readAndSwap(sql: Session, tag: string, seen: bigint, stamp: string, decide: Decide): Promise<Swap> {
    for (let turn = 1; ; turn++) {
      const row = await this.#rows.readOne(sql, tag);
      if (!row?.stamp) return this.#enrol(sql, tag, row);
      const before = isSound(row, seen, stamp) ? row : await this.#skipIfUnsound(sql, row, seen);
      const change = decide(before);
      try {
        return { before, after: change ? await this.#rows.swap(sql, before, change) : before };
      } catch (error) {
        // A busy ordered tag is never free. Nodes that try again at once take turns, and one that backed off would starve.
        if (!(error instanceof Contention && row.ordered && turn < MAX_TURNS)) throw error;
      }
    }
  }

  /** Only a swap that wins shows that the guess was right, so a refusal made from it counts for nothing. */
  async #swapUnread(sql: Session, before: TagRow, decide: Decide): Promise<Swap | undefined> {
    // A foreign row has settings that the swap doesn't compare.
    if (before.foreignKey !== undefined || before.counter < before.mark) return undefined;
    try {
      const change = decide(before);
      return change && { before, after: await this.#rows.swap(sql, before, change) };
    } catch (error) {
      if (error instanceof Contention || error instanceof SegmintError) return undefined;
      throw error;
    }
  }

  async #skipIfUnsound(sql: Session, row: TagRow, seen: bigint): Promise<TagRow> {
    const { stamp, markMs } = await this.presentStamp(sql);
    if (isSound(row, seen, stamp)) return row;
    if (this.#memories.get(row.tag)?.admitSkip(row, stamp, this.#clock.monotonicMs()) === false) {
      throw new Error('its address keeps switching between servers that all take writes');
    }
    const known = this.recall(row.tag)?.floor ?? 0n;
    const change = { counter: skipTarget(row, seen, markMs), floor: known > row.floor ? known : row.floor };
    const skipped = await this.#rows.swap(sql, row, { ...change, stamp, markMs });
    const [from, to] = [String(row.counter), String(skipped.counter)];
    const reason = row.stamp === stamp ? 'counter' : 'incarnation';
    this.#telemetry.rewind(reason, `tag "${row.tag}" skipped from ${from} to ${to}`, { tag: row.tag, from, to });
    return skipped;
  }

  /** Writes the row of a tag that the store has lost, or that is new in a foreign table; the attempt starts again. */
  async #enrol(sql: Session, tag: string, foreign: TagRow | undefined): Promise<never> {
    const known = this.recall(tag);
    const row = known ?? foreign;
    if (!row) throw unknownTag(tag);
    // This also waits out a restore in progress, whose own INSERT must not meet ours.
    const present = await this.#enrolmentStamp(sql);
    const inserted = await this.#rows.insertSettings(sql, { ...row, ...(known ? { stamp: VOID_STAMP } : present) });
    if (inserted && known) this.#telemetry.rewind('lost_tag', `tag "${tag}" was put back`, { tag });
    // A foreign row is its owner's to delete. If it is added again, the mark keeps it from starting low.
    if (!foreign && known?.foreignKey) throw unknownTag(tag);
    throw new Contention(`tag "${tag}"`);
  }

  /** Apart from the swap, which may land on a rewound row whose age is still needed for its skip. */
  async #refreshMarkTime(sql: Session, row: TagRow, { nowMs }: StoreState): Promise<TagRow> {
    if (Math.abs(nowMs - row.markMs) < 60_000) return row;
    await sql.change('UPDATE segmint_tags SET mark_ms = ? WHERE tag = ? AND mark_id = ?', [nowMs, row.tag, row.mark]);
    return { ...row, markMs: nowMs };
  }
}

function isSound(row: TagRow, seen: bigint, stamp: string): boolean {
  return row.stamp === stamp && row.counter >= row.mark && row.counter >= seen;
}
