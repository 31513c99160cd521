import type { Expr, FunctionCall, Query } from '../../../sql/ast.js';
import { isSimple } from '../../../sql/portable.js';
import { findAll, isInside, unwrap } from '../../../sql/walk.js';
import type { Ref } from '../../analysis.js';
import type { Prepared } from '../../prepared.js';
import { Block, isConstant } from './block.js';
import { subqueryReaders } from './readers.js';

// MATCH needs the real table. Whether a row matches depends on that row alone, but how well depends on all the others.

export function matchesIn(root: object | undefined): FunctionCall[] {
  return findAll(root, 'call').filter(({ name }) => name === 'MATCH');
}

/** The calls that only ask whether a row matches, which its shard can tell. */
export function matchTests(prepared: Prepared<Query>): Set<FunctionCall> {
  const { root, sql } = prepared.statement;
  const testsOf = (wrapped: Expr | undefined): Expr[] => {
    const expr = wrapped && unwrap(wrapped);
    if (expr?.kind === 'operation' && /^(AND|OR|XOR|NOT)$/.test(expr.operator)) return expr.operands.flatMap(testsOf);
    return expr ? [expr] : [];
  };
  const conditions = [
    ...findAll(root, 'select').map(({ where }) => where),
    ...findAll(root, 'join').map(({ on }) => on),
  ];
  const tests = conditions.flatMap(testsOf);
  const expands = ({ start, end }: FunctionCall): boolean => /EXPANSION\s*\)$/i.test(sql.slice(start, end));
  return new Set(answerable(prepared).filter((call) => tests.includes(call) && !expands(call)));
}

/** The calls that can be worked out where a table's rows are read, and be gathered with them. */
export function matchesOn(prepared: Prepared<Query>, ref: Ref): FunctionCall[] {
  const isWhole = ref.table.kind !== 'split' || ref.table.nodes.length === 1;
  return (isWhole ? answerable(prepared) : [...matchTests(prepared)]).filter(({ args }) =>
    findAll(args, 'column').every((column) => prepared.analysis.owners.get(column) === ref),
  );
}

/** Without ORDER BY, a search in natural language gives the best rows first, and no plan across shards does. */
function answerable({ statement: { root, sql }, analysis }: Prepared<Query>): FunctionCall[] {
  const ranksRows = (call: FunctionCall): boolean => {
    if (/BOOLEAN\s+MODE\s*\)$/i.test(sql.slice(call.start, call.end))) return false;
    const select = findAll(root, 'select').findLast((each) => isInside(call, each));
    if (!select || !isInside(call, select.where) || subqueryReaders(root).has(select)) return false;
    const isOrdered = findAll(root, 'query').some((query) => query.orderBy[0] && isInside(select, query));
    return !isOrdered && !Block.of(analysis, select, undefined)?.grouped;
  };
  return matchesIn(root).filter((call) => {
    const words = call.args.at(-1);
    return words && isConstant(words) && isSimple(words) && !ranksRows(call);
  });
}
