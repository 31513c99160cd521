import mysql from 'mysql2';
import { DateTime } from '../../mysql/date-time.js';
import type { Flavor } from '../../mysql/flavor.js';
import { padsDateParams } from '../../mysql/select-habits.js';
import type { Value } from './ast.js';
import type { Statement } from './parse.js';
import { isAggregate } from './portable.js';
import { walk } from './walk.js';

const arithmetic = /^([-+*/%]|DIV|MOD)$/;
const computedByStatement = new WeakMap<Statement, Set<number>>();

/**
 * The values that mean in a statement's text what they mean to `execute`. There a LIMIT takes digits in a string, and
 * mysql2 sends a number as a DOUBLE and a bigint as a string, which sets the type of what is computed from them,
 * and how a fraction is rounded.
 */
export function asWritten(statement: Statement, values: readonly Value[], flavor: Flavor | undefined): Value[] {
  const computed = computedParams(statement);
  return values.map((value, index) => {
    if (statement.params[index]!.inLimit)
      return typeof value === 'string' && /^\d+$/.test(value) ? BigInt(value) : value;
    if (value instanceof DateTime && padsDateParams(flavor)) return value.padded();
    if (typeof value === 'number' && (computed.has(index) || !Number.isSafeInteger(value)))
      return mysql.raw(value.toExponential()) as unknown as Value;
    return typeof value === 'bigint' && computed.has(index) ? String(value) : value;
  });
}

/** The parameters inside aggregates and arithmetic. */
function computedParams(statement: Statement): Set<number> {
  let found = computedByStatement.get(statement);
  if (found) return found;
  computedByStatement.set(statement, (found = new Set()));
  const visit = (root: object | undefined, inside: boolean): void =>
    walk(root, (node) => {
      if (node.kind === 'param' && inside) found.add(node.index);
      const crosses = inside
        ? node.kind === 'query' || node.kind === 'window'
        : (node.kind === 'operation' && arithmetic.test(node.operator)) || isAggregate(node);
      if (crosses) visit(node, !inside);
      return !crosses;
    });
  visit(statement.root, false);
  return found;
}
