import { hasCode, SegmintError } from '../../errors.js';
import { isTagName } from '../../limits.js';
import { type DecodedId, Numbering, type Span } from '../../numbering/numbering.js';
import type { Lease, LeaseSize } from '../../range.js';
import type { Database } from '../core/database.js';
import type { Session } from '../dialects/dialect.js';
import type { Observation } from '../epochs/epoch.js';
import type { Epochs } from '../epochs/epochs.js';
import type { StoreRecord } from '../core/store-record.js';
import { sliverOf } from '../tags/cut-block.js';
import { stampBefore } from '../tags/doubts.js';
import type { RewindGuard } from '../tags/rewind-guard.js';
import { newTagRow, type TagRow, type TagRows, unknownTag } from '../tags/tag-rows.js';
import { describeTag, rowFor, type Tag, type TagSettings } from '../tags/tag-settings.js';
import { Tags } from '../tags/tags.js';
import { checkNumbered, checkUnchanged, fixed, isNumbered } from './numbered-settings.js';
import type { Numberings } from './numberings.js';
import { counterName, isPlaceholder, PLACEHOLDER } from './row-names.js';

/** Covers the difference between the clocks of a database and of the one that took over from it. */
const CLOCK_MARGIN_MS = 60_000;

/** The counter that a daily or scrambled tag draws from at this moment. */
interface Current {
  readonly numbering: Numbering;
  readonly span: Span;
  readonly name: string;
  readonly nowMs: number;
}

/** Tags of every kind. A daily or scrambled one is a rule over plain counters, which are guarded like any other. */
export class AllTags extends Tags {
  readonly #database: Database;
  readonly #record: StoreRecord;
  readonly #epochs: Epochs;
  readonly #rows: TagRows;
  readonly #guard: RewindGuard;
  readonly #numberings: Numberings;
  /** The name of the counter that each was last found to draw from. */
  readonly #lastCounters = new Map<string, string>();

  constructor(
    database: Database,
    record: StoreRecord,
    epochs: Epochs,
    rows: TagRows,
    guard: RewindGuard,
    numberings: Numberings,
  ) {
    super(database, record, epochs, rows, guard);
    this.#database = database;
    this.#record = record;
    this.#epochs = epochs;
    this.#rows = rows;
    this.#guard = guard;
    this.#numberings = numberings;
  }

  override async list(tags?: readonly string[]): Promise<Tag[]> {
    const rows = (await super.list(tags)).filter(({ tag }) => isTagName(tag));
    if (!rows.some(isPlaceholder)) return rows;
    return this.#database.run(async (sql) => {
      const [{ nowMs }, rules] = [await this.#record.read(sql), await this.#numberings.list(sql)];
      const described = rows.filter((row) => !isPlaceholder(row));
      for (const placeholder of rows.filter(isPlaceholder)) {
        const { tag } = placeholder;
        const rule = rules.get(tag);
        if (!rule) continue;
        const numbering = this.#numberings.recall(tag) ?? new Numbering(tag, rule);
        const span = await this.#spanAt(sql, numbering, nowMs);
        const row = (await this.#rows.readOne(sql, counterName(tag, span.date))) ?? counterRow(placeholder, span);
        described.push(describe(numbering, describeTag(row)));
      }
      return described.sort((a, b) => (a.tag < b.tag ? -1 : 1));
    });
  }

  override async get(tag: string): Promise<Tag> {
    const stored = await super.get(tag);
    if (!isPlaceholder(stored)) return stored;
    const { numbering, name } = await this.#current(tag);
    return describe(numbering, await super.get(name));
  }

