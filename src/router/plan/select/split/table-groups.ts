import { sameName } from '../../../../mysql/quote.js';
import type { ColumnSchema } from '../../../../mysql/schema.js';
import type { Column, Expr, Query, Select } from '../../../sql/ast.js';
import { isPortable, isSimple } from '../../../sql/portable.js';
import { conjuncts, findAll, hasStar, isStar, unwrap, walk } from '../../../sql/walk.js';
import type { Ref } from '../../analysis.js';
import type { Prepared } from '../../prepared.js';
import { Block } from './block.js';
import { isOptional, schemaOf } from './from-clause.js';
import { type Partial, splitAggregates } from './partial-aggregates.js';
import { borrowsAggregate, lendsAggregate, queriesOf } from './pushable-blocks.js';
import { subqueryReaders } from './readers.js';
import { groupsExactly } from './reduction.js';

/**
 * How one table's rows can be folded before they are joined, or matched with an outer SELECT's. Rows that are the same in
 * all the columns that the statement still uses meet the same rows, so one with their partial aggregates stands for them.
 */
export interface TableGroups {
  readonly columns: readonly ColumnSchema[];
  readonly partials: readonly Partial[];
  /** The conditions that the shards apply in the statement's stead. */
  readonly settled: readonly Expr[];
}

const ignoringRepeats = /^(MIN|MAX|BIT_AND|BIT_OR)$/;

/** Undefined if the statement needs each row, or no two rows would fold. */
export function tableGroups(
  { statement: { root }, analysis, flavor }: Prepared<Query>,
  ref: Ref,
): TableGroups | undefined {
  const select = ref.owner as Select;
  const query = queriesOf(root).get(select);
  const block = Block.of(analysis, select, query);
  const reader = subqueryReaders(root).get(select) ?? 'rows';
  if (!block || reader === 'uncertain' || !isPortable(root)) return undefined;
  if (!block.grouped && (block.windowed || (reader === 'rows' && !select.distinct))) return undefined;
  if (borrowsAggregate(select) || lendsAggregate(block)) return undefined;
  const joins = findAll(select.from, 'join');
  const showsAll = reader !== 'existence' || block.grouped || select.having || query?.orderBy.length;
  if (joins.some(({ natural }) => natural) || (showsAll && hasStar(select))) return undefined;

  const isOwn = (expr: Expr): boolean =>
    findAll(expr, 'column').every((column) => isStar(column) || analysis.owners.get(column) === ref);
  const optional = isOptional(ref);
  // A row that an outer join makes up must add nothing to the aggregate.
  const isFolded = ({ call, argument }: Partial): boolean =>
    isOwn(call) && (!optional || analysis.resolve(unwrap(argument)) !== undefined);
  const all = splitAggregates(block, flavor)?.partials;
  if (!all?.every((partial) => isFolded(partial) || ignoringRepeats.test(partial.call.name))) return undefined;
  const partials = all.filter(isFolded);

  // Any other condition on an optional table is also put to the rows that are made up.
  const ownJoin = joins.find(({ type, right }) => type === 'left' && right === ref.node);
  const settled = (optional ? conjuncts(ownJoin?.on) : ref.conditions.flatMap(conjuncts)).filter(
    (condition) => isSimple(condition) && isOwn(condition),
  );
  const skipped = new Set<object>([...settled, ...partials.map(({ call }) => call)]);
  const names = joins.flatMap(({ using }) => using ?? []);
  // A name that two tables of the SELECT have is a mistake, and must stay one.
  const mayMean = (column: Column): boolean => {
    const owner = analysis.owners.get(column) ?? ref;
    return owner === ref || (!column.table && owner.owner === select);
  };
  walk([select, query?.orderBy], (node) => {
    if (node.kind === 'column' && mayMean(node)) names.push(node.name);
    return !skipped.has(node);
  });
  const schema = schemaOf(ref);
  const columns = schema.columns.filter((column) => names.some((name) => sameName(name, column.name)));
  const isUnique = schema.indexes.some(
    ({ unique, parts }) => unique && parts.every((part) => names.some((name) => sameName(name, part.column))),
  );
  return columns.length > 0 && !isUnique && columns.every(groupsExactly) ? { columns, partials, settled } : undefined;
}
