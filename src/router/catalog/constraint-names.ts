import { constraintName, constraintStem } from '../../mysql/definition.js';
import type { TableRecord } from './table.js';

type Named = Pick<TableRecord, 'name' | 'nodes' | 'longNames'>;

/** A physical table, and the suffix that keeps its constraints' names apart from the other shards' in its database. */
export interface ConstraintOwner {
  readonly physical: string;
  readonly suffix: string | number | undefined;
}

/** MySQL names a constraint after its table when it is given no name, and renames it with the table. */
const automatic = /^(.*)(_(?:ibfk|chk)_\d+)$/s;

/** What a constraint that callers know by `name` is called on one physical table. */
export function physicalConstraintName(table: string, name: string, { physical, suffix }: ConstraintOwner): string {
  const [, prefix, ending] = automatic.exec(name) ?? [];
  if (prefix === table) return physical + ending;
  return suffix === undefined ? name : constraintName(name, suffix);
}

/**
 * The name that callers know a shard's constraint by, or the index that took its name. `physical` is needed only for a
 * table that is not under the name of one of the shards.
 */
export function logicalConstraintName(table: Named, name: string, physical?: string): string {
  // A reshard gives a `p` suffix to a name that an old table still has.
  const suffix = table.nodes.length > 1 || physical?.startsWith('segmint_') ? /__p?\d+$/ : /__p\d+$/;
  const stem = name.replace(suffix, '');
  const [, prefix, ending] = automatic.exec(stem) ?? [];
  if (prefix && (prefix === physical || table.nodes.some((node) => node.table === prefix))) return table.name + ending;
  return table.longNames?.find((long) => constraintStem(long) === stem) ?? stem;
}
