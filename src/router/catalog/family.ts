import { sameName } from '../../mysql/quote.js';
import { columnOf, type ColumnSchema, type ForeignKey, type TableSchema } from '../../mysql/schema.js';
import {
  type DefinedTable,
  hasSameSources,
  isDefined,
  isSplit,
  type ParentLink,
  type Table,
  type TableRule,
} from './table.js';

/** A split table whose rows live with their parent rows, and whose foreign key says which those are. */
export interface Child extends DefinedTable {
  readonly parent: string;
  readonly link: ParentLink;
}

/** Whether it is split by where its parent rows are. A child of an unsplit table is just unsplit. */
export function followsParent(rule: TableRule): boolean {
  return rule.parent !== undefined && isSplit(rule);
}

export function isChild(table: Table): table is Child {
  return table.link !== undefined && followsParent(table) && isDefined(table);
}

export function childrenOf(tables: ReadonlyMap<string, Table>, { name }: Pick<Table, 'name'>): Child[] {
  return [...tables.values()].filter((table): table is Child => table.parent === name && isChild(table));
}

/** The foreign key that a child follows. `parent` has the physical names that the schema uses. */
export function keyToParent(
  { foreignKeys }: TableSchema,
  parent: Pick<TableRule, 'nodes'> | undefined,
): ForeignKey | undefined {
  return foreignKeys.find((key) => parent?.nodes.some(({ table }) => table === key.parent));
}

/** A migration may drop the foreign key and add it again. Meanwhile rows are placed by the `former` link. */
export function linkOf(
  schema: TableSchema,
  parent: Pick<TableRule, 'nodes'> | undefined,
  former?: ParentLink,
): ParentLink | undefined {
  const key = keyToParent(schema, parent);
  if (key) return { columns: key.columns, parentColumns: key.parentColumns };
  return former?.columns.every((name) => columnOf(schema, name)) ? former : undefined;
}

/** The columns whose values decide a split table's shard. */
export function placingColumns({ link, shardKey }: Pick<Table, 'link' | 'shardKey'>): readonly string[] {
  return link?.columns ?? (shardKey === undefined ? [] : [shardKey]);
}

export function includesAll(names: readonly string[], wanted: readonly string[]): boolean {
  return wanted.every((each) => names.some((name) => sameName(name, each)));
}

export function descendantsOf(tables: ReadonlyMap<string, Table>, table: Pick<Table, 'name'>): Child[] {
  return childrenOf(tables, table).flatMap((child) => [child, ...descendantsOf(tables, child)]);
}

/** The parent of a child, if it exists and has what the link names. */
export function parentOf(tables: ReadonlyMap<string, Table>, child: Child): DefinedTable | undefined {
  const parent = tables.get(child.parent);
  if (!parent || !isDefined(parent) || !hasSameSources(parent, child)) return undefined;
  return child.link.parentColumns.every((name) => columnOf(parent.schema, name)) ? parent : undefined;
}

export function columnsNamed({ schema }: Table, names: readonly string[]): ColumnSchema[] {
  return names.flatMap((name) => columnOf(schema, name) ?? []);
}
