import type { Clock } from '../../clock.js';
import { Contention, type Database } from '../core/database.js';
import type { Telemetry } from '../core/telemetry.js';
import type { Session } from '../dialects/dialect.js';
import { CAUSES, isAtLeast, type Observation } from '../epochs/epoch.js';
import type { Epochs } from '../epochs/epochs.js';
import { doubtsOf, stampForNewTag } from './doubts.js';
import { skipTarget } from './skip-target.js';
import { TagMemories } from './tag-memory.js';
import { type TagChange, type TagRow, type TagRows, unknownTag, VOID_STAMP } from './tag-rows.js';
import { readUsage, type Usage, usageAfter, writeUsage } from './usage.js';

/**
 * A counter that is at least where this process left it can only have come from a backup made since then. No backup is
 * made and restored in this time, on a connection that stays open, so an ordered tag is checked no more often.
 */
const RECHECK_MS = 100;
const REPORT_ORDERED_MS = 1000;

/** `swap` needs the row as it was read, `raise` lets others lease meanwhile, and `add` leases from wherever they got. */
export type Move = { swap: TagChange } | { raise: TagChange } | { add: bigint };
export type Decide = (row: TagRow) => Move | undefined;

interface Moved {
  readonly before: TagRow;
  readonly after: TagRow;
}

/**
 * The only way that a counter is moved. It trusts a counter that carries the stamp of the present epoch and is no
 * lower than it is known to have been. Any other is first skipped forward.
 */
export class RewindGuard {
  readonly memories = new TagMemories();
  readonly #database: Database;
  readonly #epochs: Epochs;
  readonly #rows: TagRows;
  readonly #telemetry: Telemetry;
  readonly #clock: Clock;

  constructor(database: Database, epochs: Epochs, rows: TagRows, telemetry: Telemetry, clock: Clock) {
    this.#database = database;
    this.#epochs = epochs;
    this.#rows = rows;
    this.#telemetry = telemetry;
    this.#clock = clock;
  }

  recall(tag: string): TagRow | undefined {
    return this.memories.get(tag)?.row;
  }

