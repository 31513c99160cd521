import { mysqlError } from '../../../mysql/errors.js';
import { sameName, type Value } from '../../../mysql/quote.js';
import { columnOf, type ColumnSchema } from '../../../mysql/schema.js';
import { keyTypeOf } from '../../catalog/key-type.js';
import { type DefinedTable, drawsIds, isDefined, type Table } from '../../catalog/table.js';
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
export function assignedTo(analysis: Analysis, ref: Ref, assignments: readonly Assignment[], name?: string): Expr[] {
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
 * Says whether a call may change a generated ID. Saving a whole row sets it to the value that the WHERE demands, which
 * only a call's values can show.
 */
export function idChangeOf(
  analysis: Analysis,
  ref: Ref,
  assignments: readonly Assignment[],
): ((values: Constants) => boolean) | undefined {
  const column = drawsIds(ref.table) ? columnOf(ref.table.schema, ref.table.id?.column) : undefined;
  const assigned = assignedTo(analysis, ref, assignments, column?.name);
  if (!column || assigned.length === 0) return undefined;
  const constraint = constraintOf(analysis, { ref, column });
  const type = keyTypeOf(column);
  return (values) => {
    const demanded = (constraint && valuesOf(constraint, values)) ?? [undefined];
    const ids = [...demanded, ...assigned.map((expr) => constantOf(expr, values))].map((id) => type?.read(id ?? null));
    return ids.includes(undefined) || new Set(ids.map(String)).size > 1;
  };
}

/**
 * The values assigned to a column, less those that keep it, and in an upsert those that take the new row's. Undefined
 * stands for one that is not a constant. `alias` is a row alias's name for the new row's value.
 */
export function newValuesOf(
  analysis: Analysis,
  ref: Ref,
  assignments: readonly Assignment[],
  name: string | undefined,
  alias?: { row: string; column: string | undefined },
): (values: Constants) => (Value | undefined)[] {
  const isNewRows = (value: Expr): boolean => {
    const viaValues = value.kind === 'call' && /^VALUES?$/.test(value.name);
    const column = viaValues ? value.args[0] : value;
    if (column?.kind !== 'column' || ref.owner.kind !== 'insert') return false;
    if (viaValues) return sameName(column.name, name);
    const inNewRow = column.table ? column.table.value === alias?.row : !analysis.resolve(column);
    return inNewRow && sameName(column.name, alias?.column);
  };
  const assigned = assignedTo(analysis, ref, assignments, name).filter((value) => !isNewRows(value));
  return (values) => assigned.map((expr) => constantOf(expr, values));
}

export function keyAssignments(
  analysis: Analysis,
  ref: Ref,
  assignments: readonly Assignment[],
  alias?: { row: string; column: string | undefined },
): (values: Constants) => NewKey[] {
  const { table } = ref;
  // Only its new parent can tell where a child belongs.
  if (
    ref.owner.kind !== 'insert' &&
    table.link?.columns.some((name) => assignedTo(analysis, ref, assignments, name)[0])
  )
    return () => [{ table, value: undefined }];
  const valuesFor = newValuesOf(analysis, ref, assignments, table.key?.column.name, alias);
  return (values) => valuesFor(values).map((value) => ({ table, value }));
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
