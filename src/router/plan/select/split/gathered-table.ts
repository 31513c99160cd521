import { quoteName, sameName } from '../../../../mysql/quote.js';
import type { ColumnSchema } from '../../../../mysql/schema.js';
import { keyTypeOf } from '../../../catalog/key-type.js';
import { nodeAt } from '../../../catalog/table.js';
import type { Query, Select } from '../../../sql/ast.js';
import type { Bound } from '../../../sql/bound.js';
import { isList } from '../../../sql/portable.js';
import { findAll } from '../../../sql/walk.js';
import type { Ref } from '../../analysis.js';
import { locksOf, lockSql } from '../../lock.js';
import type { Prepared } from '../../prepared.js';
import { isOptional, isStar, schemaOf } from './from-clause.js';
import { hintedSelect } from './hints.js';
import { linkedColumns } from './links.js';
import { columnSql, placeholderColumn, type Relation } from './relation.js';
import { showsRowOrder } from './row-order.js';
import { tableFilter } from './table-filter.js';

/** One table's rows from the given shards, cut to the columns and rows that the statement can use. */
export function planGatheredTable(
  prepared: Prepared<Query>,
  ref: Ref,
): (bound: Bound, shards: readonly number[]) => Relation {
  const { statement, analysis, rewriter } = prepared;
  const used = usedColumns(prepared, ref);
  const { primaryKey } = schemaOf(ref);
  // Sorting would drop an invisible column.
  const sorts = showsRowOrder(statement.root, used) && ![...used, ...primaryKey].some(({ invisible }) => invisible);
  const order = sorts ? primaryKey : [];
  const loosened = losesRollupLists(ref);
  const columns = [...new Set([...used, ...order])].map((column) => {
    const origin = { ref, column };
    return {
      name: column.name,
      sql: columnSql(origin),
      type: loosened ? { ...column, nullable: true } : column,
      origin,
    };
  });
  const alias = quoteName(ref.alias);
  const links = columns.flatMap((column) =>
    keyTypeOf(column.type) ? linkedColumns(analysis, column.origin).map((other) => ({ column, other })) : [],
  );
  const filter = tableFilter(analysis, ref);
  const locks = locksOf(statement.root, ref.owner);
  const lockFor = (isReal: boolean): string => lockSql(locks, (name) => isReal && name === ref.alias);
  const head = hintedSelect(statement, ref.owner);
  const { start, end } = ref.node;
  const qualifiers = [...analysis.owners].flatMap(([column, owner]) =>
    owner === ref && column.schema && column.table ? { start: column.start, end: column.table.end, text: alias } : [],
  );

  return (bound, shards) => {
    const own = filter?.((span) => bound.text(span, qualifiers));
    const branches = shards.map((shard) => {
      const node = nodeAt(ref.table, shard);
      const nodes = new Map([[ref, node]]);
      const from = bound.text(ref.node, rewriter.edits(bound, nodes));
      const select = (list: string, condition?: string): string => {
        const where = [own, condition].filter(Boolean).join(' AND ');
        return `${head} ${list} FROM ${from}${where && ` WHERE ${where}`}${lockFor(!node.ownRows)}`;
      };
      return { source: node.source, shard, nodes, select };
    });
    return {
      columns: columns.length > 0 ? columns : [placeholderColumn],
      branches,
      narrowed: filter !== undefined,
      locks: lockFor(true) !== '',
      span: ref.node,
      links,
      order: order.map(({ name }) => quoteName(name)),
      retyped: loosened,
      edits: (place) => [{ start, end, text: ` ${place} AS ${alias} ` }, ...qualifiers],
    };
  };
}

/**
 * When MariaDB turns an outer join into an inner one, under some plans a list of a NOT NULL column of the optional table
 * is NULL in the totals of a ROLLUP. It is right over a copy that allows NULL.
 */
function losesRollupLists(ref: Ref): boolean {
  const { rollup, items, having } = ref.owner as Select;
  return rollup && isOptional(ref) && findAll([items, having], 'call').some(isList);
}

function usedColumns({ statement, analysis }: Prepared<Query>, ref: Ref): ColumnSchema[] {
  const { items, from } = ref.owner as Select;
  const joins = findAll(from, 'join');
  const whole =
    joins.some(({ natural }) => natural) ||
    items.some(({ expr }) => isStar(expr) && (expr.table?.value ?? ref.alias) === ref.alias);
  const names = findAll(statement.root, 'column')
    .filter((column) => !column.table || (analysis.owners.get(column) ?? ref) === ref)
    .map(({ name }) => name)
    .concat(joins.flatMap(({ using }) => using ?? []));
  return schemaOf(ref).columns.filter(
    (column) => (whole && !column.invisible) || names.some((name) => sameName(name, column.name)),
  );
}
