import { namesAsDefined, typeInJsonTable } from '../../../mysql/information-schema.js';
import { quoteName, quoteValue, sameName } from '../../../mysql/quote.js';
import type { Source } from '../../backend/source.js';
import type { Dml, Expr, TableRef } from '../../sql/ast.js';
import { Bound } from '../../sql/bound.js';
import { constantOf } from '../../sql/constant-of.js';
import { type Edit, inserting, replacing } from '../../sql/splice.js';
import { conjuncts, findAll, isInside, unwrap } from '../../sql/walk.js';
import type { Context } from '../context.js';
import { databaseSql, schemaRefs } from '../dml-names.js';
import { edited } from '../edit-statement.js';
import { isInformationSchema } from '../names.js';
import { withViews } from '../views/describe-view.js';
import { askTables, greatestColumns, logicalRow, summedColumns } from './logical-rows.js';
import { ask, type ReportColumn, reportSql, type Row } from './report.js';

/** These say nothing of any database. Any other that names no schema, such as INNODB_TABLES, is shown empty. */
const aboutTheServer =
  /^(CHARACTER_SETS|COLLATIONS|COLLATION_CHARACTER_SET_APPLICABILITY|ENGINES|KEYWORDS|SQL_FUNCTIONS|(ALL_)?PLUGINS|ST_SPATIAL_REFERENCE_SYSTEMS|SPATIAL_REF_SYS|ST_UNITS_OF_MEASURE|USER_PRIVILEGES|\w+_ROLES|(GLOBAL|SESSION|SYSTEM)_(VARIABLES|STATUS))$/;
/** In order of choice. */
const schemaColumns = [
  'VIEW_SCHEMA',
  'EVENT_OBJECT_SCHEMA',
  'TABLE_SCHEMA',
  'G_TABLE_SCHEMA',
  'CONSTRAINT_SCHEMA',
  'ROUTINE_SCHEMA',
  'SPECIFIC_SCHEMA',
  'EVENT_SCHEMA',
  'SCHEMA_NAME',
];
const tableColumns = ['VIEW_NAME', 'EVENT_OBJECT_TABLE', 'TABLE_NAME', 'G_TABLE_NAME'];

/** Puts logical versions of the `information_schema` tables in a statement. */
export class InformationSchema {
  /** Only of tables that exist, so it has a bound. */
  readonly #columns = new Map<string, ReportColumn[]>();

  async writeOut(bound: Bound<Dml>, context: Context): Promise<Bound<Dml>> {
    const { statement } = bound;
    const { first } = context.sources;
    const columnsUsed = findAll(statement.root, 'column');
    const edits: Edit[] = [];
    const defined: ReportColumn[] = [];
    for (const ref of schemaRefs(statement.root)) {
      const name = ref.name.value.toUpperCase();
      const columns = aboutTheServer.test(name) ? [] : await this.#columnsOf(first, name);
      // The server itself reports one that does not exist.
      if (columns.length === 0) continue;
      const rows = await logicalRows(context, name, columns, {
        valuesOf: (column) => demandedValues(bound, ref, column, context.names.layout.database),
        sums: columnsUsed.some(
          ({ name }) =>
            name === '*' || /^AVG_ROW_LENGTH$/i.test(name) || summedColumns.test(name) || greatestColumns.test(name),
        ),
      });
      const alias = quoteName((ref.alias ?? ref.name).value);
      edits.push(replacing(ref, `${reportSql({ columns, rows })} AS ${alias}`));
      for (const { table, schema, start } of ref.alias ? [] : columnsUsed)
        if (table && sameName(table.value, name) && (!schema || isInformationSchema(schema.value)))
          edits.push({ start, end: table.end, text: alias });
      defined.push(...columns);
    }
    for (const { alias, expr, end } of findAll(statement.root, 'select').flatMap(({ items }) => items)) {
      const inner = unwrap(expr);
      const column = !alias && inner.kind === 'column' && defined.find(({ name }) => sameName(name, inner.name));
      if (column)
        edits.push(inserting(end, ` AS ${quoteName(namesAsDefined(first.flavor) ? column.name : inner.name)}`));
    }
    const written = bound.with(edited(statement, edits, first.flavor));
    // A statement that holds the rows is not worth keeping prepared. A PREPARE, whose values are all NULL, needs its `?`s.
    return bound.values.some((value) => value !== null)
      ? new Bound(written.statement, bound.values, bound.valueSql)
      : written;
  }

