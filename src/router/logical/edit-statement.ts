import type { Flavor } from '../../mysql/flavor.js';
import { keepName } from '../plan/item-name.js';
import type { Dml, TableRef, With } from '../sql/ast.js';
import { Bound } from '../sql/bound.js';
import { parse, type Statement } from '../sql/parse.js';
import { type Edit, splice } from '../sql/splice.js';
import { findAll, isInside, unwrap } from '../sql/walk.js';

/** The statement with the edits made. It keeps its `?`s, and the columns of its result keep their names. */
export function edited(
  statement: Statement<Dml>,
  edits: readonly Edit[],
  flavor: Flavor,
  maxNameLength = Infinity,
): Statement<Dml> {
  return edits.length === 0 ? statement : (parse(editedSql(statement, edits, flavor, maxNameLength)) as Statement<Dml>);
}

export function editedSql(
  statement: Statement<Dml>,
  edits: readonly Edit[],
  flavor: Flavor,
  maxNameLength = Infinity,
): string {
  const { root, sql } = statement;
  const asWritten = new Bound(statement, [], () => '?');
  const aliases = findAll(root, 'select')
    .flatMap(({ items }) => items)
    .filter((item) => !item.alias && unwrap(item.expr).kind !== 'column' && edits.some((edit) => isInside(edit, item)))
    .filter(({ start, end }) => end - start <= maxNameLength)
    .map((item) => keepName(asWritten, statement, item, { firstSource: '', flavor }));
  return splice(statement, { start: 0, end: sql.length }, [...edits, ...aliases]);
}

/** Whether a CTE of the table's name is in sight of it. Unless the name is qualified, it then means that CTE. */
export function cteFinder(root: Dml): (ref: TableRef) => boolean {
  const holders = [...findAll(root, 'query'), ...(root.kind === 'update' || root.kind === 'delete' ? [root] : [])];
  const defines = (clause: With | undefined, { name, start }: TableRef): boolean =>
    clause?.ctes.some((cte) => cte.name.value === name.value && (clause.recursive ? cte.start : cte.end) <= start) ??
    false;
  return (ref) => holders.some((holder) => isInside(ref, holder) && defines(holder.with, ref));
}
