import { SegmintError } from '../../errors.js';
import { foldName, isTagName, MAX_ID } from '../../limits.js';
import { Contention, type Database } from '../core/database.js';
import type { Clause, Parameter, Row, Session } from '../dialects/dialect.js';
import type { ForeignTagTable } from '../core/tag-table.js';
import { isNumberedRow } from '../numbered/row-names.js';

export interface TagRow {
  readonly tag: string;
  /** The first ID not yet leased. */
  readonly counter: bigint;
  readonly step: number;
  readonly increment: number;
  readonly remainder: number;
  readonly start: bigint;
  readonly max: bigint;
  readonly ordered: boolean;
  readonly floor: bigint;
  readonly mark: bigint;
  readonly markMs: number;
  /** Undefined for a row of Leaf's or tinyid's that Segmint has not met yet. */
  readonly stamp: string | undefined;
  /** The name as a foreign table spells it. */
  readonly foreignKey?: string;
}

export type TagChange = Partial<Pick<TagRow, 'counter' | 'step' | 'max' | 'floor' | 'markMs' | 'stamp'>>;

/** Matches no incarnation, so a row that carries it is skipped forward before its next lease. */
export const VOID_STAMP = 'void';

const PLAIN_TAG = { increment: 1, remainder: 0, max: MAX_ID, ordered: false, floor: 0n, markMs: 0, stamp: undefined };

export function newTagRow(tag: string, start: bigint, step: number): TagRow {
  return { ...PLAIN_TAG, tag, counter: start, start, mark: start, step };
}

export function unknownTag(tag: string): SegmintError {
  return new SegmintError('SEGMINT_UNKNOWN_TAG', `There is no tag "${tag}". Make it with "segmint tag create ${tag}"`);
}

/** Reads and writes tags as one kind of row, whichever table holds their counters. */
export class TagRows {
  readonly #database: Database;
  readonly #foreign: ForeignTagTable | undefined;

  constructor(database: Database, foreign: ForeignTagTable | undefined) {
    this.#database = database;
    this.#foreign = foreign;
  }

  /** The fraction keeps SQLite's sum from overflowing. */
  get foreignSumSql(): string | undefined {
    return this.#foreign && `SELECT SUM(max_id + 0.0) AS total FROM ${this.#foreign.name}`;
  }

