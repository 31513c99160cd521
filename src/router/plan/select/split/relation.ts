import { quoteName } from '../../../../mysql/quote.js';
import type { ColumnSchema } from '../../../../mysql/schema.js';
import { survivesUnion, unionRedefines } from '../../../../mysql/select-habits.js';
import type { Limit, Select, Span } from '../../../sql/ast.js';
import type { Bound } from '../../../sql/bound.js';
import type { Edit } from '../../../sql/splice.js';
import type { Ref, Resolved } from '../../analysis.js';
import type { ShardKey } from '../../../catalog/shard-key.js';
import type { Routes } from '../../routes.js';
import type { CopyForm, Sent, TableSize } from '../read-plan.js';
import type { Target } from '../../colocation.js';

/** Rows that the shards give, and that the rest of the statement reads as one table. */
export interface Relation {
  /** Never none. */
  readonly columns: readonly RelationColumn[];
  readonly branches: readonly Branch[];
  /** The tables whose place it takes. */
  readonly refs: readonly Ref[];
  /** Set if it is the FROM and WHERE of a SELECT, which run on the shards of `anchor`. */
  readonly select?: Select;
  readonly anchor?: Ref;
  /** An estimate, before any keys narrow it. */
  readonly size: TableSize;
  /** Set unless it is for the last step. It is `sent` to where another relation joins it, or only lends its `keys`. */
  readonly role?: ({ readonly kind: 'sent'; readonly form: CopyForm } & Sent) | { readonly kind: 'keys' } | undefined;
  /** The relations that are sent to its branches. MySQL can't open their tables twice, so each branch goes alone. */
  readonly joins?: readonly Relation[] | undefined;
  /** Whether it is only the first rows of its table. */
  readonly leads?: boolean;
  /** Set if a source can cut down the union of its branches, which it calls `alias`, by the clauses in `tail` and to `count` rows. */
  readonly onSource?: { readonly alias: string; readonly tail: string; readonly count?: number } | undefined;
  /** Whether a condition or a limit narrows it. */
  readonly narrowed: boolean;
  /** Whether each branch has a LIMIT. */
  readonly limited?: boolean;
  /** Whether each branch gives a row for each group. */
  readonly grouped?: boolean;
  readonly locks: boolean;
  /** Where it stands in the statement. */
  readonly span: Span;
  /** Whether its branches read an index better than the statement would, even on one shard. */
  readonly byKey?: boolean;
  /** The quoted names of the columns by which its rows must be sorted first, if any. */
  readonly order?: readonly string[];
  /** Whether its edits put a sorted derived table around its place. */
  readonly sortsItself?: boolean;
  /** Whether it must be copied, since its columns are declared otherwise than on the shards. */
  readonly retyped?: boolean;
  /** Its columns that must equal a column of another table for the row to matter. */
  readonly links: readonly Link[];
  /** As `Batches.passing`, for one of its columns and a copy at `place`. */
  passingKeys?(column: Resolved, place: string): string | undefined;
  /** Points the statement at `place`, which is a temporary table or a derived one. */
  edits(place: string): Edit[];
}

export interface Linked extends Resolved {
  /** Set if it is linked only in the calls where this keeps one row at most. */
  readonly limit?: Limit | undefined;
}

export interface Link {
  readonly column: RelationColumn;
  readonly other: Linked;
  /** Whether an index begins with the column, and whether one row at most has each value. */
  readonly isIndexed: boolean;
  readonly isUnique: boolean;
  readonly isOtherUnique: boolean;
  /** Set if the column is a shard key whose values the router can place by itself. */
  readonly key: ShardKey | undefined;
}

export interface RelationColumn {
  readonly name: string;
  /** As a shard reads it. */
  readonly sql: string;
  /** Undefined for a computed number, whose type the shards report. */
  readonly type?: ColumnSchema | undefined;
  /** For a partial aggregate, the one that combines several of its values. */
  readonly combinedBy?: string;
  /** Set for a sum that may not fit a column. */
  readonly mayBeCut?: boolean | undefined;
  /** Whether the statement does nothing with it but give it to the caller. */
  readonly isOnlyShown?: boolean;
  /** The table's column that it copies. */
  readonly origin?: Resolved | undefined;
}

/** One SELECT on one shard. */
export interface Branch extends Target {
  readonly shard: number;
  /** Leaves its own values in a list of shard keys. `select` makes these edits itself. */
  readonly narrowing?: readonly Edit[];
  /** Only a relation with links takes a `condition`. */
  select(list: string, condition?: string): string;
}

/** What narrows each branch of a relation that has links. */
export type Condition = (shard: number) => string;

/** An edit that may close a parenthesis, which another opens at `opensAt`. */
export interface NestedEdit extends Edit {
  readonly opensAt?: number;
}

