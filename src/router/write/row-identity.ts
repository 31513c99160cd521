import { quoteName, sameName } from '../../mysql/quote.js';
import { charsetOf, columnOf, type ColumnSchema } from '../../mysql/schema.js';
import type { Table } from '../catalog/table.js';
import type { Cell } from './cell.js';

/** How a statement names rows that it has read. */
export class RowIdentity {
  /** False for a table with no key. Its rows are then named by their whole content, which identical rows share. */
  readonly unique: boolean;
  readonly #columns: readonly ColumnSchema[];

  constructor({ schema }: Table) {
    const usable = (columns: readonly (ColumnSchema | undefined)[]): boolean =>
      columns.length > 0 && columns.every((column) => column && !column.nullable);
    const uniqueKeys = schema!.indexes
      .filter(({ unique }) => unique)
      .map(({ parts }) => parts.map(({ column }) => columnOf(schema, column)));
    const key = [schema!.primaryKey, ...uniqueKeys].find(usable) as ColumnSchema[] | undefined;
    this.unique = key !== undefined;
    this.#columns = key ?? schema!.columns;
  }

  uses(column: string): boolean {
    return this.#columns.some(({ name }) => sameName(name, column));
  }

  /** What to select. `qualifier` is quoted. */
  expressions(qualifier: string): string[] {
    const compared = this.#compared(qualifier);
    return compared.map((sql, at) => (this.#introducer(at) ? `CAST(${sql} AS BINARY)` : sql));
  }

  /** The condition that these rows meet. It is not a row IN, for which MariaDB's UPDATE and DELETE use no index. */
  matching(qualifier: string, rows: readonly (readonly Cell[])[]): string {
    const compared = this.#compared(qualifier);
    const literal = (row: readonly Cell[], at: number): string => this.#introducer(at) + row[at]!.sql;
    if (compared.length === 1) return `${compared[0]} IN (${rows.map((row) => literal(row, 0)).join(',')})`;
    return rows
      .map((row) => `(${compared.map((sql, at) => `${sql} = ${literal(row, at)}`).join(' AND ')})`)
      .join(' OR ');
  }

  #compared(qualifier: string): string[] {
    const names = this.#columns.map(
      ({ name, dataType }) => `${qualifier}.${quoteName(name)}${dataType === 'float' ? ' + 0e0' : ''}`,
    );
    if (this.unique) return names;
    return [
      `SHA2(CONCAT_WS(',', ${names.map((name) => `IFNULL(SHA2(CAST(${name} AS BINARY), 256), '')`).join(', ')}), 256)`,
    ];
  }

  /** Keys in older character sets travel as bytes, since some of their characters don't come back from Unicode. */
  #introducer(at: number): string {
    const charset = this.unique ? charsetOf(this.#columns[at]!) : undefined;
    return charset && !/^(utf|latin1)/.test(charset) ? `_${charset} ` : '';
  }
}
