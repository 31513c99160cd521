import { bundles } from '../../../bundles.js';
import { mayBeMisprinted } from '../../../mysql/definitions.js';
import { quoteValue, type Value } from '../../../mysql/quote.js';
import type { ColumnSchema } from '../../../mysql/schema.js';
import { exactDefaults } from '../../../mysql/unprintable.js';
import { typeOfField } from '../../../mysql/values/index.js';
import { constantFrom } from '../../../mysql/values/storing.js';
import { zip } from '../../../zip.js';
import { asBytes } from '../../backend/link.js';
import type { ShardKey } from '../../catalog/shard-key.js';
import { nodeAt, type Table } from '../../catalog/table.js';
import { hasClockDefault } from '../../plan/column-defaults.js';
import type { InsertTarget } from '../../plan/write/insert-target.js';
import { selectionsOf, selectList, stored } from '../../plan/write/selection.js';
import { refuse } from '../../refuse.js';
import type { AstNode } from '../../sql/ast.js';
import { words } from '../../sql/cursor.js';
import { clockFunctions } from '../../sql/functions.js';
import { contains } from '../../sql/portable.js';
import { findAll } from '../../sql/walk.js';
import type { Execution } from '../execution.js';
import type { Shards } from '../shards.js';
import { type Batch, type NewRow, setCell, sqlAt, takesDefault, valueAt } from './new-row.js';
import { evaluate } from './select-values.js';

/** What these give is a key as it stands, or is seen not to be one. */
const plainFunctions = new Set([...words('UUID UUID_TO_BIN UNHEX REPLACE LOWER UPPER'), ...clockFunctions]);
const constantOrBareCall = /^('.*'|[\w.-]+(\(\d?\))?)$/s;
const keysPerRead = 500;

/** Has MySQL work out the shard keys that are not constants, and puts each in the column `at` of its row. */
export async function workOutKeys(
  { table, ignore }: InsertTarget,
  { column, type }: ShardKey,
  at: number,
  rows: readonly NewRow[],
  batch: Batch,
  execution: Execution,
): Promise<void> {
  const { shards } = execution;
  const sqlOf = (row: NewRow): string => sqlAt(row, at, batch.bound);
  const unconverted = new Set(rows.filter(({ cells }) => !cells?.[at]?.bytes));
  for (const { written } of unconverted) {
    if (findAll(written[at], 'column').length > 0 && findAll(written[at], 'query').length === 0)
      refuse(`${keyName(table)} computed from other columns`);
  }
  const plain = [...unconverted].filter((row) =>
    takesDefault(row, at) ? constantOrBareCall.test(column.default ?? '') : !contains(row.written[at], isComputed),
  );
  const blank = rows.filter((row) => takesDefault(row, at));
  for (const [row, sql] of zip(blank, await defaultsSql(shards, table, column, blank.length)))
    setCell(row, at, { sql, value: undefined });

  // Most need no conversion, and reading them is quicker than staging them.
  for (const [row, value] of zip(plain, await readConstants(shards, plain.map(sqlOf)))) {
    // Text for a binary key keeps the bytes of its own character set, which a result does not show.
    const isRecoded = type.family === 'binary' && typeof value === 'string' && Buffer.byteLength(value) > value.length;
    if (isRecoded || type.read(value) === undefined) continue;
    setCell(row, at, { sql: quoteValue(value), value });
    unconverted.delete(row);
  }
  const items = Array.from(unconverted, (row) => ({ sql: sqlOf(row), column: stored(table, column) }));
  for (const [row, cell] of zip([...unconverted], await evaluate(selectionsOf(items, ignore), execution, batch)))
    setCell(row, at, cell);

  // Only the server can say which characters the bytes of another character set are.
  const encoded = rows.filter((row) => valueAt(row, at, batch.bound) === undefined);
  for (const [row, value] of zip(encoded, await readConstants(shards, encoded.map(sqlOf))))
    setCell(row, at, { sql: sqlOf(row), value });
}

function isComputed(node: AstNode): boolean {
  return node.kind === 'call' ? !plainFunctions.has(node.name) : node.kind !== 'literal' && node.kind !== 'param';
}

async function readConstants(shards: Shards, expressions: readonly string[]): Promise<Value[]> {
  const values: Value[] = [];
  for (const some of bundles(expressions, () => 1, keysPerRead)) {
    const command = { source: shards.sources.first.name, nodes: [], sql: `SELECT ${selectList(some)}` };
    const [rows, fields] = await shards.read<(Buffer | null)[][]>(command, asBytes);
    values.push(
      ...zip(rows.flat(), fields).map(([bytes, field]) => constantFrom(typeOfField(field.facts), bytes) ?? null),
    );
  }
  return values;
}

export function keyName(table: Table): string {
  return `the shard key ${table.name}.${table.shardKey}`;
}

/** SQL for a column's default in each of `count` rows, where the router must know the value before a shard does. */
export async function defaultsSql(
  shards: Shards,
  table: Table,
  column: ColumnSchema,
  count: number,
): Promise<string[]> {
  if (count === 0) return [];
  const sql = column.default ?? refuse(`an INSERT without ${keyName(table)}`);
  const named = `the default of ${table.name}.${column.name}`;
  if (!sql.startsWith("'") && sql.includes('`')) refuse(`${named}, which uses other columns; give the column a value`);
  if (!mayBeMisprinted(sql, column.dataType)) return Array<string>(count).fill(sql);
  // The copy is on another connection, which has its own clock.
  if (hasClockDefault(column)) refuse(`${named}, which the server may not print exactly; give the column a value`);
  const { source, table: physical } = nodeAt(table, 0);
  return exactDefaults(shards.sources.get(source), physical, column, count);
}
