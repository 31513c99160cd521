import { sameName } from '../../../../mysql/quote.js';
import type { ColumnSchema } from '../../../../mysql/schema.js';
import { columnsNamed } from '../../../catalog/family.js';
import { unlistedTable } from '../../../catalog/layout.js';
import type { Table } from '../../../catalog/table.js';
import type { Cte, From, Query } from '../../../sql/ast.js';
import { isPortable } from '../../../sql/portable.js';
import { findAll, isInside, walk } from '../../../sql/walk.js';
import { Analysis, isSameColumn, type Ref, type Resolved } from '../../analysis.js';
import { follows } from '../../colocation.js';
import { nameEndsInSpace } from '../../item-name.js';
import { lockingOf } from '../../lock.js';
import type { Prepared } from '../../prepared.js';
import { Rewriter } from '../../rewriter.js';
import { Block, nameOf } from './block.js';
import { isOptional, schemaOf } from './from-clause.js';
import { instantsToKeep } from './instants.js';
import { outputType } from './output-type.js';
import { showsRowOrder } from './row-order.js';

// A view is a derived table, or a CTE that is used once, which planning takes for a table. If each of its rows is made of
// one shard's rows it is a split table, and the SELECT around it can run on the shards too.

/** The same statement, with its views among the tables that names resolve to. */
export function seeingViews(prepared: Prepared<Query>): Prepared<Query> {
  const { statement, analysis: plain } = prepared;
  const { root } = statement;
  if ((plain.ctes.size === 0 && findAll(root, 'derived').length === 0) || lockingOf(root)) return prepared;
  const uses = [...plain.ctes.values()];
  // Written out in its place of use, a CTE's text must still mean the same.
  const hasOneWith = !root.with?.recursive && findAll(root, 'query').every((query) => query === root || !query.with);
  const hidesTable = uses.some(({ name }) => plain.refs.some(({ node }) => sameName(node.name.value, name.value)));
  const movable = uses.filter((cte) => hasOneWith && !hidesTable && uses.indexOf(cte) === uses.lastIndexOf(cte));
  const tables = new Map(plain.refs.map(({ node, table }) => [node, table]));
  const analysis = new Analysis(statement, tables, (seen, from, owner) =>
    viewAt({ ...prepared, analysis: seen }, from, owner, movable),
  );
  return { ...prepared, analysis, rewriter: new Rewriter(statement, analysis, prepared) };
}

function viewAt(prepared: Prepared<Query>, from: From, owner: Ref['owner'], movable: readonly Cte[]): Ref | undefined {
  const { analysis, statement, firstSource } = prepared;
  const cte = from.kind === 'table' ? movable.find((each) => each === analysis.ctes.get(from)) : undefined;
  const definition = from.kind === 'derived' ? from : cte;
  const name = from.kind === 'join' ? undefined : (from.alias ?? cte?.name);
  if (!definition || !name || definition.columns) return undefined;
  const { query } = definition;
  const block = Block.ofQuery(analysis, query);
  // Programs count on the order of a sorted derived table, and under a LIMIT each shard could settle ties its own way.
  if (!block || query.with || query.orderBy.length > 0 || query.limit || !isClosed(block)) return undefined;

  const columns: ColumnSchema[] = [];
  for (const output of block.outputs) {
    // No copy's column could have such a name.
    if (nameOf(output) === undefined && nameEndsInSpace(statement, output.item, prepared)) return undefined;
    const own = nameOf(output) ?? statement.sql.slice(output.item.start, output.item.end);
    columns.push({ ...outputType(block, output), name: own, invisible: false });
  }
  if (new Set(columns.map((column) => column.name.toLowerCase())).size < columns.length) return undefined;
  // A server reads such a column of a derived table as its local time, though it sorts by the instant.
  if (columns.some(({ dataType }) => dataType === 'timestamp') && instantsToKeep(prepared).whenRead) return undefined;
  const origins = block.outputs.map((output) => block.outputTerm(output)?.column);
  const copyOf = (wanted?: Resolved): ColumnSchema | undefined =>
    columns[origins.findIndex((origin) => isSameColumn(origin, wanted))];

  const order = rowIdentity(block).map(copyOf);
  const primaryKey = order.every((column) => column !== undefined) ? order : [];
  if (block.isPlain && primaryKey.length === 0 && showsRowOrder(statement.root, [])) return undefined;
  const schema = { columns, primaryKey, indexes: [], foreignKeys: [], engine: null };
  const whole = unlistedTable(name.value, schema, firstSource);

  const isSplit = (ref: Ref): boolean => ref.table.kind === 'split' && !isOptional(ref) && block.staysInShardsOf(ref);
  const possible = block.tables.filter(isSplit);
  const key = origins.find((origin) => possible.some((lead) => block.isKeyOf(lead, origin)));
  const leads = key ? possible.filter((lead) => block.isKeyOf(lead, key)) : possible;
  const placed = key?.ref.table ?? leads[0]?.table;
  const ownKey = key && Object.assign(Object.create(key.ref.table.key ?? null), { column: copyOf(key) });
  const table: Table = placed
    ? { ...whole, kind: 'split', nodes: placed.nodes, key: ownKey, ...linkOf(block, leads, copyOf) }
    : whole;
  const node = { kind: 'table' as const, name, start: from.start, end: from.end };
  return { node, table, alias: name.value, owner, conditions: [], matches: [], view: { query, cte, leads } };
}

