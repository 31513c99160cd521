import type { Column } from '../../../mysql/protocol/column.js';
import type { RowIdentity } from '../../../mysql/row-identity.js';
import type { ColumnSchema } from '../../../mysql/schema.js';
import type { DateCopying } from '../../../mysql/statement-settings.js';
import { numberingColumn } from '../../../mysql/temporary-tables.js';
import type { ValueType } from '../../../mysql/values/codec.js';
import type { ShardKey } from '../../catalog/shard-key.js';
import type { Node } from '../../catalog/table.js';
import type { Query } from '../../sql/ast.js';
import type { Bound } from '../../sql/bound.js';
import type { Command } from '../command.js';
import type { Sql } from '../slots.js';

/** What the caller's way of reading changes in a plan. */
export interface ReadOptions {
  /** The rows are given whole, unless they are streamed, paged, or stored by the source that finishes. */
  readonly use?: 'stream' | 'page' | 'store' | undefined;
  /** Whether the caller sees the definitions of the columns. */
  readonly showsFields?: boolean;
  /** Set for a step's own SQL that comes again with other literals. Its parsing and its plan are then kept. */
  readonly recurs?: boolean;
  /** Set when no trial gives those definitions, so that no step may change them. */
  readonly keepsTypes?: boolean;
  readonly inTransaction?: boolean;
  /** Set when each query would see another moment, so that all of a source's rows must come in one. */
  readonly noSnapshot?: boolean;
  /** Keeps the last step off the transaction's connection, even when one source holds every row. */
  readonly apart?: boolean;
  /** For a page: a list of keys is read key by key even on one shard, and all but `maxRows` of each may be left out. */
  readonly byKey?: { readonly maxRows?: number | undefined };
  /** For `Shares`: each SELECT on a shard gives only so many of its first rows, and marks them with its number. */
  readonly rowsPerBranch?: number;
  /** For each table of the statement, as its `probes` found them. */
  readonly sizes?: readonly TableSize[] | undefined;
  /** How many rows to fetch of the table that a join is sorted by, now that fewer have not been enough. */
  readonly leadingRows?: number | undefined;
  /** Set once a table has turned out too large, or its values too odd, to be sent as literals. */
  readonly sendsNothing?: boolean;
}

/** Estimates of a table's rows on the shards that a statement needs. Neither is zero. */
export interface TableSize {
  /** Those that pass the statement's conditions on that table alone. */
  readonly rows: number;
  readonly all: number;
}

/** SELECTs of one of a table's `shards`, whose rows a source is to estimate. */
export interface SizeProbe {
  readonly node: Node;
  readonly all: string;
  readonly filtered: string | undefined;
  /** Counts the first `sampleRows`, and those of them that pass the conditions. */
  readonly sample: string | undefined;
  readonly shards: number;
}

export const sampleRows = 1000;

export interface ReadPlan {
  readonly kind: 'read';
  readonly way: SingleRead | MergeRead | FinishRead | PageRead;
  /** Set if the statement locks what it reads, in `all` its tables or only in `some`. */
  readonly locking?: 'all' | 'some' | undefined;
  /** Takes the place of `way`, which would lock more rows than it returns. */
  readonly firstRows?: FirstRows | undefined;
  /** Is tried before `way`, which reads more rows. */
  readonly shares?: Shares | undefined;
  /** Set for a stream that must be read as by `query`. */
  readonly readsWhole?: boolean;
  /** Set if the tables' sizes could lead to a better plan. */
  readonly probes?: readonly SizeProbe[] | undefined;
  /** The columns as one table defines them, where the steps would not. */
  readonly fields?: TrialFields | undefined;
}

/** SKIP LOCKED or NOWAIT with a LIMIT, across shards. */
export interface FirstRows {
  /** The statement without its LIMIT and its lock. Its last `keyCount` columns are each table's shard key and identity. */
  readonly candidates: string;
  readonly keyCount: number;
  readonly tables: readonly {
    readonly alias: string;
    readonly identity: RowIdentity;
    readonly shardKey: { readonly sql: string; readonly family: string } | undefined;
  }[];
  /** The statement without its LIMIT, before and after the place for one more condition. `bound` has its values. */
  readonly around: readonly [string, string];
  readonly bound: Bound;
  readonly start: number;
  readonly end: number;
  readonly options: ReadOptions;
}

/** A merge of too few rows from each branch to be sure of the LIMIT's, unless no branch has all of its own among those. */
export interface Shares {
  /** It skips no rows, and its last column is the number of each row's branch. */
  readonly merge: MergeRead;
  readonly rowsPerBranch: number;
  readonly start: number;
}

