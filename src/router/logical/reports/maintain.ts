import { quoteName } from '../../../mysql/quote.js';
import { refuse } from '../../refuse.js';
import { nameAt, type QualifiedName } from '../../sql/table-names.js';
import type { Token } from '../../sql/tokenize.js';
import type { Caller, Context } from '../context.js';
import { ownName } from '../ddl-names.js';
import { absentName } from '../names.js';
import { askView } from '../views/describe-view.js';
import { ask, type Report, type Row } from './report.js';

/** ANALYZE, CHECK, CHECKSUM, OPTIMIZE or REPAIR TABLE: runs on each shard in turn, and reports on each table once. */
export async function maintain(
  sql: string,
  tokens: readonly Token[],
  context: Context,
  caller: Caller,
): Promise<Report> {
  const { names } = context;
  const { layout } = names;
  const listed: QualifiedName[] = [];
  let next = tokens.findIndex(({ key }) => key === 'TABLE' || key === 'TABLES');
  for (
    let each;
    (listed.length === 0 || tokens[next]?.key === ',') && (each = nameAt(tokens, next + 1));
    next = each.next
  )
    listed.push(each);
  const sqlFor = (table: string): string =>
    sql.slice(0, listed[0]?.start) + quoteName(table) + sql.slice(listed.at(-1)?.end);
  const isChecksum = tokens[0]?.key === 'CHECKSUM';
  let columns: Report['columns'] = [];
  const rows: Row[] = [];
  for (const name of listed.map((each) => ownName(each, names))) {
    const table = names.tables.find((each) => each.name === name);
    const view = layout.views.get(name);
    const isAbsent = names.isHidden(name) || layout.tables.has(name);
    const nodes = table?.nodes ?? [{ source: layout.firstSource.name, table: isAbsent ? absentName(name) : name }];
    if (isChecksum && nodes.some(({ ownRows }) => ownRows))
      refuse(`CHECKSUM TABLE ${name} before its reshard's cleanup`);
    const found: Row[] = [];
    for (const node of isChecksum && table?.kind === 'broadcast' ? nodes.slice(0, 1) : nodes) {
      const report = await (view
        ? askView(context, view, sqlFor)
        : ask(caller.sources.get(node.source), sqlFor(node.table)));
      columns = report.columns;
      for (const row of report.rows) {
        const text = names.inMessage(row.Msg_text ?? '', 0).replace(/segmint_probe_\w+/, () => name);
        found.push({ ...row, Table: `${layout.database}.${name}`, Msg_text: text });
      }
    }
    rows.push(...(isChecksum ? summedChecksum(found) : mergedMessages(found)));
  }
  return listed.length > 0 ? { columns, rows } : refuse(`${tokens[0]?.key} of anything but tables`);
}

/** A table's checksum is the sum of its rows', in 32 bits. */
function summedChecksum(rows: readonly Row[]): Row[] {
  const sum = rows.reduce((total, { Checksum }) => total + Number(Checksum ?? NaN), 0);
  return [{ ...rows[0], Checksum: Number.isNaN(sum) ? null : String(sum % 2 ** 32) }];
}

/** Callers look at the last row, so a table is OK only if every shard is. */
function mergedMessages(rows: readonly Row[]): Row[] {
  const distinct = [...new Map(rows.map((row) => [JSON.stringify(row), row])).values()];
  const statuses = distinct.filter(({ Msg_type }) => Msg_type === 'status');
  const others = distinct.filter((row) => !statuses.includes(row));
  const failed = others.some(({ Msg_type }) => /^error$/i.test(Msg_type ?? ''));
  const worst = statuses.find(({ Msg_text }) => Msg_text !== 'OK') ?? (failed ? undefined : statuses[0]);
  return worst ? [...others, worst] : others;
}
