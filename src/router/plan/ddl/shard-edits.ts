import { constraintName } from '../../../mysql/definition.js';
import { quoteName, sameName } from '../../../mysql/quote.js';
import type { Layout } from '../../catalog/layout.js';
import { nodeAt, type Table } from '../../catalog/table.js';
import { refuse } from '../../refuse.js';
import type { Span } from '../../sql/ast.js';
import type { Ddl } from '../../sql/parse-ddl.js';
import type { Edit } from '../../sql/splice.js';

/** A shard, with its number as the suffix of its constraints; or a scratch table beside it, with a suffix of its own. */
export interface DdlTarget {
  readonly table: Table;
  readonly shard: number;
  readonly physical: string;
  readonly suffix: string | number;
}

/** The edits that make DDL apply to one physical table. */
export function shardEdits(ddl: Ddl, layout: Layout, { table, shard, physical, suffix }: DdlTarget): Edit[] {
  const own = nodeAt(table, shard);
  const edits: Edit[] = [];
  const rename = ({ start, end }: Span, name: string): void => void edits.push({ start, end, text: quoteName(name) });
  const has = (list: readonly { name: string }[] | undefined, name: string): boolean =>
    list?.some((each) => sameName(each.name, name)) ?? false;
  rename({ start: ddl.tables[0].start, end: Math.max(...ddl.tables.map(({ end }) => end)) }, physical);

  for (const ref of ddl.parents) {
    const parent = layout.isOwnSchema(ref.schema?.value) ? layout.tables.get(ref.name.value) : undefined;
    const node =
      parent?.kind === 'split' ? parent.nodes[shard] : parent?.nodes.find(({ source }) => source === own.source);
    if (parent ? node?.source !== own.source : table.nodes.length > 1) {
      refuse(`the foreign key from ${table.name} to ${ref.name.value}, which could cross shards`);
    }
    if (node) rename(ref, parent === table ? physical : node.table);
    else if (!ref.schema && ref.name.value === table.name) rename(ref, physical);
  }

  const isScratch = physical !== own.table;
  for (const name of table.kind === 'split' || isScratch ? ddl.constraints : []) {
    if (
      has(
        table.schema?.indexes.filter(({ unique }) => unique),
        name.value,
      )
    )
      continue;
    // MySQL names a foreign key after its table when it is given no name.
    const actual = name.value.startsWith(`${table.name}_ibfk_`)
      ? own.table + name.value.slice(table.name.length)
      : name.value;
    const keepsName = !isScratch && (actual !== name.value || has(table.schema?.foreignKeys, actual));
    rename(name, keepsName ? actual : constraintName(actual, suffix));
  }
  // The index made for a foreign key took the key's name.
  for (const name of ddl.droppedIndexes) {
    if (has(table.schema?.indexes, constraintName(name.value, 0))) rename(name, constraintName(name.value, shard));
  }
  return edits;
}