export interface TrialFields {
  readonly list: readonly Column[];
  /** If not, only the tables' own columns are right, and not those that are computed. */
  readonly complete: boolean;
}

/** The statement as it stands, in the one place that holds all its rows. */
export interface SingleRead {
  readonly kind: 'single';
  /** Whether it reads one row by a unique key, and does nothing else. */
  readonly isPointRead?: boolean;
  readonly command: Command;
}

/** The statement on each part of the shards. The router puts the rows in order. */
export interface MergeRead {
  readonly kind: 'merge';
  /** Each gives the statement's `width` columns, and then one for each key. */
  readonly steps: readonly Step[];
  readonly width: number;
  readonly keys: readonly MergeKey[];
  /** The rows that the statement's LIMIT keeps. */
  readonly start: number;
  readonly end: number;
  readonly locks: boolean;
}

export interface MergeKey {
  /** Its codec has an order. */
  readonly type: ValueType;
  readonly descending: boolean;
}

/** One source runs the rest of the statement: over its own rows where it can, and over copies of the others. */
export interface FinishRead {
  readonly kind: 'finish';
  readonly name: 'one source' | 'combine' | 'first rows' | 'send' | 'gather';
  readonly inputs: readonly Input[];
  readonly last: Step;
  readonly locks: boolean;
  /** The called names that may be stored functions. */
  readonly unknownCalls: readonly string[];
  /** Set if the first input is only the first rows of its table. */
  readonly leading?: LeadingRows | undefined;
  /** Set if it sends tables as literals, for the case that they can't be. */
  readonly unsent?: Replanning | undefined;
}

/** The statement, to be planned again with the `next` options. */
export interface Replanning {
  readonly bound: Bound<Query>;
  readonly next: ReadOptions;
}

/** If `fetched` rows came, and made fewer than are `wanted`, the statement must be planned again. */
export interface LeadingRows extends Replanning {
  readonly fetched: number;
  readonly wanted: number;
}

/** Rows that a later step reads as one table, or takes keys from. */
export interface Input {
  /** Its place among the inputs. */
  readonly number: number;
  /** When it is copied to a temporary table. One is copied `if small` because its keys then narrow other inputs, and one `as keys` is read only for that. */
  readonly copied: 'always' | 'if small' | 'never' | 'as keys';
  readonly suppliesKeys: boolean;
  /** Set if it is for other inputs' steps, and not for the last. */
  readonly sent: Sent | undefined;
  /** Whether its own steps read such tables. */
  readonly joinsSent: boolean;
  /** The inputs of one stage are copied together, after those of the stages before. */
  readonly stage: number;
  /** Its place in the order in which small inputs are sought. */
  readonly turn: number;
  /** Set if the tables' sizes are known. */
  readonly expectedRows: number | undefined;
  readonly batches: Batches | undefined;
  /** Whether a condition or a limit of its own narrows it. */
  readonly narrowed: boolean;
  /** Whether it is copied, and the shards neither group nor limit its rows. */
  readonly movesEachRow: boolean;
  /** Whether it is the only input, and has nothing but the shards' sums and counts. */
  readonly isSums: boolean;
  /** Whether it gives only its distinct keys, which may be few although its rows are many. */
  readonly mayRepeat: boolean;
  readonly columns: readonly InputColumn[];
  /** These read its rows for a copy. */
  readonly steps: readonly Step[];
  /** One that is to be `derived` is `indexed` after all if it turns out small. */
  readonly form: CopyForm;
  /** Set if the last step reads its own source's rows where they are, so that a large copy need not have them. */
  readonly leavesOwnRows: boolean;
  /** Stands for it in the last step when it is copied only `if small`, and is not. With `leavesOwnRows`, it adds those. */
  readonly inPlace: Sql<Slot>;
  /** The first are those by which its rows are best sought. */
  readonly matches: readonly KeyMatch[];
  /** The quoted names of the columns by which its copy is sorted. */
  readonly order: readonly string[];
  /** How many temporary tables must hold it. */
  readonly copies: number;
}

/** An input is fetched by batches of the keys of an earlier stage's input, unless that has over `maxKeys` rows. */
export interface Batches {
  readonly match: KeyMatch;
  readonly maxKeys: number;
  /** Selects from that input's copy, as `segmint_key`, the only keys that its HAVING or LIMIT lets through. */
  readonly passing: string | undefined;
}

/**
 * A copy is a temporary table that is `indexed` for its joins, or one that is not and is read as a `derived` table. What a
 * transaction sends to the shards is `literals` in their SELECTs, since its connections may allow no temporary table.
 */
export type CopyForm = 'indexed' | 'derived' | 'literals';

