import { heldAverageSql, quotientsHideDigits } from '../../../../mysql/averages.js';
import type { Flavor } from '../../../../mysql/flavor.js';
import type { AstNode, Column, Expr, FunctionCall, Query, QueryBody, SetOperation } from '../../../sql/ast.js';
import type { Bound } from '../../../sql/bound.js';
import { constantOf } from '../../../sql/constant-of.js';
import { outermost } from '../../../sql/portable.js';
import { inserting, replacing } from '../../../sql/splice.js';
import { findAll, hasStar, isInside, walk } from '../../../sql/walk.js';
import type { Block } from './block.js';
import { choicesOf, decimalsOf, doubleFunctions, mostDecimals, tests } from './decimals.js';
import type { NestedEdit } from './relation.js';

// An AVG is combined as SUM / COUNT, which on MySQL 9.7 lacks the digits that AVG holds but does not show. Where they could
// be seen, the value that AVG holds stands there instead, and what is computed from it is rounded to its own decimals.

/** A place where the value of an AVG is taken: the call itself, or its alias. */
export interface AverageUse {
  readonly at: Expr;
  /** `held if stored` is a column of the result. */
  readonly takes: 'shown' | 'held' | 'held if stored' | 'double';
  /** The expression that must be given back its own decimals. */
  readonly narrowed?: Expr;
  /** If that is an item of a UNION, the same column's items on all sides. It has the decimals of the longest. */
  readonly column?: readonly Expr[];
}

const usualAddedDecimals = 4n;

/** Undefined when the decimals of something that is computed from it are not known, so that only AVG itself will do. */
export function usesOfAverage(block: Block, call: FunctionCall, flavor: Flavor): AverageUse[] | undefined {
  const { select, query } = block;
  if (decimalsOf(call, block) === 'double') return [{ at: call, takes: 'shown' }];
  const aliases = outermost([select.having, query?.orderBy], (node): node is Column => node.kind === 'column').filter(
    (name) => block.term(name, true)?.expr === call,
  );
  const uses = [call, ...aliases].map((at): AverageUse | undefined => {
    const use = useOf(block, at);
    return use?.takes !== 'double' && quotientsHideDigits(flavor) ? { at, takes: 'shown' } : use;
  });
  return uses.every((use) => use !== undefined) ? uses : undefined;
}

function useOf(block: Block, at: Expr): AverageUse | undefined {
  const { root, sql } = block.analysis;
  const around: AstNode[] = [];
  walk(root, (node) => node !== at && isInside(at, node) && around.unshift(node) > 0);
  // IF, CASE and a subquery pass the value on as it is.
  let value = at;
  let taker: AstNode | undefined;
  for (taker of around) {
    if (choicesOf(taker, sql).includes(value)) value = taker as Expr;
    else if (!around.some((outer) => outer.kind === 'subquery' && choicesOf(outer, sql).includes(value))) break;
  }
  const use = (takes: AverageUse['takes']): AverageUse => ({ at, takes });
  const narrowing = (narrowed: Expr, otherwise?: AverageUse): AverageUse | undefined => {
    const decimals = decimalsOf(narrowed, block);
    return decimals === 'double' ? asDouble : decimals ? { at, takes: 'held', narrowed } : otherwise;
  };
  // With GROUP BY, the server divides as exact numbers first.
  const asDouble = use(block.select.groupBy.length > 0 ? 'held' : 'double');

  if (taker?.kind === 'select') {
    if (!taker.items.some(({ expr }) => expr === value)) return use('held');
    if (taker === (root as Query).body) return use('held if stored');
    const side = taker;
    const operation = around.findLast(
      (node): node is SetOperation => node.kind === 'set-operation' && sidesOf(node).includes(side),
    );
    // A window's rows have been stored by then.
    if (!operation || (side === block.select && block.windowed)) return use('shown');
    const column = columnOf(
      operation,
      side.items.findIndex(({ expr }) => expr === value),
    );
    const isExact = column && typeof mostDecimals(column, block) === 'object';
    return isExact ? { at, takes: 'held', narrowed: value, column } : undefined;
  }
  if (taker?.kind === 'query' || taker?.kind === 'window') return use('held');
  if (taker?.kind === 'operation') {
    if (tests.test(taker.operator)) return use('held');
    return /^([-+*/%]|MOD)$/.test(taker.operator) && taker.operands.length > 1 ? narrowing(taker) : use('shown');
  }
  if (taker?.kind !== 'call') return use('shown');
  const { name, args } = taker;
  const text = sql.slice(taker.start, taker.end);
  if (doubleFunctions.has(name) || (/^(CAST|CONVERT)$/.test(name) && /(DOUBLE|FLOAT|REAL)\s*\)$/i.test(text)))
    return asDouble;
  if (/^(CAST|CONVERT)$/.test(name))
    return use(/(DECIMAL[\s(\d,)]*|SIGNED( INTEGER)?\s*)\)$/i.test(text) ? 'held' : 'shown');
  if (/^(FORMAT|JSON_ARRAY|JSON_OBJECT)$/.test(name)) return use('held');
  if (/^(COALESCE|IFNULL|GREATEST|LEAST|MOD)$/.test(name)) return narrowing(taker, use('shown'));
  if (!/^(ROUND|TRUNCATE)$/.test(name)) return use('shown');
  // They give no more decimals than AVG shows.
  const digits = args[1] ? constantOf(args[1], []) : 0n;
  if (typeof digits === 'bigint' && digits <= usualAddedDecimals) return use('held');
  return name === 'ROUND' ? narrowing(taker) : undefined;
}

/** The sides of a set operation, however it is nested. */
function sidesOf(body: QueryBody): QueryBody[] {
  if (body.kind === 'set-operation') return [body.left, body.right].flatMap(sidesOf);
  return body.kind === 'query' ? sidesOf(body.body) : [body];
}

/** The items that make one column of a set operation. Undefined if they are not known, or are stored in several steps. */
function columnOf(operation: SetOperation, place: number): Expr[] | undefined {
  const isAlike = ({ operator, all }: SetOperation): boolean =>
    operator === operation.operator && all === operation.all;
  const items = sidesOf(operation).map((side) =>
    side.kind === 'select' && !hasStar(side) ? side.items[place]?.expr : undefined,
  );
  return findAll(operation, 'set-operation').every(isAlike) && items.every((item) => item !== undefined)
    ? items
    : undefined;
}

/** Puts the quotient of `sum` and `count` in the place of a use. */
export function averageEdits(
  bound: Bound,
  block: Block,
  { at, takes, narrowed, column }: AverageUse,
  { sum, count, stored }: { sum: string; count: string; stored: boolean },
): NestedEdit[] {
  if (takes === 'double') return [replacing(at, `(${sum} * 1e0 / ${count})`)];
  if (takes === 'shown' || (takes === 'held if stored' && !stored))
    return at.kind === 'call' ? [replacing(at, `(${sum} / ${count})`)] : [];
  const edits: NestedEdit[] = [replacing(at, heldAverageSql(sum, count))];
  const decimals = narrowed && mostDecimals(column ?? [narrowed], block, bound);
  if (!narrowed || typeof decimals !== 'object') return edits;
  const { start, end } = narrowed;
  return [...edits, inserting(start, ' ROUND('), { ...inserting(end, `, ${decimals.sql})`), opensAt: start }];
}
