import type { Layout } from '../catalog/layout.js';
import { cteFinder } from '../logical/edit-statement.js';
import type { Logical } from '../logical/logical.js';
import type { Dml, TableRef } from '../sql/ast.js';
import type { Bound } from '../sql/bound.js';
import type { Statement } from '../sql/parse.js';
import { unknownCalls } from '../sql/portable.js';
import { nameAt, tableNames } from '../sql/table-names.js';
import { findAll } from '../sql/walk.js';
import type { LockWatch } from './lock-watch.js';

export interface Use {
  readonly name: string;
  readonly writes: boolean;
}

/** A statement that has begun and not ended. */
export interface UnderWay {
  readonly bound: Bound | undefined;
  readonly shards: { readonly bound: Bound } | undefined;
  readonly hasMarks: boolean;
  keepMarks(unmark: () => void): void;
}

/** The tables that a statement names. */
export function usesOf({ root }: Statement, layout: Layout): Use[] {
  if (root.kind === 'control') return [];
  if (root.kind === 'admin')
    return tableNames(root.tokens).flatMap(({ name, isNew }) => (isNew ? [] : { name: name.value, writes: true }));
  const written = writtenIn(root);
  return tablesIn(root)
    .filter(({ schema }) => layout.isOwnSchema(schema?.value))
    .map((ref) => ({ name: ref.name.value, writes: written.includes(ref) }));
}

/** The names of those, and of the tables that its routines and triggers may use. */
export async function withTablesReached(
  { root }: Statement,
  uses: readonly Use[],
  logical: Logical,
): Promise<string[]> {
  const isAdmin = root.kind === 'admin';
  const procedure = isAdmin && root.tokens[0]?.key === 'CALL' ? nameAt(root.tokens, 1) : undefined;
  const calls = isAdmin || root.kind === 'control' ? (procedure ? [procedure.name.value] : []) : unknownCalls(root);
  const written = isAdmin || root.kind === 'query' ? [] : uses.flatMap(({ name, writes }) => (writes ? name : []));
  return [...new Set([...uses.map(({ name }) => name), ...(await logical.tablesReached({ calls, written }))])];
}

/** For one that began before its router knew of WRITE locks. Never fails. */
export async function markLate(
  each: UnderWay,
  { logical, lockWatch }: { logical: Logical; lockWatch: LockWatch },
): Promise<void> {
  const statement = (each.shards ?? each).bound?.statement;
  if (!statement || each.hasMarks) return;
  try {
    const { unmark } = await lockWatch.mark(
      await withTablesReached(statement, usesOf(statement, logical.names.layout), logical),
    );
    if (each.hasMarks) unmark();
    else each.keepMarks(unmark);
  } catch {
    // The statement itself reports a first source that is down.
  }
}

function writtenIn(root: Dml): TableRef[] {
  if (root.kind === 'insert') return [root.table];
  if (root.kind === 'query')
    return root.lock?.clauses.some(({ strength }) => strength === 'FOR UPDATE') ? findAll(root, 'table') : [];
  if (root.from.kind === 'table') return [root.from];
  const targets = [...root.targets, ...root.assignments.map(({ column }) => column)].map(({ table }) => table?.value);
  return findAll(root.from, 'table').filter(({ alias, name }) => targets.includes((alias ?? name).value));
}

export function tablesIn(root: Dml): TableRef[] {
  const isCte = cteFinder(root);
  return findAll(root, 'table').filter((ref) => ref.schema || !isCte(ref));
}
