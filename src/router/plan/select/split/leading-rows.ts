import type { Query } from '../../../sql/ast.js';
import { isPortable } from '../../../sql/portable.js';
import type { Ref } from '../../analysis.js';
import { lockingOf } from '../../lock.js';
import type { Prepared } from '../../prepared.js';
import { thresholds } from '../thresholds.js';
import { Block, type Term } from './block.js';
import { chooseRelations, type Choosing, inPlace } from './choose-relations.js';
import { shardsToRead } from './colocation.js';
import { isOptional } from './from-clause.js';
import type { Pushable } from './pushable-blocks.js';
import { boundsOf, itemTerms, separatesGroups, uniqueKeyOf } from './reduction.js';
import { type Care, columnSql, losesDates, type Relation } from './relation.js';
import { costOf } from './schedule.js';

// A join that is sorted by one of its tables begins with the rows that the first rows of that table make. So those are
// fetched, and then their matches. If they make too few rows for the LIMIT, it is done again with more.

/** The table by which a statement's rows are sorted. */
export interface Leader {
  readonly block: Block;
  readonly ref: Ref;
  /** The terms of ORDER BY, over its columns. */
  readonly order: string;
}

export interface Leading {
  /** The first is the leader's. */
  readonly relations: readonly Relation[];
  /** How many of its rows are fetched, and how many the result has unless they are too few. */
  readonly fetched: number;
  readonly wanted: number;
}

/** In times `fewRows`. Beyond it, the join is run whole. */
const maxFetched = 4;
/** The result is held until it is known to be whole. */
const maxResultRows = 1000;

export function leaderOf({ analysis, statement: { root } }: Prepared<Query>): Leader | undefined {
  const block = root.limit && root.orderBy.length > 0 ? Block.ofQuery(analysis, root) : undefined;
  if (!block || block.windowed || block.select.countsAll || (block.select.having && !block.grouped)) return undefined;
  const terms = isPortable(root) && !lockingOf(root) ? (block.sortTerms(root.orderBy) ?? []) : [];
  const ref = terms[0]?.column?.ref;
  if (!ref || ref.view || isOptional(ref) || !keepsRowsApart(block, ref)) return undefined;
  const own = [];
  for (const { column, descending } of terms) {
    if (column?.ref !== ref) break;
    own.push({ column, descending });
  }
  // Other terms may follow only where they order the rows that one row of the table makes.
  if (own.length < terms.length && !hasKeyOf(ref, own)) return undefined;
  const order = own.map(({ column, descending }) => columnSql(column) + (descending ? ' DESC' : '')).join(', ');
  return { block, ref, order };
}

/** Whether no row of the result is made from two rows of the table, as by a GROUP BY or DISTINCT without its key. */
function keepsRowsApart(block: Block, ref: Ref): boolean {
  const { groupBy, rollup, distinct } = block.select;
  return (
    !rollup &&
    (!block.grouped || hasKeyOf(ref, block.sortTerms(groupBy))) &&
    (!distinct || hasKeyOf(ref, itemTerms(block)))
  );
}

/** Whether the terms tell any two rows of the table apart. */
function hasKeyOf(ref: Ref, terms: readonly Term[] = []): boolean {
  const key = uniqueKeyOf(ref);
  return key.length > 0 && separatesGroups(terms, key);
}

/** Undefined if the statement runs on the shards as it is, or many of the leader's rows would be needed. */
export function leadingRows(
  choosing: Choosing,
  { block, ref, order }: Leader,
  blocks: readonly Pushable[],
  care: Care,
): Leading | undefined {
  const { bound, options, prepared, routes, home } = choosing;
  const { start = 0, end } = boundsOf(bound, block.query?.limit) ?? {};
  if (!end || end - start > maxResultRows || options.use || options.apart || options.byKey || options.noSnapshot)
    return undefined;
  const root = blocks.find((each) => each.block.select === block.select);
  if (root && inPlace(choosing, root)) return undefined;
  const shares = block.tables
    .filter((other) => other !== ref && !other.view)
    .map((other) => choosing.sizeOf(other))
    .map(({ rows, all }) => rows / all);
  const fetched = options.leadingRows ?? Math.ceil(end / Math.min(1, ...shares));
  if (fetched > maxFetched * thresholds.fewRows) return undefined;
  const leader = choosing.gathered(ref).firstRows(choosing, shardsToRead(ref, routes, home), order, fetched);
  // Its place is a derived table, whose star would drop an invisible column.
  if (losesDates(leader, care) || leader.columns.some(({ type }) => type?.invisible)) return undefined;
  const { refs } = prepared.analysis;
  const reached = new Set([ref]);
  for (const supplier of reached)
    for (const other of refs) if (choosing.gathered(other).isLinkedTo(supplier)) reached.add(other);
  // What the leader's keys don't narrow would be read whole for each try.
  const rest = chooseRelations(
    choosing,
    blocks,
    refs.filter((other) => !reached.has(other)),
  );
  if (costOf(rest, home) > maxFetched * thresholds.fewRows) return undefined;
  const matches = chooseRelations({ ...choosing, bySize: false }, [], [...reached].slice(1));
  const relations = [leader, ...matches, ...rest];
  return { relations, fetched, wanted: end - start };
}
