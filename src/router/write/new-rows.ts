import { quoteName, sameName } from '../../mysql/quote.js';
import { columnOf, type ColumnSchema } from '../../mysql/schema.js';
import { readInteger } from '../catalog/key-type.js';
import { drawsIds, type Table } from '../catalog/table.js';
import type { Call } from '../execute/call.js';
import type { Draw } from '../execute/row-ids.js';
import { hasClockDefault, hasVolatileDefault } from '../plan/column-defaults.js';
import { refuse } from '../refuse.js';
import type { Insert } from '../sql/ast.js';
import type { Constants } from '../sql/bound.js';
import { constantOf } from '../sql/constant-of.js';
import { callsAny, clockFunctions } from '../sql/functions.js';
import { isDefault } from '../sql/walk.js';
import { IdColumn } from './id-column.js';
import { columnsOf, isBlank, unevenRow } from './insert-syntax.js';
import { evaluate } from './literals.js';
import { type NewRow, setCell } from './new-row.js';
import { defaultsSql, placeRows } from './place-rows.js';

interface Placed {
  readonly column: ColumnSchema;
  /** Its place among the columns that are sent, or -1. */
  readonly at: number;
}

/** Turns the VALUES of an INSERT into rows that have their IDs and know their shards, and those rows into SQL. */
export class NewRows {
  /** The column list to send. It is always written out, so a stale definition can't put a key in another column. */
  readonly columnsSql: string;
  /** What follows the rows when they have an alias. The columns that the router adds get names that nothing uses. */
  readonly aliasSql: string;
  readonly id: IdColumn | undefined;
  /** Whether a shard key is worked out from the time. */
  readonly keyUsesClock: boolean;
  readonly #root: Insert;
  readonly #table: Table;
  readonly #width: number;
  readonly #key: Placed | undefined;
  /** An AUTO_INCREMENT column that each shard or copy would number in its own way. */
  readonly #auto: Placed | undefined;
  readonly #volatileDefaults: Placed[];

  constructor(root: Insert, table: Table) {
    const { columns } = table.schema!;
    const names = columnsOf(root, table);
    const given = [...names];
    const uneven = root.rows.findIndex(({ values }) => values.length !== names.length);
    if (uneven >= 0) throw unevenRow(uneven);
    const find = (column: ColumnSchema): Placed => ({
      column,
      at: names.findIndex((name) => sameName(name, column.name)),
    });
    const add = (column: ColumnSchema): Placed => {
      if (find(column).at < 0) names.push(column.name);
      return find(column);
    };

    const copied = table.kind === 'broadcast';
    const auto = table.kind === 'whole' ? undefined : columns.find(({ autoIncrement }) => autoIncrement);
    this.id = drawsIds(table) ? new IdColumn(table, add(columnOf(table.schema, table.id!.column)!).at) : undefined;
    const key = (this.#key = table.key && add(table.key.column));
    this.#auto = auto && (copied ? add : find)(auto);
    this.#volatileDefaults = copied ? columns.filter(hasVolatileDefault).map(add) : [];
    this.keyUsesClock = root.rows.some(({ values }) => {
      const expr = key && values[key.at];
      return key && (isDefault(expr) ? hasClockDefault(key.column) : callsAny(expr, clockFunctions));
    });
    this.#root = root;
    this.#table = table;
    this.#width = names.length;
    this.columnsSql = `(${names.map(quoteName).join(', ')})`;
    const added = names.slice(given.length).map((_, at) => `segmint_${at}`);
    const aliases = [...(root.rowAlias?.columns ?? given), ...added].map(quoteName).join(', ');
    this.aliasSql = root.rowAlias ? ` AS ${quoteName(root.rowAlias.name)}${aliases && ` (${aliases})`} ` : '';
  }

  async build(call: Call, draw: Draw): Promise<NewRow[]> {
    const rows = this.#root.rows.map(({ values }): NewRow => ({
      written: values,
      workedOut: undefined,
      id: undefined,
      generated: false,
      shard: 0,
    }));
    if (this.#auto) this.#checkAutoIncrement(rows, call.values, this.#auto);
    for (const { column, at } of this.#volatileDefaults) {
      const blank = rows.filter(({ written }) => isDefault(written[at]));
      if (blank.length === 0) continue;
      const cells = await evaluate(call, await defaultsSql(call, this.#table, column, blank.length));
      for (const [index, { sql }] of cells.entries()) setCell(blank[index]!, at, sql);
    }
    if (this.id) await this.id.fill(rows, call.values, draw);
    if (this.#key) await placeRows(call, this.#table, rows, this.#key.at, this.#key.at === this.id?.at);
    return rows;
  }

  /** What follows VALUES. */
  valuesSql(call: Call, rows: readonly NewRow[]): string {
    const rowSql = (row: NewRow): string => {
      let sql = this.#width > 0 ? this.#cellSql(call, row, 0) : '';
      for (let at = 1; at < this.#width; at++) sql = sql + ',' + this.#cellSql(call, row, at);
      return sql;
    };
    return `(${rows.map(rowSql).join('),(')})`;
  }

  keySql(call: Call, row: NewRow): string {
    return this.#cellSql(call, row, this.#key!.at);
  }

  #cellSql(call: Call, row: NewRow, at: number): string {
    if (row.generated && at === this.id?.at) return row.id!;
    const workedOut = row.workedOut?.[at];
    if (workedOut !== undefined) return workedOut;
    const expr = row.written[at]!;
    return expr.kind === 'param' ? call.bound.valueSql(expr.index) : call.text(expr);
  }

  /** Keeps shards and copies from choosing numbers by themselves. */
  #checkAutoIncrement(rows: readonly NewRow[], values: Constants, { column, at }: Placed): void {
    const { kind, name } = this.#table;
    for (const row of rows) {
      if (!isBlank(row.written[at], values, true)) {
        // Anything else could come out as NULL or 0. A shard key is worked out first, and checked then.
        if (at !== this.#key?.at && readInteger(constantOf(row.written[at]!, values) ?? null) === undefined)
          refuse(`anything but an integer for the AUTO_INCREMENT column ${name}.${column.name}`);
      } else if (at !== this.id?.at) {
        if (kind === 'split')
          refuse(`AUTO_INCREMENT numbering in the split table ${name}; give the column an id in the shard file`);
        if (this.#root.returning.length > 0)
          refuse(`RETURNING with AUTO_INCREMENT numbering in the broadcast table ${name}`);
        setCell(row, at, 'NULL');
        row.numberAt = at;
      }
    }
  }
}
