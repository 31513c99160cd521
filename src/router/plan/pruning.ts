import { TypedText } from '../../mysql/typed-text.js';
import type { Value } from '../../mysql/quote.js';
import type { ColumnSchema } from '../../mysql/schema.js';
import { type KeyType, keyTypeOf } from '../catalog/key-type.js';
import type { Key } from '../catalog/placement.js';
import type { Expr } from '../sql/ast.js';
import type { Constants } from '../sql/bound.js';
import { constantOf } from '../sql/constant-of.js';
import { unwrap } from '../sql/walk.js';
import { type Analysis, isSameColumn, type Resolved } from './analysis.js';
import { outerCondition } from './outer-condition.js';

/** The values that a column must have for its row to matter. Undefined stands for any value. */
export type Constraint =
  | { readonly kind: 'values'; readonly values: readonly Expr[] }
  | { readonly kind: 'and' | 'or'; readonly parts: readonly Constraint[] };

/** The key of the rows whose column equals `expr`, or undefined when only MySQL can tell. */
export function matchedKey(type: KeyType, expr: Expr, values: Constants): Key | undefined {
  const inner = unwrap(expr);
  const given = inner.kind === 'param' ? values[inner.index] : undefined;
  // Beside a date or a number a text is read as one, so many texts match.
  if (given instanceof TypedText && type.family !== (given.isTemporal ? 'date' : 'integer')) return undefined;
  return type.read(constantOf(expr, values) ?? null);
}

/** What the statement's conditions demand of a column, directly or through the columns that it must equal. */
export function constraintOf(analysis: Analysis, target: Resolved): Constraint | undefined {
  const parts = equalColumns(analysis, target).flatMap((column) => {
    const isColumn = (expr: Expr): boolean => isSameColumn(analysis.resolve(expr), column);
    const outer = outerCondition(analysis, column);
    const own = column.ref.conditions.map((condition) => demand(condition, isColumn));
    return [...own, outer && demand(outer.condition, outer.isTarget)].filter((part) => part !== undefined);
  });
  return parts.length > 1 ? { kind: 'and', parts } : parts[0];
}

export function comparable(a: ColumnSchema, b: ColumnSchema): boolean {
  return keyTypeOf(a)?.family === keyTypeOf(b)?.family;
}

/** The column itself, and those that it must equal for its row to matter. An outer join makes this one-way. */
export function equalColumns(analysis: Analysis, target: Resolved): Resolved[] {
  const found = [target];
  for (const current of found) {
    const others = current.ref.matches.filter(({ column }) => column === current.column).map(({ other }) => other);
    others.push(...current.ref.conditions.flatMap((condition) => equatedBy(analysis, condition, current)));
    for (const other of others) {
      if (comparable(other.column, target.column) && !found.some((known) => isSameColumn(known, other)))
        found.push(other);
    }
  }
  return found;
}

/** The columns that `column` equals wherever the condition holds. */
function equatedBy(analysis: Analysis, wrapped: Expr, column: Resolved): Resolved[] {
  const condition = unwrap(wrapped);
  if (condition.kind !== 'operation') return [];
  const { operator, operands } = condition;
  if (operator === '=') {
    const [left, right] = operands.map((operand) => analysis.resolve(unwrap(operand)));
    const other = isSameColumn(left, column) ? right : isSameColumn(right, column) ? left : undefined;
    return other ? [other] : [];
  }
  if (operator !== 'AND' && operator !== 'OR') return [];
  const parts = operands.map((operand) => equatedBy(analysis, operand, column));
  if (operator === 'AND') return parts.flat();
  return parts.reduce((common, part) => common.filter((a) => part.some((b) => isSameColumn(a, b))));
}

/** What one condition demands of the expression that `isTarget` knows. */
export function demand(wrapped: Expr, isTarget: (expr: Expr) => boolean): Constraint | undefined {
  const condition = unwrap(wrapped);
  if (condition.kind !== 'operation') return undefined;
  const { operator, operands } = condition;
  if (operator === 'AND' || operator === 'OR') {
    const parts = operands.flatMap((operand) => demand(operand, isTarget) ?? []);
    if (parts.length === 0 || (operator === 'OR' && parts.length < operands.length)) return undefined;
    return parts.length === 1 ? parts[0] : { kind: operator === 'AND' ? 'and' : 'or', parts };
  }
  const among = (subject: Expr, list: readonly Expr[]): Constraint | undefined => {
    const inner = unwrap(subject);
    const isRow = (expr: Expr): expr is Expr & { kind: 'operation' } =>
      expr.kind === 'operation' && expr.operator === 'ROW';
    if (!isRow(inner)) return isTarget(inner) ? { kind: 'values', values: list } : undefined;
    const at = inner.operands.findIndex((operand) => isTarget(unwrap(operand)));
    const values = list.flatMap((row) => (isRow(row) ? (row.operands[at] ?? []) : []));
    return values.length === list.length ? { kind: 'values', values } : undefined;
  };
  const [subject, ...rest] = operands as [Expr, ...Expr[]];
  if (operator === 'IN') return among(subject, rest);
  const [other] = rest;
  return other && (operator === '=' || operator === '<=>')
    ? (among(subject, rest) ?? among(other, [subject]))
    : undefined;
}

/** Values that include every one that the constraint allows, or undefined when some are not constants. */
export function valuesOf(constraint: Constraint, params: Constants): Value[] | undefined {
  const parts =
    constraint.kind === 'values'
      ? constraint.values
          .map((expr) => constantOf(expr, params))
          .map((value) => (value === undefined ? undefined : [value]))
      : constraint.parts.map((part) => valuesOf(part, params));
  if (constraint.kind === 'and') return parts.find((part) => part !== undefined);
  return parts.includes(undefined) ? undefined : (parts as Value[][]).flat();
}
