import { quoteName, sameName } from '../../../../mysql/quote.js';
import type { ColumnSchema } from '../../../../mysql/schema.js';
import { keyTypeOf } from '../../../catalog/key-type.js';
import type { ShardKey } from '../../../catalog/shard-key.js';
import { nodeAt } from '../../../catalog/table.js';
import type { Expr, FunctionCall, Limit, LockClause, Query, Select, Span } from '../../../sql/ast.js';
import type { Bound } from '../../../sql/bound.js';
import { isList } from '../../../sql/portable.js';
import { type Edit, replacing } from '../../../sql/splice.js';
import { findAll, isInside, isStar } from '../../../sql/walk.js';
import type { Analysis, Ref, Resolved } from '../../analysis.js';
import { locksOf, lockSql } from '../../lock.js';
import { ownValues } from '../../own-values.js';
import type { Prepared } from '../../prepared.js';
import { sampleRows, type SizeProbe } from '../read-plan.js';
import { thresholds } from '../thresholds.js';
import { isOptional, schemaOf } from './from-clause.js';
import { matchesOn } from './full-text.js';
import { hintedSelect } from './hints.js';
import { linkedColumns } from './links.js';
import { computed } from './output-type.js';
import { combinePartials } from './partial-aggregates.js';
import { boundsOf } from './reduction.js';
import {
  type Branch,
  columnSql,
  type Link,
  placeholderColumn,
  type Relation,
  type RelationColumn,
  type SizedCall,
} from './relation.js';
import { isWorthSorting, showsRowOrder } from './row-order.js';
import { type Filter, tableFilter } from './table-filter.js';
import { type TableGroups, tableGroups } from './table-groups.js';

/** A guess at how many values a column has, if it names no row of another table. */
const usualValues = 100;
/** Amounts and instants are seldom the same in two rows. */
const seldomRepeats = /^(decimal|double|float|datetime|timestamp)$/;

/** One table's rows from some of its shards, cut to the columns and rows that the statement can use. */
export class GatheredTable {
  /** The calls of MATCH whose values come with its rows. */
  readonly matches: readonly FunctionCall[];
  readonly #prepared: Prepared<Query>;
  readonly #ref: Ref;
  readonly #alias: string;
  readonly #columns: (RelationColumn & { origin: Resolved })[];
  /** How many of the first columns the statement uses. The others are only to sort by. */
  readonly #usedCount: number;
  readonly #order: string[];
  readonly #links: Link[];
  readonly #filter: Filter | undefined;
  readonly #locks: readonly LockClause[];
  readonly #qualifiers: Edit[];
  /** Null until it is asked for. */
  #groups: TableGroups | undefined | null = null;

