import { TypedText } from '../../mysql/typed-text.js';
import type { Value } from '../../mysql/quote.js';
import type { Expr } from './ast.js';
import type { Constants } from './bound.js';

/** A literal's or parameter's value, or undefined for any other expression. A date or a DECIMAL is given as its text. */
export function constantOf(expr: Expr, values: Constants): Value | undefined {
  if (expr.kind === 'param') {
    const value = values[expr.index];
    return value instanceof TypedText ? value.text : value;
  }
  if (expr.kind === 'literal') return expr.value;
  if (expr.kind !== 'operation') return undefined;
  const [operand, second] = expr.operands;
  const inner = operand && !second ? constantOf(operand, values) : undefined;
  if (expr.operator === '()') return inner;
  return expr.operator === '-' && (typeof inner === 'number' || typeof inner === 'bigint') ? -inner : undefined;
}
