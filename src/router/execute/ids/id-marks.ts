import { randomBytes } from 'node:crypto';
import type { Database } from '../../../mysql/database.js';
import { isMysqlError } from '../../../mysql/errors.js';
import { quoteValue } from '../../../mysql/quote.js';

/** From `low` to `high`, both included. */
export interface IdSpan {
  readonly low: bigint;
  readonly high: bigint;
}

/** Where callers have supplied IDs in one table. No router may give a row a generated ID from there unchecked. */
export interface Marks {
  readonly version: number;
  /** Changes when the table's numbering starts again. It is part of an automatic tag's name. */
  readonly era: string;
  /** Any ID below this may have been supplied. */
  readonly floor: bigint;
  /** So may these, which lie ahead of a tag that can't be moved past them. */
  readonly ahead: IdSpan | undefined;
}

export const noMarks: Marks = { version: 0, era: '', floor: 0n, ahead: undefined };

export function overlap(a: IdSpan, b: IdSpan | undefined): boolean {
  return b !== undefined && a.low <= b.high && b.low <= a.high;
}

export function isMarked({ floor, ahead }: Marks, span: IdSpan): boolean {
  return span.low < floor || overlap(span, ahead);
}

/** Undefined for no IDs. */
export function spanOf(ids: readonly bigint[]): IdSpan | undefined {
  let [low, high] = [ids[0], ids[0]];
  if (low === undefined || high === undefined) return undefined;
  for (const id of ids) {
    if (id < low) low = id;
    else if (id > high) high = id;
  }
  return { low, high };
}

export type SpanRow = Record<'low' | 'high', string | null>;

export function spanIn({ low, high }: SpanRow): IdSpan | undefined {
  return low === null || high === null ? undefined : { low: BigInt(low), high: BigInt(high) };
}

export function spanSql(span: IdSpan | undefined): string {
  return span ? `${span.low}, ${span.high}` : 'NULL, NULL';
}

const tableOptions = 'ENGINE = InnoDB CHARSET = utf8mb4 COLLATE = utf8mb4_bin';

const createTables = `CREATE TABLE IF NOT EXISTS segmint_id_marks (
    name VARCHAR(64) PRIMARY KEY, version BIGINT NOT NULL, era VARCHAR(16) NOT NULL, floor DECIMAL(20) NOT NULL,
    low DECIMAL(20), high DECIMAL(20)
  ) ${tableOptions};
  CREATE TABLE IF NOT EXISTS segmint_id_holders (
    name VARCHAR(64), router VARCHAR(16), version BIGINT NOT NULL, low DECIMAL(20), high DECIMAL(20),
    seen DATETIME(3) NOT NULL, PRIMARY KEY (name, router)
  ) ${tableOptions}`;

/** Runs SQL over those two tables, which are made at their first use. */
export function withIdTables<Rows>(source: Database, sql: string): Promise<Rows> {
  return source.control<Rows>(sql).catch(async (error) => {
    if (!isMysqlError(error, 'ER_NO_SUCH_TABLE')) throw error;
    await source.control(createTables);
    return source.control<Rows>(sql);
  });
}

/** Runs the statements `before`, and then reads the marks of some tables. */
export async function readMarks(
  source: Database,
  names: readonly string[],
  before: readonly string[] = ['DO 0'],
): Promise<Map<string, Marks>> {
  const read = `SELECT * FROM segmint_id_marks WHERE name IN (${names.map(quoteValue)})`;
  type Row = SpanRow & Record<'name' | 'version' | 'era' | 'floor', string>;
  const results = await withIdTables<Row[][]>(source, [...before, read].join(';'));
  return new Map(
    results
      .at(-1)
      ?.map((row) => [
        row.name,
        { version: Number(row.version), era: row.era, floor: BigInt(row.floor), ahead: spanIn(row) },
      ]),
  );
}

/** Adds to a table's marks. */
export function raisingSql(name: string, { floor, ahead }: Pick<Marks, 'floor' | 'ahead'>): string {
  const wider = ahead
    ? `, low = LEAST(IFNULL(low, ${ahead.low}), ${ahead.low}), high = GREATEST(IFNULL(high, 0), ${ahead.high})`
    : '';
  return `${insertionSql(name, { ...noMarks, version: Date.now(), floor, ahead })}
    version = ${nextVersion()}, floor = GREATEST(floor, ${floor})${wider}`;
}

/** Begins a new era, with no marks or those `from` another name. Of routers that each begin a table's `first`, only one does. */
export function restartingSql(
  name: string,
  { first = false, from = noMarks }: { first?: boolean; from?: Marks | undefined } = {},
): string {
  const marks = { ...from, version: Date.now(), era: randomBytes(6).toString('hex') };
  return replacingSql(name, marks, first ? "era = ''" : 'TRUE', nextVersion());
}

/** Brings another source's copy up to date. */
export function copyingSql(name: string, marks: Marks): string {
  return replacingSql(name, marks, `version < ${marks.version}`, String(marks.version));
}

/** By the clock too, so that routers notice a change to marks that have been restored from a backup. */
function nextVersion(): string {
  return `GREATEST(version + 1, ${Date.now()})`;
}

function replacingSql(name: string, marks: Marks, condition: string, version: string): string {
  const { era, floor, ahead } = marks;
  const values = `era = '${era}', floor = ${floor}, low = ${ahead?.low ?? 'NULL'}, high = ${ahead?.high ?? 'NULL'}`;
  return `${insertionSql(name, marks)} name = name;
    UPDATE segmint_id_marks SET version = ${version}, ${values} WHERE name = ${quoteValue(name)} AND ${condition}`;
}

function insertionSql(name: string, { version, era, floor, ahead }: Marks): string {
  return `INSERT INTO segmint_id_marks VALUES (${quoteValue(name)}, ${version}, '${era}', ${floor}, ${spanSql(ahead)})
    ON DUPLICATE KEY UPDATE`;
}
