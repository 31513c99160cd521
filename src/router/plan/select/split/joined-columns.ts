import type { Expr, Query } from '../../../sql/ast.js';
import { findAll, unwrap } from '../../../sql/walk.js';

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
  return (name) => names.has(name.toLowerCase()) || joins.some(({ natural }) => natural);
}
