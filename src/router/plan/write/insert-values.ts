import { sameName } from '../../../mysql/quote.js';
import { zip } from '../../../zip.js';
import type { Table } from '../../catalog/table.js';
import { refuse } from '../../refuse.js';
import type { Column, Expr, Insert } from '../../sql/ast.js';
import type { Bound } from '../../sql/bound.js';
import { volatileFunctions } from '../../sql/functions.js';
import type { Edit } from '../../sql/splice.js';
import { findAll, walk } from '../../sql/walk.js';
import type { Ref } from '../analysis.js';
import type { Prepared } from '../prepared.js';
import { columnNamed } from './assignments.js';
import { mayDiffer } from './copies.js';
import type { InsertTarget } from './insert-target.js';
import { lockingEdits, operandOf, type SelectedColumn, type SelectedItem, selectionsOf, stored } from './selection.js';
import { usesLastInsertId } from './session-state.js';
import type { WrittenRows } from './write-plan.js';

/** An expression of an INSERT that is worked out before any shard sees it. */
export interface Part {
  readonly expr: Expr;
  readonly column: SelectedColumn;
}

export function itemsOf(bound: Bound, parts: readonly Part[], locks: readonly Edit[]): SelectedItem[] {
  return parts.map(({ expr, column }) => ({ sql: bound.text(expr, locks), column }));
}

export function writtenRowsPlanner(
  prepared: Prepared<Insert>,
  ref: Ref,
  { table, given, key }: InsertTarget,
): (bound: Bound) => WrittenRows {
  const { root } = prepared.statement;
  const { rows } = root;
  // Once one use of LAST_INSERT_ID is worked out ahead of the shards, all must be, in their order.
  const early = (): Expr[] =>
    rows.flatMap(({ values }) => values.filter((value, at) => at === key?.at || isForeign(table, value)));
  const numbersFirst = usesLastInsertId(rows) && (table.kind === 'broadcast' || usesLastInsertId(early()));
  const isWanted = (expr: object): boolean => isForeign(table, expr) || (numbersFirst && usesLastInsertId(expr));
  const parts = (isWanted(rows) ? rows : []).flatMap(({ values }, row) =>
    zip(values, given).flatMap(([whole, column], at) =>
      partsOf(prepared, ref, whole, isWanted).map((expr) => {
        const target = stored(table, column);
        return { row, at, expr, whole, column: expr === whole ? target : operandOf(expr, whole, target) };
      }),
    ),
  );
  const locks = lockingEdits(root);
  return (bound) => {
    const selections = parts.length > 0 ? selectionsOf(itemsOf(bound, parts, locks), root.ignore) : [];
    return { kind: 'written', bound, rows, parts, selections };
  };
}

/** The parts of ON DUPLICATE KEY UPDATE to work out first. */
export function partsOfAssignments(prepared: Prepared<Insert>, ref: Ref): Part[] {
  const { table } = ref;
  return prepared.statement.root.onDuplicate.flatMap(({ column, value }) =>
    partsOf(prepared, ref, value, (expr) => isForeign(table, expr)).map((expr) => ({
      expr,
      column: operandOf(expr, value, stored(table, columnNamed(table, column.name))),
    })),
  );
}

/** Whether a shard can't work it out, or the copies would work it out differently. */
function isForeign({ kind }: Table, expr: object): boolean {
  return findAll(expr, 'table').length > 0 || (kind === 'broadcast' && mayDiffer(expr));
}

/** The largest wanted parts of a value that use no row. */
function partsOf(prepared: Prepared<Insert>, ref: Ref, value: Expr, isWanted: (expr: object) => boolean): Expr[] {
  const { owners } = prepared.analysis;
  const { rowAlias } = prepared.statement.root;
  const isAliased = (column: Column): boolean =>
    !owners.has(column) &&
    (column.table
      ? column.table.value === rowAlias?.name
      : !!rowAlias?.columns?.some((name) => sameName(name, column.name)));
  const parts: Expr[] = [];
  walk(value, (node) => {
    if (!isWanted(node)) return false;
    const inner = findAll(findAll(node, 'query'), 'column');
    const usesRow = findAll(node, 'column').some(
      (column) => owners.get(column) === ref || !inner.includes(column) || isAliased(column),
    );
    const holdsSet = node.kind === 'operation' && /^(EXISTS|ANY|ALL|(NOT )?IN)$/.test(node.operator);
    if (!usesRow) parts.push(node as Expr);
    else if (node.kind === 'subquery' || holdsSet || (node.kind === 'call' && volatileFunctions.has(node.name)))
      refuse(`a subquery or changing function that uses the row being inserted into ${ref.table.name}`);
    return usesRow;
  });
  return parts;
}
