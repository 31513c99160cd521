import type { AstNode, Query } from '../../../sql/ast.js';
import type { Statement } from '../../../sql/parse.js';
import { contains, isAggregate } from '../../../sql/portable.js';
import type { Edit } from '../../../sql/splice.js';
import { findAll } from '../../../sql/walk.js';
import { hintCommentOf } from './hints.js';

/**
 * When MariaDB groups through a temporary table, `COUNT(*) IN (SELECT ...)` tests a stale value. One table may group by
 * an index instead, but gathered rows have none. So these edits make such a SELECT group by sorting.
 */
export function groupBySorting(statement: Statement<Query>): Edit[] {
  return findAll(statement.root, 'select').flatMap((select) => {
    const { groupBy, items, having } = select;
    const at = hintCommentOf(statement, select).end;
    return groupBy.length > 0 && contains([items, having], looksUpAggregate)
      ? { start: at, end: at, text: ' SQL_BIG_RESULT ' }
      : [];
  });
}

function looksUpAggregate(node: AstNode): boolean {
  if (node.kind !== 'operation') return false;
  const [left, right] = node.operands;
  const isIn = right?.kind === 'subquery' && /^(NOT )?IN$/.test(node.operator);
  const isQuantified = right?.kind === 'operation' && /^(ANY|ALL)$/.test(right.operator);
  return (isIn || isQuantified) && contains(left, isAggregate);
}
