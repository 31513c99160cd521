import { readChildKeys } from '../../../mysql/child-keys.js';
import { mysqlError } from '../../../mysql/errors.js';
import { hasColumns } from '../../../mysql/has-columns.js';
import { logicalConstraintName } from '../../catalog/constraint-names.js';
import { type DefinedTable, nodeAt } from '../../catalog/table.js';
import type { Shards } from '../shards.js';

/** A reshard's tables may refer to a shard, but hold nobody's children. DDL's may. */
const holdsNoChildren = /^segmint_(?!held_|probe_|new_)/;

/**
 * Rows are carried by the definitions that the router knows, which another router's DDL may have outdated, or an ALTER
 * may have given to only some shards. Call these with the shard locked. After their error the statement is run again.
 */
export async function checkColumns({ sources }: Shards, table: DefinedTable, shard: number): Promise<void> {
  const node = nodeAt(table, shard);
  if (!(await hasColumns(sources.get(node.source), node.table, table.schema.columns))) throw redefined(table.name);
}

export async function checkChildren({ sources, layout }: Shards, table: DefinedTable, shard: number): Promise<void> {
  const { source, table: parent } = nodeAt(table, shard);
  for (const key of await readChildKeys(sources.get(source), [parent], { shard })) {
    const child = layout.ownerOf({ source, table: key.child });
    const isKnown = child?.schema?.foreignKeys.some(
      (known) =>
        known.parent === nodeAt(table, 0).table &&
        logicalConstraintName(child, known.name) === logicalConstraintName(child, key.name),
    );
    if (!isKnown && (child || !holdsNoChildren.test(key.child))) throw redefined(`a child of ${table.name}`);
  }
}

function redefined(what: string): Error {
  return mysqlError(
    'ER_TABLE_DEF_CHANGED',
    `No row can change shard until every shard has the same definition of ${what}; please retry transaction`,
  );
}
