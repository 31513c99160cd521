import { invariant } from '../../errors.js';
import { columnOf, type TableSchema } from '../../mysql/schema.js';
import type { GlobalKey } from './global-key.js';
import type { KeyRecord } from './key-definition.js';
import type { Algorithm } from './placement.js';
import type { ShardKey } from './shard-key.js';

/** One physical table. */
export interface Node {
  readonly source: string;
  readonly table: string;
  /** Set while the table also holds rows that are not its own: gives the SQL condition that its own rows meet. */
  readonly ownRows?: ((quotedQualifier: string) => string) | undefined;
}

export interface IdRule {
  readonly column: string;
  /** Undefined for snowflakes, and for an automatic ID. */
  readonly tag?: string | undefined;
  /** Set for an AUTO_INCREMENT column that the shard file says nothing of. It follows the definition, and is not recorded. */
  readonly automatic?: true;
}

/** What the shard file says of a table. */
export interface TableRule {
  readonly name: string;
  readonly broadcast: boolean;
  /** In shard order. One node means unsplit; a broadcast table has one for each copy. */
  readonly nodes: readonly Node[];
  readonly shardKey?: string | undefined;
  readonly algorithm?: Algorithm | undefined;
  readonly id?: IdRule | undefined;
  readonly acceptUnique: readonly string[];
  /** Not recorded: the record has the keys that were built for them. */
  readonly lookups?: readonly string[] | undefined;
  /** The table whose rows this one's live with. Its shard key is then the column of `src/mysql/shard-column.ts`. */
  readonly parent?: string | undefined;
  /** Whether another table names it as its parent. Not recorded either. */
  readonly isParent?: boolean | undefined;
}

/** The columns by which a row names its parent row, and those of the parent that they equal. */
export interface ParentLink {
  readonly columns: readonly string[];
  readonly parentColumns: readonly string[];
}

/** What the first source keeps of a table. It, not the file, decides where rows go. */
export interface TableRecord extends TableRule {
  /** Rises with every change to the record or to the table's definition. */
  readonly version: number;
  /** The identity of the store that the table's IDs come from. */
  readonly storeId?: string | undefined;
  /** No ID below this may be given to a row, in decimal. */
  readonly idFloor?: string | undefined;
  readonly reshard?: ReshardState | undefined;
  /** The job that gave it its layout, if one did. */
  readonly placedBy?: string | undefined;
  /** The keys that have hidden tables. */
  readonly keyTables?: readonly KeyRecord[] | undefined;
  /** Set while a split table has no shard key column yet, and so takes no rows. */
  readonly awaitsKey?: boolean | undefined;
  /** For a table with a `parent`, once it has had a foreign key to it. Until then its rows may be on any shard. */
  readonly link?: ParentLink | undefined;
  /** Set while some rows may name a parent that is not there. `unconfirmed` is while a router looks whether any do. */
  readonly orphans?: 'possible' | 'unconfirmed' | undefined;
  /** Set until a router inserts into a new split table, which it may do only once it has taken this out. */
  readonly unwritten?: true | undefined;
  /** The names of constraints that are too long for a shard to hold whole. */
  readonly longNames?: readonly string[] | undefined;
  /** Set until the routers of release 0.1 have been shut out of a table that they recorded. */
  readonly mayHaveOldRouters?: true | undefined;
}

/** In order. The old layout is the authority until `finished`, and `rolling-back` may follow any phase before that. */
export type Phase =
  'preparing' | 'backfill' | 'verifying' | 'verified' | 'finishing' | 'finished' | 'cleaning' | 'rolling-back';

/** The part of a record that a reshard replaces. */
export interface Destination extends Pick<TableRecord, 'nodes' | 'shardKey' | 'algorithm' | 'id' | 'parent' | 'link'> {
  readonly broadcast?: boolean | undefined;
}

/** What an online ALTER makes of a table. */
export interface Alteration {
  /** As `readDefinition` would give it for the first old table. */
  readonly definition: string;
  readonly schema: TableSchema;
  /** The new names of columns, by their old ones. An empty one is for a column that is dropped. */
  readonly renamed?: Readonly<Record<string, string>> | undefined;
  /** What the clock gives the defaults of new columns, so that every copy of a row gets the same. */
  readonly atMs?: number | undefined;
}

/** What a table's record holds while it is being resharded. */
export interface ReshardState {
  /** Names the job's tables, triggers and fences, so that nothing left of one job can act on the next. */
  readonly job: string;
  /** Shared by the tables that have one cutover, and the start of each one's `job`. Earlier releases have none. */
  readonly move?: string | undefined;
  readonly phase: Phase;
  readonly from: readonly Node[];
  readonly to: Destination;
  /** Set if every row is copied. If not, a split table's shards stay on as the first of the new layout. */
  readonly whole?: boolean | undefined;
  /** The names that the new tables get at the cleanup, if some can't have them before. */
  readonly names?: readonly string[] | undefined;
  /** Set while the tables are being given these names. The record may lag behind a source. */
  readonly renamingTo?: readonly string[] | undefined;
  readonly altered?: Alteration | undefined;
  /** The hidden tables of the keys that the cutover left behind. */
  readonly oldKeys?: readonly Node[] | undefined;
  /** Set if the table had no record before, so that a rollback leaves it none. */
  readonly wasUnlisted?: boolean | undefined;
  /** The source that gets the records at the cleanup. */
  readonly first?: string | undefined;
  readonly readPercent: number;
  /** Of the table's columns when the job began. */
  readonly columnsDigest: string;
}

/** A table as statements see it. Immutable. */
export interface Table extends TableRecord {
  /** `whole` is unsplit, whether the shard file lists it or not. */
  readonly kind: 'split' | 'whole' | 'broadcast';
  readonly listed: boolean;
  /** Undefined when the table does not exist, or is in another schema. */
  readonly schema: TableSchema | undefined;
  /** Set for a split table that exists. */
  readonly key: ShardKey | undefined;
  /** Its unique keys without the shard key, and its lookups. Undefined if it has none. */
  readonly globalKeys?: readonly GlobalKey[] | undefined;
  /** Set for a temporary table that no statement may name twice. */
  readonly opensOnce?: boolean;
}

/** A table that exists, in this database. */
export interface DefinedTable extends Table {
  readonly schema: TableSchema;
}

export function isDefined(table: Table): table is DefinedTable {
  return table.schema !== undefined;
}

export function nodeName(node: Node): string {
  return `${node.source}.${node.table}`;
}

export function isSplit(rule: TableRule): boolean {
  return !rule.broadcast && rule.nodes.length > 1;
}

/** Whether equal shard keys of the two tables are always in shards of the same number, on the same source. */
export function placedAlike(a: Table, b: Table): boolean {
  return a.key?.exact === true && a.key.signature === b.key?.signature && hasSameSources(a, b);
}

export function hasSameSources(a: TableRule, b: TableRule): boolean {
  return (
    a.broadcast === b.broadcast &&
    a.nodes.length === b.nodes.length &&
    a.nodes.every((node, shard) => node.source === b.nodes[shard]?.source)
  );
}

/** Whether the router numbers the table's rows. While it is unsplit and AUTO_INCREMENT, MySQL does. */
export function drawsIds(table: Table): boolean {
  const column = columnOf(table.schema, table.id?.column);
  return column !== undefined && !(table.kind === 'whole' && column.autoIncrement);
}

/** A shard, or a copy, that is known to exist. */
export function nodeAt({ nodes }: Pick<TableRule, 'nodes'>, shard: number): Node {
  const node = nodes[shard];
  invariant(node, 'a shard that is routed to exists');
  return node;
}
