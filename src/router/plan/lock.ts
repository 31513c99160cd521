import { quoteName } from '../../mysql/quote.js';
import { remembered } from '../../remembered.js';
import type { AstNode, LockClause, Select, Span } from '../sql/ast.js';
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

/** Whether a query locks the rows of all its tables, or of some. To a server, a lock does not reach into subqueries. */
export const lockingOf = remembered((root: AstNode): 'all' | 'some' | undefined => {
  const locking = findAll(root, 'query').filter(({ lock }) => lock);
  if (locking.length === 0) return undefined;
  const isLocked = (select: Select): boolean =>
    locking.some(({ body, lock }) => body === select && lock?.clauses.some(({ tables }) => !tables));
  const readsTables = ({ from }: Select): boolean => from !== undefined && from.kind !== 'derived';
  return findAll(root, 'select').filter(readsTables).every(isLocked) ? 'all' : 'some';
});

/** The clauses, each after a space, for a SELECT in which only some of the tables that they name are real ones. */
export function lockSql(clauses: readonly LockClause[], isReal: (alias: string) => boolean): string {
  const texts = clauses.map(({ strength, tables, wait }) => {
    const names = tables?.filter(isReal).map(quoteName);
    return names?.length === 0 ? '' : ` ${strength}${names ? ` OF ${names.join(', ')}` : ''}${wait && ` ${wait}`}`;
  });
  return texts.join('');
}
