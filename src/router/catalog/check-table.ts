import { sameName } from '../../mysql/quote.js';
import { columnOf, type ForeignKey, type IndexSchema } from '../../mysql/schema.js';
import { refuse } from '../refuse.js';
import { keyTypeOf } from './key-type.js';
import { nodeAt, placedAlike, type Table } from './table.js';

/**
 * Refuses a definition that promises what the table's shards can't enforce. `others` are the other listed tables, and
 * `source` is where the definition was read.
 */
export function checkTable(table: Table, others: readonly Table[], source = nodeAt(table, 0).source): void {
  const { schema, name, id } = table;
  if (!schema) return;
  if (id) {
    const column = columnOf(schema, id.column) ?? refuse(`the ID column ${name}.${id.column}, which does not exist`);
    const type = keyTypeOf(column);
    const holdsIds = type?.family === 'integer' ? id.tag || type.fits(2n ** 63n - 1n) : type?.family.startsWith('text');
    if (!holdsIds) refuse(`the ID column ${name}.${id.column} of type ${column.columnType}; use BIGINT`);
  }
  if (table.nodes.length > 1 && !/^(innodb|rocksdb)$/i.test(schema.engine ?? '')) {
    refuse(`${name} as ${schema.engine ?? 'a view'}, since writes to several shards need transactions`);
  }
  for (const index of table.kind === 'split' ? schema.indexes : []) {
    if (!index.unique || covers(index, table.shardKey) || covers(index, id?.column) || isAccepted(table, index))
      continue;
    const columns = index.parts.map(({ column }) => column).join(', ');
    refuse(
      `the unique key ${index.name} (${columns}) of ${name}, which lacks the shard key ${table.shardKey} and so holds ` +
        `only within a shard; add the shard key to it, or list it in acceptUnique`,
    );
  }
  for (const key of schema.foreignKeys) {
    if (!staysOnShard(table, key, [table, ...others], source)) {
      refuse(`the foreign key ${key.name} (${key.columns.join(', ')}) of ${name}, which could cross shards`);
    }
  }
}

function covers(index: IndexSchema, column: string | undefined): boolean {
  return index.parts.some((part) => !part.prefix && sameName(part.column, column));
}

function isAccepted(table: Table, index: IndexSchema): boolean {
  return table.acceptUnique.some((name) => sameName(name, index.name));
}

/** Whether callers may choose the generated ID. Otherwise nothing would keep it unique across shards. */
export function callerMaySetId(table: Table): boolean {
  const column = table.id?.column;
  if (table.kind !== 'split' || sameName(column, table.shardKey)) return true;
  return (table.schema?.indexes ?? []).some((index) => covers(index, column) && isAccepted(table, index));
}

function staysOnShard(child: Table, key: ForeignKey, tables: readonly Table[], source: string): boolean {
  const parent = tables.find(({ nodes }) => nodes.some((node) => node.source === source && node.table === key.parent));
  if (!parent || parent.kind === 'whole') return child.nodes.length === 1;
  const at = key.columns.findIndex((column) => sameName(column, child.shardKey));
  if (parent.kind === 'broadcast') {
    if (child.kind === 'split' && at >= 0 && key.rewrites) return false;
    return child.nodes.every((node) => parent.nodes.some((copy) => copy.source === node.source));
  }

  return !key.setsNull && placedAlike(child, parent) && sameName(key.parentColumns[at], parent.shardKey);
}
