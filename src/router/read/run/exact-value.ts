import { invariant } from '../../../errors.js';
import { charsetOf, type ColumnSchema } from '../../../mysql/schema.js';
import { mayBeJson } from '../split/relation.js';

export type Form = 'number' | 'time' | 'bytes' | { readonly charset: string };

/** Reads a column so that nothing is lost on the way: the text of a FLOAT is rounded, and text is converted. */
export function exactSql(type: ColumnSchema | undefined, sql: string): string {
  if (!type) return sql;
  if (/^(float|double)$/.test(type.dataType)) return `(${sql} + 0e0)`;
  if (/^(enum|set|bit|year)$/.test(type.dataType)) return `CAST(${sql} AS UNSIGNED)`;
  const form = formOf(type);
  return form === 'number' || form === 'time' || mayBeJson(type) ? sql : `CAST(${sql} AS BINARY)`;
}

/** Seconds since 1970. Unlike a TIMESTAMP's text, they tell apart the two runs of the hour when clocks go back. */
export function secondsSql(sql: string): string {
  return `IF(${sql} <=> NULL, NULL, IFNULL(UNIX_TIMESTAMP(${sql}), 0))`;
}

export function formOf(type: ColumnSchema | undefined): Form {
  if (!type || /^((tiny|small|medium|big)?int|decimal|float|double|enum|set|bit|year)$/.test(type.dataType))
    return 'number';
  if (/^(date|datetime|timestamp|time)$/.test(type.dataType)) return 'time';
  const charset = charsetOf(type);
  return charset ? { charset } : 'bytes';
}

/** The literal for what `exactSql` read. */
export function literalOf(form: Form, bytes: Buffer | null): string {
  if (bytes === null) return 'NULL';
  if (form !== 'number' && form !== 'time')
    return `${form === 'bytes' ? '' : `_${form.charset} `}x'${bytes.toString('hex')}'`;
  const text = bytes.toString('latin1');
  invariant(isPlainText(form, text), `a ${form} has its usual form`);
  return form === 'time' ? `'${text}'` : text;
}

export function isPlainText(form: 'number' | 'time', text: string): boolean {
  return (form === 'time' ? /^[\d :.-]+$/ : /^-?\d+(\.\d+)?(e[-+]?\d+)?$/).test(text);
}
