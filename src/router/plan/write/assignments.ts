import { mysqlError } from '../../../mysql/errors.js';
import { sameName, type Value } from '../../../mysql/quote.js';
import { columnOf, type ColumnSchema } from '../../../mysql/schema.js';
import { callerMaySetId } from '../../catalog/check-table.js';
import { keyTypeOf, readInteger } from '../../catalog/key-type.js';
import { type DefinedTable, isDefined, type Table } from '../../catalog/table.js';
import { refuse } from '../../refuse.js';
import type { Assignment, Expr } from '../../sql/ast.js';
import type { Constants } from '../../sql/bound.js';
import { constantOf } from '../../sql/constant-of.js';
import { unwrap } from '../../sql/walk.js';
import type { Analysis, Ref } from '../analysis.js';
import { constraintOf, valuesOf } from '../pruning.js';

export interface NewKey {
  readonly table: Table;
  /** Undefined when it is not a constant. */
  readonly value: Value | undefined;
}

/** The values assigned to a column, less those that keep it. */
function assignedTo(analysis: Analysis, ref: Ref, assignments: readonly Assignment[], name?: string): Expr[] {
  return assignments
    .filter(({ column }) => sameName(column.name, name) && (analysis.owners.get(column) ?? ref) === ref)
    .map(({ value }) => unwrap(value))
    .filter((value) => {
      const [inner = value] = value.kind === 'call' && value.name === 'LAST_INSERT_ID' ? value.args : [];
      const resolved = analysis.resolve(inner);
      return !(resolved?.ref === ref && sameName(resolved.column.name, name));
    });
}

/**
 * Refuses changes to a generated ID. Saving a whole row sets it to the value that the WHERE demands, which only a
 * call's values can show: the function then checks that.
 */
export function refuseIdChanges(
  analysis: Analysis,
  ref: Ref,
  assignments: readonly Assignment[],
): ((values: Constants) => void) | undefined {
  const { table } = ref;
  const column = columnOf(table.schema, table.id?.column);
  const assigned = assignedTo(analysis, ref, assignments, column?.name);
  if (!column || assigned.length === 0 || callerMaySetId(table)) return undefined;
  const changes = (): never =>
    refuse(`changing the generated ID ${table.name}.${column.name}, which no shard could keep unique`);
  const constraint = (keyTypeOf(column)?.family === 'integer' && constraintOf(analysis, { ref, column })) || changes();
  return (values) => {
    const all = [...(valuesOf(constraint, values) ?? changes()), ...assigned.map((expr) => constantOf(expr, values))];
    if (new Set(all.map((value) => String(readInteger(value ?? null) ?? changes()))).size > 1) changes();
  };
}

/** The values assigned to the shard key, less those that keep it. `alias` is a row alias's name for the new key. */
export function keyAssignments(
  analysis: Analysis,
  ref: Ref,
  assignments: readonly Assignment[],
  alias?: { row: string; column: string | undefined },
): (values: Constants) => NewKey[] {
  const { table } = ref;
  // In an upsert, the new row's key belongs on the shard that it was sent to.
  const isNewKey = (value: Expr): boolean => {
    const viaValues = value.kind === 'call' && /^VALUES?$/.test(value.name);
    const column = viaValues ? value.args[0] : value;
    if (column?.kind !== 'column' || ref.owner.kind !== 'insert') return false;
    if (viaValues) return sameName(column.name, table.shardKey);
    const inNewRow = column.table ? column.table.value === alias?.row : !analysis.resolve(column);
    return inNewRow && sameName(column.name, alias?.column);
  };
  const assigned = assignedTo(analysis, ref, assignments, table.key?.column.name).filter((value) => !isNewKey(value));
  return (values) => assigned.map((expr) => ({ table, value: constantOf(expr, values) }));
}

/** The table of a write that no one server runs whole, which needs its definition. */
export function definitionOf({ table, node }: Ref): DefinedTable {
  if (isDefined(table)) return table;
  if (node.schema) refuse(`a write to ${table.name}, which is not in this database, that reads other shards`);
  throw mysqlError('ER_NO_SUCH_TABLE', `Table '${table.name}' doesn't exist`);
}

export function columnNamed({ schema }: Table, name: string): ColumnSchema {
  const column = columnOf(schema, name);
  if (!column) throw mysqlError('ER_BAD_FIELD_ERROR', `Unknown column '${name}' in 'field list'`);
  return column;
}
