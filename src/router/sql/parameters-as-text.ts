import { DateTime } from '../../mysql/date-time.js';
import type { Flavor } from '../../mysql/flavor.js';
import type { ParameterType } from '../../mysql/parameter-type.js';
import { quoteValue, type Value } from '../../mysql/quote.js';
import { padsDateParams } from '../../mysql/select-habits.js';
import { Bound } from './bound.js';
import type { Statement, StatementRoot } from './parse.js';
import { isAggregate } from './portable.js';
import { walk } from './walk.js';

const arithmetic = /^([-+*/%]|DIV|MOD)$/;

/** Parameters inside aggregates and arithmetic, by their numbers. Their types set the type of what is computed. */
export type ComputedParameters = ReadonlyMap<number, ParameterType>;

/** Where the values of `execute` can't go beside the SQL, they are written so as to mean what they would have to the `server`. */
export function boundForExecute<Root extends StatementRoot>(
  statement: Statement<Root>,
  values: readonly Value[],
  server?: { readonly flavor: Flavor; readonly computed: ComputedParameters },
): Bound<Root> {
  const valueSql = (index: number): string => {
    const value = values[index] ?? null;
    if (statement.params[index]?.inLimit && /^\d+$/.test(String(value))) return String(value);
    if (value instanceof DateTime && padsDateParams(server?.flavor)) return quoteValue(value.padded());
    return parameterSql(value, server?.computed.get(index));
  };
  return new Bound(statement, values, valueSql, values);
}

/** mysql2 sends a number as a DOUBLE and a bigint as a string, unless the server asks for an integer. */
function parameterSql(value: Value, type: ParameterType | undefined): string {
  const isWhole = Number.isSafeInteger(value);
  if (typeof value === 'number')
    return isWhole && (type ?? 'integer') === 'integer' ? String(value) : value.toExponential();
  if (!type || (typeof value !== 'bigint' && typeof value !== 'string')) return quoteValue(value);
  const text = String(value);
  if (type === 'integer' && /^-?\d+$/.test(text)) return text;
  return type === 'decimal' ? `CAST(${quoteValue(text)} AS DECIMAL(65, 30))` : quoteValue(text);
}

export function computedParameters(root: StatementRoot): number[] {
  const found: number[] = [];
  const visit = (part: object, inside: boolean): void =>
    walk(part, (node) => {
      if (node.kind === 'param' && inside) found.push(node.index);
      const crosses = inside
        ? node.kind === 'query' || node.kind === 'window'
        : (node.kind === 'operation' && arithmetic.test(node.operator)) || isAggregate(node);
      if (crosses) visit(node, !inside);
      return !crosses;
    });
  visit(root, false);
  return found;
}