  /** A counter has been at least as high as its floor, which this node can then vouch for. */
  noteFloor(tag: string, floor: bigint): void {
    const row = this.recall(tag);
    if (!row || floor <= row.floor) return;
    const counter = highestOf(row.counter, floor);
    this.memories.note({ ...row, floor, counter, mark: counter }, this.#clock.monotonicMs());
  }

  /**
   * One attempt at the move that `decide` makes of a trusted row. If it throws, the move must not be used. `settings`
   * are written with the skip, if one is due, so that a new `max` bounds it.
   */
  async change(
    sql: Session,
    tag: string,
    decide: Decide,
    settings?: (row: TagRow) => TagChange | undefined,
  ): Promise<Moved> {
    const atMs = this.#clock.monotonicMs();
    // Each of these is taken before the row, so that a lease in between can't look like a rewind.
    const known = this.recall(tag);
    const seen = await this.#epochs.assume(sql);
    const usage = await readUsage(sql, tag);
    const row = await this.#rows.readOne(sql, tag);
    if (!row?.stamp) return this.#enrol(sql, tag, row, seen);

    const highest = highestOf(row.counter, row.mark, usage?.reached ?? 0n, known?.counter ?? 0n);
    const isSound = row.stamp === seen.epoch.tagStamp && row.counter === highest;
    const sound = isSound ? row : await this.#skip(sql, row, { highest, usage, seen }, settings);
    const move = decide(sound);
    const moved = move ? await this.#move(sql, sound, move, seen.nowMs) : { before: sound, after: sound };
    const { before, after } = moved;

    const leased = move && !('raise' in move) ? Number(after.counter - before.counter) : 0;
    const unreported = (this.memories.get(tag)?.unreported ?? 0) + leased;
    const next = usageAfter(usage, after.counter, unreported, seen.nowMs);
    const canWait = move && 'add' in move && usage && Math.abs(seen.nowMs - usage.usedMs) < REPORT_ORDERED_MS;
    const isDue = after.counter !== row.counter && !canWait;
    if (isDue) await writeUsage(this.#database, sql, tag, next, !usage);
    // Asked after the move and on its connection: a restore may have come between the read and the move.
    await this.#epochs.confirm(sql, seen);

    const memory = this.memories.note(after, this.#clock.monotonicMs());
    memory.blockIds = next.blockIds;
    memory.unreported = isDue ? 0 : unreported;
    memory.checked = after.ordered && after.foreignKey === undefined ? { atMs, sql, seen } : undefined;
    return moved;
  }

  /** `{ add: span }` in one statement, for an ordered tag that was checked a moment ago. Undefined if it needs `change`. */
  async addUnread(sql: Session, tag: string, span: bigint): Promise<Moved | undefined> {
    const memory = this.memories.get(tag);
    if (memory?.checked?.sql !== sql) return undefined;
    const { atMs, seen } = memory.checked;
    const isRecent = (): boolean => this.#clock.monotonicMs() - atMs < RECHECK_MS && this.#epochs.isCurrent(seen);
    if (!isRecent() || memory.row.stamp !== seen.epoch.tagStamp) return undefined;
    const moved = await this.#move(sql, memory.row, { add: span }, seen.nowMs).catch((error: unknown) => {
      if (error instanceof Contention) return undefined;
      throw error;
    });
    if (!moved) return undefined;
    if (!isRecent()) await this.#epochs.confirm(sql, seen);
    this.memories.note(moved.after, this.#clock.monotonicMs()).unreported += Number(span);
    return moved;
  }

  /** Writes the row of a tag that the store doesn't have. False if it has one after all. */
  async insert(sql: Session, row: TagRow, seen: Observation, { isNeverUsed = false } = {}): Promise<boolean> {
    const stamp = isNeverUsed ? seen.epoch.tagStamp : stampForNewTag(await this.#epochs.history(sql, seen), seen.nowMs);
    return this.#rows.insertSettings(sql, { ...row, stamp, markMs: seen.nowMs });
  }

  /** Gives the store back a tag that it has lost, as this process last saw it. */
  async putBack(sql: Session, known: TagRow): Promise<void> {
    if (!(await this.#rows.insertSettings(sql, { ...known, stamp: VOID_STAMP }))) return;
    this.#telemetry.rewind('lost_tag', `tag "${known.tag}" was put back`, { tag: known.tag });
  }

  async #move(sql: Session, before: TagRow, move: Move, markMs: number): Promise<Moved> {
    if ('swap' in move) return { before, after: await this.#rows.swap(sql, before, { ...move.swap, markMs }) };
    if ('raise' in move) return { before, after: await this.#rows.raise(sql, before, { ...move.raise, markMs }) };
    const after = await this.#rows.add(sql, before, move.add, markMs);
    return { before: { ...after, counter: after.counter - move.add }, after };
  }

  async #skip(
    sql: Session,
    row: TagRow,
    { highest, usage, seen }: { highest: bigint; usage: Usage | undefined; seen: Observation },
    settings: ((row: TagRow) => TagChange | undefined) | undefined,
  ): Promise<TagRow> {
    const { tag } = row;
    const doubts = doubtsOf(row, await this.#epochs.history(sql, seen), row.counter < highest, seen.nowMs);
    // A skip for an epoch that has ended would be followed by a second.
    await this.#epochs.confirm(sql, seen);
    const changed = settings?.({ ...row, counter: highest });
    const counter = skipTarget({ ...row, ...changed, counter: highest }, usage, doubts);
    const floor = highestOf(row.floor, this.recall(tag)?.floor ?? 0n);

    const gravest = doubts.reduce((a, b) => (isAtLeast(a.cause, b.cause) ? a : b));
    const isOwnFinding = gravest.cause === 'lost' && row.stamp === seen.epoch.tagStamp;
    const [from, to] = [String(row.counter), String(counter)];
    const log = (did: string): void => {
      const reason = isOwnFinding ? 'counter' : CAUSES[gravest.cause];
      if (from !== to) this.#telemetry.rewind(reason, `tag "${tag}" ${did} from ${from} to ${to}`, { tag, from, to });
    };
    const change = { ...changed, counter, floor, stamp: seen.epoch.tagStamp, markMs: seen.nowMs };
    const skipped = await this.#rows.swap(sql, row, change).catch((error: unknown) => {
      // With no reply, the skip may be in the store, and the next attempt would find nothing to say.
      if (!(error instanceof Contention) && this.#database.dialect.kindOf(error) === 'other') log('may have skipped');
      throw error;
    });
    log('skipped');
    return skipped;
  }

  /** Writes the row of a tag that the store has lost, or that is new in a foreign table; the attempt starts again. */
  async #enrol(sql: Session, tag: string, foreign: TagRow | undefined, seen: Observation): Promise<never> {
    const known = this.recall(tag);
    // This also waits out a restore in progress, whose own INSERT must not meet ours.
    await this.#epochs.confirm(sql, seen);
    if (known) await this.putBack(sql, known);
    else if (foreign) await this.insert(sql, foreign, seen);
    // A foreign row is its owner's to delete. If it is added again, the mark keeps it from starting low.
    if (!foreign && (!known || known.foreignKey)) throw unknownTag(tag);
    throw new Contention(`tag "${tag}"`);
  }
}

function highestOf(...values: bigint[]): bigint {
  return values.reduce((a, b) => (b > a ? b : a));
}
