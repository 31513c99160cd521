import type { ColumnSchema } from '../../../../mysql/schema.js';
import { plainType } from '../../../../mysql/values/field-type.js';
import type { AstNode, Expr } from '../../../sql/ast.js';
import { words } from '../../../sql/cursor.js';
import { callsAny, clockFunctions } from '../../../sql/functions.js';
import { contains } from '../../../sql/portable.js';
import { unwrap } from '../../../sql/walk.js';
import type { Block, Output } from './block.js';
import { choicesOf, tests, wholeFunctions } from './decimals.js';
import { isOptional } from './from-clause.js';

/** The `dataType` of a view's column that is an integer or a DECIMAL. The shards report which. */
export const someNumber = 'some number';
/** That of one which only the shards can use, since a copy might not act alike. */
export const unknownType = 'unknown';

const exactTypes = new RegExp(`int$|^decimal$|^${someNumber}$`);
const countingFunctions = words('ROW_NUMBER RANK DENSE_RANK NTILE EXTRACT');
const numberFunctions = words(
  'SUM AVG MIN MAX ABS MOD COALESCE IFNULL GREATEST LEAST ROUND TRUNCATE FLOOR CEIL CEILING',
);
const pickingFunctions = words('MIN MAX LAG LEAD FIRST_VALUE LAST_VALUE');

/** What is known of the column that an output makes when its SELECT is a derived table. */
export function outputType(block: Block, output: Output): ColumnSchema {
  const origin = block.outputTerm(output)?.column;
  if (origin) {
    const { column, ref } = origin;
    if (!block.isPlain && column.dataType === 'bit') return computed(unknownType);
    // Without GROUP BY, an aggregate over no rows has NULL in every column.
    return { ...column, nullable: column.nullable || isOptional(ref) || block.grouped };
  }
  const expr = unwrap(output.item.expr);
  if (callsAny(expr, clockFunctions)) return computed(unknownType);
  const call = expr.kind === 'call' ? expr : undefined;
  if (call?.name === 'COUNT') return computed('bigint');
  if (call?.name === 'DATE') return computed('date');
  const [argument, , fallback] = call && pickingFunctions.has(call.name) ? call.args : [];
  const picked = argument && !fallback ? block.term(argument)?.column?.column : undefined;
  if (picked && /^(date|datetime|timestamp|varchar)$/.test(picked.dataType)) return { ...picked, nullable: true };
  // A copy is wider, which FLOOR shows in the type of its result. A sum is wide already.
  const keepsType = call?.name === 'SUM' || !contains(block.analysis.root, (node) => roundsOutside(block, node));
  return computed(keepsType && isExact(block, expr) ? someNumber : unknownType);
}

/** FLOOR, CEIL and DIV choose between INT, BIGINT and DECIMAL by their argument's precision. */
export function isRounding(node: AstNode): boolean {
  if (node.kind === 'call') return /^(FLOOR|CEIL|CEILING)$/.test(node.name);
  return node.kind === 'operation' && node.operator === 'DIV';
}

function roundsOutside({ select }: Block, node: AstNode): boolean {
  return isRounding(node) && (node.start < select.start || node.end > select.end);
}

function isExact(block: Block, expr: Expr): boolean {
  const { sql } = block.analysis;
  const all = (operands: readonly Expr[]): boolean => operands.every((operand) => isExact(block, operand));
  const choices = choicesOf(expr, sql);
  if (choices.length > 0) return all(choices);
  switch (expr.kind) {
    case 'literal':
      return /^-?\d+(\.\d+)?$/.test(sql.slice(expr.start, expr.end));
    case 'column':
      return exactTypes.test(block.term(expr)?.column?.column.dataType ?? '');
    case 'operation':
      // A quotient holds more digits than it shows, until its row is stored.
      if (expr.operator === '/') return !block.isPlain && all(expr.operands);
      return tests.test(expr.operator) || (/^([-+*%]|MOD)$/.test(expr.operator) && all(expr.operands));
    case 'call':
      if (wholeFunctions.has(expr.name) || countingFunctions.has(expr.name)) return true;
      return (numberFunctions.has(expr.name) || pickingFunctions.has(expr.name)) && all(expr.args);
    default:
      return false;
  }
}

export function computed(dataType: string): ColumnSchema {
  const flags = { autoIncrement: false, generated: false, invisible: false, stampedOnUpdate: false };
  return { ...plainType(dataType), ...flags, name: '', nullable: true, default: null };
}

/** The type to declare for a copy of a column. Undefined where the shards report it. */
export function copiedType(column: ColumnSchema): ColumnSchema | undefined {
  return column.dataType === someNumber ? undefined : column;
}
