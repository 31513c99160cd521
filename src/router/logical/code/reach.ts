import { quoteName, sameName } from '../../../mysql/quote.js';
import { wantedKeys } from '../../catalog/key-definition.js';
import { followsParent } from '../../catalog/family.js';
import type { Layout } from '../../catalog/layout.js';
import { drawsIds, type Table } from '../../catalog/table.js';
import { refuse } from '../../refuse.js';
import type { TableName } from '../../sql/table-names.js';
import type { Names } from '../names.js';
import type { Code } from './code.js';

/** A table that some code names. It is undefined when it is not listed, and so is on the first source. */
export function listedTable({ schema, name }: TableName, layout: Layout): Table | undefined {
  return layout.isOwnSchema(schema?.value) ? layout.tables.get(name.value) : undefined;
}

/** The one source that has all the unsplit tables of some code, with one of those tables. Undefined if any source does. */
export function homeOf(
  codes: readonly Code[],
  title: string,
  { layout }: Names,
): { source: string; table: string } | undefined {
  let home: { source: string; table: string } | undefined;
  for (const { tables, tokens } of codes.flatMap(({ parts }) => parts)) {
    for (const used of tables) {
      const { value } = used.name;
      const table = listedTable(used, layout);
      const isCte = tokens.some(
        (token, at) => token.value === value && /^(WITH|RECURSIVE)$/.test(tokens[at - 1]?.key ?? ''),
      );
      if (layout.views.has(value)) refuse(`${title}, which uses the view ${value} over listed tables`);
      if (table && (isCte || table.reshard))
        refuse(`${title}, which uses ${value} ${isCte ? 'as a CTE' : 'during its reshard'}`);
      if (isCte || (table && table.kind !== 'whole')) continue;
      const source = table?.nodes[0]?.source ?? layout.firstSource.name;
      if (home && home.source !== source)
        refuse(`${title}, which uses ${home.table} and ${value} on different sources`);
      home ??= { source, table: value };
    }
  }
  return home;
}

/** Refuses the writes that only a router can do right, and split tables unless they are allowed. */
export function checkTablesOf(code: Code, title: string, { layout }: Names, allowed?: Table['kind']): void {
  for (const { verb, tables, written } of code.parts) {
    for (const used of tables) {
      const table = listedTable(used, layout);
      if (table?.kind === 'split' && allowed !== 'split') refuse(`${title}, which uses the split table ${table.name}`);
      if (!table || !written.includes(used)) continue;
      if (table.kind === 'broadcast' && allowed !== 'broadcast')
        refuse(`${title}, which would change only one copy of the broadcast table ${table.name}`);
      const numbersRows =
        drawsIds(table) || (table.kind !== 'whole' && table.schema?.columns.some((column) => column.autoIncrement));
      const idIsKey = sameName(table.id?.column, table.shardKey) && table.kind === 'split';
      if (numbersRows && !idIsKey && verb !== 'UPDATE' && verb !== 'DELETE')
        refuse(`${title}, which adds rows to ${table.name}, whose IDs only a router can give`);
    }
  }
}

/** The columns whose values the router must see: the shard key, the ID, the link to a parent, and those of keys that span the shards. */
export function guardedColumns(table: Table): string[] {
  return [
    table.kind === 'split' && !followsParent(table) ? table.shardKey : undefined,
    drawsIds(table) ? table.id?.column : undefined,
    ...(table.link?.columns ?? []),
    ...spanningColumns(table),
  ].filter((name) => name !== undefined);
}

/** Those that the entries of its keys across shards are made from. An expression gives an empty name. */
export function spanningColumns(table: Table): string[] {
  const { kind, schema } = table;
  if (kind !== 'split' || !schema) return [];
  const keys = [...wantedKeys({ ...table, schema }), ...(table.globalKeys ?? [])];
  // The entries of a lookup name their rows too.
  const identities = keys.some(({ unique }) => !unique) ? schema.indexes.filter(({ unique }) => unique) : [];
  return [...keys, ...identities].flatMap(({ parts }) => parts.map(({ column = '' }) => column));
}

/** A listed table's name on a source, in SQL, where it differs. Of a split table, it is that of one shard. */
export function physicalName(layout: Layout, name: string, source: string, shard = 0): string | undefined {
  const table = layout.tables.get(name);
  const node = table?.kind === 'split' ? table.nodes[shard] : table?.nodes.find((each) => each.source === source);
  return node && node.table !== name ? quoteName(node.table) : undefined;
}
