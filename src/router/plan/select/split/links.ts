import { sameName } from '../../../../mysql/quote.js';
import { isAccepted } from '../../../catalog/key-definition.js';
import type { Expr, From, Query, Select } from '../../../sql/ast.js';
import { contains, isAggregate } from '../../../sql/portable.js';
import { conjuncts, findAll, isInside, isStar, unwrap } from '../../../sql/walk.js';
import { type Analysis, isSameColumn, type Resolved } from '../../analysis.js';
import { comparable, equalColumns } from '../../pruning.js';
import { qualifierOf } from '../../scope.js';
import { Block } from './block.js';
import { factorsOf, schemaOf } from './from-clause.js';
import type { Linked } from './relation.js';

/** The columns of other tables in which a row's value of `target` must occur, for the row to matter. */
export function linkedColumns(analysis: Analysis, target: Resolved): Linked[] {
  const equal = equalColumns(analysis, target);
  const nested = equal.flatMap((column) =>
    column.ref.conditions.flatMap(conjuncts).flatMap((condition) => matchedInside(analysis, condition, column) ?? []),
  );
  const shared = equal.flatMap((column) => sharedWithDerived(analysis, column));
  return [...equal, ...nested, ...shared].filter(
    ({ ref, column }) => ref !== target.ref && comparable(column, target.column),
  );
}

/** The column of a subquery or derived table that a condition matches `subject` with. */
function matchedInside(analysis: Analysis, condition: Expr, subject: Resolved): Linked | undefined {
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
  if (test.operator === 'IN' && first && second?.kind === 'subquery' && !more && isSubject(first))
    return selectedBy(analysis, second.query);
  if (test.operator === 'EXISTS' && first?.kind === 'subquery') {
    const { body } = first.query;
    // With an aggregate it has a row even when nothing matches.
    if (body.kind !== 'select' || contains(first, isAggregate)) return undefined;
    const others = conjuncts(body.where).flatMap((inner) => otherSide(inner) ?? []);
    return others.map((other) => analysis.resolve(other)).find((other) => other !== undefined);
  }
  const other = otherSide(test);
  if (other?.kind === 'subquery') return scalarOf(analysis, other.query);
  return other && behindDerived(analysis, other, subject.ref.owner as Select);
}

/** The real column whose values a query gives as its first, or under `name`. */
function selectedBy(analysis: Analysis, query: Query, name?: string): Resolved | undefined {
  const block = Block.ofQuery(analysis, query);
  if (block) {
    const [output] = name === undefined ? block.outputs : block.outputsNamed(name);
    return output && block.outputTerm(output)?.column;
  }
  const { body } = query;
  if (body.kind !== 'select' || body.from?.kind !== 'derived' || body.from.columns) return undefined;
  const [item] = name === undefined ? body.items : [];
  const expr = item && unwrap(item.expr);
  if (expr?.kind !== 'column' || (expr.table && expr.table.value !== body.from.alias?.value)) return undefined;
  return selectedBy(analysis, body.from.query, isStar(expr) ? undefined : expr.name);
}

/** Only where it has one row at most. More are an error, which a server may miss once no row is left to compare. */
function scalarOf(analysis: Analysis, query: Query): Linked | undefined {
  const column = selectedBy(analysis, query);
  if (!column || fixesUniqueKey(analysis, query)) return column;
  return query.limit && { ...column, limit: query.limit };
}

function fixesUniqueKey(analysis: Analysis, query: Query): boolean {
  const block = Block.ofQuery(analysis, query);
  const [ref, joined] = block?.tables ?? [];
  if (!block || !ref || joined || ref.view || block.grouped) return false;
  const fixed = conjuncts(block.select.where).flatMap((wrapped) => {
    const test = unwrap(wrapped);
    const [left, right] = test.kind === 'operation' && test.operator === '=' ? test.operands.map(unwrap) : [];
    const found = left && (right?.kind === 'literal' || right?.kind === 'param') && analysis.resolve(left);
    return found && found.ref === ref ? found.column.name : [];
  });
  return schemaOf(ref).indexes.some(
    (index) =>
      index.unique &&
      !isAccepted(ref.table, index) &&
      index.parts.every(({ column }) => fixed.some((name) => sameName(name, column))),
  );
}

/** The real column that `d.a` is, where `d` is a derived table or a CTE in the FROM of `select`. */
function behindDerived(analysis: Analysis, expr: Expr, select: Select): Resolved | undefined {
  if (expr.kind !== 'column' || !expr.table || expr.schema || !select.from) return undefined;
  const visible = findAll(select.from, 'join').find(({ on }) => isInside(expr, on)) ?? select.from;
  const factor = factorsOf(visible).find((from) => qualifierOf(from)?.value === expr.table?.value);
  return factor && givenBy(analysis, factor, expr.name);
}

/** The columns of the derived tables that USING matches `subject` with, and drops its row for lack of. */
function sharedWithDerived(analysis: Analysis, { ref, column }: Resolved): Resolved[] {
  return findAll('from' in ref.owner ? ref.owner.from : undefined, 'join').flatMap(
    ({ type, left, right, using = [] }) => {
      const other =
        left === ref.node && type !== 'left' ? right : right === ref.node && type !== 'right' ? left : undefined;
      return (
        (other && using.some((name) => sameName(name, column.name)) && givenBy(analysis, other, column.name)) || []
      );
    },
  );
}

/** The real column that a derived table or a CTE gives under a name. */
function givenBy(analysis: Analysis, from: From, name: string): Resolved | undefined {
  const definition = from.kind === 'derived' ? from : from.kind === 'table' ? analysis.ctes.get(from) : undefined;
  return definition && !definition.columns ? selectedBy(analysis, definition.query, name) : undefined;
}