  async #columnsOf(source: Source, table: string): Promise<ReportColumn[]> {
    const known = this.#columns.get(table);
    if (known) return known;
    const rows = await source.control<{ name: string; type: string; collation_: string | null }[]>(
      `SELECT column_name AS name, column_type AS type, collation_name AS collation_ FROM information_schema.columns
      WHERE table_schema = 'information_schema' AND table_name = ${quoteValue(table)} ORDER BY ordinal_position`,
    );
    const columns = rows.map(({ name, type, collation_ }) => ({
      name,
      type: typeInJsonTable(source.flavor, type, collation_),
    }));
    if (columns.length > 0) this.#columns.set(table, columns);
    return columns;
  }
}

interface Demand {
  /** Values among which a column's must be for its row to matter. */
  valuesOf(column: string): string[] | undefined;
  readonly sums: boolean;
}

async function logicalRows(
  context: Context,
  table: string,
  columns: readonly ReportColumn[],
  demand: Demand,
): Promise<Row[]> {
  const { sources, names, processList } = context;
  if (table === 'PROCESSLIST') return processList?.() ?? [];
  const has = (name: string): boolean => columns.some((column) => column.name === name);
  const schemaColumn = schemaColumns.find(has);
  if (!schemaColumn || table === 'FILES') return [];
  const tableColumn = tableColumns.find(has);
  const from = `SELECT * FROM information_schema.${quoteName(table)} WHERE ${schemaColumn}`;
  const showsItself =
    /^(TABLES|COLUMNS|SCHEMATA)$/.test(table) && (demand.valuesOf(schemaColumn)?.some(isInformationSchema) ?? true);
  const itself = showsItself ? (await ask(sources.first, `${from} = 'information_schema'`)).rows : [];

  // MySQL's CHECK_CONSTRAINTS does not say which table each is of.
  const checks = `SELECT c.*, t.TABLE_NAME FROM information_schema.CHECK_CONSTRAINTS AS c
    JOIN information_schema.TABLE_CONSTRAINTS AS t USING (CONSTRAINT_SCHEMA, CONSTRAINT_NAME)
    WHERE t.CONSTRAINT_TYPE = 'CHECK' AND c.CONSTRAINT_SCHEMA`;
  if (!tableColumn && table !== 'CHECK_CONSTRAINTS') {
    const { rows } = await ask(sources.first, `${from} = DATABASE()`);
    return [...itself, ...rows.map((row) => logicalRow(row, names, sources.first))];
  }
  const order = table === 'COLUMNS' ? ' ORDER BY ORDINAL_POSITION' : '';
  const question = {
    sql: (test: string) =>
      `${tableColumn ? from : checks} = DATABASE() AND ${tableColumn ?? 'TABLE_NAME'} ${test}${order}`,
    tableColumn: tableColumn ?? 'TABLE_NAME',
    only: tableColumn ? demand.valuesOf(tableColumn) : undefined,
    sums: demand.sums && /^(TABLES|PARTITIONS)$/.test(table),
  };
  const report = await askTables(context, question);
  return [
    ...itself,
    ...(/^(TABLES|COLUMNS|VIEWS)$/.test(table) ? await withViews(context, question, report) : report).rows,
  ];
}

/** From `column = 'x'` or `column IN (...)` in the WHERE clause. Tools ask table by table, and all the rows each time would be slow. */
function demandedValues(
  { statement, values }: Bound<Dml>,
  ref: TableRef,
  column: string,
  database: string,
): string[] | undefined {
  const owner = findAll(statement.root, 'select').findLast(({ from }) => isInside(ref, from));
  const isColumn = (expr: Expr): boolean =>
    expr.kind === 'column' &&
    sameName(expr.name, column) &&
    (!expr.table || expr.table.value === (ref.alias ?? ref.name).value);
  for (const condition of conjuncts(owner?.where).map(unwrap)) {
    if (condition.kind !== 'operation' || (condition.operator !== '=' && condition.operator !== 'IN')) continue;
    const [subject, ...list] = condition.operands;
    const isDatabase = ({ start, end }: Expr): boolean => statement.sql.slice(start, end) === databaseSql(database);
    const constants = list.map((expr) => (isDatabase(expr) ? database : constantOf(expr, values)));
    const isPlain = (value: unknown): value is string => typeof value === 'string' && /^[!-~]*$/.test(value);
    if (subject && isColumn(subject) && constants.every(isPlain)) return constants;
  }
  return undefined;
}
