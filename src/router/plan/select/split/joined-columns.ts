import type { Expr, Query } from '../../../sql/ast.js';
import { findAll, unwrap } from '../../../sql/walk.js';
import type { Prepared } from '../../prepared.js';

/** Says by its name whether a column may be joined on. Without an index, a join of copies would compare every pair of rows. */
export function joinedColumns(root: Query): (name: string) => boolean {
  const joins = findAll(root, 'join');
  const compared = findAll(root, 'operation').flatMap(({ operator, operands }): Expr[] => {
    if (!/^(=|<=>|(NOT )?IN)$/.test(operator) || operands.some(({ kind }) => kind === 'literal' || kind === 'param'))
      return [];
    return operands.flatMap((operand) =>
      operand.kind === 'subquery' && operand.query.body.kind === 'select'
        ? operand.query.body.items.map(({ expr }) => expr)
        : operand,
    );
  });
  const columns = compared.map(unwrap).flatMap((expr) => (expr.kind === 'column' ? expr.name : []));
  const names = new Set([...columns, ...joins.flatMap(({ using }) => using ?? [])].map((name) => name.toLowerCase()));
  const unsafe = comparedBothWays(root);
  return (name) =>
    !unsafe.has(name.toLowerCase()) && (names.has(name.toLowerCase()) || joins.some(({ natural }) => natural));
}

/** Whether copies may be joined as derived tables, which the server indexes as it likes. */
export function mayIndexAtWill({ statement }: Prepared<Query>): boolean {
  return comparedBothWays(statement.root).size === 0;
}

/** Where one pair of columns meets by both `=` and `<=>`, MySQL's search in an index lets NULLs pass the `=` too. */
function comparedBothWays(root: Query): Set<string> {
  const pairsBy = (wanted: string): string[][] =>
    findAll(root, 'operation')
      .filter(({ operator }) => operator === wanted)
      .map(({ operands }) => findAll(operands, 'column').map(({ name }) => name.toLowerCase()))
      .filter((names) => names.length > 1);
  const equal = new Set(pairsBy('=').map((names) => names.sort().join()));
  return new Set(pairsBy('<=>').flatMap((names) => (equal.has(names.sort().join()) ? names : [])));
}