  constructor(prepared: Prepared<Query>, ref: Ref) {
    const { statement, analysis } = prepared;
    this.matches = matchesOn(prepared, ref);
    const used = usedColumns(prepared, ref);
    const { primaryKey } = schemaOf(ref);
    // Sorting would drop an invisible column.
    const hides = [...used, ...primaryKey].some(({ invisible }) => invisible) || (this.matches[0] && isStarred(ref));
    const sorts = showsRowOrder(statement.root, used) && !hides;
    const order = sorts ? primaryKey : [];
    this.#prepared = prepared;
    this.#ref = ref;
    this.#alias = quoteName(ref.alias);
    this.#usedCount = used.length;
    this.#order = order.map(({ name }) => quoteName(name));
    this.#columns = [...new Set([...used, ...order])].map((column) => {
      const origin = { ref, column };
      const type = losesRollupLists(ref) ? { ...column, nullable: true } : column;
      return { name: column.name, sql: columnSql(origin), type, origin };
    });
    this.#links = this.#columns.flatMap((column) => linksOf(analysis, column));
    this.#filter = tableFilter(analysis, ref, this.matches);
    this.#locks = locksOf(statement.root, ref.owner);
    this.#qualifiers = [...analysis.owners].flatMap(([{ start, schema, table }, owner]) =>
      owner === ref && schema && table ? { start, end: table.end, text: this.#alias } : [],
    );
  }

  get isFiltered(): boolean {
    return this.#filter !== undefined;
  }

  /** Whether the keys of another table can narrow it. */
  isLinkedTo(ref: Ref): boolean {
    return this.#links.some(({ other }) => other.ref === ref);
  }

  relation(call: SizedCall, shards: readonly number[]): Relation {
    const ref = this.#ref;
    const isLarge = call.bySize && call.sizeOf(ref).rows > thresholds.fewRows;
    const sorts = isWorthSorting(this.#prepared.statement.root, isLarge);
    const columns = sorts ? this.#columns : this.#columns.slice(0, this.#usedCount);
    const scores = this.matches.map((match) => ({
      name: scoreName(match),
      sql: call.bound.text(match, this.#qualifiers),
      type: { ...computed('double'), invisible: isStarred(ref) },
    }));
    return {
      columns: columns.length > 0 ? [...columns, ...scores] : [placeholderColumn],
      branches: this.#branches(call, shards),
      refs: [ref],
      size: call.sizeOf(ref),
      narrowed: this.isFiltered,
      locks: this.#lockSql(true) !== '',
      span: ref.node,
      links: this.#links.filter(({ other: { limit } }) => !limit || keepsOneRow(call.bound, limit)),
      order: sorts ? this.#order : [],
      retyped: losesRollupLists(ref),
      edits: (place) => [
        replacing(ref.node, ` ${place} AS ${this.#alias} `),
        ...this.#qualifiers.filter((edit) => !this.matches.some((match) => isInside(edit, match))),
        // A row that an outer join makes up has a relevance of 0.
        ...this.matches.map((match) => replacing(match, ` COALESCE(${this.#alias}.${scoreName(match)}, 0) `)),
      ],
    };
  }

  /** Only its first `count` rows in an order. */
  firstRows(call: SizedCall, shards: readonly number[], order: string, count: number): Relation {
    const whole = this.relation(call, shards);
    const tail = ` ORDER BY ${order} LIMIT ${count}`;
    return {
      ...whole,
      branches: this.#branches(call, shards, [], tail),
      size: { ...whole.size, rows: Math.min(count, whole.size.rows) },
      narrowed: true,
      limited: true,
      order: [],
      sortsItself: true,
      leads: true,
      onSource: { alias: this.#alias, tail: ` ORDER BY ${order}`, count },
      // A later row of one shard could stand in for an earlier one that another shard has left out.
      edits: (place) => whole.edits(`(SELECT * FROM ${place} AS ${this.#alias}${tail})`),
    };
  }

  /** Its rows in groups. Undefined unless that is exact, and likely to leave far fewer. */
  reduced(call: SizedCall, shards: readonly number[]): Relation | undefined {
    const { bound } = call;
    const { rows, all } = call.sizeOf(this.#ref);
    if (rows <= thresholds.fewRows) return undefined;
    const groups = this.#groups === null ? (this.#groups = tableGroups(this.#prepared, this.#ref)) : this.#groups;
    if (!groups) return undefined;
    const grouped = this.#columns.filter(({ origin }) => groups.columns.includes(origin.column));
    const values = grouped.reduce((product, column) => product * this.#valuesOf(column, call), 1);
    const isByKey = groups.columns.some((column) => column === this.#ref.table.key?.column);
    const sources = new Set(shards.map((shard) => nodeAt(this.#ref.table, shard).source));
    const most = values * (isByKey ? 1 : sources.size);
    if (most > rows / 2) return undefined;

    const whole = this.relation(call, shards);
    const columns: RelationColumn[] = [...grouped];
    const how = { bound, edits: this.#qualifiers, alias: this.#alias, stored: false };
    const combined = combinePartials(groups.partials, columns, how);
    // Texts that their collation calls equal may differ to the statement.
    const terms = grouped.flatMap(({ sql, type }) => (type?.collation ? [sql, `CAST(${sql} AS BINARY)`] : sql));
    const groupBy = (list: readonly string[]): string => ` GROUP BY ${list.join(', ')} ORDER BY NULL`;
    // A server would rather follow an index that has the groups in order, and fetch each row through it. A scan is quicker.
    const readsMore = this.isFiltered || groups.partials.some(({ argument }) => !isStar(argument));
    const [first] = grouped;
    const isInOrder = first?.origin.column === schemaOf(this.#ref).primaryKey[0];
    const scans = readsMore && !isInOrder && first?.type?.dataType.endsWith('int');
    const shardTerms = scans ? [`${terms[0]} + 0`, ...terms.slice(1)] : terms;
    return {
      ...whole,
      columns,
      onSource: isByKey ? undefined : { alias: this.#alias, tail: groupBy(terms) },
      branches: this.#branches(call, shards, groups.settled, groupBy(shardTerms)),
      size: { rows: most, all: Math.min(all, most) },
      links: whole.links.filter(({ column }) => columns.includes(column)),
      order: [],
      edits: (place) => [
        ...whole.edits(place),
        ...combined,
        ...groups.settled.map((each) => replacing(each, ' TRUE ')),
      ],
    };
  }

  /** A source's estimate for one shard stands for all. */
  probe(bound: Bound, shards: readonly number[]): SizeProbe {
    const [shard = 0] = shards;
    const node = nodeAt(this.#ref.table, shard);
    const filtered = this.isFiltered
      ? this.#branches({ bound, routes: new Map() }, [shard])[0]?.select('1')
      : undefined;
    const table = quoteName(node.table);
    const passes = this.#filter?.((span) => bound.text(span, this.#qualifiers));
    const names = this.#columns.map(({ name }) => quoteName(name)).join(', ') || '1';
    const first = `SELECT ${names} FROM ${table} USE INDEX () LIMIT ${sampleRows}`;
    const sample = passes && `SELECT COUNT(*), COUNT(IF(${passes}, 1, NULL)) FROM (${first}) AS ${this.#alias} LIMIT 1`;
    return { node, all: `SELECT 1 FROM ${table}`, filtered, sample, shards: shards.length };
  }

  /** A SELECT for each shard, which also tests the conditions `more`, and ends in `tail`. */
  #branches(
    { bound, routes }: Pick<SizedCall, 'bound' | 'routes'>,
    shards: readonly number[],
    more: readonly Expr[] = [],
    tail = '',
  ): Branch[] {
    const { statement, analysis, rewriter } = this.#prepared;
    const ref = this.#ref;
    const head = hintedSelect(statement, ref.owner);
    // Many relations are only weighed, so their text is not made until it is asked for.
    let ownValuesOn: ReturnType<typeof ownValues> | undefined;
    return shards.map((shard) => {
      const node = nodeAt(ref.table, shard);
      const nodes = new Map([[ref, node]]);
      const from = bound.text(ref.node, rewriter.edits(bound, nodes));
      const select = (list: string, condition?: string): string => {
        const edits = [...this.#qualifiers, ...(ownValuesOn ??= ownValues(analysis, bound, routes))(nodes)];
        const text = (span: Span): string => bound.text(span, edits);
        const own = [this.#filter?.(text), ...more.map((each) => `(${text(each)})`)];
        const where = [...own, condition].filter(Boolean).join(' AND ');
        return `${head} ${list} FROM ${from}${where && ` WHERE ${where}`}${tail}${this.#lockSql(!node.ownRows)}`;
      };
      return { source: node.source, shard, nodes, select };
    });
  }

  #valuesOf(column: RelationColumn, call: SizedCall): number {
    const named = this.#links.filter((link) => link.column === column && !link.other.ref.view && link.isOtherUnique);
    const guess = seldomRepeats.test(column.type?.dataType ?? '')
      ? Infinity
      : Math.min(usualValues, thresholds.fewRows);
    return named[0] ? Math.min(...named.map(({ other }) => call.sizeOf(other.ref).all)) : guess;
  }

  #lockSql(isReal: boolean): string {
    return lockSql(this.#locks, (name) => isReal && name === this.#ref.alias);
  }
}

function keepsOneRow(bound: Bound, limit: Limit): boolean {
  const { start = 0, end = Infinity } = boundsOf(bound, limit) ?? {};
  return end - start <= 1;
}

function scoreName({ start }: FunctionCall): string {
  return `segmint_match_${start}`;
}

function linksOf(analysis: Analysis, column: RelationColumn & { origin: Resolved }): Link[] {
  const { origin } = column;
  const facts = {
    isIndexed: schemaOf(origin.ref).indexes.some(({ parts }) => sameName(parts[0]?.column, column.name)),
    isUnique: isUnique(origin),
    key: integerKeyOf(origin),
  };
  const others = keyTypeOf(origin.column) ? linkedColumns(analysis, origin) : [];
  return others.map((other) => ({ column, other, isOtherUnique: isUnique(other), ...facts }));
}

/** Set for a shard key whose values the router can place without asking a server. */
export function integerKeyOf({ ref: { table }, column }: Resolved): ShardKey | undefined {
  return !table.link && table.key?.column === column && table.key.type.family === 'integer' ? table.key : undefined;
}

export function isUnique({ ref, column }: Resolved): boolean {
  return schemaOf(ref).indexes.some(
    ({ unique, parts }) => unique && !parts[1] && sameName(parts[0]?.column, column.name),
  );
}

/**
 * When MariaDB turns an outer join into an inner one, under some plans a list of a NOT NULL column of the optional table
 * is NULL in the totals of a ROLLUP. It is right over a copy that allows NULL.
 */
function losesRollupLists(ref: Ref): boolean {
  const { rollup, items, having } = ref.owner as Select;
  return rollup && isOptional(ref) && findAll([items, having], 'call').some(isList);
}

/** Whether its SELECT uses every visible column, without naming them. */
function isStarred(ref: Ref): boolean {
  const { items, from } = ref.owner as Select;
  return (
    findAll(from, 'join').some(({ natural }) => natural) ||
    items.some(({ expr }) => isStar(expr) && (expr.table?.value ?? ref.alias) === ref.alias)
  );
}

/** Whether it is the whole of an EXISTS, and nothing refers to its columns by their places. */
function onlyExists(root: Query, select: Select): boolean {
  return (
    select.groupBy.length === 0 &&
    !select.having &&
    !findAll(select.from, 'join').some(({ natural }) => natural) &&
    findAll(root, 'operation').some(({ operator, operands: [inner] }) => {
      const query = operator === 'EXISTS' && inner?.kind === 'subquery' ? inner.query : undefined;
      return query?.body === select && query.orderBy.length === 0 && !query.limit?.offset;
    })
  );
}

function usedColumns({ statement, analysis }: Prepared<Query>, ref: Ref): ColumnSchema[] {
  const joins = findAll((ref.owner as Select).from, 'join');
  const whole = isStarred(ref) && !onlyExists(statement.root, ref.owner as Select);
  const names = findAll(statement.root, 'column')
    .filter((column) => !column.table || (analysis.owners.get(column) ?? ref) === ref)
    .map(({ name }) => name)
    .concat(joins.flatMap(({ using }) => using ?? []));
  return schemaOf(ref).columns.filter(
    (column) => (whole && !column.invisible) || names.some((name) => sameName(name, column.name)),
  );
}
