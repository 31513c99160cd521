import { groupBy } from '../../../group-by.js';
import { freshStatistics } from '../../../mysql/information-schema.js';
import { quoteValue } from '../../../mysql/quote.js';
import { shardColumn } from '../../../mysql/shard-column.js';
import type { Source } from '../../backend/source.js';
import { logicalConstraintName } from '../../catalog/constraint-names.js';
import { nodeAt, type Table } from '../../catalog/table.js';
import { asWritten } from '../code/marks.js';
import type { Context } from '../context.js';
import { isReserved, type Names } from '../names.js';
import { ask, type Report, type Row, sortedBy } from './report.js';

/** A question that gives rows about each table. */
export interface Question {
  /** Its SQL, for the tables whose names pass a test such as `IN ('a', 'b')`. */
  sql(test: string): string;
  readonly tableColumn: string;
  /** The logical tables that matter, in any letter case. By default, all. */
  readonly only?: readonly string[] | undefined;
  /** Whether sizes and counters are wanted, which takes every shard. */
  readonly sums?: boolean;
}

/** Columns go by the same names in all of `information_schema`, and by a few more in SHOW. */
const databaseColumns = /(SCHEMA|SCHEMA_NAME|^DB|^DATABASE)$/i;
const tableColumns = /(TABLE_NAME|EVENT_OBJECT_TABLE|^TABLE)$/i;
const partColumns = /(CONSTRAINT_NAME|INDEX_NAME|^KEY_NAME|TRIGGER_NAME|^TRIGGER)$/i;
const codeColumns = /(STATEMENT|ROUTINE_DEFINITION|EVENT_DEFINITION|^CREATE (FUNCTION|PROCEDURE|EVENT))$/i;
export const summedColumns = /^(TABLE_ROWS|ROWS|DATA_LENGTH|INDEX_LENGTH|DATA_FREE)$/i;
export const greatestColumns = /^(AUTO_INCREMENT|UPDATE_TIME)$/i;

/** Each listed table answers by its first shard, wherever that is, and the others by themselves. */
export async function askTables({ sources, names }: Context, question: Question): Promise<Report> {
  const { tableColumn, only, sums } = question;
  const wanted = only && new Set(only.map((name) => name.toLowerCase()));
  const tables = names.tables.filter(({ name }) => wanted?.has(name.toLowerCase()) ?? true);
  const shards = tables.flatMap((table) =>
    (sums && table.kind === 'split' ? table.nodes : [nodeAt(table, 0)]).map((node, shard) => ({
      ...node,
      owner: table,
      shard,
    })),
  );
  const bySource = groupBy(shards, ({ source }) => source);
  const list = (all: readonly string[]): string => `IN (${['', ...all].map(quoteValue).join()})`;
  const askSource = async (source: Source): Promise<Report & { parts: Part[] }> => {
    const own = new Map(bySource.get(source.name)?.map((each) => [each.table, each]));
    const isFirst = source === sources.first;
    const others = [...names.layout.tables.values()].flatMap(({ nodes }) =>
      nodes.flatMap(({ source: name, table }) => (name === source.name && !own.has(table) ? table : [])),
    );
    const test = isFirst && !only ? `NOT ${list(others)}` : list([...own.keys(), ...((isFirst && only) || [])]);
    const report = await ask(source, question.sql(test), { before: sums ? freshStatistics(source.flavor) : undefined });
    const parts = withoutShardColumns(report.rows).flatMap((row) => {
      const name = row[tableColumn] ?? '';
      const { owner, shard = 0 } = own.get(name) ?? {};
      const isUnlisted =
        isFirst && !names.isHidden(name) && !names.layout.tables.has(name) && !names.layout.views.has(name);
      if ((!owner && !isUnlisted) || isReserved(row.TRIGGER_NAME ?? row.Trigger ?? '')) return [];
      return { shard, row: { ...logicalRow(row, names, source, owner), [tableColumn]: owner?.name ?? name } };
    });
    return { ...report, parts };
  };
  const elsewhere = [...bySource.keys()].map((name) => sources.get(name)).filter((each) => each !== sources.first);
  const [first, ...rest] = await Promise.all([askSource(sources.first), ...elsewhere.map(askSource)]);
  const parts = [first, ...rest].flatMap((answer) => answer.parts).sort((a, b) => a.shard - b.shard);
  const rows = parts.map(({ row }) => row);
  return { columns: first.columns, rows: sortedBy(sums ? addedUp(rows, tableColumn) : rows, tableColumn) };
}

interface Part {
  readonly shard: number;
  readonly row: Row;
}

/** Takes the router's own column out of a list of columns, and closes the gap in their numbers. */
export function withoutShardColumns(rows: readonly Row[]): Row[] {
  const isOwn = (row: Row): boolean => (row.COLUMN_NAME ?? row.Field) === shardColumn;
  const places = new Map(rows.filter(isOwn).map((row) => [row.TABLE_NAME, Number(row.ORDINAL_POSITION)]));
  return rows
    .filter((row) => !isOwn(row))
    .map((row) => {
      const place = Number(row.ORDINAL_POSITION);
      return place > (places.get(row.TABLE_NAME) ?? Infinity) ? { ...row, ORDINAL_POSITION: String(place - 1) } : row;
    });
}

/** One of a source's rows, with logical names. `owner` is the listed table that it is about. */
export function logicalRow(row: Row, names: Names, source: Source, owner?: Table): Row {
  const logical = (column: string, value: string): string => {
    if (databaseColumns.test(column)) return value === source.database ? names.layout.database : value;
    if (tableColumns.test(column)) return names.ofTable({ source: source.name, table: value });
    if (partColumns.test(column)) return owner ? logicalConstraintName(owner, value) : value;
    return codeColumns.test(column) ? asWritten(value) : value;
  };
  return Object.fromEntries(Object.entries(row).map(([column, value]) => [column, value && logical(column, value)]));
}

/** One row for each table, or each of its partitions, from those of its shards. */
function addedUp(rows: readonly Row[], tableColumn: string): Row[] {
  const groups = groupBy(rows, (row) => JSON.stringify([row[tableColumn], row.PARTITION_NAME, row.SUBPARTITION_NAME]));
  return [...groups.values()].map((group) => {
    const total = { ...group[0] };
    if (group.length === 1) return total;
    const columns = Object.keys(total);
    for (const column of columns) {
      const values = group.flatMap((row) => row[column] ?? []);
      if (values.length === 0) continue;
      if (summedColumns.test(column)) total[column] = String(values.reduce((sum, value) => sum + BigInt(value), 0n));
      if (greatestColumns.test(column))
        total[column] = values.reduce((a, b) => ((a.length - b.length || (a > b ? 1 : -1)) > 0 ? a : b));
    }
    const [average, bytes, count] = [/^AVG_ROW_LENGTH$/i, /^DATA_LENGTH$/i, /^(TABLE_)?ROWS$/i].map((pattern) =>
      columns.find((column) => pattern.test(column)),
    );
    if (average && bytes && count && Number(total[count]) > 0)
      total[average] = String(Math.floor(Number(total[bytes]) / Number(total[count])));
    return total;
  });
}
