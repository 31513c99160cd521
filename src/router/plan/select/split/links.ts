import type { Expr, Select } from '../../../sql/ast.js';
import { contains, isAggregate } from '../../../sql/portable.js';
import { conjuncts, findAll, isInside, unwrap } from '../../../sql/walk.js';
import { type Analysis, isSameColumn, type Resolved } from '../../analysis.js';
import { comparable, equalColumns } from '../../pruning.js';
import { Block } from './block.js';
import { factorsOf } from './from-clause.js';

/** The columns of other tables in which a row's value of `target` must occur, for the row to matter. */
export function linkedColumns(analysis: Analysis, target: Resolved): Resolved[] {
  const equal = equalColumns(analysis, target);
  const nested = equal.flatMap((column) =>
    column.ref.conditions.flatMap(conjuncts).flatMap((condition) => matchedInside(analysis, condition, column) ?? []),
  );
  return [...equal, ...nested].filter(({ ref, column }) => ref !== target.ref && comparable(column, target.column));
}

/** The column of a subquery or derived table that a condition matches `subject` with. */
function matchedInside(analysis: Analysis, condition: Expr, subject: Resolved): Resolved | undefined {
  const isSubject = (expr: Expr): boolean => isSameColumn(analysis.resolve(unwrap(expr)), subject);
  const otherSide = (wrapped: Expr): Expr | undefined => {
    const test = unwrap(wrapped);
    if (test.kind !== 'operation' || test.operator !== '=') return undefined;
    const [left, right] = test.operands as [Expr, Expr];
    return isSubject(left) ? unwrap(right) : isSubject(right) ? unwrap(left) : undefined;
  };

  const test = unwrap(condition);
  if (test.kind !== 'operation') return undefined;
  const [first, second, more] = test.operands;
  if (test.operator === 'IN' && first && second?.kind === 'subquery' && !more && isSubject(first)) {
    const block = Block.ofQuery(analysis, second.query);
    return block?.outputs[0] && block.outputTerm(block.outputs[0])?.column;
  }
  if (test.operator === 'EXISTS' && first?.kind === 'subquery') {
    const { body } = first.query;
    // With an aggregate it has a row even when nothing matches.
    if (body.kind !== 'select' || contains(first, isAggregate)) return undefined;
    const others = conjuncts(body.where).flatMap((inner) => otherSide(inner) ?? []);
    return others.map((other) => analysis.resolve(other)).find((other) => other !== undefined);
  }
  const other = otherSide(test);
  return other && behindDerived(analysis, other, subject.ref.owner as Select);
}

/** The real column that `d.a` is, where `d` is a derived table of `select`. */
function behindDerived(analysis: Analysis, expr: Expr, select: Select): Resolved | undefined {
  if (expr.kind !== 'column' || !expr.table || expr.schema || !select.from) return undefined;
  const visible = findAll(select.from, 'join').find(({ on }) => isInside(expr, on)) ?? select.from;
  const derived = factorsOf(visible).find((from) => from.kind === 'derived' && from.alias?.value === expr.table?.value);
  const block = derived?.kind === 'derived' && !derived.columns ? Block.ofQuery(analysis, derived.query) : undefined;
  const [output] = block?.outputsNamed(expr.name) ?? [];
  return output && block?.outputTerm(output)?.column;
}
