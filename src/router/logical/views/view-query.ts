import type { Layout } from '../../catalog/layout.js';
import type { View } from '../../catalog/views.js';
import { refuse } from '../../refuse.js';
import type { Dml, Query, TableRef } from '../../sql/ast.js';
import type { ViewDefinition } from '../../sql/parse-view.js';
import { parse, type Statement } from '../../sql/parse.js';
import { findAll } from '../../sql/walk.js';
import { cteFinder } from '../edit-statement.js';

export function queryOf({ sql, query }: ViewDefinition): Statement<Query> {
  const statement = parse(sql.slice(query.start, query.end));
  return statement.root.kind === 'query' ? (statement as Statement<Query>) : refuse('a view that is not a SELECT');
}

/** The names in a statement that mean a table or a view of the logical database. */
export function ownTables(root: Dml, layout: Layout): TableRef[] {
  const meetsCte = cteFinder(root);
  return findAll(root, 'table').filter((ref) => (ref.schema ? layout.isOwnSchema(ref.schema.value) : !meetsCte(ref)));
}

export function viewsIn(root: Dml, layout: Layout): [TableRef, View][] {
  return ownTables(root, layout).flatMap((ref): [TableRef, View][] => {
    const view = layout.views.get(ref.name.value);
    return view ? [[ref, view]] : [];
  });
}
