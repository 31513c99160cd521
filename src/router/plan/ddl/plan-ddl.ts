import { quoteName } from '../../../mysql/quote.js';
import type { Layout } from '../../catalog/layout.js';
import { nodeAt, type Table } from '../../catalog/table.js';
import { refuse } from '../../refuse.js';
import type { TableRef } from '../../sql/ast.js';
import type { Bound } from '../../sql/bound.js';
import { type Ddl, parseDdl } from '../../sql/parse-ddl.js';
import type { Admin } from '../../sql/parse.js';
import { replacing } from '../../sql/splice.js';

/** How to run DDL, SHOW and the like. */
export type DdlPlan =
  /** The first source answers or obeys, since no listed table is concerned. */
  | { readonly kind: 'first source'; readonly sql: string; readonly changesTables: boolean }
  | { readonly kind: 'list tables'; readonly likeSql: string }
  /** The table's first shard answers. */
  | { readonly kind: 'describe'; readonly table: Table; readonly sql: string }
  | { readonly kind: 'each shard'; readonly ddl: Ddl };

export function planDdl(bound: Bound<Admin>, layout: Pick<Layout, 'tables' | 'isOwnSchema'>): DdlPlan {
  const { root } = bound.statement;
  const ddl = parseDdl(bound.statement);
  const listed = (ref: TableRef | undefined): Table | undefined =>
    ref && layout.isOwnSchema(ref.schema?.value) ? layout.tables.get(ref.name.value) : undefined;
  const keys = root.tokens.slice(0, 3).map(({ key }) => key);
  const passOn: DdlPlan = { kind: 'first source', sql: bound.text(root), changesTables: !onlyDescribes(root) };

  if (keys[0] === 'SHOW' && keys.includes('TABLES')) return { kind: 'list tables', likeSql: likeSql(bound) };
  if (!ddl || ddl.obstacle) {
    refuseUnroutable(root, ddl?.obstacle ?? keys.slice(0, 2).join(' '), layout.tables);
    return passOn;
  }
  const [ref] = ddl.tables;
  const table = listed(ref);
  if (ddl.action === 'describe' && table)
    return { kind: 'describe', table, sql: bound.text(root, [replacing(ref, quoteName(nodeAt(table, 0).table))]) };
  const { query, newNames } = ddl;
  const readsListed = query && root.tokens.some(({ start, value }) => start >= query.start && layout.tables.has(value));
  if (!readsListed && ![...ddl.tables, ...newNames, ...ddl.parents, ddl.like].some(listed)) return passOn;
  const foreign = [...ddl.tables, ...newNames].find(({ schema }) => !layout.isOwnSchema(schema?.value));
  if (foreign?.schema)
    refuse(`DDL on ${quoteName(foreign.schema.value)}.${quoteName(foreign.name.value)} together with listed tables`);
  return { kind: 'each shard', ddl };
}

export function onlyDescribes({ tokens: [verb] }: Admin): boolean {
  return /^(SHOW|EXPLAIN|DESC|DESCRIBE)$/.test(verb?.key ?? '');
}

function likeSql(bound: Bound<Admin>): string {
  const { tokens, end } = bound.statement.root;
  const [, noun, filter, pattern] = tokens;
  if (noun?.key === 'TABLES' && filter?.key === 'LIKE' && pattern) return bound.text({ start: pattern.start, end });
  return noun?.key === 'TABLES' && filter && filter.start >= end ? "'%'" : refuse('SHOW TABLES with more than LIKE');
}

/** For a statement that can't be applied shard by shard. */
function refuseUnroutable(root: Admin, construct: string, tables: Layout['tables']): void {
  const keys = root.tokens.slice(0, 3).map(({ key }) => key);
  const [verb, noun = ''] = keys;
  const named = root.tokens.find(({ kind, value }) => (kind === 'word' || kind === 'quoted') && tables.has(value));
  if (named) refuse(`${construct} with the listed table ${named.value}${verb === 'EXPLAIN' ? '; use explain()' : ''}`);
  if (keys.includes('TEMPORARY') || (noun === 'OR' && root.tokens[3]?.key === 'TEMPORARY'))
    refuse('temporary tables, since each statement may use another connection');
  if (verb === 'SHOW' && ['WARNINGS', 'ERRORS', 'COUNT'].includes(noun))
    refuse(`${construct}, since each statement may use another connection`);
  if (!onlyDescribes(root) && (verb === 'ANALYZE' || keys.includes('DATABASE') || keys.includes('SCHEMA')))
    refuse(construct);
}
