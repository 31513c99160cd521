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

/** How a server takes a statement's parameters, by their numbers. */
export interface ServerView {
  readonly flavor: Flavor;
  /** Undefined until it has been asked. */
  readonly types: readonly ParameterType[] | undefined;
  readonly computed: ReadonlySet<number>;
}

/** Where the values of `execute` can't go beside the SQL, they are written so as to mean what they would have to the `server`. */
export function boundForExecute<Root extends StatementRoot>(
  statement: Statement<Root>,
  values: readonly Value[],
  server?: ServerView,
): Bound<Root> {
  const valueSql = (index: number): string => {
    const value = values[index] ?? null;
    if (statement.params[index]?.inLimit && /^\d+$/.test(String(value))) return String(value);
    if (value instanceof DateTime && padsDateParams(server?.flavor)) return quoteValue(value.padded());
    const type = server?.types?.[index];
    return server?.computed.has(index) ? computedSql(value, type ?? 'as sent') : plainSql(value, type);
  };
  return new Bound(statement, values, valueSql, values);
}

/** mysql2 sends a number as a DOUBLE and a bigint as a string, unless the server asks for an integer. */
function plainSql(value: Value, type: ParameterType | undefined): string {
  if (typeof value === 'number') return Number.isSafeInteger(value) ? String(value) : value.toExponential();
  if (typeof value === 'bigint' && type === 'as sent') return quoteValue(String(value));
  return typeof value === 'string' && type === 'integer' && /^-?\d+$/.test(value) ? value : quoteValue(value);
}

function computedSql(value: Value, type: ParameterType): string {
  if (typeof value === 'number' && type !== 'integer') return value.toExponential();
  const isText = typeof value === 'string' || typeof value === 'bigint';
  const isDecimal = isText && (type === 'decimal' || (type === 'integer' && String(value).includes('.')));
  return isDecimal ? `CAST(${quoteValue(String(value))} AS DECIMAL(65, 30))` : plainSql(value, type);
}

/** Written as the wrong kind of literal, it would be compared as a DOUBLE, and so match other values too. */
export function needsItsType(value: Value): boolean {
  return typeof value === 'bigint' || (typeof value === 'string' && /^-?\d{16,20}$/.test(value));
}

/** The parameters inside aggregates and arithmetic. Their types set the type of what is computed. */
export function computedParameters(root: StatementRoot): Set<number> {
  const found = new Set<number>();
  const visit = (part: object, inside: boolean): void =>
    walk(part, (node) => {
      if (node.kind === 'param' && inside) found.add(node.index);
      const crosses = inside
        ? node.kind === 'query' || node.kind === 'window'
        : (node.kind === 'operation' && arithmetic.test(node.operator)) || isAggregate(node);
      if (crosses) visit(node, !inside);
      return !crosses;
    });
  visit(root, false);
  return found;
}
