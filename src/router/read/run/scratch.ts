import mysql from 'mysql2';
import { quoteName } from '../../../mysql/quote.js';
import { typeOf } from '../../../mysql/schema.js';
import { withSettings } from '../../../mysql/statement-settings.js';
import { numberingKey } from '../../../mysql/temporary-tables.js';
import type { Link } from '../../backend/link.js';
import { keyTypeOf } from '../../catalog/key-type.js';
import { isLong } from '../split/reduction.js';
import type { Relation, RelationColumn } from '../split/relation.js';
import { formOf, literalOf } from './exact-value.js';
import { hasLongRows } from './send.js';
import type { Shipment } from './shipment.js';

const batchLength = 2 ** 19;
const maxIndexes = 16;
/** Strict, so that a value that does not fit is an error, but open to any date that a shard may hold. */
const enter = `SET @segmint_mode = @@sql_mode, @segmint_zone = @@time_zone,
  sql_mode = 'STRICT_ALL_TABLES,ALLOW_INVALID_DATES', time_zone = '+00:00';`;
const leave = 'SET sql_mode = @segmint_mode, time_zone = @segmint_zone';

export function scratchName(index: number, copy: number | 'unsorted'): string {
  return `segmint_rows_${index}${copy === 0 ? '' : `_${copy}`}`;
}

/** Temporary tables on one connection, with the types and collations of the columns that they copy. */
export class Scratch {
  readonly link: Link;
  readonly #relations: readonly Relation[];
  readonly #isJoined: (column: RelationColumn) => boolean;
  readonly #tables = new Set<string>();
  #pending = enter;
  #filled = false;

  constructor(link: Link, relations: readonly Relation[], isJoined: (column: RelationColumn) => boolean) {
    this.link = link;
    this.#relations = relations;
    this.#isJoined = isJoined;
  }

  async add(relation: Relation, { rows, fields }: Shipment): Promise<void> {
    const { columns } = relation;
    const table = this.#loadedTable(relation);
    if (!this.#tables.has(table)) this.#create(table, columns, fields);
    const forms = columns.map(({ type }) => formOf(type));
    const names = columns.map(({ name }) => quoteName(name)).join(', ');
    // A lax session stores a wrong ENUM value as number 0, which only IGNORE lets in again.
    const enums = columns.flatMap(({ type }, at) => (type?.dataType === 'enum' ? at : []));
    const ignore = enums.some((at) => rows.some((row) => row[at]?.toString() === '0')) ? ' IGNORE' : '';
    for (let next = 0; next < rows.length;) {
      let values = '';
      while (next < rows.length && values.length < batchLength) {
        values += `${values && ','}(${rows[next++]!.map((bytes, at) => literalOf(forms[at]!, bytes)).join()})`;
      }
      this.#pending += `INSERT${ignore} INTO ${table} (${names}) VALUES ${values};`;
      if (this.#pending.length >= batchLength) await this.#flush();
    }
  }

  /** Sorts and copies the tables. After this the connection is ready for the statement. */
  async seal(copiesOf: (relation: Relation) => number): Promise<void> {
    for (const [index, relation] of this.#relations.entries()) {
      const loaded = this.#loadedTable(relation);
      const names = relation.columns.map(({ name }) => quoteName(name)).join(', ');
      // Unlike a sorted derived table, this gives the rows in that order through an index too.
      const order = relation.order?.length ? ` ORDER BY ${relation.order.join(', ')}` : '';
      for (let copy = order ? 0 : 1; this.#tables.has(loaded) && copy < copiesOf(relation); copy++) {
        const table = scratchName(index, copy);
        const select = `SELECT ${names} FROM ${loaded}${order}`;
        const insert = `INSERT INTO ${table} (${names}) ${select}`;
        const settings = { sortsLongRows: hasLongRows(relation) };
        this.#tables.add(table);
        this.#pending += `CREATE TEMPORARY TABLE ${table} LIKE ${loaded};
          ${withSettings(this.link.source.flavor, insert, settings, () => 'INSERT'.length)};`;
      }
    }
    this.#pending += leave;
    await this.#flush();
    this.#filled = true;
  }

  /** Never fails. */
  async release(): Promise<void> {
    if (!this.#filled) return this.link.destroy();
    await this.link.query(this.#tables.size > 0 ? `DROP TEMPORARY TABLE ${[...this.#tables].join(', ')}` : 'DO 1').then(
      () => this.link.release(),
      () => this.link.destroy(),
    );
  }

  async #flush(): Promise<void> {
    const sql = this.#pending;
    this.#pending = '';
    await this.link.query(sql);
  }

  #loadedTable(relation: Relation): string {
    return scratchName(this.#relations.indexOf(relation), relation.order?.length ? 'unsorted' : 0);
  }

  #create(table: string, columns: readonly RelationColumn[], fields: Shipment['fields']): void {
    const indexes = columns
      .filter((column) => column.type && keyTypeOf(column.type) && this.#isJoined(column))
      .slice(0, maxIndexes);
    const definitions = [
      ...columns.map((column, at) => `${quoteName(column.name)} ${definitionOf(column, fields[at]!)}`),
      numberingKey,
      ...indexes.map(({ name, type }) => `KEY (${quoteName(name)}${isLong(type!) ? '(191)' : ''})`),
    ];
    this.#tables.add(table);
    this.#pending += `CREATE TEMPORARY TABLE ${table} (${definitions.join(', ')});`;
  }
}

const unsignedFlag = 32;
const floatingDecimals = 31;

function definitionOf({ type }: RelationColumn, field: mysql.FieldPacket): string {
  const { columnType, decimals, flags, extendedFormat } = field;
  if (type) {
    const declared = extendedFormat === 'json' ? 'JSON' : typeOf(type);
    return `${declared} ${type.nullable || type.invisible ? 'NULL' : 'NOT NULL'}${type.invisible ? ' INVISIBLE' : ''}`;
  }
  if (columnType === mysql.Types.NEWDECIMAL) return `DECIMAL(65, ${decimals})`;
  if (columnType === mysql.Types.DOUBLE || columnType === mysql.Types.FLOAT)
    return decimals < floatingDecimals ? `DOUBLE(255, ${decimals})` : 'DOUBLE';
  return (columnType === mysql.Types.LONGLONG ? 'BIGINT' : 'INT') + (Number(flags) & unsignedFlag ? ' UNSIGNED' : '');
}
