import { sameName } from '../../mysql/quote.js';
import { columnOf } from '../../mysql/schema.js';
import type { Table } from '../catalog/table.js';
import type { Column, From, Name, TableRef } from '../sql/ast.js';

/** What a name can mean at one place in a statement. */
export interface Scope {
  readonly from: From | undefined;
  readonly aliases: readonly string[];
  readonly outer: Scope | undefined;
}

interface Use {
  readonly node: TableRef;
  readonly table: Table;
}

/** A scope in which no name can be resolved. */
export const opaque: Scope = { from: undefined, aliases: [], outer: undefined };

/** The table behind a column, in the nearest scope that has it. */
export function lookUp<Ref extends Use>(
  refs: ReadonlyMap<From, Ref>,
  column: Column,
  scope: Scope | undefined,
): Ref | null | undefined {
  for (; scope; scope = scope.outer) {
    if (!column.table && scope.aliases.some((alias) => sameName(alias, column.name))) return null;
    const found =
      scope.from && (column.table ? named(refs, scope.from, column) : holderOf(refs, scope.from, column.name));
    if (found !== undefined) return found;
  }
  return undefined;
}

/** The name that a table's columns are qualified with. */
export function qualifierOf(from: From): Name | undefined {
  return from.kind === 'join' ? undefined : (from.alias ?? (from.kind === 'table' ? from.name : undefined));
}

/** Like `holderOf`, for a qualified column. */
function named<Ref extends Use>(refs: ReadonlyMap<From, Ref>, from: From, column: Column): Ref | null | undefined {
  if (from.kind === 'join') {
    const left = named(refs, from.left, column);
    return left === undefined ? named(refs, from.right, column) : left;
  }
  const name = qualifierOf(from);
  if (!name || name.value !== column.table?.value) return sameName(name?.value, column.table?.value) ? null : undefined;
  const ref = refs.get(from);
  const otherSchema = column.schema && ref?.node.schema && column.schema.value !== ref.node.schema.value;
  return otherSchema ? undefined : (ref ?? null);
}

/** The table that gives a bare column: undefined when none does, and null when that can't be told. */
export function holderOf<Ref extends Use>(
  refs: ReadonlyMap<From, Ref>,
  from: From,
  name: string,
): Ref | null | undefined {
  if (from.kind !== 'join') {
    const ref = refs.get(from);
    return ref?.table.schema ? columnOf(ref.table.schema, name) && ref : null;
  }
  const [first, second] = (from.type === 'right' ? [from.right, from.left] : [from.left, from.right]).map((side) =>
    holderOf(refs, side, name),
  );
  if (first === undefined) return second;
  if (from.natural || from.using?.some((shared) => sameName(shared, name))) return first;
  // If both have it, MySQL rejects the statement.
  return first ?? second ?? null;
}