  /** The named tags that exist, or all of them. */
  async read(sql: Session, tags?: readonly string[]): Promise<TagRow[]> {
    const among = (column: string): string => (tags ? `WHERE ${column} IN (${tags.map(() => '?').join(', ')})` : '');
    // The mark is read before a foreign counter, so that a lease in between can't look like a rewind.
    const own = (await sql.rows(`SELECT * FROM segmint_tags ${among('tag')}`, tags)).map(toTagRow);
    if (!this.#foreign) return own;

    const { name, keyColumn, strideSql, counterOffset } = this.#foreign;
    const select = `SELECT ${keyColumn} AS tag, max_id, step, ${strideSql} FROM ${name}`;
    // Outside ASCII, the column may fold case in another way, or be unable to hold the name at all.
    const rows = await (tags?.every((tag) => /^\p{ASCII}+$/u.test(tag))
      ? sql.rows(`${select} ${among(`LOWER(${keyColumn})`)}`, tags)
      : sql.rows(select));
    const settings = new Map(own.map((row) => [row.tag, row]));
    // Its collation may take "cafe" for "café", but a row must have one name only.
    const named = tags && new Set(tags);
    const foreignRows = rows
      .filter((row) => (named ? named.has(foldName(String(row.tag))) : isTagName(String(row.tag))))
      .map((row) => {
        const foreignKey = String(row.tag);
        const [tag, counter, step] = [foldName(foreignKey), BigInt(row.max_id!) + counterOffset, Number(row.step)];
        const stride = { increment: Math.max(1, Number(row.delta)), remainder: Number(row.remainder) };
        return { ...(settings.get(tag) ?? newTagRow(tag, counter, step)), ...stride, counter, step, foreignKey };
      });
    return [...own.filter(isNumberedRow), ...foreignRows.filter((row) => !isNumberedRow(row))];
  }

  async readOne(sql: Session, tag: string): Promise<TagRow | undefined> {
    const [row, twin] = await this.read(sql, [tag]);
    if (!twin) return row;
    const message = `"${row!.foreignKey}" and "${twin.foreignKey}" are two rows, but tags ignore case. Rename one`;
    throw new SegmintError('SEGMINT_CONFLICT', message);
  }

  /** False if the row exists, which is left as it is. */
  insertSettings(sql: Session, row: TagRow & { stamp: string }): Promise<boolean> {
    const columns = { tag: row.tag, start_id: row.start, is_ordered: Number(row.ordered), ...toColumns(row) };
    return this.#database.insert(sql, 'segmint_tags', columns);
  }

  async insertForeignCounter(sql: Session, { tag, counter, step, start }: TagRow): Promise<void> {
    if (!this.#foreign || isNumberedRow({ tag, start })) return;
    const { name, keyColumn, counterOffset, newRow } = this.#foreign;
    const maxId = counter - counterOffset;
    await this.#database.insert(sql, name, { [keyColumn]: tag, max_id: maxId, step, ...newRow(maxId) });
  }

  /** The floors of the named tags, or of all that have one. */
  async floors(sql: Session, tags?: readonly string[]): Promise<Map<string, bigint>> {
    const which = tags ? `tag IN (${tags.map(() => '?').join(', ')})` : 'floor_id > 0';
    const rows = await sql.rows(`SELECT tag, floor_id FROM segmint_tags WHERE ${which}`, tags);
    return new Map(rows.map((row) => [String(row.tag), BigInt(row.floor_id!)]));
  }

  /** The compare-and-swap: writes `change` only if the tag is still as `row` read it. */
  async swap(sql: Session, row: TagRow, change: TagChange): Promise<TagRow> {
    const next = { ...row, ...change, mark: change.counter ?? row.counter };
    if (this.#foreign && !isNumberedRow(row)) {
      const { name, keyColumn, counterOffset, onLeaseSql } = this.#foreign;
      const won = await sql.change(
        `UPDATE ${name} SET max_id = ?, step = ?, ${onLeaseSql} WHERE ${keyColumn} = ? AND max_id = ? AND step = ?`,
        [next.counter - counterOffset, next.step, row.foreignKey!, row.counter - counterOffset, row.step],
      );
      if (!won) throw new Contention(`tag "${row.tag}"`);
    }
    const columns = toColumns({ ...change, counter: next.counter });
    const assignments = Object.keys(columns).map((column) => `${column} = ?`);
    const won = await sql.change(
      `UPDATE segmint_tags SET ${assignments.join(', ')}
        WHERE tag = ? AND max_id = ? AND mark_id = ? AND last_id = ? AND floor_id = ? AND stamp = ?`,
      [
        ...Object.values(columns),
        row.tag,
        row.foreignKey === undefined ? row.counter : row.mark,
        row.mark,
        row.max,
        row.floor,
        row.stamp!,
      ],
    );
    if (!won) throw new Contention(`tag "${row.tag}"`);
    return next;
  }

  /**
   * Writes `change` even if others have leased since `row` was read, as they never stop doing on a busy ordered tag.
   * The counter ends at `change.counter` or above. A `max` that they have passed meanwhile is not written.
   */
  async raise(sql: Session, row: TagRow, { counter = row.counter, ...change }: TagChange): Promise<TagRow> {
    const next = { ...row, ...change, counter, mark: counter };
    const highest = next.max < row.max ? next.max + 1n : MAX_ID + 1n;
    if (this.#foreign && !isNumberedRow(row)) {
      const { name, keyColumn, counterOffset, onLeaseSql } = this.#foreign;
      const [to, from, until] = [counter - counterOffset, row.counter - counterOffset, highest - counterOffset];
      const won = await sql.change(
        `UPDATE ${name} SET ${atLeastSql('max_id')}, step = ?, ${onLeaseSql} WHERE ${keyColumn} = ? AND max_id BETWEEN ? AND ?`,
        [to, to, next.step, row.foreignKey!, from, until],
      );
      if (!won) throw new Contention(`tag "${row.tag}"`);
    }
    await this.#raiseOwn(sql, row, counter, change, highest);
    return next;
  }

  /**
   * Moves the counter on by `span` from wherever others have left it. Callers queue on the row's lock, so a distant
   * node gets its turn, where it would lose every swap.
   */
  async add(sql: Session, row: TagRow, span: bigint, markMs: number): Promise<TagRow> {
    const foreign = isNumberedRow(row) ? undefined : this.#foreign;
    const offset = foreign?.counterOffset ?? 0n;
    const bounds = [row.counter - offset, row.max + 1n - span - offset];
    const set: Clause = foreign ? [foreign.onLeaseSql, []] : ['mark_id = max_id + ?, mark_ms = ?', [span, markMs]];
    const which: Clause = foreign
      ? [`${foreign.keyColumn} = ?`, [row.foreignKey!]]
      : ['tag = ? AND stamp = ? AND last_id = ? AND max_id >= mark_id', [row.tag, row.stamp!, row.max]];
    const where: Clause = [`${which[0]} AND max_id BETWEEN ? AND ?`, [...which[1], ...bounds]];
    const sum = await sql.add({ table: foreign?.name ?? 'segmint_tags', by: span, set, where });
    if (sum === undefined) throw new Contention(`tag "${row.tag}"`);
    const counter = sum + offset;
    if (foreign) await this.#raiseOwn(sql, row, counter, { markMs }, MAX_ID + 1n);
    // Each lease copies the copy of the last, and for that a spread is over twice as slow.
    return Object.assign({}, row, { counter, mark: counter, markMs });
  }

  async #raiseOwn(sql: Session, row: TagRow, counter: bigint, change: TagChange, highest: bigint): Promise<void> {
    const columns = toColumns(change);
    const assignments = [
      atLeastSql('max_id'),
      atLeastSql('mark_id'),
      ...Object.keys(columns).map((column) => `${column} = ?`),
    ];
    const won = await sql.change(
      `UPDATE segmint_tags SET ${assignments.join(', ')}
        WHERE tag = ? AND max_id BETWEEN ? AND ? AND last_id = ? AND floor_id = ? AND stamp = ?`,
      [
        counter,
        counter,
        counter,
        counter,
        ...Object.values(columns),
        row.tag,
        row.mark,
        highest,
        row.max,
        row.floor,
        row.stamp!,
      ],
    );
    if (!won) throw new Contention(`tag "${row.tag}"`);
  }
}

function atLeastSql(column: string): string {
  return `${column} = CASE WHEN ${column} > ? THEN ${column} ELSE ? END`;
}

function toColumns({ counter, step, max, floor, markMs, stamp }: TagChange): Record<string, Parameter> {
  const columns = { max_id: counter, mark_id: counter, step, last_id: max, floor_id: floor, mark_ms: markMs, stamp };
  return Object.fromEntries(Object.entries(columns).filter(([, value]) => value !== undefined)) as Row;
}

/** Spelled out, since a row that starts as a spread of `newTagRow` takes several times the memory. */
function toTagRow(row: Row): TagRow {
  return {
    tag: String(row.tag),
    counter: BigInt(row.max_id!),
    step: Number(row.step),
    increment: 1,
    remainder: 0,
    start: BigInt(row.start_id!),
    max: BigInt(row.last_id!),
    ordered: Number(row.is_ordered) !== 0,
    floor: BigInt(row.floor_id!),
    mark: BigInt(row.mark_id!),
    markMs: Number(row.mark_ms),
    stamp: String(row.stamp),
  };
}
