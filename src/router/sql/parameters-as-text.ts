import { TypedText } from '../../mysql/typed-text.js';
import type { Flavor } from '../../mysql/flavor.js';
import { dateParameterSql, type ParameterType } from '../../mysql/parameter-type.js';
import { quoteValue, type Value } from '../../mysql/quote.js';
import type { ColumnSchema } from '../../mysql/schema.js';
import { Bound } from './bound.js';
import type { Statement, StatementRoot } from './parse.js';
import { isAggregate } from './portable.js';
import { walk } from './walk.js';

const arithmetic = /^([-+*/%]|DIV|MOD)$/;
const buildsJson = /^JSON_(ARRAY|OBJECT|SET|INSERT|REPLACE|ARRAY_APPEND|ARRAY_INSERT)$/;

/** How a server takes a statement's parameters, by their numbers. */
export interface ServerView {
  readonly flavor: Flavor;
  /** Undefined until it has been asked. */
  readonly types: readonly ParameterType[] | undefined;
  readonly computed: ReadonlySet<number>;
  /** The column that a parameter is the whole value of. */
  readonly columns: ReadonlyMap<number, ColumnSchema>;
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
    const column = server?.columns.get(index);
    if (value instanceof TypedText) return dateParameterSql(server?.flavor, value, column);
    const type =
      server?.types?.[index] ?? (column && /^(json|bit|enum|set)$/.test(column.dataType) ? 'as sent' : undefined);
    return server?.computed.has(index) ? computedSql(value, type ?? 'as sent') : plainSql(value, type);
  };
  return new Bound(statement, values, valueSql, values);
}

function plainSql(value: Value, type: ParameterType | undefined): string {
  if (typeof value === 'boolean') return String(Number(value));
  // Where a number is wanted, bare hexadecimal would be one.
  if (Buffer.isBuffer(value)) return `_binary ${quoteValue(value)}`;
  if (typeof value === 'number') return Number.isSafeInteger(value) ? String(value) : value.toExponential();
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
  return typeof value === 'string' && /^-?\d{16,20}$/.test(value);
}

/** The parameters inside aggregates, arithmetic and JSON documents. Their types set the type of what is computed. */
export function computedParameters(root: StatementRoot): Set<number> {
  const found = new Set<number>();
  const visit = (part: object, inside: boolean): void =>
    walk(part, (node) => {
      if (node.kind === 'param' && inside) found.add(node.index);
      const crosses = inside
        ? node.kind === 'query' || node.kind === 'window'
        : (node.kind === 'operation' && arithmetic.test(node.operator)) ||
          (node.kind === 'call' && buildsJson.test(node.name)) ||
          isAggregate(node);
      if (crosses) visit(node, !inside);
      return !crosses;
    });
  visit(root, false);
  return found;
}
