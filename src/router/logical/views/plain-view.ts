import { quoteName } from '../../../mysql/quote.js';
import type { Table } from '../../catalog/table.js';
import type { Expr, From, Query, QueryBody, Span, TableRef } from '../../sql/ast.js';
import type { ViewDefinition } from '../../sql/parse-view.js';
import type { Statement } from '../../sql/parse.js';
import { contains, isAggregate } from '../../sql/portable.js';
import { type Edit, inserting, replacing, spliceText } from '../../sql/splice.js';
import { findAll, unwrap, walk } from '../../sql/walk.js';
import { aliasInView } from '../names.js';

/** A view that gives one row for each row of its FROM and WHERE. */
export interface PlainView {
  readonly columns: readonly { readonly name: string; readonly expr: Expr }[];
  readonly from: From;
  readonly where: Expr | undefined;
  readonly isOneTable: boolean;
  /** The columns of its tables, in lower case. Once it is merged, a bare name could mean one of them. */
  readonly namesBeneath: ReadonlySet<string>;
  /** A part of its text, with its tables named after `alias` so that they meet none of the statement's. */
  text(span: Span, alias: string): string;
}

export function columnNames({ columns }: ViewDefinition, body: QueryBody): readonly string[] {
  if (columns) return columns;
  while (body.kind === 'query' || body.kind === 'set-operation') body = body.kind === 'query' ? body.body : body.left;
  return body.kind === 'select' ? body.items.map(({ alias }) => alias?.value ?? '') : [];
}

/** Relies on MySQL's own printing of a view, in which every column has its table before it. */
export function plainViewOf(
  definition: ViewDefinition,
  { root, sql }: Statement<Query>,
  tables: readonly Table[],
): PlainView | undefined {
  const { body } = root;
  if (definition.algorithm === 'TEMPTABLE' || root.with || root.limit || root.orderBy[0] || body.kind !== 'select')
    return undefined;
  const { from, where, items } = body;
  if (!from || body.distinct || body.groupBy[0] || body.having) return undefined;
  if (contains(items, (node) => isAggregate(node) || node.kind === 'window' || node.kind === 'query')) return undefined;
  if (findAll(root, 'column').some(({ table, name }) => !table && name !== '*')) return undefined;
  const names = columnNames(definition, root);
  const only = from.kind === 'table' ? aliasOf(from) : undefined;
  return {
    columns: items.map(({ expr }, at) => ({ name: names[at] ?? '', expr: unwrap(expr) })),
    from,
    where,
    isOneTable: only !== undefined,
    namesBeneath: new Set(tables.flatMap(({ schema }) => schema?.columns.map(({ name }) => name.toLowerCase()) ?? [])),
    text: (span, alias) =>
      spliceText(
        sql,
        aliasEdits(root, (name) => quoteName(name === only ? alias : `${alias}${aliasInView}${name}`)),
        span,
      ),
  };
}

function aliasOf({ alias, name }: TableRef): string {
  return (alias ?? name).value;
}

function aliasEdits(root: Query, renamed: (alias: string) => string): Edit[] {
  const edits: Edit[] = [];
  walk(root, (node) => {
    if (node.kind === 'column' && node.table)
      edits.push({ start: node.start, end: node.table.end, text: renamed(node.table.value) });
    else if ('alias' in node && node.alias) edits.push(replacing(node.alias, renamed(node.alias.value)));
    else if (node.kind === 'table')
      edits.push(inserting((node.partitions ?? node.name).end, ` AS ${renamed(aliasOf(node))}`));
  });
  return edits;
}
