import { DateTime } from '../../mysql/date-time.js';
import type { ColumnSchema } from '../../mysql/schema.js';
import { type KeyType, keyTypeOf } from '../catalog/key-type.js';
import type { Key } from '../catalog/placement.js';
import { placedAlike } from '../catalog/table.js';
import type { Expr, Value } from '../sql/ast.js';
import { conjuncts, unwrap } from '../sql/walk.js';
import { type Analysis, isSameColumn, type Ref, type Resolved } from './analysis.js';

/** The values that a column must have for its row to matter. Undefined stands for any value. */
export type Constraint =
  | { readonly kind: 'values'; readonly values: readonly Expr[] }
  | { readonly kind: 'and' | 'or'; readonly parts: readonly Constraint[] };

/** A literal's or parameter's value, or undefined for any other expression. A date is given as its text. */
export function constantOf(expr: Expr, values: readonly Value[]): Value | undefined {
  if (expr.kind === 'param') {
    const value = values[expr.index];
    return value instanceof DateTime ? value.text : value;
  }
  if (expr.kind === 'literal') return expr.value;
  if (expr.kind !== 'operation' || expr.operands.length !== 1) return undefined;
  const inner = constantOf(expr.operands[0]!, values);
  if (expr.operator === '()') return inner;
  return expr.operator === '-' && (typeof inner === 'number' || typeof inner === 'bigint') ? -inner : undefined;
}

/** The key of the rows whose column equals `expr`, or undefined when only MySQL can tell. */
export function matchedKey(type: KeyType, expr: Expr, values: readonly Value[]): Key | undefined {
  const inner = unwrap(expr);
  // Beside a date a text is read as one, so many texts match.
  if (inner.kind === 'param' && values[inner.index] instanceof DateTime && type.family !== 'date') return undefined;
  return type.read(constantOf(expr, values) ?? null);
}

/** What the statement's conditions demand of a column, directly or through the columns that it must equal. */
export function constraintOf(analysis: Analysis, target: Resolved): Constraint | undefined {
  const parts = equalColumns(analysis, target).flatMap((column) =>
    column.ref.conditions.flatMap((condition) => demand(analysis, condition, column) ?? []),
  );
  return parts.length > 1 ? { kind: 'and', parts } : parts[0];
}

/** Whether each row of `ref` that matters is in the same shard as the row of `anchor` that it goes with. */
export function follows(analysis: Analysis, ref: Ref, anchor: Ref): boolean {
  if (!placedAlike(ref.table, anchor.table)) return false;
  const key = { ref: anchor, column: anchor.table.key!.column };
  return equalColumns(analysis, { ref, column: ref.table.key!.column }).some((other) => isSameColumn(other, key));
}

export function comparable(a: ColumnSchema, b: ColumnSchema): boolean {
  return keyTypeOf(a)?.family === keyTypeOf(b)?.family;
}

/** The column itself, and those that it must equal for its row to matter. An outer join makes this one-way. */
export function equalColumns(analysis: Analysis, target: Resolved): Resolved[] {
  const found = [target];
  for (const current of found) {
    const others = current.ref.matches.filter(({ column }) => column === current.column).map(({ other }) => other);
    for (const condition of current.ref.conditions.flatMap(conjuncts).map(unwrap)) {
      if (condition.kind !== 'operation' || condition.operator !== '=') continue;
      const [left, right] = condition.operands.map((operand) => analysis.resolve(unwrap(operand)));
      if (right && isSameColumn(left, current)) others.push(right);
      if (left && isSameColumn(right, current)) others.push(left);
    }
    for (const other of others) {
      if (comparable(other.column, target.column) && !found.some((known) => isSameColumn(known, other)))
        found.push(other);
    }
  }
  return found;
}

function demand(analysis: Analysis, wrapped: Expr, target: Resolved): Constraint | undefined {
  const condition = unwrap(wrapped);
  if (condition.kind !== 'operation') return undefined;
  const { operator, operands } = condition;
  if (operator === 'AND' || operator === 'OR') {
    const parts = operands.flatMap((operand) => demand(analysis, operand, target) ?? []);
    if (parts.length === 0 || (operator === 'OR' && parts.length < operands.length)) return undefined;
    return parts.length === 1 ? parts[0] : { kind: operator === 'AND' ? 'and' : 'or', parts };
  }
  const among = (subject: Expr, list: readonly Expr[]): Constraint | undefined => {
    const inner = unwrap(subject);
    const isRow = (expr: Expr): expr is Expr & { kind: 'operation' } =>
      expr.kind === 'operation' && expr.operator === 'ROW';
    if (!isRow(inner))
      return isSameColumn(analysis.resolve(inner), target) ? { kind: 'values', values: list } : undefined;
    const at = inner.operands.findIndex((operand) => isSameColumn(analysis.resolve(unwrap(operand)), target));
    const values = list.flatMap((row) => (isRow(row) ? (row.operands[at] ?? []) : []));
    return values.length === list.length ? { kind: 'values', values } : undefined;
  };
  const [subject, ...rest] = operands as [Expr, ...Expr[]];
  if (operator === 'IN') return among(subject, rest);
  return operator === '=' || operator === '<=>' ? (among(subject, rest) ?? among(rest[0]!, [subject])) : undefined;
}
