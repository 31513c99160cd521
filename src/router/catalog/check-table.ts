import { sameName } from '../../mysql/quote.js';
import { columnOf, type ForeignKey } from '../../mysql/schema.js';
import { refuse } from '../refuse.js';
import { logicalConstraintName } from './constraint-names.js';
import { followsParent, includesAll, keyToParent } from './family.js';
import { keyTypeOf } from './key-type.js';
import type { Layout } from './layout.js';
import { hasSameSources, isDefined, nodeAt, placedAlike, type Table } from './table.js';
import { sharesShardBy, type Tie, tiesOf } from './ties.js';

/** Starts the name of a shard while DDL holds it. */
export const heldPrefix = 'segmint_held_';

/** What would let a foreign key from `child` to the table named `parent` stay on one shard. */
export function crossingAdvice(child: Table, parent: string, kind: Table['kind'] | undefined): string {
  if (kind === 'broadcast')
    return `take ON UPDATE CASCADE or SET NULL off it, since they would change where its rows belong, or split ${child.name} by another column`;
  if (parent === child.name)
    return `drop it, or split ${parent} by a column that a row shares with the one it refers to, and add that to the key`;
  const others = followsParent(child)
    ? `drop the key, since the rows live with ${child.parent}`
    : `split both tables by the columns of the key, or give ${child.name} \`parent: ${parent}\``;
  return `broadcast the parent with \`${parent}: { broadcast: true }\` in the shard file, or ${others}`;
}

/** For a table that DDL is about to make or change. A child may have been made before its parent. */
export function checkAmongOthers(
  table: Table,
  { tables }: Layout,
  source: string,
  renamedColumns: readonly (readonly [string, string])[] = [],
): void {
  const others = [...tables.values()].filter(({ name }) => name !== table.name);
  checkTable(table, others, source);
  const leadsHere = ({ parent }: ForeignKey): boolean => table.nodes.some((node) => node.table === parent);
  const renamed = (name: string): string => renamedColumns.find(([from]) => sameName(from, name))?.[1] ?? name;
  for (const child of others.filter(isDefined).filter(({ schema }) => schema.foreignKeys.some(leadsHere))) {
    const foreignKeys = child.schema.foreignKeys.map((key) =>
      leadsHere(key) ? { ...key, parentColumns: key.parentColumns.map(renamed) } : key,
    );
    checkTable({ ...child, schema: { ...child.schema, foreignKeys } }, [table, ...others]);
  }
}

/**
 * Refuses a definition that promises what the table's shards can't enforce. `others` are the other listed tables, and
 * `source` is where the definition was read.
 */
export function checkTable(table: Table, others: readonly Table[], source = nodeAt(table, 0).source): void {
  const { schema, name, id } = table;
  if (!schema) return;
  if (id && !id.automatic) {
    const column = columnOf(schema, id.column) ?? refuse(`the ID column ${name}.${id.column}, which does not exist`);
    const type = keyTypeOf(column);
    const holdsIds = type?.family === 'integer' ? id.tag || type.fits(2n ** 63n - 1n) : type?.family.startsWith('text');
    if (!holdsIds) refuse(`the ID column ${name}.${id.column} of type ${column.columnType}; use BIGINT`);
  }
  if (table.nodes.length > 1 && !/^(innodb|rocksdb)$/i.test(schema.engine ?? '')) {
    refuse(`${name} as ${schema.engine ?? 'a view'}, since writes to several shards need transactions`);
  }
  const parent = followsParent(table) ? others.find((other) => other.name === table.parent) : undefined;
  const followed = keyToParent(schema, parent);
  if (parent && followed) checkParent(table, followed, parent);
  for (const key of schema.foreignKeys) {
    const other = [table, ...others].find(({ nodes }) =>
      nodes.some((node) => node.source === source && node.table === key.parent),
    );
    if (key !== followed && !staysOnShard(table, key, other, source)) {
      refuse(
        `the foreign key ${logicalConstraintName(table, key.name)} (${key.columns.join(', ')}) of ${name}, which could cross shards; ${crossingAdvice(table, other?.name ?? key.parent, other?.kind)}`,
      );
    }
  }
}

/** A child's row must have one place to be, which the router can tell before the row is stored. */
function checkParent(child: Table, { columns, parentColumns }: ForeignKey, parent: Table): void {
  const named = `${parent.name} as the parent of ${child.name}`;
  if (!hasSameSources(child, parent)) refuse(`${named}, since their shards differ in number or source`);
  const computed = columns.find((name) => {
    const column = columnOf(child.schema, name);
    return column?.generated || column?.stampedOnUpdate;
  });
  if (computed) refuse(`${named}, since the server computes ${child.name}.${computed}`);
  if (parent.schema && !sharesShardBy(parent, parentColumns))
    refuse(`${named}, since (${parentColumns.join(', ')}) is not unique across the shards of ${parent.name}`);
}

function staysOnShard(child: Table, key: ForeignKey, parent: Table | undefined, source: string): boolean {
  if (key.parent.startsWith(heldPrefix)) return true;
  const at = key.columns.findIndex((column) => sameName(column, child.shardKey));
  if (parent?.kind === 'split' && followsParent(child)) {
    const isPair = ([own, other]: Tie[number]): boolean =>
      key.columns.some((name, at) => sameName(name, own.name) && sameName(key.parentColumns[at], other.name));
    // A shard may miss an orphan, which the key would then only be stricter for.
    const ties = tiesOf({ ...child, orphans: undefined }, { ...parent, orphans: undefined });
    return parent.schema ? ties.some((tie) => tie.every(isPair)) : hasSameSources(child, parent);
  }
  if (parent?.kind === 'split') {
    // A parent that does not exist yet has no key to compare. It is checked when it is made.
    const alike = parent.schema ? placedAlike(child, parent) : parent.nodes.length === child.nodes.length;
    return !key.setsNull && alike && sameName(key.parentColumns[at], parent.shardKey);
  }
  const places = at >= 0 || child.link?.columns.some((column) => includesAll(key.columns, [column]));
  if (child.kind === 'split' && places && key.rewrites) return false;
  const homes = parent?.nodes.map((copy) => copy.source) ?? [source];
  return child.nodes.every((node) => homes.includes(node.source));
}
