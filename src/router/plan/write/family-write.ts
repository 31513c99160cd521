import { isDeepStrictEqual } from 'node:util';
import { sameName } from '../../../mysql/quote.js';
import { type Child, childrenOf, descendantsOf, isChild } from '../../catalog/family.js';
import { covers } from '../../catalog/key-definition.js';
import type { Change, Insert } from '../../sql/ast.js';
import type { Constants } from '../../sql/bound.js';
import { constantOf } from '../../sql/constant-of.js';
import type { Ref } from '../analysis.js';
import type { Prepared } from '../prepared.js';
import { writtenRefs } from '../rewriter.js';
import { assignedTo, newValuesOf } from './assignments.js';

/** What a write means for the tables that live with their parents. */
export interface FamilyWrite {
  /** The child that it adds rows to. */
  readonly inserted: Child | undefined;
  /** Whether it is an INSERT of VALUES that fails as a whole, and can then be run again. */
  readonly isPlain: boolean;
  readonly ignore: boolean;
  /** Whether an upsert may give a row of that child another parent than its own or the new row's. */
  readonly relinks: boolean;
  /** Children that get new rows, or whose parent does. */
  readonly arriving: readonly Child[];
  /** Children whose parent rows may get other keys. */
  readonly rekeyed: readonly Child[];
  /** Children whose stored rows it may make orphans, unless foreign keys are checked. */
  readonly unchecked: readonly Child[];
}

/** Undefined for a write that means nothing for them. */
export function familyWriteOf(prepared: Prepared<Insert | Change>): ((values: Constants) => FamilyWrite) | undefined {
  const { analysis, listed = new Map() } = prepared;
  const { root } = prepared.statement;
  const isInsert = root.kind === 'insert';
  const assignments = isInsert ? root.onDuplicate : root.assignments;
  const removes = isInsert ? root.replace : root.kind === 'delete';
  const [arriving, rekeyed, unchecked]: [Child[], Child[], Child[]] = [[], [], []];
  let target: { ref: Ref; child: Child } | undefined;
  for (const ref of writtenRefs(root, analysis)) {
    if (ref?.table.kind !== 'split') continue;
    const { table } = ref;
    const sets = (names: readonly string[]): boolean =>
      names.some((name) => assignedTo(analysis, ref, assignments, name).length > 0);
    if (isChild(table) && isInsert) target = { ref, child: table };
    if (isChild(table) && !isInsert && sets(table.link.columns)) unchecked.push(table);
    for (const child of childrenOf(listed, table)) {
      const { parentColumns } = child.link;
      if (isInsert) arriving.push(child);
      if (removes || sets(parentColumns)) unchecked.push(child);
      if (parentColumns.some((name) => otherValuesOf(prepared, ref, name)([]).length > 0))
        rekeyed.push(child, ...descendantsOf(listed, child));
    }
  }
  if (target) arriving.unshift(target.child);
  if (arriving.length + unchecked.length === 0) return undefined;
  const isPlain = isInsert && !root.ignore && !root.replace && !root.query && assignments.length === 0;
  const family = {
    inserted: target?.child,
    isPlain,
    ignore: root.ignore,
    relinks: false,
    arriving,
    rekeyed,
    unchecked,
  };
  if (!target || !isInsert || assignments.length === 0) return () => family;
  const relinks = relinking(prepared, root, target.ref, target.child);
  return (values) => ({ ...family, relinks: relinks(values) });
}

function relinking(
  prepared: Prepared<Insert | Change>,
  root: Insert,
  ref: Ref,
  child: Child,
): (values: Constants) => boolean {
  const { columns } = child.link;
  const kept = columns.filter((name) => assignedTo(prepared.analysis, ref, root.onDuplicate, name).length === 0);
  // The row that is met has the new row's value in a column that every unique key includes.
  const isShared = (name: string): boolean =>
    child.schema.indexes.every((index) => !index.unique || covers(index, name));
  const mixes = kept.length < columns.length && !kept.every(isShared);
  const tests = columns.map((name) => {
    const [at, assigned] = [placeIn(root, ref, name), otherValuesOf(prepared, ref, name)];
    return (values: Constants): boolean => {
      const given = root.query
        ? [undefined]
        : root.rows.map(({ values: { [at]: expr } }) => expr && constantOf(expr, values));
      return assigned(values).some(
        (value) => value !== null && (value === undefined || given.some((each) => !isDeepStrictEqual(each, value))),
      );
    };
  });
  return (values) => mixes || tests.some((test) => test(values));
}

/** The values that a column is given, other than its own and an upsert's new row's. */
function otherValuesOf(
  { analysis, statement: { root } }: Prepared<Insert | Change>,
  ref: Ref,
  name: string,
): ReturnType<typeof newValuesOf> {
  if (root.kind !== 'insert') return newValuesOf(analysis, ref, root.assignments, name);
  const { rowAlias } = root;
  const alias = rowAlias && { row: rowAlias.name, column: rowAlias.columns?.[placeIn(root, ref, name)] ?? name };
  return newValuesOf(analysis, ref, root.onDuplicate, name, alias);
}

function placeIn({ columns }: Insert, { table }: Ref, name: string): number {
  const given = columns ?? table.schema?.columns.filter(({ invisible }) => !invisible) ?? [];
  return given.findIndex((column) => sameName(column.name, name));
}
