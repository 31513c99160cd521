import { quoteName } from '../../../mysql/quote.js';
import { withoutShardColumn } from '../../../mysql/shard-column.js';
import { logicalConstraintName } from '../../catalog/constraint-names.js';
import { nodeAt, type Table } from '../../catalog/table.js';
import type { View } from '../../catalog/views.js';
import { tokenize } from '../../sql/tokenize.js';
import type { Context } from '../context.js';
import { askTables } from './logical-rows.js';
import { ask, type Report, textColumn } from './report.js';

/** The first shard's definition, with logical names and the highest counter of any shard. */
export async function showCreateTable(context: Context, table: Table): Promise<Report> {
  const { sources, names } = context;
  const node = nodeAt(table, 0);
  const { rows } = await ask(sources.get(node.source), `SHOW CREATE TABLE ${quoteName(node.table)}`);
  const printed = withoutShardColumn(rows[0]?.['Create Table'] ?? '');
  let text = printed;
  const tokens = tokenize(printed.slice(0, printed.lastIndexOf('\n)')).replaceAll('/*', '  '));
  for (const [at, { kind, value, start, end }] of [...tokens.entries()].reverse()) {
    const before = tokens[at - 1]?.key ?? '';
    if (kind !== 'quoted' || !/^(TABLE|REFERENCES|CONSTRAINT|KEY)$/.test(before)) continue;
    const isTable = before === 'TABLE' || before === 'REFERENCES';
    const name = isTable ? names.ofTable({ source: node.source, table: value }) : logicalConstraintName(table, value);
    text = text.slice(0, start) + quoteName(name) + text.slice(end);
  }
  const counter =
    table.kind === 'split' &&
    table.schema?.columns.some((column) => column.autoIncrement) &&
    (await counterOf(context, table));
  if (counter && counter !== '1')
    text = text.replace(/^(\).*? ENGINE=\w+)( AUTO_INCREMENT=\d+)?/m, `$1 AUTO_INCREMENT=${counter}`);
  return {
    columns: [textColumn('Table'), textColumn('Create Table', 'LONGTEXT')],
    rows: [{ Table: table.name, 'Create Table': text }],
  };
}

async function counterOf(context: Context, { name }: Table): Promise<string | null | undefined> {
  const sql = (test: string): string =>
    `SELECT TABLE_NAME, AUTO_INCREMENT FROM information_schema.TABLES WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME ${test}`;
  const { rows } = await askTables(context, { sql, tableColumn: 'TABLE_NAME', only: [name], sums: true });
  return rows.find((row) => row.TABLE_NAME === name)?.AUTO_INCREMENT;
}

export function showCreateView(view: View): Report {
  const { name, definition, collation } = view;
  const row = {
    View: name,
    'Create View': definition,
    character_set_client: 'utf8mb4',
    collation_connection: collation,
  };
  return {
    columns: Object.keys(row).map((column) => textColumn(column, column === 'Create View' ? 'LONGTEXT' : undefined)),
    rows: [row],
  };
}
