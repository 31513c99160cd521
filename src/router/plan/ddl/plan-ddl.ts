import { quoteName } from '../../../mysql/quote.js';
import type { JournalEntry } from '../../catalog/ddl-journal.js';
import type { Layout } from '../../catalog/layout.js';
import type { Table } from '../../catalog/table.js';
import { refuse } from '../../refuse.js';
import type { TableRef } from '../../sql/ast.js';
import type { Bound } from '../../sql/bound.js';
import { type Ddl, parseDdl } from '../../sql/parse-ddl.js';
import type { Admin } from '../../sql/parse.js';

/** How to run DDL on tables, or a SHOW about the server. */
export type DdlPlan =
  /** The first source answers or obeys, since no listed table is concerned. */
  | { readonly kind: 'first source'; readonly sql: string; readonly changesTables: boolean }
  | { readonly kind: 'each shard'; readonly ddl: Ddl };

/** A statement on unlisted tables must take its turn too, if other DDL is `underWay` on them. */
export function planDdl(
  bound: Bound<Admin>,
  layout: Pick<Layout, 'tables' | 'isOwnSchema'>,
  underWay: readonly JournalEntry[] = [],
): DdlPlan {
  const { root } = bound.statement;
  const ddl = parseDdl(bound.statement);
  const listed = (ref: TableRef | undefined): Table | undefined =>
    ref && layout.isOwnSchema(ref.schema?.value) ? layout.tables.get(ref.name.value) : undefined;
  const keys = root.tokens.slice(0, 3).map(({ key }) => key);
  const passOn: DdlPlan = { kind: 'first source', sql: bound.text(root), changesTables: !onlyDescribes(root) };

  if (!ddl || ddl.obstacle) {
    refuseUnroutable(root, ddl?.obstacle ?? keys.slice(0, 2).join(' '), layout.tables);
    return passOn;
  }
  const { query, newNames } = ddl;
  const readsListed = query && root.tokens.some(({ start, value }) => start >= query.start && layout.tables.has(value));
  const isBusy = [...ddl.tables, ...newNames].some(
    ({ schema, name }) => layout.isOwnSchema(schema?.value) && underWay.some(({ names }) => names.includes(name.value)),
  );
  if (!readsListed && !isBusy && ![...ddl.tables, ...newNames, ...ddl.parents, ddl.like].some(listed)) return passOn;
  const foreign = [...ddl.tables, ...newNames].find(({ schema }) => !layout.isOwnSchema(schema?.value));
  if (foreign?.schema)
    refuse(`DDL on ${quoteName(foreign.schema.value)}.${quoteName(foreign.name.value)} together with listed tables`);
  return { kind: 'each shard', ddl };
}

export function onlyDescribes({ tokens: [verb] }: Admin): boolean {
  return verb?.key === 'SHOW';
}

/** For a statement that can't be applied shard by shard. */
function refuseUnroutable(root: Admin, construct: string, tables: Layout['tables']): void {
  const keys = root.tokens.slice(0, 3).map(({ key }) => key);
  const [verb, noun = ''] = keys;
  const named = root.tokens.find(({ kind, value }) => (kind === 'word' || kind === 'quoted') && tables.has(value));
  if (named) refuse(`${construct} with the listed table ${named.value}`);
  if (keys.includes('TEMPORARY') || (noun === 'OR' && root.tokens[3]?.key === 'TEMPORARY'))
    refuse('temporary tables, since each statement may use another connection');
  if (verb === 'SHOW' && ['WARNINGS', 'ERRORS', 'COUNT'].includes(noun))
    refuse(`${construct}, since each statement may use another connection`);
}
