import { quoteName, sameName } from '../../../mysql/quote.js';
import { codecOf } from '../../../mysql/values/index.js';
import { refuse } from '../../refuse.js';
import type { Query } from '../../sql/ast.js';
import type { Bound } from '../../sql/bound.js';
import { callsAny, clockFunctions } from '../../sql/functions.js';
import { contains } from '../../sql/portable.js';
import { inserting, replacing } from '../../sql/splice.js';
import { isSameColumn } from '../analysis.js';
import { endOfName } from '../item-name.js';
import type { Prepared } from '../prepared.js';
import { slotText, withSlots } from '../slots.js';
import { hiddenPrefix, type PageKey, type PageRead, type PageSlot, type ReadOptions } from './read-plan.js';
import { Block, type SortTerm, termSql } from './split/block.js';
import { isOptional, schemaOf } from './split/from-clause.js';
import { findKeyList } from './split/key-list.js';
import { columnSql } from './split/relation.js';

const slot = (name: PageSlot['slot']): string => slotText<PageSlot>({ slot: name });

export function planPage(bound: Bound, { statement, analysis }: Prepared<Query>, options: ReadOptions): PageRead {
  const { root } = statement;
  if (root.limit) refuse('paging a statement with LIMIT; give the size instead');
  const block =
    Block.ofQuery(analysis, root) ?? refuse('paging a UNION, a derived table or a CTE, whose rows have no primary key');
  const { select } = block;
  const { where } = select;
  if (block.grouped || block.windowed || select.distinct || select.having)
    refuse('paging with DISTINCT, GROUP BY, HAVING, an aggregate or a window');
  const terms =
    block.sortTerms(root.orderBy) ??
    refuse('paging by a subquery, a function that is not built in, or an unclear name');
  const keys = totalOrder(block, terms).map((term) => pageKey(bound, term));
  const list = findKeyList(block, terms);

  const items = { start: select.items[0]?.start ?? select.start, end: endOfName(statement, block.lastItem) };
  const hidden = keys.map(
    ({ sql, type }, at) => `, ${type ? codecOf(type).select(sql) : sql} AS ${hiddenPrefix}${at} `,
  );
  const edits = [
    replacing(items, slot('items') + hidden.join('')),
    ...(list ? [replacing(list.condition, slot('list'))] : []),
    ...(where
      ? [inserting(where.start, '('), inserting(where.end, `)${slot('seek')}`)]
      : [inserting(block.from.end, slot('hint')), inserting(select.end, ` WHERE TRUE${slot('seek')}`)]),
  ];
  const order = keys.map((key) => sortedSql(key) + (key.descending ? ' DESC' : '')).join(', ');
  const head = bound.text({ start: root.start, end: select.end }, edits);
  return {
    kind: 'page',
    sql: withSlots(`${head} ORDER BY ${order} LIMIT ${slot('count')} ${root.lock ? bound.text(root.lock) : ''}`),
    items: bound.text(items),
    keys,
    indexHint: indexHint(block, terms),
    list: list && {
      sql: bound.text(list.condition),
      length: list.condition.operands.length - 1,
      column: columnSql(list.subject),
      family: list.type.family,
      locks: root.lock !== undefined,
    },
    // Otherwise the trial says which table each column came from.
    options: options.keepsTypes ? { keepsTypes: true } : {},
  };
}

/** The statement's ORDER BY, then each table's primary key. The shard key follows, as that may repeat across shards. */
function totalOrder({ tables }: Block, given: readonly SortTerm[]): SortTerm[] {
  const terms = [...given];
  const descending = terms.at(-1)?.descending ?? false;
  for (const ref of tables) {
    const { name, key } = ref.table;
    const { primaryKey } = schemaOf(ref);
    if (primaryKey.length === 0) refuse(`paging ${name}, which has no primary key`);
    for (const column of [...primaryKey, ...(key ? [key.column] : [])]) {
      if (!terms.some((term) => isSameColumn(term.column, { ref, column })))
        terms.push({ column: { ref, column }, descending });
    }
  }
  return terms;
}

function pageKey(bound: Bound, term: SortTerm): PageKey {
  const sql = term.column ? columnSql(term.column) : `(${termSql(bound, term, [])})`;
  const type = term.column?.column;
  const parts = term.expr && [term.expr, [...term.aliases.values()]];
  if (callsAny(parts, clockFunctions) || contains(parts, (node) => node.kind === 'operation' && node.operator === '/'))
    refuse(`paging by ${sql}, which uses the clock or a quotient`);
  if (type && /json|geom|point|polygon|linestring/.test(type.dataType))
    refuse(`paging by ${sql}, of type ${type.dataType}`);
  const nullable = !term.column || term.column.column.nullable || isOptional(term.column.ref);
  return { sql, descending: term.descending, nullable, type };
}

/** A sort and an index may disagree on a SET of many members. Its number has the order that a cursor compares by. */
function sortedSql({ sql, type }: PageKey): string {
  return type?.dataType === 'set' && !codecOf(type).order ? codecOf(type).select(sql) : sql;
}

/** When most of a shard lies past the cursor, MariaDB would rather sort it all than read the index that has it in order. */
function indexHint({ tables: [ref, joined], select }: Block, terms: readonly SortTerm[]): string | undefined {
  if (!ref || joined || select.where || ref.node.hints || terms.length === 0) return undefined;
  const { indexes, primaryKey } = schemaOf(ref);
  const index = indexes.find(({ parts }) => {
    const names = [...parts.map(({ column, prefix }) => (prefix ? '' : column)), ...primaryKey.map(({ name }) => name)];
    const follows = terms.every(
      ({ column, descending }, at) => sameName(column?.column.name, names[at]) && descending === terms[0]?.descending,
    );
    return follows && parts.length <= terms.length;
  });
  return index && ` FORCE INDEX (${quoteName(index.name)})`;
}