/** One call of a statement, and what is known or guessed of its tables. */
export interface SizedCall {
  readonly bound: Bound;
  readonly routes: Routes;
  /** Whether tables may be reduced and sent, as their sizes advise. */
  readonly bySize: boolean;
  sizeOf(ref: Ref): TableSize;
}

/** What the steps of one call must leave as it is. */
export interface Care {
  /** The definitions of columns. */
  readonly keepsTypes: boolean;
  /** Whether the rows go to the caller under a trial's definitions, so that only their text matters. */
  readonly showsText: boolean;
  /** The modes that forbid zero dates. */
  keepsMode(): boolean;
  /** Which of two instants a TIMESTAMP is, where a copy could change that. */
  readonly keepsInstants: boolean;
}

/** For a relation of which only the number of rows matters. */
export const placeholderColumn: RelationColumn = { name: 'segmint_row', sql: '1' };

export function columnSql({ ref, column }: Resolved): string {
  return `${quoteName(ref.alias)}.${quoteName(column.name)}`;
}

/** Whether a derived table of the branches has the columns' own types. */
export function canInline({ columns }: Pick<Relation, 'columns'>, branches: readonly Branch[], care: Care): boolean {
  return columns.every(({ type }) => !type || (branches.length === 1 ? !type.invisible : survivesStoring(type, care)));
}

/** The same, for a SELECT whose rows go straight to the caller. A union makes an ENUM, a SET or JSON text that prints alike. */
export function canShowInline(relation: Relation, branches: readonly Branch[], care: Care): boolean {
  const printsAlike = ({ type, isOnlyShown }: RelationColumn): boolean =>
    care.showsText && relation.narrowed && isOnlyShown === true && type !== undefined && becomesText(type);
  return canInline({ columns: relation.columns.filter((column) => !printsAlike(column)) }, branches, care);
}

function becomesText(type: ColumnSchema): boolean {
  return /^(enum|set|json)$/.test(type.dataType) || mayBeJson(type);
}

function survivesStoring(type: ColumnSchema, care: Care): boolean {
  if ((care.keepsTypes && unionRedefines(type.columnType)) || isAlteredByStoring(type, care)) return false;
  return !type.invisible && survivesUnion(type.columnType) && !mayBeJson(type);
}

/** Whether its copy's rows keep their values, and need keep no order, in a derived table that the server stores. */
export function canDerive({ columns, order = [], retyped }: Relation, care: Care): boolean {
  return (
    order.length === 0 &&
    !retyped &&
    columns.every(({ type }) => !type || (survivesStoring(type, care) && !isLong(type)))
  );
}

/** Whether a derived table of even one branch could change a date, since the server stores one that has a LIMIT. */
export function losesDates(relation: Relation, care: Care): boolean {
  return relation.limited === true && relation.columns.some(({ type }) => isAlteredByStoring(type, care));
}

function isAlteredByStoring(type: ColumnSchema | undefined, care: Care): boolean {
  return isDate(type) ? care.keepsMode() : losesInstant(type, care);
}

export function losesInstant(type: ColumnSchema | undefined, care: Care): boolean {
  return care.keepsInstants && type?.dataType === 'timestamp';
}

export function isLong({ dataType, columnType }: ColumnSchema): boolean {
  return (
    /text|blob|json/.test(dataType) ||
    (dataType.startsWith('var') && parseInt(columnType.slice(dataType.length + 1)) > 255)
  );
}

export function isDate(type: ColumnSchema | undefined): boolean {
  return type?.dataType === 'date' || type?.dataType === 'datetime';
}

/** MariaDB's JSON is LONGTEXT with a check. Only a result's fields tell which it is. */
function mayBeJson({ dataType, collation }: ColumnSchema): boolean {
  return dataType === 'longtext' && collation === 'utf8mb4_bin';
}

export function unionOf(branches: readonly Branch[], list: string, condition?: Condition, kind = 'ALL'): string {
  // Unlike `join`, this copies no text yet, and each branch may repeat a long one.
  let union = '';
  for (const branch of branches)
    union += `${union && ` UNION ${kind} `}(${branch.select(list, condition?.(branch.shard))})`;
  return union;
}

/** The branches as a derived table, for the source that holds them. */
export function inline({ columns }: Relation, branches: readonly Branch[], condition?: Condition): string {
  const list = columns
    .map(({ sql, name, origin }) => (origin?.column.name === name ? sql : `${sql} AS ${quoteName(name)}`))
    .join(', ');
  const union = unionOf(branches, list, condition);
  return branches.length === 1 ? union : `(${union})`;
}

/** Grouped by source, in the order in which locks must be taken. */
export function bySource(branches: readonly Branch[]): Branch[][] {
  const sources = [...new Set(branches.map(({ source }) => source))].sort();
  return sources.map((name) => branches.filter(({ source }) => source === name));
}
