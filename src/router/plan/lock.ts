import { quoteName } from '../../mysql/quote.js';
import type { AstNode, LockClause, Span } from '../sql/ast.js';
import { findAll, isInside } from '../sql/walk.js';

/** The lock clauses for the tables of one SELECT. An outer query's lock covers its subqueries. */
export function locksOf(root: AstNode, select: Span): readonly LockClause[] {
  const around = findAll(root, 'query').filter((query) => isInside(select, query));
  const locking = around.findLast((query) => query.lock);
  const clauses = locking?.lock?.clauses ?? [];
  if (locking === around.at(-1)) return clauses;
  // Skipping rows in a subquery that did not ask for it would change the answer.
  return clauses.filter(({ tables, wait }) => !tables && !/SKIP/i.test(wait));
}

/** The clauses, each after a space, for a SELECT in which only some of the tables that they name are real ones. */
export function lockSql(clauses: readonly LockClause[], isReal: (alias: string) => boolean): string {
  const texts = clauses.map(({ strength, tables, wait }) => {
    const names = tables?.filter(isReal).map(quoteName);
    return names?.length === 0 ? '' : ` ${strength}${names ? ` OF ${names.join(', ')}` : ''}${wait && ` ${wait}`}`;
  });
  return texts.join('');
}
