import { quoteName } from '../../mysql/quote.js';
import { columnOf } from '../../mysql/schema.js';
import type { Answer } from '../backend/link.js';
import { atomically, type Call, type LegacyPlan, withOneClock } from '../execute/call.js';
import { combine } from '../execute/header.js';
import type { Analysis } from '../plan/analysis.js';
import type { Prepared } from '../plan/prepared.js';
import { refuse } from '../refuse.js';
import type { Column, From, Insert, Query, QueryBody, Select, SelectItem } from '../sql/ast.js';
import { isAggregate, outermost } from '../sql/portable.js';
import type { Edit } from '../sql/splice.js';
import { findAll, isInside } from '../sql/walk.js';
import type { Cell } from './cell.js';
import { planWholeCheck } from './check-whole.js';
import { Conversions } from './conversions.js';
import { columnsOf, unevenRow } from './insert-syntax.js';
import { mayDivide, selectCells, type Widen } from './literals.js';
import { lockingEdits } from './locking-reads.js';
import { usesClock } from './one-clock.js';
import { holdsText, Quotients, refuseQuotientAsText } from './quotients.js';

const batchLength = 2 ** 20;

/** INSERT ... SELECT: reads the rows under a shared lock, and inserts them as values, so each gets its ID and its shard. */
export function planInsertFromSelect(prepared: Prepared<Insert>): LegacyPlan {
  const { statement, analysis } = prepared;
  const { root } = statement;
  const query = root.query!;
  const { table } = analysis.refs[0]!;
  const columns = columnsOf(root, table);
  const borrowed = borrowedColumns(prepared);
  const locks = lockingEdits(root);
  const items = unroundedItems(query);
  const conversions = new Conversions(prepared);
  const quotients = new Quotients(prepared);
  const borrowsQuotient = quotients.borrows(items);
  if (quotients.borrows(borrowed))
    refuse("a derived table's quotient in ON DUPLICATE KEY UPDATE across shards; use VALUES()");
  const hasStar = items.some(({ expr }) => expr.kind === 'column' && expr.name === '*');
  const quotientsAsText = columns.flatMap((name, at) => {
    const column = columnOf(table.schema, name);
    return holdsText(column) && quotients.holds(hasStar ? items : items[at]) ? { column, at } : [];
  });
  const buffered = mayBeBuffered(query, analysis);
  const roundedByPlan = [...columns.keys()].filter((at) =>
    quotients.holds(hasStar ? buffered : buffered.find((item) => item === items[at])),
  );

  const selectSql = (call: Call, widen?: Widen): string => {
    const edits = widen ? [...widened(call, query, analysis, widen, locks), ...locks] : [...locks];
    for (const [index, column] of borrowed.entries()) {
      const { end } = (query.body as Select).items.at(-1)!;
      const sql = call.text(column);
      edits.push({ start: end, end, text: `, ${widen?.(sql, columns.length + index) ?? sql} AS segmint_${index}` });
    }
    return call.text(query, edits);
  };

  const checkWhole = planWholeCheck(prepared);
  const insert = async (call: Call): Promise<Answer> => {
    const { rows, width, hidesDigits } = await selectCells(call, (widen) => selectSql(call, widen), {
      quotients: borrowsQuotient || items.some(({ expr }) => mayDivide(call.text(expr))),
      borrowed: borrowsQuotient,
    });
    if (width !== columns.length + borrowed.length) throw unevenRow(0);
    const cellsAt = (at: number): Cell[] => rows.map((row) => row[at]!);
    for (const { column, at } of quotientsAsText) refuseQuotientAsText(column, cellsAt(at));
    for (const [at, name] of columns.entries()) conversions.check(columnOf(table.schema, name), cellsAt(at));
    for (const [index, part] of borrowed.entries()) {
      const { column, value } = root.onDuplicate.find((each) => isInside(part, each))!;
      conversions.checkPart(columnOf(table.schema, column.name), value, part, cellsAt(columns.length + index));
    }
    const unsure = roundedByPlan.find(hidesDigits);
    if (unsure !== undefined)
      refuse(
        `a quotient for ${columns[unsure]} whose decimals depend on MySQL's plan, across shards; ROUND or CAST it`,
      );
    if (rows.length === 0 && root.returning.length > 0) {
      const items = root.returning.map((item) => call.text(item)).join(', ');
      return call.run(`SELECT ${items} FROM ${quoteName(table.name)} LIMIT 0`, call.options);
    }
    const batches: { values: string; tail: string }[] = [];
    for (const row of rows.map((cells) => cells.map(({ sql }) => sql))) {
      const edits = borrowed.map(({ start, end }, index) => ({ start, end, text: ` ${row[columns.length + index]} ` }));
      const tail = call.text({ start: root.rowsEnd, end: root.end }, edits);
      const values = `(${row.slice(0, columns.length).join(',')})`;
      const last = batches.at(-1);
      if (last?.tail === tail && last.values.length < batchLength) last.values += `,${values}`;
      else batches.push({ values, tail });
    }
    const head = call.text({ start: root.start, end: query.start });
    const results: Answer[] = [];
    for (const { values, tail } of batches)
      results.push(await call.run(`${head} VALUES ${values}${tail}`, call.options));
    return combine(results);
  };

  const clock = usesClock(root, [table]);
  return {
    async run(call) {
      await checkWhole(call);
      return clock ? withOneClock(call, table.nodes[0]!.source, insert) : atomically(call, insert);
    },
    explain: async (call) => ({ ...(await call.explain(selectSql(call))), plan: 'select the rows, then insert them' }),
  };
}

