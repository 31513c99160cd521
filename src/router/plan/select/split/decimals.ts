import { addedDecimalsSql } from '../../../../mysql/averages.js';
import type { AstNode, Expr } from '../../../sql/ast.js';
import type { Bound } from '../../../sql/bound.js';
import { constantOf } from '../../../sql/constant-of.js';
import { words } from '../../../sql/cursor.js';
import { isInside, unwrap } from '../../../sql/walk.js';
import type { Block } from './block.js';

/** What is known of the type of a number: SQL for the constant count of its decimals, or that it is a DOUBLE. */
export type Decimals = { readonly sql: string } | 'double' | undefined;

const whole = { sql: '0' };
export const wholeFunctions =
  words(`COUNT DATEDIFF TIMESTAMPDIFF LENGTH CHAR_LENGTH YEAR QUARTER MONTH WEEK DAY DAYOFWEEK WEEKDAY
  HOUR MINUTE TO_DAYS ISNULL SIGN JSON_LENGTH`);
export const doubleFunctions = words(`SQRT POW POWER EXP LN LOG LOG2 LOG10 SIN COS TAN COT ASIN ACOS ATAN ATAN2 DEGREES
  RADIANS STD STDDEV STDDEV_POP STDDEV_SAMP VARIANCE VAR_POP VAR_SAMP`);
export const tests = /^(=|<=>|<>|<|>|<=|>=|(NOT )?(IN|BETWEEN|LIKE)|IS .*|AND|OR|XOR|NOT|EXISTS|DIV)$/;

/** The operands that may be the value of an expression that only chooses among them. */
export function choicesOf(node: AstNode, sql: string): readonly Expr[] {
  if (node.kind === 'subquery')
    return node.query.body.kind === 'select' ? node.query.body.items.map(({ expr }) => expr) : [];
  if (node.kind === 'call')
    return node.name === 'IF' ? node.args.slice(1) : node.name === 'NULLIF' ? node.args.slice(0, 1) : [];
  if (node.kind !== 'operation') return [];
  if (node.operator === 'CASE') {
    const follows = (operand: Expr, at: number): string =>
      sql.slice(node.operands[at - 1]?.end ?? node.start, operand.start);
    return node.operands.filter((operand, at) => /\b(THEN|ELSE)\b/i.test(follows(operand, at)));
  }
  return unwrap(node) === node ? [] : node.operands;
}

const most = (counts: string[]): string => (counts.length > 1 ? `GREATEST(${counts.join(', ')})` : counts.join());

function combined(all: readonly Decimals[], combine: (counts: string[]) => string): Decimals {
  if (all.includes('double')) return 'double';
  const counts = all.flatMap((each) => (typeof each === 'object' ? each.sql : []));
  return counts.length === all.length && counts.length > 0 ? { sql: combine(counts) } : undefined;
}

/** Those of a value that may be any of these. */
export function mostDecimals(choices: readonly Expr[], block: Block, bound?: Bound): Decimals {
  return combined(
    choices.map((choice) => decimalsOf(choice, block, bound)),
    most,
  );
}

/** Follows MySQL's rules for the types of expressions. Without `bound`, a parameter counts as a whole number. */
export function decimalsOf(expr: Expr, block: Block, bound?: Bound): Decimals {
  const from = (operands: readonly Expr[], combine: (counts: string[]) => string): Decimals =>
    combined(
      operands.map((operand) => decimalsOf(operand, block, bound)),
      combine,
    );
  const divided = ([count]: string[]): string => `${count} + ${addedDecimalsSql}`;
  const choices = choicesOf(expr, block.analysis.sql);
  if (choices.length > 0) return mostDecimals(choices, block, bound);
  switch (expr.kind) {
    case 'literal':
    case 'param': {
      // The server gives a prepared statement's parameter as many as it can.
      if (expr.kind === 'param' && bound?.parameters) return { sql: '30' };
      const text = expr.kind === 'param' ? (bound?.text(expr) ?? '0') : block.analysis.sql.slice(expr.start, expr.end);
      const exact = /^(?:-?\d*(?:\.(\d*))?|NULL|TRUE|FALSE)$/i.exec(text.trim());
      return exact ? { sql: String(exact[1]?.length ?? 0) } : 'double';
    }
    case 'column': {
      const term = isInside(expr, block.query ?? block.select)
        ? block.term(expr, isInside(expr, block.select.having))
        : undefined;
      const type = (term?.column ?? block.analysis.resolve(expr))?.column;
      if (!type) return term?.expr && decimalsOf(term.expr, block, bound);
      if (type.dataType === 'decimal') return { sql: /,(\d+)\)/.exec(type.columnType)?.[1] ?? '0' };
      return type.dataType.endsWith('int')
        ? whole
        : /float|double|char|text|json/.test(type.dataType)
          ? 'double'
          : undefined;
    }
    case 'operation':
      if (tests.test(expr.operator)) return whole;
      if (expr.operator === '*') return from(expr.operands, (counts) => counts.join(' + '));
      return /^([-+%/]|MOD)$/.test(expr.operator)
        ? from(expr.operands, expr.operator === '/' ? divided : most)
        : undefined;
    case 'call':
      if (wholeFunctions.has(expr.name)) return whole;
      if (doubleFunctions.has(expr.name)) return 'double';
      if (expr.name === 'ROUND') {
        const digits = expr.args[1] ? constantOf(expr.args[1], []) : 0n;
        if (typeof digits !== 'bigint') return undefined;
        return from(expr.args.slice(0, 1), ([count]) => `LEAST(${count}, GREATEST(${digits}, 0))`);
      }
      if (expr.name === 'AVG') return from(expr.args, divided);
      return /^(SUM|MIN|MAX|ABS|MOD|COALESCE|IFNULL|GREATEST|LEAST)$/.test(expr.name)
        ? from(expr.args, most)
        : undefined;
    default:
      return undefined;
  }
}
