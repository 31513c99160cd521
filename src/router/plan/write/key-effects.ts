import { quoteValue, sameName } from '../../../mysql/quote.js';
import { identityOf } from '../../../mysql/row-identity.js';
import { columnOf, type ColumnSchema } from '../../../mysql/schema.js';
import { columnsNamed } from '../../catalog/family.js';
import { columnsBehind, partsOf } from '../../catalog/key-definition.js';
import { keyTypeOf } from '../../catalog/key-type.js';
import { cascadesOf, changesEntries, readsAny, type RowEffect, rowEffect } from '../../catalog/row-effect.js';
import { type DefinedTable, isDefined, type Table } from '../../catalog/table.js';
import type { Assignment, Change, Expr, Insert } from '../../sql/ast.js';
import type { Bound } from '../../sql/bound.js';
import { constantOf } from '../../sql/constant-of.js';
import { unwrap } from '../../sql/walk.js';
import type { Ref } from '../analysis.js';
import type { Prepared } from '../prepared.js';

/** What a REPLACE or an upsert does to the rows that it meets. */
export interface UpsertEffect extends RowEffect {
  /** Whether a key may get a value other than its own or the new row's. */
  readonly isComputed: boolean;
}

/** What an UPDATE or DELETE does to a table's rows, if that may change the entries of keys across shards. */
export function effectOnKeys(prepared: Prepared<Change>, ref: Ref): ((bound: Bound) => RowEffect) | undefined {
  const { root } = prepared.statement;
  const { table } = ref;
  const assignments = assignmentsOf(prepared, ref, root.assignments);
  const changeWith = (valuesOf: (assignment: Assignment) => string[] | undefined): RowEffect =>
    rowEffect(table, root.kind === 'delete', new Map(assignments.map((each) => [each.column.name, valuesOf(each)])));
  if (
    !changesEntries(
      prepared.listed ?? none,
      table,
      changeWith(() => undefined),
    )
  )
    return undefined;
  return (bound) =>
    changeWith(({ column: { name }, value: expr }) => {
      const column = columnOf(table.schema, name);
      const type = column && keyTypeOf(column);
      const value = constantOf(expr, bound.values) ?? null;
      const key = type?.read(value);
      // Any other constant might be stored as something that it does not equal.
      const isExact = type?.family === 'integer' || (type?.family.startsWith('text utf8mb4') && key === value);
      return isExact && key !== undefined && type?.fits(key) ? [quoteValue(key)] : undefined;
    });
}

/** The same for the rows that an INSERT meets. */
export function upsertEffectOf(prepared: Prepared<Insert>, ref: Ref): UpsertEffect | undefined {
  const { root } = prepared.statement;
  const { table } = ref;
  if (!isDefined(table) || (!root.replace && root.onDuplicate.length === 0)) return undefined;
  const tables = prepared.listed ?? none;
  const assignments = assignmentsOf(prepared, ref, root.onDuplicate);
  const changeOf = (some: readonly Assignment[]): RowEffect =>
    rowEffect(table, root.replace, new Map(some.map(({ column }) => [column.name, undefined])));
  const change = changeOf(assignments);
  const identity = identityOf(table.schema);
  // The rows that it meets are read again afterwards, and one that has a new name would seem to have gone.
  const renames = identity.unique && identity.columns.some(({ name }) => change.columns.has(name.toLowerCase()));
  if (!(renames && table.globalKeys) && !changesEntries(tables, table, change)) return undefined;

  const isCopied = (name: string): boolean => {
    const own = assignments.filter(({ column }) => sameName(column.name, name));
    return own.length > 0 && own.every(({ value }) => isNewValue(root, name, value));
  };
  const isComputed = (table.globalKeys ?? []).some(
    ({ unique, parts }) =>
      unique &&
      parts.some(({ sql }) => readsAny(sql, change)) &&
      !columnsBehind(table.schema, parts).every(({ name, generated }) => generated || isCopied(name)),
  );
  // A row that takes the new row's whole primary key is found where that row would have been.
  const takesName = identity.unique && identity.columns.every(({ name }) => isCopied(name));
  const columns = new Map(change.columns);
  for (const { name } of takesName ? identity.columns : []) columns.set(name.toLowerCase(), []);
  return { ...change, columns, isComputed: isComputed || cascadesOf(tables, table, change).length > 0 };
}

/** The columns, other than the shard key, whose values an INSERT may have to know before a shard does. */
export function keyColumnsOf(table: DefinedTable): ColumnSchema[] {
  const { globalKeys, schema, key, link, isParent } = table;
  const linked = columnsNamed(table, link?.columns ?? []);
  if (!globalKeys && !isParent) return linked;
  const parts = schema.indexes.flatMap((index) => (index.unique && partsOf(schema, index)) || []);
  return [...new Set([...linked, ...columnsBehind(schema, parts)])].filter(
    (column) => column !== key?.column && !column.generated,
  );
}

const none = new Map<string, Table>();

/** Those to a table, less those that set a column to itself. */
function assignmentsOf({ analysis }: Prepared, ref: Ref, all: readonly Assignment[]): Assignment[] {
  return all.filter(({ column, value }) => {
    const expr = unwrap(value);
    const [inner = expr] = expr.kind === 'call' && expr.name === 'LAST_INSERT_ID' ? expr.args : [];
    const source = analysis.resolve(inner);
    return (
      (analysis.owners.get(column) ?? ref) === ref &&
      !(source?.ref === ref && sameName(source.column.name, column.name))
    );
  });
}

function isNewValue({ rowAlias }: Insert, name: string, value: Expr): boolean {
  const expr = unwrap(value);
  const viaValues = expr.kind === 'call' && /^VALUES?$/.test(expr.name);
  const column = viaValues ? expr.args[0] : expr;
  if (column?.kind !== 'column' || !sameName(column.name, name)) return false;
  return viaValues || (rowAlias !== undefined && !rowAlias.columns && column.table?.value === rowAlias.name);
}
