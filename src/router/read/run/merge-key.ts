import type { ColumnSchema } from '../../../mysql/schema.js';
import type { Block, SortTerm } from '../split/block.js';
import { isLong } from '../split/reduction.js';
import { exactSql, secondsSql } from './exact-value.js';

type Comparable = number | bigint | string | null;

/** A sort term whose order is plain enough for Node to follow. Text under a collation is not. */
export interface MergeKey {
  readonly term: SortTerm;
  sql(termSql: string): string;
  parse(text: string): Comparable;
}

/** The values of one term all have the same number of decimals. */
function scaled(text: string): Comparable {
  return text.length < 16 && !text.includes('.') ? Number(text) : BigInt(text.replace('.', ''));
}

export function mergeKeyOf(block: Block, term: SortTerm): MergeKey | undefined {
  const key = (parse: MergeKey['parse'], read = (sql: string): string => sql): MergeKey => ({
    term,
    parse,
    sql: (sql) => `CONCAT(${read(sql)})`,
  });
  const isExact = (type: ColumnSchema | undefined): boolean =>
    /^((tiny|small|medium|big)?int|decimal)$/.test(type?.dataType ?? '');
  if (!term.column) {
    const { expr, aliases } = term;
    if (expr.kind !== 'call' || aliases.size > 0 || !expr.args[0]) return undefined;
    return expr.name === 'COUNT' || (expr.name === 'SUM' && isExact(block.term(expr.args[0])?.column?.column))
      ? key(scaled)
      : undefined;
  }
  const type = term.column.column;
  if (isExact(type)) return key(scaled);
  // Its number leaves out the century.
  if (type.columnType === 'year(2)') return undefined;
  switch (type.dataType) {
    case 'enum':
    case 'set':
    case 'bit':
    case 'year':
      return key(scaled, (sql) => exactSql(type, sql));
    case 'float':
    case 'double':
      return key(Number, (sql) => exactSql(type, sql));
    case 'date':
    case 'datetime':
      return key(String);
    case 'timestamp':
      return key(scaled, (sql) => `CAST(${secondsSql(sql)} AS DECIMAL(20, 6))`);
    case 'time':
      return key(scaled, (sql) => `CAST(${sql} AS DECIMAL(20, 6))`);
    case 'binary':
    case 'varbinary':
      return isLong(type) ? undefined : key(String, (sql) => `HEX(${sql})`);
    default:
      return undefined;
  }
}

/** Parses, in place, the keys at the end of each row. */
export function parseKeys(keys: readonly MergeKey[], rows: readonly unknown[][]): void {
  for (const row of rows) {
    for (let index = 0, at = row.length - keys.length; index < keys.length; index++, at++) {
      if (row[at] !== null) row[at] = keys[index]!.parse(String(row[at]));
    }
  }
}

/** NULL comes first, as in MySQL. */
export function compareRows(keys: readonly MergeKey[], a: unknown[], b: unknown[]): number {
  for (let index = 0, at = a.length - keys.length; index < keys.length; index++, at++) {
    const x = a[at] as Comparable;
    const y = b[at] as Comparable;
    const order = x === null || y === null ? Number(y === null) - Number(x === null) : x < y ? -1 : x > y ? 1 : 0;
    if (order !== 0) return keys[index]!.term.descending ? -order : order;
  }
  return 0;
}
