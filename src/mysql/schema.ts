import { groupBy } from '../group-by.js';
import type { Database } from './database.js';
import { collationOf, defaultAsSql } from './definitions.js';
import { expressionSql, typeOfExpression } from './expressions.js';
import { quoteName, quoteValue, sameName } from './quote.js';
import { hasTriggerRight, type TriggerFacts, triggerFacts, type TriggerRow, triggersSql } from './triggers.js';
import { exactType } from './unprintable.js';
import type { ValueType } from './values/codec.js';

export interface ColumnSchema {
  readonly name: string;
  /** Lower case, such as `bigint`. */
  readonly dataType: string;
  /** As in DDL, such as `decimal(10,2) unsigned`. */
  readonly columnType: string;
  readonly collation: string | null;
  readonly nullable: boolean;
  /** As SQL, in which a text constant is quoted. Ask `mayBeMisprinted` before storing it. */
  readonly default: string | null;
  readonly autoIncrement: boolean;
  readonly generated: boolean;
  /** What a generated column is computed from. */
  readonly expression?: string | undefined;
  readonly invisible: boolean;
  /** ON UPDATE CURRENT_TIMESTAMP. */
  readonly stampedOnUpdate: boolean;
}

export interface IndexSchema {
  readonly name: string;
  readonly unique: boolean;
  readonly parts: readonly IndexPart[];
}

export interface IndexPart {
  /** Empty for an expression. */
  readonly column: string;
  readonly prefix: boolean;
  /** Of the prefix, in characters or bytes. */
  readonly length?: number | undefined;
  /** Read for unique indexes only. It has no type if it gives several values. */
  readonly expression?: { readonly sql: string; readonly type: ValueType | undefined } | undefined;
}

export interface ForeignKey {
  readonly name: string;
  readonly columns: readonly string[];
  /** A physical table; with its schema when that is another. */
  readonly parent: string;
  readonly parentColumns: readonly string[];
  /** Whether a change to the parent can change these columns. */
  readonly rewrites: boolean;
  /** Whether it can make them NULL. */
  readonly setsNull: boolean;
  readonly cascadesDelete?: boolean;
}

export interface TableSchema extends TriggerFacts {
  readonly columns: readonly ColumnSchema[];
  readonly indexes: readonly IndexSchema[];
  /** Empty without one. */
  readonly primaryKey: readonly ColumnSchema[];
  readonly foreignKeys: readonly ForeignKey[];
  /** Null for a view. */
  readonly engine: string | null;
}

export function isInteger({ dataType }: Pick<ColumnSchema, 'dataType'>): boolean {
  return /^(tiny|small|medium|big)?int$/.test(dataType);
}

export function columnOf(schema: TableSchema | undefined, name: string | undefined): ColumnSchema | undefined {
  return schema?.columns.find((column) => sameName(column.name, name));
}

export function charsetOf({ collation, dataType }: ColumnSchema): string | undefined {
  return dataType === 'json' ? 'utf8mb4' : collation?.split('_')[0];
}

/** The type, as in DDL, of a column that can hold this one's values and compares them alike. */
export function typeOf({ columnType, collation }: Pick<ColumnSchema, 'columnType' | 'collation'>): string {
  return collation ? `${columnType} COLLATE ${collation}` : columnType;
}

/** What information_schema gives for some tables. */
type Described = [
  tables: OfTable<{ engine: string | null }>,
  columns: OfTable<
    Record<'name' | 'dataType' | 'columnType' | 'nullable' | 'extra', string> &
      Record<'collation_' | 'default_' | 'expression_', string | null>
  >,
  indexParts: OfTable<{ name: string; repeats: string; column_: string | null; prefix: string | null }>,
  foreignKeyParts: OfTable<Record<'name' | 'column_' | 'parent' | 'parentColumn', string>>,
  keyRules: OfTable<Record<'name' | 'onUpdate' | 'onDelete', string>>,
  triggers: OfTable<TriggerRow>,
];
type OfTable<Row> = (Row & { table_: string })[];

/** Tables that are read together, since MySQL spends far longer on a query of information_schema than on a row. */
interface Batch {
  readonly tables: Set<string>;
  readonly described: Promise<Described>;
  readonly hasTriggerRight: () => Promise<boolean>;
}

const maxBatch = 100;
/** For each source, the batch that has not been sent yet. */
const gathering = new WeakMap<Database, Batch>();

/** Reads one physical table's definition. Undefined when it does not exist. An ALTER's passing guards are left out. */
export async function readSchema(source: Database, table: string): Promise<TableSchema | undefined> {
  const batch = batchFor(source);
  batch.tables.add(table);
  const all = await batch.described;
  if (batch.tables.size === 1) return schemaOf(source, table, all, batch);
  const own = all.map((rows) => rows.filter(({ table_ }) => table_ === table)) as Described;
  // Only the server can tell whether a name in other letters is the same table's.
  const mayBeRespelled = own[0].length === 0 && all[0].some(({ table_ }) => sameName(table_, table));
  // A source's flavor is a guess until it has answered.
  const isSure = readsManyAtOnce(source) && !mayBeRespelled;
  return schemaOf(source, table, isSure ? own : await describe(source, [table]), batch);
}

/** MariaDB finds several tables by listing their folder, and so could miss part of one that is being rebuilt. */
function readsManyAtOnce({ flavor }: Database): boolean {
  return flavor.product === 'mysql';
}

function batchFor(source: Database): Batch {
  const open = gathering.get(source);
  if (open && open.tables.size < maxBatch && readsManyAtOnce(source)) return open;
  const tables = new Set<string>();
  const described = Promise.resolve().then(() => {
    gathering.delete(source);
    return describe(source, [...tables]);
  });
  let right: Promise<boolean> | undefined;
  const batch = { tables, described, hasTriggerRight: () => (right ??= hasTriggerRight(source)) };
  gathering.set(source, batch);
  return batch;
}

