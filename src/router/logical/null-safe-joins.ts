import type { Dml, Operation } from '../sql/ast.js';
import { type Edit, inserting } from '../sql/splice.js';
import { findAll } from '../sql/walk.js';

/**
 * Where one pair of columns meets by both `=` and `<=>`, a server's search in an index lets NULLs pass the `=` too. A shard
 * or a copy may be searched by an index where one table would not, so such a `<=>` is put beyond the reach of indexes.
 */
export function nullSafeEdits(root: Dml): Edit[] {
  const operations = findAll(root, 'operation');
  const nullSafe = operations.filter((operation) => operation.operator === '<=>' && pairOf(operation));
  if (nullSafe.length === 0) return [];
  const equal = new Set(operations.filter(({ operator }) => operator === '=').map(pairOf));
  return nullSafe
    .filter((operation) => equal.has(pairOf(operation)))
    .flatMap(({ start, end }) => [inserting(start, '(('), inserting(end, ') IS TRUE)')]);
}

/** Empty unless it has several columns. */
function pairOf({ operands }: Operation): string {
  const names = findAll(operands, 'column').map(({ name }) => name.toLowerCase());
  return names.length > 1 ? names.sort().join() : '';
}
