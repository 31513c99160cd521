import mysql from 'mysql2';
import type { Flavor } from '../../../mysql/flavor.js';
import type { ColumnFacts } from '../../../mysql/protocol/column.js';
import { isEnumOrSet } from '../../../mysql/values/operands.js';
import { ResultCopy } from '../../../mysql/values/result-copy.js';
import { isNumeric } from '../../../mysql/values/storing.js';
import { zip } from '../../../zip.js';
import type { Selection } from '../../plan/write/selection.js';
import type { AstNode, Expr, Ordering, Query, Select, SelectItem } from '../../sql/ast.js';
import { parse } from '../../sql/parse.js';
import { contains, isPortable } from '../../sql/portable.js';
import { type Edit, inserting, replacing, spliceText } from '../../sql/splice.js';
import { unwrap } from '../../sql/walk.js';
import type { Execution } from '../execution.js';
import type { LastStep } from '../read/last-step.js';
import { planRead } from '../read/plan-read.js';
import { withinLimits } from './within-limits.js';

/**
 * MySQL allows no temporary table in an XA branch, and a SELECT that calls a stored function or reads another database
 * can't leave its branch. So it runs there, and `send` is given an exact copy of its result on another connection.
 * Throws `refusal` if that is not the case.
 */
export async function withCopiedResult<T>(
  { sql: logical, columns }: Selection,
  execution: Execution,
  refusal: Error,
  send: (step: LastStep) => Promise<T>,
): Promise<T> {
  const { shards } = execution;
  const { way } = await planRead(execution, logical, {});
  if (way.kind !== 'single' || !shards.transaction) throw refusal;
  const source = shards.sources.get(way.command.source);
  const describe = async (sql: string): Promise<ColumnFacts[]> =>
    (await shards.read({ ...way.command, sql, values: [] }, { fieldsOnly: true }))[1].map(({ facts }) => facts);
  const written = await describe(way.command.sql);
  const command = { ...way.command, sql: withHiddenDecimals(way.command.sql, written, columns, source.flavor) };
  const fields = command.sql === way.command.sql ? written : await describe(command.sql);
  const targets = fields.map((field, at) => {
    const column = columns[at];
    if (column?.kind === 'operand' && !column.takesText && isEnumOrSet(field)) throw refusal;
    return column?.kind === 'stored' ? column.column : undefined;
  });
  const copy = new ResultCopy(fields, targets);
  const rows = await withinLimits(execution.limits, async (options, maxRows) => {
    const sql = copy.readSql(command.sql, maxRows);
    return (await shards.read<(Buffer | null)[][]>({ ...command, sql }, options))[0];
  });

  const link = await source.acquire('scratch');
  try {
    for (const sql of copy.loadSql(rows, source.flavor)) await link.query(sql);
    const query: LastStep['query'] = (sql, options, values) => link.query(sql, options, values);
    const result = await send({ source, query, after: async (head) => ({ sql: `${head} ${copy.selectSql}` }) });
    await link.query(copy.dropSql);
    link.release();
    return result;
  } finally {
    // After a failure it may still have other settings. This does nothing once it is released.
    link.destroy();
  }
}

/**
 * A quotient holds more decimals than it prints, and a numeric column gets them, unless the rows are first grouped or
 * sorted by it. MySQL 8 keeps them through a sort that needs no temporary table.
 */
function withHiddenDecimals(
  sql: string,
  fields: readonly ColumnFacts[],
  columns: Selection['columns'],
  { product, roundsQuotients }: Flavor,
): string {
  const { body, orderBy } = parse(sql).root as Query;
  if (body.kind !== 'select' || body.distinct || body.groupBy.length > 0 || body.having) return sql;
  const aliases = body.items.flatMap(({ alias }) => alias?.value.toLowerCase() ?? []);
  const sortsByItem = orderBy.some(({ expr }) => expr.kind !== 'column' || aliases.includes(expr.name.toLowerCase()));
  const sortRounds = product === 'mariadb' || roundsQuotients;
  if ((sortsByItem && sortRounds) || body.items.length !== fields.length) return sql;
  const divides = (node: AstNode): boolean =>
    node.kind === 'operation' ? node.operator === '/' : node.kind === 'call' && node.name === 'AVG';
  const widened = zip(body.items, fields).flatMap(([item, { columnType, columnLength = 0, decimals }], at) => {
    const column = columns[at];
    const isForNumber = column?.kind === 'stored' && isNumeric(column.column);
    const room = Math.min(30, 65 - columnLength + decimals);
    if (!isForNumber || columnType !== mysql.Types.NEWDECIMAL || room <= decimals || !contains(item.expr, divides))
      return [];
    return [{ item, room }];
  });
  const casts = widened.flatMap(({ item: { expr }, room }) => [
    inserting(expr.start, ' CAST('),
    inserting(expr.end, ` AS DECIMAL(65, ${room})) `),
  ]);
  const sorts = sortsByItem
    ? sortingAsBefore(
        sql,
        body,
        orderBy,
        widened.map(({ item }) => item),
      )
    : [];
  return sorts ? spliceText(sql, [...casts, ...sorts]) : sql;
}

/**
 * A sort sees only the decimals that are printed, so it is given a widened item's own expression. Undefined if it could
 * need a temporary table, or can't be kept from the widened value.
 */
function sortingAsBefore(
  sql: string,
  { items, from }: Select,
  orderBy: readonly Ordering[],
  widened: readonly SelectItem[],
): Edit[] | undefined {
  const names = (node: AstNode, { alias }: SelectItem): boolean =>
    node.kind === 'column' && !node.table && node.name.toLowerCase() === alias?.value.toLowerCase();
  const itemOf = (term: Expr): SelectItem | undefined =>
    term.kind === 'literal' ? items[Number(term.value) - 1] : items.find((item) => names(term, item));
  if (from?.kind === 'join' || contains([items, orderBy], (node) => node.kind === 'call' && !!node.over))
    return undefined;
  const edits: Edit[] = [];
  for (const { expr } of orderBy) {
    const item = itemOf(unwrap(expr));
    if (!isPortable(item?.expr ?? expr) || contains(item?.expr, ({ kind }) => kind === 'param')) return undefined;
    if (!item && contains(expr, (node) => widened.some((each) => names(node, each)))) return undefined;
    if (item && widened.includes(item)) edits.push(replacing(expr, ` (${sql.slice(item.expr.start, item.expr.end)}) `));
  }
  return edits;
}