/** DISTINCT and UNION keep only the decimals that are printed. */
function unroundedItems({ body }: Query): readonly SelectItem[] {
  if (body.kind === 'query') return unroundedItems(body);
  return body.kind === 'select' && !body.distinct ? body.items : [];
}

/** The items that one server may pass through a temporary table, which keeps only the decimals that are printed. */
function mayBeBuffered(query: Query, analysis: Analysis): readonly SelectItem[] {
  const { body, orderBy } = query;
  if (body.kind === 'query') return mayBeBuffered({ ...body, orderBy: [...orderBy, ...body.orderBy] }, analysis);
  if (body.kind !== 'select') return [];
  const [target, ...others] = analysis.refs;
  const readsTarget = others.some(({ table }) => table.name === target!.table.name);
  const grouped = body.groupBy.length > 0;
  const plain = body.items.filter((item) => outermost(item, isAggregate).length === 0);
  if (grouped && readsTarget) return body.items;
  const sortsJoin = orderBy.length > 0 && body.from?.kind === 'join';
  return grouped || readsTarget || sortsJoin || findAll(body.items, 'window').length > 0 ? plain : [];
}

/** The SELECT's columns that ON DUPLICATE KEY UPDATE uses. They are selected too, and written in for each row. */
function borrowedColumns({ statement, analysis }: Prepared<Insert>): Column[] {
  const { onDuplicate, query } = statement.root;
  const inner = findAll(onDuplicate, 'query').flatMap((each) => findAll(each, 'column'));
  const values = onDuplicate.map(({ value }) => value);
  const borrowed = findAll(values, 'column').filter(
    (column) => !analysis.owners.has(column) && !inner.includes(column),
  );
  if (borrowed[0] && (query!.body.kind !== 'select' || query!.body.distinct)) {
    refuse(`the column ${borrowed[0].name} of a DISTINCT or compound SELECT in ON DUPLICATE KEY UPDATE; use VALUES()`);
  }
  return borrowed;
}

/** Edits that apply `widen` to the columns of a query. */
function widened(call: Call, query: Query, analysis: Analysis, widen: Widen, locks: readonly Edit[]): Edit[] {
  const selects = (body: QueryBody): Select[] => {
    if (body.kind === 'set-operation') return [...selects(body.left), ...selects(body.right)];
    return body.kind === 'query' ? selects(body.body) : body.kind === 'select' ? [body] : [];
  };
  const starOf = (from: From | undefined): string[] => {
    if (from?.kind === 'join' && !from.using && !from.natural) return [...starOf(from.left), ...starOf(from.right)];
    const ref = from && analysis.refOf(from);
    if (!ref?.table.schema)
      refuse('FLOAT or BIT columns, or quotients, with this * in INSERT ... SELECT across shards; name the columns');
    return ref.table.schema.columns
      .filter(({ invisible }) => !invisible)
      .map(({ name }) => `${quoteName(ref.alias)}.${quoteName(name)}`);
  };
  return selects(query).flatMap(({ items, from }) => {
    let column = 0;
    return items.map(({ expr }): Edit => {
      const isStar = expr.kind === 'column' && expr.name === '*';
      const parts = isStar ? starOf(expr.table ? analysis.owners.get(expr)?.node : from) : [call.text(expr, locks)];
      return { start: expr.start, end: expr.end, text: parts.map((sql) => widen(sql, column++)).join(', ') };
    });
  });
}