  /** Creates the tag, or brings into line what can change. */
  async put(tag: string, settings: TagSettings): Promise<Tag> {
    const { step, ordered, neverUsed } = settings;
    const { start, max, ...asked } = rowFor(tag, settings);
    const daily = isNumbered(settings) ? checkNumbered(tag, settings) : undefined;
    // Of two that make one name at once, this decides whether it is a plain tag.
    await this.create({ ...asked, start, max, ...(isNumbered(settings) && PLACEHOLDER) }, neverUsed);
    const stored = await this.#database.run(async (sql) => this.#guard.recall(tag) ?? this.#rows.readOne(sql, tag));
    if (!stored || !isPlaceholder(stored)) {
      if (isNumbered(settings)) throw fixed(tag, `is not ${daily ? 'daily' : 'scrambled'}`);
      return this.adjust(tag, settings);
    }

    const known = await this.#database.run((sql) =>
      isNumbered(settings)
        ? this.#numberings.create(sql, tag, { daily, start, max }, settings.scrambled ?? false)
        : this.#numberings.load(sql, tag),
    );
    if (!known) throw fixed(tag, 'is daily or scrambled');
    checkUnchanged(tag, known.rule, settings);
    const placeholder = await this.adjust(tag, { step, ordered });
    const { nowMs } = await this.#database.run((sql) => this.#record.read(sql));
    if (!daily || neverUsed) await this.create(counterRow(placeholder, known.numbering.spanAt(nowMs)), neverUsed);
    return describe(known.numbering, await this.adjust((await this.#current(tag)).name, { step }));
  }

  /** The counters of a scrambled tag's lease are still to be scrambled. */
  override async lease(tag: string, size: LeaseSize, onAttempt?: () => void): Promise<Lease> {
    if (!this.#numberings.recall(tag)) return super.lease(tag, size, onAttempt);
    const current = await this.#current(tag);
    const { span, name, nowMs } = current;
    const lease = await super.lease(name, size, onAttempt).catch((error: unknown) => {
      if (hasCode(error, 'SEGMINT_UNKNOWN_TAG'))
        throw new SegmintError('SEGMINT_UNAVAILABLE', `The counter of tag "${tag}" was lost a moment ago`);
      throw hasCode(error, 'SEGMINT_EXHAUSTED') ? exhausted(current) : error;
    });
    return span.date === undefined ? lease : { ...lease, day: span.date, expiresInMs: span.endMs - nowMs };
  }

  override async raiseFloor(tag: string, to: bigint): Promise<number> {
    if (!isPlaceholder(await super.get(tag))) return super.raiseFloor(tag, to);
    const { span, name } = await this.#current(tag);
    if (to <= span.max) return super.raiseFloor(name, to);
    throw new SegmintError(
      'SEGMINT_CONFLICT',
      `${to} is past ${span.date ? "today's" : 'the'} last ID of tag "${tag}", ${span.max}`,
    );
  }

  async decode(tag: string, id: bigint): Promise<DecodedId> {
    await this.get(tag);
    const numbering = this.#numberings.recall(tag);
    if (numbering) return numbering.decode(id);
    throw new SegmintError('SEGMINT_CONFLICT', `Tag "${tag}" is neither scrambled nor daily, so its IDs hide nothing`);
  }

  /** The rule of a daily or scrambled tag, once `get` has been called for it. */
  numberingOf(tag: string): Numbering | undefined {
    return this.#numberings.recall(tag);
  }

  /** The tag as this process last saw it. */
  recall(tag: string): Tag | undefined {
    const [row, numbering] = [this.recallCounter(tag), this.#numberings.recall(tag)];
    return row && (numbering ? describe(numbering, describeTag(row)) : describeTag(row));
  }

  /** The most of a day's numbers that a client may hold ahead of need. */
  spareLimit(tag: string): number {
    const row = this.recallCounter(tag);
    return row ? Math.max(1, sliverOf(row)) : 1;
  }

  /** The row that the tag last drew from, as this process saw it. */
  recallCounter(tag: string): TagRow | undefined {
    const row = this.#guard.recall(this.#lastCounters.get(tag) ?? tag);
    return row && !isPlaceholder(row) ? row : undefined;
  }

  /** The database's clock says which day it is, so that all nodes agree whatever theirs say. */
  #current(tag: string): Promise<Current> {
    return this.#database.run(async (sql) => {
      const seen = await this.#epochs.assume(sql);
      const [known, placeholder] = [await this.#numberings.load(sql, tag), this.#guard.recall(tag)];
      if (!known || !placeholder) throw unknownTag(tag);
      const span = await this.#spanAt(sql, known.numbering, seen.nowMs);
      const name = counterName(tag, span.date);
      // The guard puts back a counter that this process knew.
      if (!this.#guard.recall(name) && !(await this.#rows.readOne(sql, name))) {
        if (span.date === undefined) throw unknownTag(tag);
        await this.#beginDay(sql, span, placeholder, seen);
      }
      this.#lastCounters.set(tag, name);
      return { numbering: known.numbering, span, name, nowMs: seen.nowMs };
    });
  }

  async #spanAt(sql: Session, numbering: Numbering, nowMs: number): Promise<Span> {
    const span = numbering.spanAt(nowMs);
    const next = numbering.nearSpanAfter(span, nowMs);
    return next && (await this.#rows.readOne(sql, counterName(numbering.tag, next.date))) ? next : span;
  }

  /** A restore earlier in the day may have taken the day's counter with it. Then the new one skips before it is used. */
  async #beginDay(sql: Session, span: Span, known: TagRow, seen: Observation): Promise<void> {
    const placeholder = (await this.#rows.readOne(sql, known.tag)) ?? known;
    await this.#epochs.confirm(sql, seen);
    const stamp = stampBefore(await this.#epochs.history(sql, seen), span.startMs - CLOCK_MARGIN_MS);
    await this.#rows.insertSettings(sql, { ...counterRow(placeholder, span), stamp, markMs: seen.nowMs });
  }
}

function counterRow({ tag, step, ordered }: Pick<Tag, 'tag' | 'step' | 'ordered'>, { date, start, max }: Span): TagRow {
  return { ...newTagRow(counterName(tag, date), start, step), max, ordered };
}

function describe({ tag, daily, scrambled }: Numbering, counter: Tag): Tag {
  return { ...counter, tag, ...(daily && { daily }), ...(scrambled && { scrambled }) };
}

function exhausted({ numbering: { tag }, span }: Current): SegmintError {
  const left =
    span.date === undefined
      ? `IDs left below its max, ${span.max}`
      : `numbers left for today, ${span.date}. The next day begins at ${new Date(span.endMs).toISOString()}`;
  return new SegmintError('SEGMINT_EXHAUSTED', `Tag "${tag}" has too few ${left}`);
}
