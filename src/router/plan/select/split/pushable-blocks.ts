import { sameName } from '../../../../mysql/quote.js';
import type { AstNode, Expr, Query, Select } from '../../../sql/ast.js';
import { isAggregate, isPortable, outermost } from '../../../sql/portable.js';
import { conjuncts, findAll, isInside, unwrap } from '../../../sql/walk.js';
import { isSameColumn, type Ref } from '../../analysis.js';
import type { Prepared } from '../../prepared.js';
import { Block } from './block.js';
import { planColocation } from './colocation.js';
import { Pushdown } from './pushdown.js';
import { subqueryReaders } from './readers.js';
import { viewOf } from './view.js';

/** A block whose FROM and WHERE need nothing from outside, so that they can run on shards that hold `refs` together. */
export interface Pushable {
  readonly block: Block;
  readonly refs: readonly Ref[];
  readonly place: ReturnType<typeof planColocation>;
  pushdown(anchor: Ref): Pushdown;
}

/** Outer blocks come first. */
export function pushableBlocks(prepared: Prepared<Query>): Pushable[] {
  const { analysis, statement } = prepared;
  const queries = new Map<AstNode, Query>(findAll(statement.root, 'query').map((query) => [query.body, query]));
  // In `(SELECT ...) ORDER BY x`, the parentheses change nothing.
  for (const outer of [...queries.values()]) {
    const inner = outer.body;
    if (inner.kind === 'query' && outer.orderBy.length > 0 && inner.orderBy.length === 0 && !inner.limit)
      queries.set(inner.body, outer);
  }
  const readers = subqueryReaders(statement.root);
  return findAll(statement.root, 'select').flatMap((select) => {
    const view = viewOf(prepared, select, queries.get(select));
    const block = view?.outer ?? Block.of(analysis, select, queries.get(select));
    const refs = analysis.refs.filter(({ node }) => isInside(node, select.from) || isInside(node, select.where));
    if (!block || !standsAlone(prepared, select, refs) || lendsAggregate(block) || !namesSurviveJoin(block)) return [];
    const pushdowns = new Map<Ref, Pushdown>();
    const pushdown = (anchor: Ref): Pushdown => {
      const made = pushdowns.get(anchor) ?? new Pushdown(prepared, block, anchor, readers.get(select) ?? 'rows');
      pushdowns.set(anchor, made);
      return made;
    };
    return { block, refs, place: planColocation(view?.inner ?? block, refs), pushdown };
  });
}

function standsAlone({ analysis, statement }: Prepared<Query>, select: Select, refs: readonly Ref[]): boolean {
  const parts = [select.from, select.where];
  // Relevance depends on a whole table's words, but a match in boolean mode does not.
  const isBooleanMatch = (expr: Expr): boolean =>
    expr.kind === 'call' &&
    expr.name === 'MATCH' &&
    /BOOLEAN\s+MODE\s*\)$/i.test(statement.sql.slice(expr.start, expr.end));
  if (!isPortable([select.from, conjuncts(select.where).filter((expr) => !isBooleanMatch(unwrap(expr)))])) return false;
  if (borrowsAggregate(select)) return false;
  if (refs.some(({ table }) => !table.schema) || findAll(parts, 'table').length > refs.length) return false;
  return (
    select === statement.root.body ||
    findAll(parts, 'column').every(
      (column) => column.name === '*' || refs.some((ref) => ref === analysis.owners.get(column)),
    )
  );
}

/** Whether it, or a subquery of its FROM or WHERE, has an aggregate where only an outer SELECT's can stand. */
function borrowsAggregate(select: Select): boolean {
  return [select, ...findAll([select.from, select.where], 'select')].some(
    ({ from, where }) => outermost([from, where], isAggregate).length > 0,
  );
}

/** An aggregate over a block's columns belongs to that block, even from inside a subquery. */
function lendsAggregate({ analysis, clauses, tables }: Block): boolean {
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
