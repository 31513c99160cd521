import { quoteName, sameName } from '../../../mysql/quote.js';
import { identityOf, identitySql } from '../../../mysql/row-identity.js';
import { hasOrderIndexHint } from '../../../mysql/select-habits.js';
import type { Query } from '../../sql/ast.js';
import type { Bound } from '../../sql/bound.js';
import { inserting, replacing, splice } from '../../sql/splice.js';
import { findAll, unwrap } from '../../sql/walk.js';
import type { Ref } from '../analysis.js';
import { endOfName } from '../item-name.js';
import { takesFirstRows } from '../plan-queue.js';
import type { Prepared } from '../prepared.js';
import { type FirstRows, hiddenPrefix, type ReadOptions } from './read-plan.js';
import { Block } from './split/block.js';
import { schemaOf } from './split/from-clause.js';
import { hintCommentOf } from './split/hints.js';
import { boundsOf } from './split/reduction.js';

/** Undefined unless the statement has a LIMIT, waits for no lock, and gives rows that can be named by their keys. */
export function planFirstRows(
  bound: Bound,
  { statement, analysis, flavor }: Prepared<Query>,
  options: ReadOptions,
): FirstRows | undefined {
  const { root } = statement;
  const { limit, orderBy } = root;
  if (!limit || !takesFirstRows(root)) return undefined;
  const { start, end } = boundsOf(bound, limit) ?? {};
  const block = Block.ofQuery(analysis, root);
  if (start === undefined || end === undefined || !block || block.grouped || block.windowed) return undefined;
  const { select } = block;
  const { where } = select;
  const refs = analysis.refs.filter(({ owner }) => owner === select);
  const tables = refs.flatMap(({ alias, table: { schema, key } }) => {
    const identity = schema && identityOf(schema);
    const shardKey = key && { sql: `${quoteName(alias)}.${quoteName(key.column.name)}`, family: key.type.family };
    return identity?.unique ? { alias: quoteName(alias), identity, shardKey } : [];
  });
  if (select.distinct || select.having || tables.length < refs.length) return undefined;

  const keys = tables.flatMap(({ alias, identity, shardKey }) => [
    shardKey?.sql ?? '0',
    ...identitySql(identity, alias).map(([sql]) => sql),
  ]);
  const hidden = keys.map((sql, at) => `${sql} AS ${hiddenPrefix}${at} `).join(', ');
  const items = { start: select.items[0]?.start ?? select.start, end: endOfName(statement, block.lastItem) };
  const sortsByItem =
    orderBy.some(({ expr }) => ['literal', 'param'].includes(unwrap(expr).kind)) ||
    findAll(orderBy, 'column').some(({ name }) => select.items.some(({ alias }) => sameName(alias?.value, name)));
  const listing = sortsByItem ? inserting(items.end, `, ${hidden}`) : replacing(items, hidden);
  const head = where
    ? `${splice(statement, { start: root.start, end: where.start }, [])}(${splice(statement, where, [])}) AND `
    : `${splice(statement, { start: root.start, end: select.end }, [])} WHERE `;
  const tail = splice(statement, { start: select.end, end: root.end }, [replacing(limit, '')]);
  const keyword = hintCommentOf(statement, select);
  const ordered = !keyword.text && hasOrderIndexHint(flavor) && onlyIndexedForOrder(block);
  const hints = ordered ? [inserting(keyword.end, ` /*+ ORDER_INDEX(${quoteName(ordered.alias)}) */ `)] : [];
  const candidates = bound.text({ start: root.start, end: limit.start }, [...hints, listing]);
  return { candidates, keyCount: keys.length, tables, around: [head, tail], bound, start, end, options };
}

/** A block's only table, if an index starts with its order, and no other could serve its conditions. */
function onlyIndexedForOrder({ tables: [ref, joined], order, select }: Block): Ref | undefined {
  const sorted = order?.[0]?.column?.column.name;
  if (!ref || joined || ref.view || ref.node.hints || !sorted || ref.alias.includes('*/')) return undefined;
  const tested = findAll(select.where, 'column').map(({ name }) => name);
  const useful = schemaOf(ref)
    .indexes.map(({ parts }) => parts[0]?.column)
    .filter((first) => !first || [sorted, ...tested].some((name) => sameName(name, first)));
  return useful.length > 0 && useful.every((first) => sameName(first, sorted)) ? ref : undefined;
}
