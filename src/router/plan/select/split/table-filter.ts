import type { Expr, Span } from '../../../sql/ast.js';
import { contains, isAggregate, isSimple } from '../../../sql/portable.js';
import { findAll, unwrap } from '../../../sql/walk.js';
import type { Analysis, Ref } from '../../analysis.js';
import { isOptional } from './from-clause.js';

export type Filter = (text: (span: Span) => string) => string;

const comparisons = /^(=|<>|<|>|<=|>=)$/;
const subjectTests = /^((NOT )?(IN|BETWEEN|LIKE|REGEXP|RLIKE)|IS NOT NULL|IS TRUE|IS FALSE)$/;

/** A condition on one table alone that the statement's conditions imply, so that its shards can apply it. */
export function tableFilter(analysis: Analysis, ref: Ref, matches: readonly Expr[]): Filter | undefined {
  // On the optional side of a join, a dropped row comes back as NULLs, which the condition must drop too.
  const optional = isOptional(ref);
  const rejectsNulls = (expr: Expr): boolean => {
    if (expr.kind !== 'operation') return false;
    const tested = comparisons.test(expr.operator)
      ? expr.operands
      : subjectTests.test(expr.operator)
        ? expr.operands.slice(0, 1)
        : [];
    return tested.some((operand) => unwrap(operand).kind === 'column');
  };
  const implied = (wrapped: Expr): Filter | undefined => {
    const expr = unwrap(wrapped);
    if (expr.kind === 'operation' && expr.operator === 'AND') return joined('AND', expr.operands.map(implied));
    if (expr.kind === 'operation' && expr.operator === 'OR') {
      const parts = expr.operands.map(implied);
      return parts.includes(undefined) ? undefined : joined('OR', parts);
    }
    if (matches.includes(expr)) return (text) => text(expr);
    const own = findAll(expr, 'column').every((column) => analysis.owners.get(column) === ref);
    if (!own || !isSimple(expr) || contains(expr, isAggregate) || (optional && !rejectsNulls(expr))) return undefined;
    return (text) => `(${text(expr)})`;
  };
  return joined('AND', ref.conditions.map(implied));
}

function joined(operator: string, filters: (Filter | undefined)[]): Filter | undefined {
  const parts = filters.filter((filter) => filter !== undefined);
  return parts.length > 1 ? (text) => `(${parts.map((part) => part(text)).join(` ${operator} `)})` : parts[0];
}
