import type { Query, QueryBody, Select } from '../../../sql/ast.js';
import { findAll } from '../../../sql/walk.js';

/**
 * What is wanted of a SELECT: its `rows`; which `values` occur, as by IN, ANY and ALL; or the `existence` of a row.
 * Inside those operators MySQL may ignore DISTINCT, GROUP BY and ORDER BY, so where the number of rows matters there
 * after all, it is `uncertain`.
 */
export type Reader = 'rows' | 'values' | 'existence' | 'uncertain';

/** A SELECT that is not among these is read for its rows. */
export function subqueryReaders(root: Query): ReadonlyMap<Select, Reader> {
  const readers = new Map<Select, Reader>();
  const visit = (body: QueryBody, reader: Reader): void => {
    if (body.kind === 'select') readers.set(body, reader);
    else if (body.kind === 'query') {
      const counts = reader === 'existence' ? body.limit?.offset : body.limit;
      visit(body.body, counts ? 'uncertain' : reader);
    } else if (body.kind === 'set-operation') {
      for (const side of [body.left, body.right]) visit(side, body.operator === 'UNION' ? reader : 'uncertain');
    }
  };
  for (const { operator, operands } of findAll(root, 'operation')) {
    const last = operands.at(-1);
    if (last?.kind !== 'subquery') continue;
    if (operator === 'EXISTS') visit(last.query, 'existence');
    // In `a IN (1, (SELECT ...))` the subquery must have one row.
    else if (/^(ANY|ALL)$/.test(operator) || (/^(NOT )?IN$/.test(operator) && operands.length === 2))
      visit(last.query, 'values');
  }
  return readers;
}
