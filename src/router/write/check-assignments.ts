import { sameName } from '../../mysql/quote.js';
import { columnOf } from '../../mysql/schema.js';
import { callerMaySetId } from '../catalog/check-table.js';
import { keyTypeOf } from '../catalog/key-type.js';
import type { Call } from '../execute/call.js';
import type { Analysis, Ref } from '../plan/analysis.js';
import { constraintOf, valuesOf } from '../plan/pruning.js';
import { refuse } from '../refuse.js';
import type { Assignment, Expr } from '../sql/ast.js';
import { constantOf } from '../sql/constant-of.js';
import { unwrap } from '../sql/walk.js';
import { spellingsMayClash } from './check-spellings.js';
import { storedKey } from './place-rows.js';

/** The values assigned to a column, less those that keep it. */
function assignedTo(
  analysis: Analysis,
  ref: Ref,
  assignments: readonly Assignment[],
  name: string | undefined,
): Expr[] {
  return assignments
    .filter(({ column }) => sameName(column.name, name) && (analysis.owners.get(column) ?? ref) === ref)
    .map(({ value }) => unwrap(value))
    .filter((value) => {
      const inner = value.kind === 'call' && value.name === 'LAST_INSERT_ID' ? value.args[0]! : value;
      const resolved = analysis.resolve(inner);
      return !(resolved?.ref === ref && sameName(resolved.column.name, name));
    });
}

/**
 * Refuses changes to a generated ID. Saving a whole row sets it to the value that the WHERE demands, which only a
 * call's parameters can show: the function then checks that.
 */
export function planIdCheck(
  analysis: Analysis,
  ref: Ref,
  assignments: readonly Assignment[],
): ((call: Call) => void) | undefined {
  const { table } = ref;
  const assigned = assignedTo(analysis, ref, assignments, table.id?.column);
  if (assigned.length === 0 || callerMaySetId(table)) return undefined;
  const column = columnOf(table.schema, table.id!.column)!;
  const type = keyTypeOf(column)!;
  const changes = (): never =>
    refuse(`changing the generated ID ${table.name}.${column.name}, which no shard could keep unique`);
  const constraint = (type.family === 'integer' && constraintOf(analysis, { ref, column })) || changes();
  return ({ values }) => {
    const all = [...(valuesOf(constraint, values) ?? changes()), ...assigned.map((expr) => constantOf(expr, values))];
    if (new Set(all.map((value) => String(type.read(value ?? null) ?? changes()))).size > 1) changes();
  };
}

/** The values assigned to the shard key, less those that keep it. */
export function keyAssignments(
  analysis: Analysis,
  ref: Ref,
  assignments: readonly Assignment[],
  keyAlias?: { row: string; column: string | undefined },
): Expr[] {
  const { table } = ref;
  if (table.kind !== 'split') return [];
  // In an upsert, the new row's key belongs on the shard that it was sent to.
  const isNewKey = (value: Expr): boolean => {
    const viaValues = value.kind === 'call' && /^VALUES?$/.test(value.name);
    const column = viaValues ? value.args[0] : value;
    if (column?.kind !== 'column' || ref.owner.kind !== 'insert') return false;
    if (viaValues) return sameName(column.name, table.shardKey);
    const inNewRow = column.table ? column.table.value === keyAlias?.row : !analysis.resolve(column);
    return inNewRow && sameName(column.name, keyAlias?.column);
  };
  return assignedTo(analysis, ref, assignments, table.shardKey).filter((value) => !isNewKey(value));
}

/** Refuses unless each new shard key is a constant that belongs in every one of `shards`. */
export async function checkRowsStay(
  call: Call,
  { table }: Ref,
  newKeys: readonly Expr[],
  shards: readonly number[],
): Promise<void> {
  for (const expr of newKeys) {
    const value = constantOf(expr, call.values);
    const key = value === undefined ? undefined : storedKey(table, value);
    const [home] = key === undefined ? [] : await table.key!.shardsOf([key]);
    if (shards.some((shard) => shard !== home) || spellingsMayClash(table)) {
      refuse(
        `changing the shard key ${table.name}.${table.shardKey} so that a row could move; delete it and insert it instead`,
      );
    }
  }
}
