import type { ColumnFacts } from '../protocol/column.js';
import { bundles } from '../../bundles.js';
import type { Flavor } from '../flavor.js';
import { typeOf } from '../schema.js';
import { createOrdered, orderingColumn } from '../temporary-tables.js';
import { exactSession, literalOf, type ValueType } from './codec.js';
import { typeOfField } from './field-type.js';
import { codecOf } from './index.js';
import { isEnum, isEnumOrSet, isUnsigned } from './operands.js';
import { enumZero, isNumeric, longBytes } from './storing.js';

const table = 'segmint_result';
const batchLength = 2 ** 19;
const floatingDecimals = 31;
const zerofillFlag = 64;

/** SQL that copies a result into a temporary table on another connection to MySQL, with its columns' own types. */
export class ResultCopy {
  readonly dropSql = `DROP TEMPORARY TABLE ${table}`;
  readonly selectSql: string;
  readonly #columns: readonly { name: string; sql: string; type: ValueType }[];

  /** `targets` are the columns in which the values will be stored, where that is known. */
  constructor(fields: readonly ColumnFacts[], targets: readonly (ValueType | undefined)[]) {
    this.#columns = fields.map((field, at) => {
      const name = `c${at}`;
      // A result does not list the members of an ENUM or SET, so it is copied as what its target would take of it.
      const target = isEnumOrSet(field) ? targets[at] : undefined;
      if (target && isNumeric(target)) return { name, sql: `CAST(${name} AS SIGNED)`, type: declared('bigint') };
      const zero = target?.dataType === 'enum' && isEnum(field) && enumZero(target);
      return { name, sql: zero ? `IF(${name} = 0, ${zero}, ${name})` : name, type: declaredTypeOf(field) };
    });
    this.selectSql = `SELECT ${this.#columns.map(({ name }) => name)} FROM ${table} ORDER BY ${orderingColumn}`;
  }

  /** Gives each column's value and then each one's collation. Unmerged, the query works out each value once. */
  readSql(query: string, maxRows: number): string {
    // The codec reads utf8mb4 LONGTEXT as text, and which character set this is can't be known yet.
    const values = this.#columns.map(({ sql, type }) => codecOf(type.collation ? longBytes : type).select(sql));
    return `WITH ${table} (${this.#columns.map(({ name }) => name)}) AS (${query})
      SELECT /*+ NO_MERGE(${table}) */ ${values}, ${this.#columns.map(({ sql }) => `COLLATION(${sql})`)}
      FROM ${table} LIMIT ${maxRows}`;
  }

  /** The statements that fill the table with what `readSql` gave. They leave the session as it was. */
  loadSql(rows: readonly (readonly (Buffer | null)[])[], flavor: Flavor): string[] {
    const columns = this.#columns.map(({ name, type }, at, all) => {
      const collation = type.collation && (rows[0]?.[all.length + at]?.toString() ?? type.collation);
      return { name, type: { ...type, collation }, codec: codecOf({ ...type, collation }) };
    });
    const values = rows.map((row) => `(${columns.map(({ codec }, at) => literalOf(codec, row[at] ?? null, flavor))})`);
    return [
      createOrdered(
        table,
        columns.map(({ name, type }) => `${name} ${typeOf(type)} NULL`),
      ),
      `SET @segmint_mode = @@sql_mode, @segmint_zone = @@time_zone, ${exactSession}`,
      ...bundles(values, ({ length }) => length, batchLength).map(
        (some) => `INSERT IGNORE INTO ${table} (${columns.map(({ name }) => name)}) VALUES ${some}`,
      ),
      'SET sql_mode = @segmint_mode, time_zone = @segmint_zone',
    ];
  }
}

function declared(dataType: string, columnType = dataType): ValueType {
  return { dataType, columnType, collation: null };
}

function declaredTypeOf(field: ColumnFacts): ValueType {
  const type = typeOfField(field);
  const { dataType } = type;
  const { decimals, columnLength = 0, flags } = field;
  const sign = Number(flags) & zerofillFlag ? ' zerofill' : isUnsigned(field) ? ' unsigned' : '';
  switch (dataType) {
    case 'bigint':
      return declared(dataType, `bigint(${Math.min(Math.max(columnLength, 1), 255)})${sign}`);
    case 'decimal':
      return declared(
        dataType,
        `decimal(${sign === ' zerofill' ? columnLength - Math.sign(decimals) : 65},${decimals})${sign}`,
      );
    case 'float':
    case 'double':
      return decimals < floatingDecimals ? declared(dataType, `${dataType}(255,${decimals})`) : type;
    case 'bit':
      return declared(dataType, `bit(${columnLength})`);
    case 'time':
    case 'datetime':
    case 'timestamp':
      return declared(dataType, `${dataType}(${Math.min(decimals, 6)})`);
    default:
      return type;
  }
}
