import { quoteName } from '../../../../mysql/quote.js';
import type { ColumnSchema } from '../../../../mysql/schema.js';
import { survivesUnion, unionRedefines } from '../../../../mysql/select-habits.js';
import type { Span } from '../../../sql/ast.js';
import type { Edit } from '../../../sql/splice.js';
import type { Resolved } from '../../analysis.js';
import type { Target } from '../../colocation.js';

/** Rows that the shards give, and that the rest of the statement reads as one table. */
export interface Relation {
  /** Never none. */
  readonly columns: readonly RelationColumn[];
  readonly branches: readonly Branch[];
  /** Whether a condition or a limit narrows it. */
  readonly narrowed: boolean;
  /** Whether each branch has a LIMIT. */
  readonly limited?: boolean;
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
  readonly links: readonly { readonly column: RelationColumn; readonly other: Resolved }[];
  /** Points the statement at `place`, which is a temporary table or a derived one. */
  edits(place: string): Edit[];
}

export interface RelationColumn {
  readonly name: string;
  /** As a shard reads it. */
  readonly sql: string;
  /** Undefined for a computed number, whose type the shards report. */
  readonly type?: ColumnSchema | undefined;
  /** The table's column that it copies. */
  readonly origin?: Resolved | undefined;
}

/** One SELECT on one shard. */
export interface Branch extends Target {
  readonly shard: number;
  /** Only a relation with links takes a `condition`. */
  select(list: string, condition?: string): string;
}

/** An edit that may close a parenthesis, which another opens at `opensAt`. */
export interface NestedEdit extends Edit {
  readonly opensAt?: number;
}

/** What the steps of one call must leave as it is. */
export interface Care {
  /** The definitions of columns. */
  readonly keepsTypes: boolean;
  /** The modes that forbid zero dates. */
  keepsMode(): boolean;
}

/** For a relation of which only the number of rows matters. */
export const placeholderColumn: RelationColumn = { name: 'segmint_row', sql: '1' };

export function columnSql({ ref, column }: Resolved): string {
  return `${quoteName(ref.alias)}.${quoteName(column.name)}`;
}

/** Whether a derived table of the branches has the columns' own types. */
export function canInline({ columns }: Relation, branches: readonly Branch[], care: Care): boolean {
  return columns.every(({ type }) => {
    if (!type) return true;
    if (type.invisible) return false;
    if (branches.length === 1) return true;
    if ((care.keepsTypes && unionRedefines(type.columnType)) || (isDate(type) && care.keepsMode())) return false;
    return survivesUnion(type.columnType) && !mayBeJson(type);
  });
}

/** Whether a derived table of even one branch could zero a date, since the server stores one that has a LIMIT. */
export function losesDates(relation: Relation, care: Care): boolean {
  return relation.limited === true && relation.columns.some(({ type }) => isDate(type)) && care.keepsMode();
}

export function isDate(type: ColumnSchema | undefined): boolean {
  return type?.dataType === 'date' || type?.dataType === 'datetime';
}

/** MariaDB's JSON is LONGTEXT with a check. Only a result's fields tell which it is. */
function mayBeJson({ dataType, collation }: ColumnSchema): boolean {
  return dataType === 'longtext' && collation === 'utf8mb4_bin';
}

export function unionOf(branches: readonly Branch[], list: string, condition?: string): string {
  return branches.map((branch) => `(${branch.select(list, condition)})`).join(' UNION ALL ');
}

/** The branches as a derived table, for the source that holds them. */
export function inline({ columns }: Relation, branches: readonly Branch[], condition?: string): string {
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
