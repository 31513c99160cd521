import { invariant } from '../../../../errors.js';
import { sameName } from '../../../../mysql/quote.js';
import type { TableSchema } from '../../../../mysql/schema.js';
import type { From } from '../../../sql/ast.js';
import type { Analysis, Ref, Resolved } from '../../analysis.js';

export function factorsOf(from: From): From[] {
  return from.kind === 'join' ? [...factorsOf(from.left), ...factorsOf(from.right)] : [from];
}

/** Whether an outer join may put NULLs in the table's place. */
export function isOptional(ref: Ref): boolean {
  const inside = (from: From): boolean => from.start <= ref.node.start && ref.node.end <= from.end;
  let from = ref.owner.kind === 'select' ? ref.owner.from : undefined;
  while (from?.kind === 'join') {
    const side = inside(from.left) ? 'left' : 'right';
    if (from.type !== 'inner' && from.type !== side) return true;
    from = from[side];
  }
  return false;
}

/** What `*` stands for, where every table is real. USING and NATURAL put the shared columns first, once. */
export function starColumns(analysis: Analysis, from: From): Resolved[] {
  if (from.kind !== 'join') {
    const ref = analysis.refOf(from);
    invariant(ref, 'a star is expanded only over real tables');
    return visibleColumns(ref);
  }
  const sides = [starColumns(analysis, from.left), starColumns(analysis, from.right)];
  if (!from.natural && !from.using) return sides.flat();
  const [first, second] = (from.type === 'right' ? sides.reverse() : sides) as [Resolved[], Resolved[]];
  const among = (names: readonly string[], { column }: Resolved): boolean =>
    names.some((name) => sameName(name, column.name));
  const shared = first.filter((each) => among(from.using ?? second.map(({ column }) => column.name), each));
  const names = from.using ?? shared.map(({ column }) => column.name);
  return [...shared, ...[...first, ...second].filter((each) => !among(names, each))];
}

export function visibleColumns(ref: Ref): Resolved[] {
  return schemaOf(ref).columns.flatMap((column) => (column.invisible ? [] : { ref, column }));
}

/** For a table that is split into parts. One whose columns are not known is left where it is. */
export function schemaOf({ table }: Ref): TableSchema {
  invariant(table.schema, 'the columns of a table that is read in parts are known');
  return table.schema;
}
