import { sameName } from '../../../mysql/quote.js';
import type { ColumnSchema } from '../../../mysql/schema.js';
import { keyTypeOf } from '../../catalog/key-type.js';
import type { Expr, Query } from '../../sql/ast.js';
import type { Constants } from '../../sql/bound.js';
import { contains } from '../../sql/portable.js';
import { conjuncts, unwrap } from '../../sql/walk.js';
import type { Prepared } from '../prepared.js';
import { matchedKey } from '../pruning.js';

/**
 * Tells, by a call's values, whether a SELECT only fetches one row by a unique key. That is sure to be quick, and
 * harmless to repeat. A value of another type than its column may need a scan.
 */
export function pointReadTest({ statement: { root }, analysis }: Prepared<Query>): (values: Constants) => boolean {
  const [ref, other] = analysis.refs;
  const { body, lock } = root;
  const doesMore = contains(body, ({ kind }) => kind === 'call' || kind === 'variable' || kind === 'query');
  if (!ref || other || lock || body.kind !== 'select' || !body.where || doesMore) return () => false;
  if (contains(root.orderBy, ({ kind }) => kind === 'call' || kind === 'variable' || kind === 'query'))
    return () => false;
  const equalities = conjuncts(body.where).flatMap((wrapped): { column: ColumnSchema; value: Expr }[] => {
    const condition = unwrap(wrapped);
    const [left, value] = condition.kind === 'operation' && condition.operator === '=' ? condition.operands : [];
    const column = left && analysis.resolve(unwrap(left))?.column;
    return column && value ? [{ column, value }] : [];
  });
  const keys = (ref.table.schema?.indexes ?? [])
    .filter(({ unique }) => unique)
    .map(({ parts }) => parts.map((part) => equalities.find(({ column }) => sameName(column.name, part.column))))
    .map((parts) => parts.map((part) => ({ type: part && keyTypeOf(part.column), value: part?.value })));
  return (values) =>
    keys.some((parts) =>
      parts.every(({ type, value }) => type && value && matchedKey(type, value, values) !== undefined),
    );
}