/** The temporary table that holds an input on each of some sources. */
export interface Sent {
  readonly table: string;
  readonly sources: readonly string[];
  /** Set if a row is needed only where one of its columns would be placed by `key`, among these shards. */
  readonly by: { readonly column: number; readonly key: ShardKey; readonly nodes: readonly Node[] } | undefined;
}

export interface InputColumn {
  readonly name: string;
  /** Undefined for a computed number, whose type the shards report. */
  readonly type: ColumnSchema | undefined;
  readonly indexed: boolean;
}

/** A row matters only if its `sql` is among the values in a column of another input. */
export interface KeyMatch {
  readonly sql: string;
  readonly input: number;
  readonly column: number;
  readonly type: ValueType;
  /** Set if each shard need be asked only for the values that this places there. */
  readonly key: ShardKey | undefined;
}

/** One SELECT for one source, as a part of a statement. */
export interface Step extends Omit<Command, 'sql'> {
  readonly sql: Sql<Slot>;
  /** The optimizer hints that hold for the whole statement. */
  readonly hints: string;
  readonly sortsLongRows: boolean;
  /** Whether it reads copies as derived tables, which the server is to keep in memory. */
  readonly derivesCopies?: boolean;
  /** Set if dates pass through a union or a sorted table that the statement itself does not have. */
  readonly copiesDates: DateCopying;
}

export type Slot =
  /** A LIMIT clause for `count` rows, or for as many as the router may gather if those are fewer. */
  | { readonly slot: 'limit'; readonly count?: number | undefined }
  /** The condition that an input's `matches` give. */
  | { readonly slot: 'keys'; readonly input: number; readonly shard: number }
  /** The copy of a sent input, for one shard. */
  | { readonly slot: 'sent'; readonly table: string; readonly shard: number }
  /** An input's temporary table, or else its `inPlace`. */
  | { readonly slot: 'rows'; readonly input: number; readonly copy: number };

/** The statement in a total order, to be read from any place in it. Each page's SQL is planned as a statement of its own. */
export interface PageRead {
  readonly kind: 'page';
  readonly sql: Sql<PageSlot>;
  /** What the slot `items` is, unless other columns are wanted. The values of the keys follow it. */
  readonly items: string;
  readonly keys: readonly PageKey[];
  /** Names the index that has the table in this order. */
  readonly indexHint: string | undefined;
  /** The condition in the slot `list`, where an index has the rows of each of its values in this order. */
  readonly list: PageList | undefined;
  readonly options: ReadOptions;
}

export interface PageSlot {
  readonly slot: 'items' | 'hint' | 'list' | 'seek' | 'count';
}

export interface PageKey {
  readonly sql: string;
  readonly descending: boolean;
  readonly nullable: boolean;
  /** Undefined for an expression. */
  readonly type: ColumnSchema | undefined;
}

export interface PageList {
  readonly sql: string;
  readonly length: number;
  readonly column: string;
  /** As in `KeyType`. */
  readonly family: string;
  readonly locks: boolean;
}

/** Starts the name of each column that the router adds to a result for itself. */
export const hiddenPrefix = 'segmint_hidden_';

export function scratchName(input: number, copy: number | 'unsorted'): string {
  return `segmint_rows_${input}${copy === 0 ? '' : `_${copy}`}`;
}

/**
 * Rows are numbered in ranges of this size. Each step has its own, so their order does not depend on which source is
 * quicker. Rows that are sent `by` a key have one for each shard instead, after one for those that any shard may need.
 */
export const numbersInRange = 1e10;

/** The steps whose rows go into an input's copy, when `last` is to read it. */
export function stepsToCopy({ steps, leavesOwnRows }: Input, last: Step): readonly Step[] {
  return leavesOwnRows ? steps.filter(({ source }) => source !== last.source) : steps;
}

/** A copy as a derived table, with `rest` after its name. The LIMIT has the server store it. */
export function derivedCopy(table: string, rest: string): string {
  return `(SELECT * FROM ${table}${rest} LIMIT ${Number.MAX_SAFE_INTEGER})`;
}

/** The rows of a sent table that one shard may need. */
export function sentTo({ table, by }: Sent, shard: number): string {
  const inRange = (range: number): string =>
    `${numberingColumn} BETWEEN ${range * numbersInRange} AND ${(range + 1) * numbersInRange - 1}`;
  return derivedCopy(table, by ? ` WHERE ${inRange(0)} OR ${inRange(shard + 1)}` : '');
}

/** Fills the slot `limit`. */
export function limitSql({ count = Infinity }: { count?: number | undefined }, maxRows: number): string {
  const least = Math.min(count, maxRows);
  return least === Infinity ? '' : ` LIMIT ${least} `;
}