function describe(source: Database, tables: readonly string[]): Promise<Described> {
  const test = tables.length === 1 ? `= ${quoteValue(tables[0] ?? '')}` : `IN (${tables.map(quoteValue).join()})`;
  const here = `WHERE table_schema = DATABASE() AND table_name ${test}`;
  return source.control<Described>(`
    SELECT table_name AS table_, engine AS engine FROM information_schema.tables ${here};
    SELECT table_name AS table_, column_name AS name, data_type AS dataType, column_type AS columnType,
      collation_name AS collation_, is_nullable AS nullable, column_default AS default_, extra AS extra,
      generation_expression AS expression_
      FROM information_schema.columns ${here} ORDER BY ordinal_position;
    SELECT table_name AS table_, index_name AS name, non_unique AS repeats, column_name AS column_, sub_part AS prefix
      FROM information_schema.statistics ${here} AND LEFT(index_name, 14) <> 'segmint_guard_'
      ORDER BY index_name, seq_in_index;
    SELECT table_name AS table_, constraint_name AS name, column_name AS column_, referenced_column_name AS parentColumn,
      CONCAT_WS('.', NULLIF(referenced_table_schema, DATABASE()), referenced_table_name) AS parent
      FROM information_schema.key_column_usage ${here} AND referenced_table_name IS NOT NULL
      ORDER BY constraint_name, ordinal_position;
    SELECT table_name AS table_, constraint_name AS name, update_rule AS onUpdate, delete_rule AS onDelete
      FROM information_schema.referential_constraints WHERE constraint_schema = DATABASE() AND table_name ${test};
    ${triggersSql(test)}`);
}

async function schemaOf(
  source: Database,
  table: string,
  [tables, columnRows, indexRows, keyRows, rules, triggers]: Described,
  batch: Batch,
): Promise<TableSchema | undefined> {
  if (!tables[0] || columnRows.length === 0) return undefined;

  const types: string[] = [];
  for (const row of columnRows) types.push(await exactType(source, table, row.name, row.columnType));
  const columns = columnRows.map((row, at): ColumnSchema => ({
    name: row.name,
    dataType: row.dataType.toLowerCase(),
    columnType: types[at] ?? row.columnType,
    collation: collationOf(row.dataType, row.collation_),
    nullable: row.nullable === 'YES',
    default: defaultAsSql(source.flavor, row.default_, row.extra),
    autoIncrement: /auto_increment/i.test(row.extra),
    generated: /(virtual|stored) generated/i.test(row.extra),
    expression: expressionSql(source, row.expression_),
    invisible: /invisible/i.test(row.extra),
    stampedOnUpdate: /on update/i.test(row.extra),
  }));
  const expressions = new Map<object, IndexPart['expression']>();
  for (const row of indexRows.filter(({ repeats, column_ }) => column_ === null && Number(repeats) === 0)) {
    const position = indexRows.filter(({ name }) => name === row.name).indexOf(row) + 1;
    const [found] = await source.control<{ printed: string }[]>(
      `SELECT expression AS printed FROM information_schema.statistics
        WHERE table_schema = DATABASE() AND table_name = ${quoteValue(table)}
        AND index_name = ${quoteValue(row.name)} AND seq_in_index = ${position}`,
    );
    const sql = expressionSql(source, found?.printed);
    if (sql) expressions.set(row, { sql, type: await typeOfExpression(source, table, sql) });
  }
  const indexes = [...groupBy(indexRows, ({ name }) => name)].map(([name, rows]) => ({
    name,
    unique: rows.every(({ repeats }) => Number(repeats) === 0),
    parts: rows.map((row) => ({
      column: row.column_ ?? '',
      prefix: row.prefix !== null,
      length: Number(row.prefix) || undefined,
      expression: expressions.get(row),
    })),
  }));
  const foreignKeys = [...groupBy(keyRows, ({ name }) => name)].map(([name, rows]) => {
    const { onUpdate, onDelete } = rules.find((row) => row.name === name) ?? {};
    const setsNull = onUpdate === 'SET NULL' || onDelete === 'SET NULL';
    return {
      name,
      columns: rows.map((row) => row.column_),
      parent: rows[0].parent,
      parentColumns: rows.map((row) => row.parentColumn),
      rewrites: setsNull || onUpdate === 'CASCADE',
      setsNull,
      cascadesDelete: onDelete === 'CASCADE',
    };
  });
  const primary = indexes.find(({ name }) => name === 'PRIMARY')?.parts ?? [];
  const primaryKey = primary.flatMap((part) => columns.filter(({ name }) => sameName(name, part.column)));
  return {
    columns,
    indexes,
    primaryKey,
    foreignKeys,
    engine: tables[0].engine,
    ...(await triggerFacts(triggers, batch.hasTriggerRight)),
  };
}

/** The names of a source's tables and views. With `among`, it may leave out any others, which is quicker. */
export async function listTables(source: Database, among?: readonly string[]): Promise<Set<string>> {
  const rows = await source.control<Record<string, string>[]>(
    among
      ? `SELECT table_name FROM information_schema.tables
        WHERE table_schema = DATABASE() AND table_name IN (${among.map(quoteValue).join()})`
      : 'SHOW TABLES',
  );
  return new Set(rows.flatMap(Object.values));
}

export async function holdsRows(source: Database, table: string): Promise<boolean> {
  return (await source.control<unknown[]>(`SELECT 1 FROM ${quoteName(table)} LIMIT 1`)).length > 0;
}
