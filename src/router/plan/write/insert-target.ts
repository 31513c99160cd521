import { mysqlError } from '../../../mysql/errors.js';
import { quoteName, type Value } from '../../../mysql/quote.js';
import { columnOf, type ColumnSchema } from '../../../mysql/schema.js';
import { followsParent } from '../../catalog/family.js';
import { type KeyType, keyTypeOf } from '../../catalog/key-type.js';
import { type DefinedTable, drawsIds } from '../../catalog/table.js';
import type { Expr, Insert } from '../../sql/ast.js';
import { callsAny, clockFunctions } from '../../sql/functions.js';
import type { Statement } from '../../sql/parse.js';
import { isDefault } from '../../sql/walk.js';
import { hasClockDefault, hasVolatileDefault } from '../column-defaults.js';
import { columnNamed } from './assignments.js';
import { keyColumnsOf } from './key-effects.js';
import type { Template } from './template.js';

/** A column, and its place among those that are sent. */
export interface Placed {
  readonly column: ColumnSchema;
  readonly at: number;
}

/** Where an INSERT's rows go, whatever they hold. The columns that the router adds come after those that were given. */
export interface InsertTarget {
  readonly table: DefinedTable;
  readonly given: readonly ColumnSchema[];
  readonly width: number;
  /** The statement up to its rows. It lists the columns, so that a stale definition can't put a key in another. */
  readonly head: Template;
  /** What follows the rows when they have an alias. The added columns get names that nothing uses. */
  readonly aliasSql: string;
  /** The column that the router fills with IDs. */
  readonly id: (Placed & { readonly type: KeyType }) | undefined;
  readonly key: Placed | undefined;
  /** An AUTO_INCREMENT column that each shard or copy would number in its own way. Its place is -1 if it is not sent. */
  readonly auto: Placed | undefined;
  /** Columns whose default each copy would work out differently, or that a key across shards must know first. */
  readonly volatileDefaults: readonly Placed[];
  readonly keyUsesClock: boolean;
  readonly replace: boolean;
  readonly ignore: boolean;
  readonly upsert: boolean;
  /** The columns that ON DUPLICATE KEY UPDATE sets. */
  readonly assigned: readonly string[];
  readonly returning: boolean;
}

export function insertTarget({ sql, root }: Statement<Insert>, table: DefinedTable): InsertTarget {
  const { columns } = table.schema;
  const empty = root.rows.length > 0 && root.rows.every(({ values }) => values.length === 0);
  const visible = empty ? [] : columns.filter(({ invisible }) => !invisible);
  const given = root.columns?.map(({ name }) => columnNamed(table, name)) ?? visible;
  const uneven = root.rows.findIndex(({ values }) => values.length !== given.length);
  if (uneven >= 0)
    throw mysqlError('ER_WRONG_VALUE_COUNT_ON_ROW', `Column count doesn't match value count at row ${uneven + 1}`);

  const sent = [...given];
  const find = (column: ColumnSchema): Placed => ({ column, at: sent.findIndex(({ name }) => name === column.name) });
  const add = (column: ColumnSchema): Placed => {
    if (find(column).at < 0) sent.push(column);
    return find(column);
  };
  const copied = table.kind === 'broadcast';
  const idColumn = drawsIds(table) ? columnOf(table.schema, table.id?.column) : undefined;
  const idType = idColumn && keyTypeOf(idColumn);
  const id = idType && { ...add(idColumn), type: idType };
  const key = table.key && !followsParent(table) ? add(table.key.column) : undefined;
  const autoColumn = table.kind === 'whole' ? undefined : columns.find(({ autoIncrement }) => autoIncrement);
  const auto = autoColumn && (copied ? add : find)(autoColumn);
  const volatileDefaults = (copied ? columns : keyColumnsOf(table)).filter(hasVolatileDefault).map(add);
  const readsClock = (expr: Expr | undefined): boolean =>
    key !== undefined && (isDefault(expr) ? hasClockDefault(key.column) : callsAny(expr, clockFunctions));

  const names = sent.map(({ name }) => name);
  const added = names.slice(given.length).map((_, at) => `segmint_${at}`);
  const aliases = [...(root.rowAlias?.columns ?? names.slice(0, given.length)), ...added].map(quoteName).join(', ');
  const { start, partitions } = root.table;
  const afterName = partitions ? ` ${sql.slice(partitions.start, partitions.end)}` : '';
  return {
    table,
    given,
    width: sent.length,
    head: [sql.slice(root.start, start), { slot: 'table' }, `${afterName} (${names.map(quoteName).join(', ')}) `],
    aliasSql: root.rowAlias ? ` AS ${quoteName(root.rowAlias.name)}${aliases && ` (${aliases})`} ` : '',
    id,
    key,
    auto,
    volatileDefaults,
    keyUsesClock: key !== undefined && root.rows.some(({ values }) => readsClock(values[key.at])),
    replace: root.replace,
    ignore: root.ignore,
    upsert: root.onDuplicate.length > 0,
    assigned: root.onDuplicate.map(({ column }) => column.name),
    returning: root.returning.length > 0,
  };
}

/** Whether a row that was sent may not be there afterwards. */
export function mayDropRows(insert: Pick<InsertTarget, 'ignore' | 'upsert' | 'replace'>, rowCount: number): boolean {
  return insert.ignore || insert.upsert || (insert.replace && rowCount > 1);
}

/** Whether a constant asks for the next number. */
export function isBlank(value: Value | undefined, zeroToo: boolean): boolean {
  return value === null || (zeroToo && value !== undefined && Number(value) === 0);
}
