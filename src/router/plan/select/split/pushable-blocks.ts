import { sameName } from '../../../../mysql/quote.js';
import type { AstNode, Column, FunctionCall, Query, Select } from '../../../sql/ast.js';
import { isAggregate, isPortable, outermost } from '../../../sql/portable.js';
import { findAll, isInside, unwrap } from '../../../sql/walk.js';
import { isSameColumn, type Ref, type Resolved } from '../../analysis.js';
import type { Prepared } from '../../prepared.js';
import { Block } from './block.js';
import { type Anchoring, anchoringsOf } from './colocation.js';
import { matchesIn, matchTests } from './full-text.js';
import { unknownType } from './output-type.js';
import { Pushdown } from './pushdown.js';
import { subqueryReaders } from './readers.js';
import { ctesIn, namesOnlyItsTables } from './view.js';

/** A block whose FROM and WHERE need nothing from outside, so that they can run on shards that hold `refs` together. */
export interface Pushable {
  readonly block: Block;
  readonly refs: readonly Ref[];
  readonly anchorings: readonly Anchoring[];
  /** The queries of the CTEs that are written out in its FROM and WHERE. */
  readonly ctes: readonly Query[];
  pushdown(anchor: Ref, joinsSent: boolean): Pushdown;
}

/** Outer blocks come first. */
export function pushableBlocks(prepared: Prepared<Query>): Pushable[] {
  const { analysis, statement } = prepared;
  const queries = queriesOf(statement.root);
  const tests = matchTests(prepared);
  const readers = subqueryReaders(statement.root);
  // A CTE comes after the SELECTs that can use it.
  const definitions = statement.root.with?.ctes.toReversed() ?? [];
  return [...new Set(findAll([statement.root.body, definitions, statement.root], 'select'))].flatMap((select) => {
    const block = Block.of(analysis, select, queries.get(select));
    const ctes = ctesIn(analysis, [select.from, select.where]).map(({ view }) => view.query);
    if (!block || !standsAlone(prepared, block, ctes, tests) || lendsAggregate(block)) return [];
    if (!namesSurviveJoin(block) || !copiesViews(block)) return [];
    const parts = [select.from, select.where, ...ctes];
    const refs = analysis.refs.filter(({ node }) => parts.some((part) => isInside(node, part)));
    const pushdowns = [new Map<Ref, Pushdown>(), new Map<Ref, Pushdown>()] as const;
    const pushdown = (anchor: Ref, joinsSent: boolean): Pushdown => {
      const kept = pushdowns[joinsSent ? 1 : 0];
      const made = kept.get(anchor) ?? new Pushdown(prepared, block, anchor, readers.get(select) ?? 'rows', joinsSent);
      kept.set(anchor, made);
      return made;
    };
    return { block, refs, ctes, anchorings: anchoringsOf(block), pushdown };
  });
}

/** For each SELECT, the query that holds its ORDER BY and LIMIT. */
export function queriesOf(root: Query): ReadonlyMap<AstNode, Query> {
  const queries = new Map<AstNode, Query>(findAll(root, 'query').map((query) => [query.body, query]));
  // In `(SELECT ...) ORDER BY x`, the parentheses change nothing.
  for (const outer of [...queries.values()]) {
    const inner = outer.body;
    if (inner.kind === 'query' && outer.orderBy.length > 0 && inner.orderBy.length === 0 && !inner.limit)
      queries.set(inner.body, outer);
  }
  return queries;
}

function standsAlone(
  { analysis, statement }: Prepared<Query>,
  block: Block,
  ctes: readonly Query[],
  tests: ReadonlySet<FunctionCall>,
): boolean {
  const { select } = block;
  if (!isPortable([ctes, select.from, select.where], tests)) return false;
  // Its later clauses may run over a copy of its rows.
  if (matchesIn(block.clauses).length > 0) return false;
  if (borrowsAggregate(select)) return false;
  const tables = findAll([select.from, select.where, ctes], 'table');
  if (!tables.every((node) => analysis.refOf(node)?.table.schema)) return false;
  return select === statement.root.body || namesOnlyItsTables(analysis, block);
}

/** Whether the views' columns that it uses can be copied. One keeps its own spelling in a result, and a copy's would not. */
function copiesViews(block: Block): boolean {
  const isKnown = (origin: Resolved | undefined): boolean => origin?.column.dataType !== unknownType;
  const isAlike = (name: Column): boolean =>
    block.candidates(name).every((origin) => !origin.ref.view || (isKnown(origin) && origin.column.name === name.name));
  return block.outputs.every(({ starred }) => isKnown(starred)) && findAll(block.clauses, 'column').every(isAlike);
}

/** Whether it, or a subquery of its FROM or WHERE, has an aggregate where only an outer SELECT's can stand. */
export function borrowsAggregate(select: Select): boolean {
  return [select, ...findAll([select.from, select.where], 'select')].some(
    ({ from, where }) => outermost([from, where], isAggregate).length > 0,
  );
}

/** An aggregate over a block's columns belongs to that block, even from inside a subquery. */
export function lendsAggregate({ analysis, clauses, tables }: Block): boolean {
  if (findAll(clauses, 'select').some(borrowsAggregate)) return true;
  const aggregates = findAll(findAll(clauses, 'query'), 'call').filter(isAggregate);
  return findAll(aggregates, 'column').some((column) => {
    const owner = analysis.owners.get(column);
    return column.name !== '*' && (!owner || tables.includes(owner));
  });
}

/**
 * Whether each name in the later clauses will mean the same once the joined rows are one table. There, of the columns
 * that share a name, only the one that USING or NATURAL shows keeps it.
 */
function namesSurviveJoin(block: Block): boolean {
  const { analysis, clauses, select, query, tables } = block;
  if (tables.length === 1) return true;
  const names = findAll(clauses, 'column');
  const terms = [...select.groupBy, ...(query?.orderBy ?? [])].map(({ expr }) => unwrap(expr));
  const selected = block.outputs.flatMap((output) => block.outputTerm(output)?.column ?? []);
  return names.every((name) => {
    if (name.table) return analysis.owners.has(name);
    const [meant, rival] = block.candidates(name);
    if (rival) return terms.includes(name) && block.outputsNamed(name.name).length === 1;
    // After USING, MariaDB may still take a bare name for the other table's column, if that is selected.
    return !meant || selected.every((each) => !sameName(each.column.name, name.name) || isSameColumn(each, meant));
  });
}