/** A view that gives a child's link, on that child's shard, lives with the parent too. */
function linkOf(
  block: Block,
  leads: readonly Ref[],
  copyOf: (wanted: Resolved) => ColumnSchema | undefined,
): Pick<Table, 'parent' | 'link' | 'orphans'> {
  for (const ref of block.tables) {
    const { parent, link, orphans } = ref.table;
    if (!link || isOptional(ref) || !leads.every((lead) => follows(block.analysis, ref, lead))) continue;
    const columns = columnsNamed(ref.table, link.columns).flatMap((column) => copyOf({ ref, column })?.name ?? []);
    if (columns.length === link.columns.length) return { parent, link: { ...link, columns }, orphans };
  }
  return {};
}

/** The columns that tell its rows apart, and by which one server would most likely give them. */
function rowIdentity(block: Block): (Resolved | undefined)[] {
  if (block.isPlain) return block.tables.every((ref) => schemaOf(ref).primaryKey[0]) ? block.storedOrder : [];
  const { groupBy, rollup } = block.select;
  return rollup ? [] : (block.sortTerms(groupBy) ?? []).map(({ column }) => column);
}

/** Whether it needs nothing from the statement around it, and any source can compute its rows from those of its FROM. */
export function isClosed(block: Block): boolean {
  const { analysis, select, clauses } = block;
  if (!isPortable(clauses) || findAll(clauses, 'query').length > 0) return false;
  const selected = findAll(select.items, 'column');
  const isOwn = findAll(clauses, 'column').every(
    (column) =>
      column.name === '*' ||
      block.candidates(column).length > 0 ||
      (!column.table && !selected.includes(column) && block.outputsNamed(column.name).length > 0),
  );
  return isOwn && namesOnlyItsTables(analysis, block);
}

/** Whether each name in a block's FROM and WHERE is a column of a table that stands there. */
export function namesOnlyItsTables(analysis: Analysis, { select: { from, where } }: Block): boolean {
  let isOwn = true;
  walk([from, where], (node) => {
    const place = node.kind === 'column' ? analysis.owners.get(node)?.node : undefined;
    if (node.kind === 'column' && node.name !== '*')
      isOwn &&= place !== undefined && (isInside(place, from) || isInside(place, where));
    return !(node.kind === 'derived' && analysis.refOf(node));
  });
  return isOwn;
}

/** The views in some parts of a statement that are CTEs, and those that these use. Each comes after those that it uses. */
export function ctesIn(analysis: Analysis, parts: object): (Ref & { view: { cte: Cte } })[] {
  return findAll(parts, 'table').flatMap((node) => {
    const ref = analysis.refOf(node);
    const cte = ref?.view?.cte;
    return ref?.view && cte ? [...ctesIn(analysis, cte.query), { ...ref, view: { ...ref.view, cte } }] : [];
  });
}
