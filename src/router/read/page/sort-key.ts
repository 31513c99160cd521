import mysql from 'mysql2';
import type { ColumnSchema } from '../../../mysql/schema.js';
import type { Call } from '../../execute/call.js';
import { isSameColumn } from '../../plan/analysis.js';
import { refuse } from '../../refuse.js';
import { callsAny, clockFunctions } from '../../sql/functions.js';
import { contains } from '../../sql/portable.js';
import { exactSql, formOf, isPlainText, literalOf, secondsSql } from '../run/exact-value.js';
import { type Block, type SortTerm, termSql } from '../split/block.js';
import { isOptional } from '../split/from-clause.js';
import type { SortValue } from './cursor.js';

/** MySQL sorts by no more than the first 1,024 bytes. */
const maxSortedLength = 255;
const { Types } = mysql;

/** One term of a page's total order. */
export class SortKey {
  readonly sql: string;
  readonly descending: boolean;
  readonly #type: ColumnSchema | undefined;
  readonly #nullable: boolean;

  /** The statement's ORDER BY, then each table's primary key. The shard key follows, as that may repeat across shards. */
  static listOf(call: Call, block: Block): SortKey[] {
    const terms =
      block.sortTerms(block.query!.orderBy) ??
      refuse('paging by a subquery, a function that is not built in, or an unclear name');
    const descending = terms.at(-1)?.descending ?? false;
    for (const ref of block.tables) {
      const { name, schema, key } = ref.table;
      if (schema!.primaryKey.length === 0) refuse(`paging ${name}, which has no primary key`);
      for (const column of [...schema!.primaryKey, ...(key ? [key.column] : [])]) {
        if (!terms.some((term) => isSameColumn(term.column, { ref, column })))
          terms.push({ column: { ref, column }, descending });
      }
    }
    return terms.map((term) => new SortKey(call, term));
  }

  constructor(call: Call, term: SortTerm) {
    this.sql = term.column ? termSql(call, term, []) : `(${termSql(call, term, [])})`;
    this.descending = term.descending;
    this.#type = term.column?.column;
    this.#nullable = !term.column || term.column.column.nullable || isOptional(term.column.ref);
    const parts = term.expr && [term.expr, [...term.aliases.values()]];
    if (
      callsAny(parts, clockFunctions) ||
      contains(parts, (node) => node.kind === 'operation' && node.operator === '/')
    ) {
      refuse(`paging by ${this.sql}, which uses the clock or a quotient`);
    }
    if (/json|geom|point|polygon|linestring/.test(this.#type?.dataType ?? ''))
      refuse(`paging by ${this.sql}, of type ${this.#type!.dataType}`);
  }

  /** The hidden column that `valueOf` reads. */
  get selected(): string {
    if (this.#type?.dataType !== 'timestamp') return exactSql(this.#type, this.sql);
    const [before, after] = ['-', '+'].map((sign) => `FROM_UNIXTIME(UNIX_TIMESTAMP(${this.sql}) ${sign} 7200)`);
    return `IF(TIMESTAMPDIFF(SECOND, ${before}, ${after}) <> 14400, CONCAT(${secondsSql(this.sql)}), CONCAT(${this.sql}))`;
  }

  valueOf(bytes: Buffer | null, field: mysql.FieldPacket): SortValue {
    if (bytes && bytes.length > maxSortedLength && [...bytes.toString()].length > maxSortedLength) {
      refuse(`paging by ${this.sql}, which has a value of more than ${maxSortedLength} characters`);
    }
    if (this.#type?.dataType === 'timestamp' && bytes && isPlainText('number', bytes.toString()))
      return { form: 'number', bytes, seconds: true };
    return { form: this.#type ? formOf(this.#type) : this.#computedForm(field), bytes };
  }

  /** Conditions for a row to equal the value, and to come after it in a direction. */
  compare({ form, bytes, seconds }: SortValue, descending: boolean): { same: string; after: string } {
    if (bytes === null)
      return { same: `${this.sql} <=> NULL`, after: descending ? 'FALSE' : `${this.sql} IS NOT NULL` };
    const dataType = this.#type?.dataType ?? '';
    // These are sorted by number but compared as text, or with two-digit years widened.
    const subject = seconds
      ? secondsSql(this.sql)
      : /^(enum|set|bit|year)$/.test(dataType)
        ? exactSql(this.#type, this.sql)
        : this.sql;
    const literal = literalOf(form, bytes);
    const value = /^(float|double)$/.test(dataType) && !literal.includes('e') ? `${literal}e0` : literal;
    const beyond = `${subject} ${descending ? '<' : '>'} ${value}`;
    return {
      same: `${subject} = ${value}`,
      after: descending && this.#nullable ? `(${beyond} OR ${this.sql} <=> NULL)` : beyond,
    };
  }

  #computedForm({ columnType, characterSet, decimals, encoding }: mysql.FieldPacket): SortValue['form'] {
    const is = (...types: number[]): boolean => types.includes(columnType!);
    if (
      is(Types.TINY, Types.SHORT, Types.INT24, Types.LONG, Types.LONGLONG, Types.NEWDECIMAL) ||
      (is(Types.DOUBLE) && decimals > 30)
    )
      return 'number';
    if (is(Types.DATE, Types.DATETIME, Types.TIME)) return 'time';
    if (is(Types.VAR_STRING, Types.BLOB, Types.MEDIUM_BLOB, Types.LONG_BLOB)) {
      return characterSet === mysql.Charsets.BINARY ? 'bytes' : { charset: encoding === 'utf8' ? 'utf8mb4' : 'utf8' };
    }
    return refuse(`paging by ${this.sql}, whose values are not printed exactly`);
  }
}

/** The condition for a row to come after the one with these values. */
export function afterSql(keys: readonly SortKey[], values: readonly SortValue[]): string {
  const tests = keys.map((key, at) => key.compare(values[at]!, key.descending));
  return tests
    .slice(0, -1)
    .reduceRight((rest, { same, after }) => `(${after} OR (${same} AND ${rest}))`, tests.at(-1)!.after);
}

/** The condition for a row to be that one, or to come before it. */
export function upToSql(keys: readonly SortKey[], values: readonly SortValue[]): string {
  const tests = keys.map((key, at) => key.compare(values[at]!, !key.descending));
  return tests.reduceRight((rest, { same, after }) => `(${after} OR (${same} AND ${rest}))`, 'TRUE');
}
