import type { ColumnFacts } from '../../../mysql/protocol/column.js';
import { unsignedFlag } from '../../../mysql/protocol/constants.js';
import mysql from 'mysql2';
import { quoteName } from '../../../mysql/quote.js';
import { asText } from '../../backend/link.js';
import type { Source } from '../../backend/source.js';

/** Values as the server prints them, by the names of their columns. */
export type Row = Record<string, string | null>;

export interface ReportColumn {
  readonly name: string;
  /** As in DDL. */
  readonly type: string;
}

/** What a server says about a database, or what it would say about the logical one. */
export interface Report {
  readonly columns: readonly ReportColumn[];
  readonly rows: Row[];
}

const { Types } = mysql;
const integerTypes = new Map<number | undefined, string>([
  [Types.TINY, 'TINYINT'],
  [Types.SHORT, 'SMALLINT'],
  [Types.LONG, 'INT'],
  [Types.LONGLONG, 'BIGINT'],
]);
/** Their values are compared by letter case, as the names of tables are. */
const exactColumns = /^(Tables_in_.*|Table|Database|View)$/;

/** `before` is a SET to run first. It stays on its connection, so that is one of the router's own. */
export async function ask(
  source: Source,
  sql: string,
  { before }: { before?: string | undefined } = {},
): Promise<Report> {
  const link = await source.acquire(before ? 'control' : 'statement');
  try {
    if (before) await link.query(before);
    const [rows, fields] = await link.query<(string | null)[][]>(sql, asText);
    const columns = fields.map(({ facts }) => columnOf(facts));
    return {
      columns,
      rows: rows.map((row) => Object.fromEntries(columns.map(({ name }, at) => [name, row[at] ?? null]))),
    };
  } finally {
    link.release();
  }
}

export function textColumn(name: string, type = 'VARCHAR(1024)'): ReportColumn {
  return { name, type: `${type} COLLATE ${exactColumns.test(name) ? 'utf8mb4_bin' : 'utf8mb4_general_ci'}` };
}

function columnOf({ name, columnType, flags, decimals, columnLength = 0 }: ColumnFacts): ReportColumn {
  const integer = integerTypes.get(columnType);
  if (integer) return { name, type: integer + (Number(flags) & unsignedFlag ? ' UNSIGNED' : '') };
  if (columnType === Types.DATETIME || columnType === Types.TIMESTAMP) return { name, type: `DATETIME(${decimals})` };
  if (columnType === Types.DOUBLE || columnType === Types.FLOAT) return { name, type: 'DOUBLE' };
  return textColumn(name, columnType === Types.VAR_STRING && columnLength < 4096 ? undefined : 'LONGTEXT');
}

/**
 * A report as a derived table, so that MySQL evaluates the caller's query over it and makes the caller's rows. The
 * LIMIT has it stored once, and not read again for each row of a join.
 */
export function reportSql({ columns, rows }: Report): string {
  const json = JSON.stringify(rows.map((row) => columns.map((column) => valueIn(row, column))));
  const definitions = columns.map(({ name, type }, at) => `${quoteName(name)} ${type} PATH '$[${at}]'`);
  // Hexadecimal reads alike in every SQL mode and character set.
  const document = `CONVERT(x'${Buffer.from(json).toString('hex')}' USING utf8mb4)`;
  return `(SELECT * FROM JSON_TABLE(${document}, '$[*]' COLUMNS (${definitions.join(', ')})) AS segmint_report LIMIT ${rows.length + 1})`;
}

function valueIn(row: Row, { name, type }: ReportColumn): unknown {
  return type === 'json' ? JSON.parse(row[name] ?? 'null') : (row[name] ?? null);
}

export function selectAll(report: Report): string {
  return `SELECT * FROM ${reportSql(report)} AS segmint_report`;
}

export function sortedBy(rows: Row[], column: string): Row[] {
  return rows.toSorted((a, b) => Buffer.compare(Buffer.from(a[column] ?? ''), Buffer.from(b[column] ?? '')));
}
